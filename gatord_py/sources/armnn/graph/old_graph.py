"""Restating the graph of clients before 20.08 as today's, so that the rest of the model sees one form."""

from collections import Counter

import numpy as np

from gatord_py.model.tables import EMPTY, NONE, Index, Ints, distinct, pick
from gatord_py.sources.armnn.batch import Batch, Events, Links
from gatord_py.sources.armnn.graph.labels import Labels
from gatord_py.sources.armnn.guid_sequence import GuidCosts
from gatord_py.wire import LinkKind
from gatord_py.wire.well_known import END, START

OLD_COSTS = GuidCosts(inference=10, execution=11, workload=6)

# Labels that old clients have no use for, under GUIDs of our own.
_CHILD, _EXECUTION_OF, _CONNECTION, _START, _END = range(-2, -7, -1)
_OURS = {_CHILD: "child", _EXECUTION_OF: "execution_of", _CONNECTION: "connection", _START: START, _END: END}
# 20.02 sends its queued buffers newest first. They hold fewer GUIDs than this.
_REORDERED = 4096
_MOST_HELD = 100_000
_REMEMBERED_TYPES = 4096
_NOTHING = Batch(EMPTY, Links(EMPTY, EMPTY, EMPTY, EMPTY, EMPTY), Events(EMPTY, EMPTY, EMPTY))


def _joined(first: Batch, second: Batch) -> Batch:
    return Batch(
        np.append(first.entities, second.entities),
        Links(*map(np.append, first.links, second.links)),
        Events(*map(np.append, first.events, second.events)),
    )


def _between(batch: Batch, low: int, high: int) -> Batch:
    def rows(guids: Ints) -> Ints:
        inside = np.flatnonzero((guids >= low) & (guids <= high))
        return inside[np.argsort(guids[inside], kind="stable")]

    events = rows(batch.events.guid)
    return Batch(
        batch.entities[rows(batch.entities)],
        batch.links.select(rows(batch.links.guid)),
        Events(*(values[events] for values in batch.events)),
    )


