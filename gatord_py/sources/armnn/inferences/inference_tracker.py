"""Deciding which inferences are complete, which never will be, and which must wait for more packets.

One inference spans several packets, any of which may have been dropped, and other threads' packets come between
them. So after each batch, every undecided inference is put to these rules.

It is *clean* if it has a start and an end, and so has each of its executions. It is *unbroken* if no GUID between
its first and its last is missing, which proves that none of its packets was lost. It has *expired* once the
stream has moved far beyond it, or has ended.

1. A clean inference is complete if it has as many executions as the network is known to run.
2. A clean and unbroken one is complete with fewer: those layers really did not run. With none at all it waits
   until it expires, in case they run asynchronously, after its end.
3. A complete inference with a workload of no known layer waits for the rest of the network's description. If that
   has not come when it expires, the workload's time is unattributed.
4. Any other inference is incomplete once it has expired. One that is not clean is incomplete as soon as a later
   one has ended on its thread, since a thread sends in order.

Only complete inferences reach the model. Incomplete ones are counted, as evidence of loss.
"""

from collections import deque
from itertools import pairwise

import numpy as np

from gatord_py.model.tables import NONE, Index, Ints, Mask, distinct, pick
from gatord_py.sources.armnn.graph.labels import Labels
from gatord_py.sources.armnn.graph.structure import Description, Structure
from gatord_py.sources.armnn.guid_sequence import GuidCosts, GuidSequence
from gatord_py.sources.armnn.inferences.activities import Activities
from gatord_py.sources.armnn.inferences.completed import Completed
from gatord_py.sources.armnn.inferences.measurements import MeasurementJoin
from gatord_py.sources.armnn.inferences.stages import add_frames
from gatord_py.sources.armnn.notices import Notices

# How many GUIDs an inference waits for a description, or for other threads to fill the holes in it.
_PATIENCE = 16_384
# A full packet declares about 125 GUIDs. Fewer than this, missing, are another runtime's and not a lost packet's.
_LOST_PACKET = 64
_MOST_WAITING = 2048
_MOST_WAITING_ROWS = 250_000
_MOST_PARENTLESS = 256


