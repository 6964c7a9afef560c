"""The protocol's rules for timeline messages, checked a block at a time."""

import numpy as np

from gatord_py.analysis.protocol.guid_sets import NEVER, Awaited, FirstSeen, GuidSet
from gatord_py.analysis.protocol.listing import Block
from gatord_py.analysis.protocol.remarks import Remarks
from gatord_py.model.entities import WALL_CLOCK_NS
from gatord_py.model.tables import EMPTY, Ints, Mask, distinct
from gatord_py.sources.armnn.batch import Batch, Events, Links, column
from gatord_py.sources.armnn.subgraphs.reader import PIECE
from gatord_py.sources.armnn.wrapping_clock import TURN_NS
from gatord_py.wire import LinkKind, StreamMetadata
from gatord_py.wire.legacy import is_old
from gatord_py.wire.messages import KINDS
from gatord_py.wire.pipeline_names import DEVICE_SOFTWARE


def _unsigned(value: int | np.int64) -> int:
    return int(value) % (1 << 64)


class TimeOrder:
    """Times must not fall, on one thread or of one counter."""

    def __init__(self, remarks: Remarks, what: str) -> None:
        self._remarks, self._what = remarks, what
        self._latest: dict[int, int] = {}

    def check(self, keys: Ints, times: Ints, offsets: Ints, client: StreamMetadata) -> None:
        if not len(keys):
            return
        order = np.argsort(keys, kind="stable")
        keys, times, offsets = keys[order], times[order], offsets[order]
        firsts = np.append(0, np.flatnonzero(keys[1:] != keys[:-1]) + 1)
        before = np.roll(times, 1)
        starts = zip(keys[firsts].tolist(), times[firsts].tolist(), strict=True)
        before[firsts] = [self._latest.get(key, time) for key, time in starts]
        self._latest.update(zip(keys[firsts].tolist(), times[np.roll(firsts, -1) - 1].tolist(), strict=True))

        fell = times.view(np.uint64) < before.view(np.uint64)
        if not fell.any():
            return
        wrapped = fell & (before < 0) & (before >= -TURN_NS // 2) & (times < TURN_NS // 2) & (times >= 0)
        wrapped &= client.software.startswith("Armnn")
        self._remarks.add_where(wrapped, "a 32-bit clock that wraps", offsets, violation=False)
        if is_old(client):
            self._remarks.add_where(fell & ~wrapped, "packets sent newest first", offsets, violation=False)
            return

        def detail(row: int) -> str:
            return (
                f"{self._what} {_unsigned(keys[row])} goes from {_unsigned(before[row])} to {_unsigned(times[row])} ns"
            )

        self._remarks.add_where(fell & ~wrapped, "time runs backwards", offsets, detail, violation=True)


class TimelineRules:
    def __init__(self, remarks: Remarks) -> None:
        self.whole = True  # False once some of the stream is gone, and a GUID may have been declared there
        self._remarks = remarks
        self._declared, self._children = GuidSet(), GuidSet()
        self._in_block = FirstSeen(EMPTY, EMPTY)
        self._untyped, self._unlinked = Awaited(), Awaited()
        self._times = TimeOrder(remarks, "thread")
        self._resending_from = NEVER
        self._has_invokes = False
        self._forward: list[tuple[Ints, Ints]] = []  # an old client's references, which may be declared later

    def see(self, block: Block, client: StreamMetadata) -> None:
        messages, old = block.messages, is_old(client)
        batch = Batch.of(messages)
        links = batch.links
        offsets = {kind: messages.starts(kind) + messages.data_offset for kind, _, _ in KINDS.values()}
        guids = {
            "label": column(messages.labels, "guid"),
            "entity": batch.entities,
            "event_class": column(messages.event_classes, "guid"),
            "relationship": links.guid,
            "event": batch.events.guid,
        }
        declared = np.concatenate([guids[kind] for kind in offsets])
        self._in_block = FirstSeen(declared, np.concatenate(list(offsets.values())))
        roles = _roles(links.attribute, block.texts)

        self._has_invokes |= bool(roles[PIECE].any())
        self._check_declarations(guids, offsets, old)
        if "name" in (messages.event_classes.dtype.names or ()):
            self._check_known(column(messages.event_classes, "name"), offsets["event_class"], old)
        self._check_links(links, offsets["relationship"], roles, client)
        if messages.codec.has_roles:
            given = links.attribute != 0
            self._check_known(links.attribute[given], offsets["relationship"][given], old)
        self._check_times(batch.events, offsets["event"], client)
        typing = links.kind == LinkKind.LABEL if old else roles["type"]
        self._untyped.update(batch.entities, offsets["entity"], links.head[typing])
        self._unlinked.update(batch.events.guid, offsets["event"], links.tail[links.tail >= 0])
        self._declared.add(declared)

    def finish(self) -> None:
        for guids, offsets in self._forward:
            self._undeclared(~self._declared.has(guids), guids, offsets, "is used but never declared")
        for rule, awaited in (
            ("an entity with no type", self._untyped),
            ("an event linked to nothing", self._unlinked),
        ):
            if awaited.offsets:
                self._remarks.add(rule, min(awaited.offsets.values()), violation=False, count=len(awaited.offsets))

    def _known(self, guids: Ints, offsets: Ints) -> Mask:
        """Which GUIDs had been declared by these offsets."""
        known = self._declared.has(guids)
        rest = np.flatnonzero(~known)
        known[rest] = self._in_block.at(guids[rest]) < offsets[rest]
        return known

    def _check_declarations(self, guids: dict[str, Ints], offsets: dict[str, Ints], old: bool) -> None:
        for kind in ("label", "entity", "relationship", "event"):
            again, own = self._known(guids[kind], offsets[kind]), guids[kind]
            if not again.any():
                continue
            twice = again & (kind in ("relationship", "event"))
            if old:  # it declares a connection as an entity first
                twice &= ~np.isin(own, np.array([*guids["entity"], *self._untyped.offsets], np.int64))
            self._remarks.add_where(again & ~twice, f"the same {kind} declared again", offsets[kind], violation=False)
            if twice.any():
                first = int(twice.argmax())
                detail = f"{_unsigned(own[first])} is already declared"
                count = int(twice.sum())
                self._remarks.add("GUID used twice", int(offsets[kind][first]), detail, violation=True, count=count)

    def _check_links(self, links: Links, offsets: Ints, roles: dict[str, Mask], client: StreamMetadata) -> None:
        add_where, old = self._remarks.add_where, is_old(client)
        odd = links.kind > max(LinkKind)
        add_where(odd, "unknown kind of relationship", offsets, lambda row: str(links.kind[row]), violation=True)

        children, places = links.tail[roles["child"]], offsets[roles["child"]]
        again = self._children.has(children) | (FirstSeen(children, places).at(children) < places)
        again &= links.kind[roles["child"]] == LinkKind.RETENTION
        self._children.add(children)
        self._resending_from = int(places[again].min(initial=self._resending_from))
        rule = "a structure sent again, in which a workload may be linked to several layers"
        add_where(again, rule, places, violation=False)

        def head(row: int) -> str:
            return f"GUID {_unsigned(links.head[row])}"

        unknown = ~self._known(links.head, offsets)
        if unknown.any():
            no_room = unknown & (offsets >= self._resending_from) & (roles["child"] | roles["execution_of"])
            imported = unknown & ~no_room & roles["execution_of"] & client.software.startswith("Armnn")
            add_where(no_room, "a link to what a resent structure had no room for", offsets, head, violation=False)
            rule = "a workload that is never declared, as an imported output's is"
            add_where(imported & self.whole, rule, offsets, head, violation=False)
            unknown &= ~(no_room | imported)
            self._check_known(links.head[unknown], offsets[unknown], old)
        self._check_known(links.tail, offsets, old)

    def _check_known(self, guids: Ints, offsets: Ints, old: bool) -> None:
        unknown = ~self._known(guids, offsets)
        if not old:
            self._undeclared(unknown, guids, offsets, "is used before it is declared")
        elif unknown.any():
            rule = "well-known labels and event classes left undeclared"
            self._remarks.add_where(unknown & (guids < 0), rule, offsets, violation=False)
            self._forward.append((guids[unknown & (guids >= 0)], offsets[unknown & (guids >= 0)]))

    def _undeclared(self, rows: Mask, guids: Ints, offsets: Ints, how: str) -> None:
        def detail(row: int) -> str:
            return f"GUID {_unsigned(guids[row])} {how}"

        if self.whole:
            self._remarks.add_where(rows, "undeclared GUID", offsets, detail, violation=True)

    def _check_times(self, events: Events, offsets: Ints, client: StreamMetadata) -> None:
        # The Python device's stages nest and overlap, and Ethos-N's events are on another clock.
        # A TFLite invoke is sent after the inferences that lie inside it.
        if client.software != DEVICE_SOFTWARE and not self._has_invokes:
            own = events.time < WALL_CLOCK_NS
            self._times.check(events.thread[own], events.time[own], offsets[own], client)


def _roles(attributes: Ints, texts: dict[int, str]) -> dict[str, Mask]:
    """Which links have each of the roles that the rules speak of."""
    wanted: dict[str, list[int]] = {"type": [], "child": [], "execution_of": [], PIECE: []}
    for guid in distinct(attributes).tolist():
        wanted.get(texts.get(_unsigned(guid), ""), []).append(guid)
    return {role: np.isin(attributes, np.array(guids, np.int64)) for role, guids in wanted.items()}