class OldGraph:
    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._early = _NOTHING  # messages that may have overtaken others
        self._released = NONE
        self._unpaired = _NOTHING.links  # links whose role is in a message still to come
        self._typed = self._types = self._networks = EMPTY
        self._classes_named = False
        for guid, text in _OURS.items():
            labels.define(guid, text)

    def upgrade(self, batch: Batch) -> Batch:
        held = _joined(self._early, batch)
        guids = distinct(held.guids())
        guids = guids[guids > self._released]
        # All is in order up to the first hole that is young enough to be filled yet.
        before = np.append(self._released, guids)
        young_holes = np.flatnonzero((np.diff(before) > 1) & (guids > before[-1] - _REORDERED))
        released = int(before[young_holes[0]] if len(young_holes) else before[-1])
        ready = _between(held, np.iinfo(np.int64).min, released)
        if not self._understand(ready.links) and len(held.links.guid) < _MOST_HELD:
            self._early = held
            return _NOTHING
        self._released = released
        self._early = _between(held, min(released + 1, np.iinfo(np.int64).max), np.iinfo(np.int64).max)
        return ready._replace(links=self._with_roles(ready.links))

    def flush(self) -> Batch:
        ready, self._early = _between(self._early, np.iinfo(np.int64).min, np.iinfo(np.int64).max), _NOTHING
        self._understand(ready.links)
        return ready._replace(links=self._with_roles(ready.links))

    def _understand(self, links: Links) -> bool:
        """Name the event classes and, for 20.02, the well-known labels. False if that takes more messages."""
        if not self._classes_named:
            classes = list(self._labels.classes)[:2]  # start is declared before end
            if not classes:
                classes = list(dict.fromkeys(links.tail[links.kind == LinkKind.DATA].tolist()))[:2]
                if len(classes) == 2 or not self._early.entities.size:
                    for guid, text in labels_by_shape(links, self._labels.texts).items():
                        self._labels.define(guid, text)
            if len(classes) == 2:
                self._classes_named = True
                for guid, name in zip(classes, (_START, _END), strict=True):
                    self._labels.define_class(guid, name)
        return self._classes_named

    def _with_roles(self, new: Links) -> Links:
        links = Links(*map(np.append, self._unpaired, new))
        kind, head, tail, roles = links.kind, links.head, links.tail, links.attribute.copy()
        used = np.zeros(len(kind), bool)
        # A second label link names a label's role, and a data link gives an event's class.
        for owner_kind, key, giver_kind in (
            (LinkKind.LABEL, links.guid, LinkKind.LABEL),
            (LinkKind.EXECUTION, tail, LinkKind.DATA),
        ):
            owners, givers = np.flatnonzero(kind == owner_kind), np.flatnonzero(kind == giver_kind)
            found = Index(key[owners]).find(head[givers])
            givers = givers[found != NONE]
            roles[owners[found[found != NONE]]] = tail[givers]
            used[givers] = True

        typed = (kind == LinkKind.LABEL) & self._labels.match(roles, "type")
        # That a link is a connection already follows from its ends.
        used |= typed & self._labels.match(tail, "connection")
        self._networks = np.append(self._networks, head[typed & self._labels.match(tail, "network")])[
            -_REMEMBERED_TYPES:
        ]
        self._typed = np.append(self._typed[-_REMEMBERED_TYPES:], head[typed])
        self._types = np.append(self._types[-_REMEMBERED_TYPES:], tail[typed])
        retention = np.flatnonzero(kind == LinkKind.RETENTION)
        roles[retention] = self._retention_roles(head[retention], tail[retention])

        self._unpaired = links.select(np.flatnonzero(~used & (roles == NONE))[-_REORDERED:])
        return links._replace(attribute=roles).select(~used & (roles != NONE))

    def _retention_roles(self, heads: Ints, tails: Ints) -> Ints:
        index, match = Index(self._typed), self._labels.match
        head_types, tail_types = pick(self._types, index.find(heads)), pick(self._types, index.find(tails))
        ran = match(tail_types, "inference") | (
            match(tail_types, "workload_execution") & ~match(head_types, "inference")
        )
        feeds = match(tail_types, "layer") & (Index(self._networks).find(heads) == NONE)
        return np.select([ran, feeds], [_EXECUTION_OF, _CONNECTION], _CHILD)


def labels_by_shape(links: Links, declared: dict[int, str]) -> dict[int, str]:
    """The well-known labels that 20.02 uses but never declares, told from the shape of its graph."""
    rows = list(zip(*(values.tolist() for values in links[:4]), strict=True))
    values = {guid: (head, tail) for kind, guid, head, tail in rows if kind == LinkKind.LABEL}
    labelled = [(*values[head], role) for head, role in values.values() if head in values]
    undeclared = Counter(role for _, value, role in labelled if value not in declared)
    if not undeclared:
        return {}
    type_role = undeclared.most_common(1)[0][0]
    types = {entity: value for entity, value, role in labelled if role == type_role}
    timed = {types.get(head) for kind, _, head, _ in rows if kind == LinkKind.EXECUTION}
    retention = [(guid, head, tail) for kind, guid, head, tail in rows if kind == LinkKind.RETENTION]
    pairs = {(types[head], types[tail]) for _, head, tail in retention if head in types and tail in types}

    found = {type_role: "type"} | {types[guid]: "connection" for guid, _, _ in retention if guid in types}
    for head, tail in pairs:
        if head == tail:
            found[head] = "layer"
        elif head in timed and tail in timed:
            found |= {head: "inference", tail: "workload_execution"}
    for head, tail in pairs:
        if head not in found and found.get(tail) in ("layer", "inference"):
            found[head] = "network"
        elif tail not in found and found.get(head) == "layer":
            found[tail] = "workload"
    for entity, _, role in labelled:
        if role != type_role and (kind := found.get(types.get(entity, NONE))) in ("layer", "workload"):
            found[role] = "name" if kind == "layer" else "backendId"
    return found