class InferenceTracker:
    def __init__(self, structure: Structure, labels: Labels, sequence: GuidSequence, notices: Notices) -> None:
        self.waiting = Activities.blank(0)
        self.costs = GuidCosts()
        self.incomplete = 0  # inferences
        self.unfinished = 0  # of those, how many were under way when the stream ended
        self.broken_executions = 0  # with a piece missing and no inference to blame
        self.stray_executions = 0  # whole, but outside every inference
        self.latest_inference = NONE
        self.longest_inference = 0
        self.measurements = MeasurementJoin(labels)
        self._structure = structure
        self._sequence = sequence
        self._notices = notices
        self._lost_parents: deque[int] = deque(maxlen=64)

    @property
    def mid_inference(self) -> bool:
        """Whether the client has begun an inference whose end has not arrived."""
        return self._structure.latest_io_workload > self.latest_inference or self._under_way() > 0

    @property
    def idle(self) -> bool:
        """Whether every inference so far has been decided."""
        return not (len(self.waiting.guid) and self.waiting.is_inference.any())

    def _under_way(self) -> int:
        if self.idle:
            return 0
        return int(((self.waiting.is_inference == 1) & (self.waiting.end == NONE)).sum())

    def close(self, newest: int) -> None:
        self.unfinished = self._under_way()
        if len(self.waiting.guid):
            self.decide(self.waiting, newest, final=True)

    def decide(self, activities: Activities, newest: int, final: bool) -> list[Completed]:
        """Move complete inferences into their networks. `final` means that no more will come."""
        rows = np.flatnonzero(activities.is_inference)
        rows = rows[np.lexsort((activities.guid[rows], activities.source[rows]))]
        inferences = activities.select(rows)
        self.latest_inference = int(inferences.guid.max(initial=self.latest_inference))

        children = np.flatnonzero(activities.is_inference == 0)
        owners = Index(inferences.guid).find(activities.parent[children])
        if (owners[1:] < owners[:-1]).any():
            order = np.argsort(owners, kind="stable")
            children, owners = children[order], owners[order]
        edges = np.searchsorted(owners, np.arange(len(rows) + 1))
        orphans = self._orphans(activities, children[: edges[0]], final)
        children, edges = children[edges[0] :], edges - edges[0]
        executions = activities.select(children)
        layers = self._structure.workloads.layers_of(executions.source)

        overdue = self._excess(inferences.guid) | final
        decided = overdue.copy()
        stored = []
        networks = np.flatnonzero(np.diff(inferences.source, prepend=inferences.source[:1] - 1))
        for first, last in pairwise([*networks.tolist(), len(rows)]):
            own = slice(edges[first], edges[last])
            if inferences.source[first] == NONE:
                self.incomplete += int(overdue[first:last].sum())
                continue
            group = _Group(
                inferences.select(slice(first, last)), executions.select(own), edges[first : last + 1], layers[own]
            )
            description = self._structure.describe(int(inferences.source[first]))
            description.last_active = newest
            complete, failed = self._verdicts(description, group, overdue[first:last], newest)
            decided[first:last] = complete | failed
            self.incomplete += int(failed.sum())
            if complete.any():
                stored.append(self._completed(description, group, complete))
                self.store(stored[-1], newest)

        done = np.repeat(decided, np.diff(edges))
        self._structure.workloads.used(executions.source[done])
        self.waiting = activities.select(np.sort(np.concatenate([rows[~decided], children[~done], orphans])))
        return stored

    def store(self, completed: Completed, newest: int) -> None:
        description, inferences, executions = completed
        description.last_active = newest
        executions = self._notices.without_waits(inferences, executions)
        if self._structure.staged:
            add_frames(description.network, inferences, executions)
        else:
            self.measurements.store(description.network, inferences, executions)
        self.latest_inference = max(self.latest_inference, int(inferences["guid"][-1]))
        self.longest_inference = max(self.longest_inference, int(inferences["duration"].max()))
        width = self.costs.inference + self.costs.execution * int(inferences["executions"].min())
        io_width = self.costs.workload * description.io_layers
        self._sequence.inferences_ran(inferences["guid"], inferences["last"], inferences["thread"], width, io_width)

    def _excess(self, inferences: Ints) -> Mask:
        """If too much was left waiting by the last batch, the inferences to give up on."""
        waiting = self.waiting.guid[self.waiting.is_inference == 1]
        if len(waiting) > _MOST_WAITING or (len(waiting) and len(self.waiting.guid) > _MOST_WAITING_ROWS):
            return np.isin(inferences, waiting[: -_MOST_WAITING // 2] if len(waiting) > _MOST_WAITING else waiting)
        return np.zeros(len(inferences), bool)

    def _verdicts(self, description: Description, group: "_Group", overdue: Mask, newest: int) -> tuple[Mask, Mask]:
        """Which inferences are complete, and which never will be. The numbers are those of the rules above."""
        inferences, counts, network = group.inferences, group.counts, description.network
        ended = inferences.whole()
        clean = ended & (group.count_where(~group.executions.whole()) == 0)
        expired = overdue | (ended & (inferences.last < newest - _PATIENCE))
        missing = self._sequence.guids.missing(inferences.guid, np.maximum(inferences.last, inferences.guid))
        unbroken = clean & (missing == 0)
        network.asynchronous |= bool((ended & (group.last_end() > inferences.end)).any())
        description.most_executions = int(counts[clean].max(initial=description.most_executions))
        proven = int(counts[unbroken].max(initial=description.most_unbroken_executions))
        description.most_unbroken_executions = proven

        # Rule 1. The number to reach is known from a whole description, or from an inference that lost nothing.
        as_many_as_any = clean & (counts >= description.most_executions) & (counts > 0)
        sound = missing < _LOST_PACKET
        one_for_each_layer = description.whole & (counts == len(network.layers))
        complete = as_many_as_any & (counts >= len(network.layers)) & (sound | one_for_each_layer | (proven > 0))
        if not network.asynchronous:
            complete |= as_many_as_any & expired & (sound | (proven > 0))
            complete |= unbroken & ((counts > 0) | expired)  # rule 2
        failed = ~complete & expired  # rule 4
        if not clean.all():
            failed |= ~clean & self._overtaken(inferences, ended)
        if not description.whole:
            complete &= expired | (group.count_where(group.layers == NONE) == 0)  # rule 3
        return complete, failed

    @staticmethod
    def _overtaken(inferences: Activities, ended: Mask) -> Mask:
        """Which inferences have a later one that ended on the same thread."""
        threads = distinct(inferences.thread)
        slots = np.searchsorted(threads, inferences.thread)
        latest = np.full(len(threads), NONE, np.int64)
        np.maximum.at(latest, slots[ended], inferences.guid[ended])
        return np.asarray(inferences.guid < latest[slots])

    def _completed(self, description: Description, group: "_Group", complete: Mask) -> Completed:
        network, counts = description.network, group.counts[complete]
        inferences = group.inferences.select(np.flatnonzero(complete))
        ends = np.maximum(inferences.end, group.last_end()[complete]) if network.asynchronous else inferences.end
        rows = np.flatnonzero(np.repeat(complete, group.counts))
        starts, layers = group.executions.start[rows], group.layers[rows]
        if (unknown := layers == NONE).any():
            self._sequence.undeclared_workloads_ran(distinct(group.executions.source[rows][unknown]))
        return Completed(
            description,
            {
                "guid": inferences.guid,
                "last": inferences.last,
                "start": inferences.start,
                "duration": ends - inferences.start,
                "thread": inferences.thread,
                "executions": counts,
            },
            {
                "layer": Index(description.layer_guids).find(layers),
                "start": starts,
                "duration": group.executions.end[rows] - starts,
                "thread": group.executions.thread[rows],
            },
        )

    def _orphans(self, activities: Activities, rows: Ints, final: bool) -> Ints:
        """Account for executions with no waiting inference. Returns those whose link may yet come."""
        if not len(rows):
            return rows
        parents = activities.parent[rows]
        parentless = np.flatnonzero(parents == NONE)
        kept = parentless[len(parentless) if final else -_MOST_PARENTLESS :]
        lost = (parents != NONE) & (self._sequence.guids.missing(parents, parents + 1) > 0)
        for parent in distinct(parents[lost]).tolist():
            if parent not in self._lost_parents:
                self._lost_parents.append(parent)
                self.incomplete += 1
        dropped = ~lost
        dropped[kept] = False
        whole = activities.select(rows).whole()
        self.stray_executions += int((dropped & whole).sum())
        self.broken_executions += int((dropped & ~whole & (parents == NONE)).sum())
        return rows[kept]


class _Group:
    """One network's undecided inferences, and their executions in the same order."""

    def __init__(self, inferences: Activities, executions: Activities, edges: Ints, layers: Ints) -> None:
        self.inferences = inferences
        self.executions = executions
        self.layers = layers  # each execution's layer GUID
        self.counts = np.diff(edges)
        self._edges = edges - edges[0]

    def count_where(self, condition: Mask) -> Ints:
        """For each inference, how many of its executions meet the condition."""
        return np.asarray(np.diff(np.searchsorted(np.flatnonzero(condition), self._edges)))

    def last_end(self) -> Ints:
        return pick(self.executions.end, np.where(self.counts > 0, self._edges[1:] - 1, NONE))
