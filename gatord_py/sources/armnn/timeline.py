"""One stream's timeline: routes each batch of messages to the inferences or to the structure."""

from collections import OrderedDict
from dataclasses import fields

import numpy as np

from gatord_py.model.entities import WALL_CLOCK_NS
from gatord_py.model.retention import Retention
from gatord_py.model.stream import Stream
from gatord_py.model.tables import EMPTY, NONE, Index, Ints, Mask, pick
from gatord_py.sources.armnn.batch import Batch, Events, Links, Marks
from gatord_py.sources.armnn.graph.labels import Labels
from gatord_py.sources.armnn.graph.old_graph import OLD_COSTS, OldGraph
from gatord_py.sources.armnn.graph.structure import Structure
from gatord_py.sources.armnn.guid_sequence import GuidSequence, Progress
from gatord_py.sources.armnn.inferences.activities import assemble
from gatord_py.sources.armnn.inferences.completed import Completed
from gatord_py.sources.armnn.inferences.inference_tracker import InferenceTracker
from gatord_py.sources.armnn.inferences.patterns import Repeated
from gatord_py.sources.armnn.notices import Notices
from gatord_py.sources.armnn.wrapping_clock import WrappingClock
from gatord_py.wire import LinkKind, TimelineMessages

_MOST_UNLINKED_EVENTS = 1024


class Timeline:
    def __init__(self, stream: Stream, sequence: GuidSequence, clock: WrappingClock, retention: Retention) -> None:
        self.labels = Labels()
        self.notices = Notices()
        self.structure = Structure(stream, self.labels, sequence, retention)
        self.tracker = InferenceTracker(self.structure, self.labels, sequence, self.notices)
        self.sequence = sequence
        self.progress = Progress()
        self.dangling_links = 0  # to GUIDs that were never declared
        self.unlinked_events = 0
        self.activations = 0
        self.latest_time = NONE
        self._counts = stream.messages
        self._clock = clock
        self._old: OldGraph | None = None
        self._unlinked: OrderedDict[int, tuple[int, int]] = OrderedDict()
        self._announced = False
        self._maybe_off_since: int | None = None
        sequence.members.append(self.progress)

    @property
    def mid_inference(self) -> bool:
        return self.tracker.mid_inference or bool(self.notices.running_nodes)

    def announce(self) -> None:
        """A directory arrived. It comes with each activation, so the timeline may have been off till now."""
        self._announced, self._maybe_off_since = True, self.progress.newest

    def allows_repeats(self, messages: TimelineMessages) -> bool:
        """Take a first look at each batch. False if all of it must go to `join`."""
        if self._old is None and not messages.codec.has_roles:
            self._old, self.tracker.costs = OldGraph(self.labels), OLD_COSTS
        self._clock.examine(messages)
        return not (self._old or self._clock.may_wrap)

    def close(self) -> None:
        if self._old:
            self._add(self._with_true_times(self._old.flush(), None), EMPTY)
        self.progress.open = False
        self.tracker.close(self.progress.newest)

    def join(self, messages: TimelineMessages) -> list[Completed]:
        """The general way, which takes any messages at all. Returns the inferences that they completed."""
        for kind in fields(self._counts):
            self._count(kind.name, len(getattr(messages, kind.name)))
        self.activations += bool(len(messages.event_classes))
        self.labels.declare(messages)
        batch = Batch.of(messages)
        declared = batch.guids()
        if self._old:
            batch = self._with_true_times(self._old.upgrade(batch), None)
        else:
            batch = self._with_true_times(batch, messages)
            self.notices.read(messages, batch.events.time, self._clock)
        return self._add(batch, declared)

    def repeat(self, repeated: Repeated) -> None:
        """Inferences that `join` would have found complete, had it been given their packets."""
        for kind, count in repeated.messages.items():
            self._count(kind, count)
        self.sequence.guids.fill_each(repeated.first_guids, repeated.last_guids + 1)
        self.progress.newest = max(int(repeated.last_guids.max()), self.progress.newest)
        self.latest_time = max(repeated.latest_time, self.latest_time)
        for completed in repeated.completed:
            self.tracker.store(completed, self.progress.newest)
        self.sequence.tidy()

    def _count(self, kind: str, messages: int) -> None:
        setattr(self._counts, kind, getattr(self._counts, kind) + messages)

    def _with_true_times(self, batch: Batch, messages: TimelineMessages | None) -> Batch:
        return batch._replace(events=batch.events._replace(time=self._clock.event_times(batch.events, messages)))

    def _add(self, batch: Batch, declared: Ints) -> list[Completed]:
        links, times = batch.links, batch.events.time
        self.sequence.guids.add(declared)
        self.progress.newest = int(links.guid.max(initial=self.progress.newest))
        self.latest_time = int(times[times < WALL_CLOCK_NS].max(initial=self.latest_time))

        execution_links = links.kind == LinkKind.EXECUTION
        marks = self._marks(links, np.flatnonzero(execution_links), batch.events)
        assembly = assemble(self.tracker.waiting, links, marks, self.labels)
        rest = links.select(np.flatnonzero(~(assembly.claimed_links | execution_links)))
        rest, single_use = self._link_single_use(rest)
        self._declare_others(batch.entities, np.append(assembly.new, single_use))
        if len(rest.guid):
            self.structure.add(rest)
        self._excuse_time_off(links.guid)
        if len(rest.guid):
            self._count_dangling(np.append(rest.head, rest.tail[rest.kind != LinkKind.LABEL]))
            # A backend may send with the timeline off, and then no label has been declared.
            if self._announced and not self._old:
                roles = rest.attribute[rest.attribute < NONE].tolist()
                self.dangling_links += sum(role not in self.labels.texts for role in roles)
        if not assembly.claimed_marks.all():
            others = Marks(*(values[~assembly.claimed_marks] for values in marks))
            self.structure.add_events(others)
            self._count_dangling(others.entity)
        self.structure.settle()
        completed = self.tracker.decide(assembly.activities, self.progress.newest, final=False)
        self.structure.tidy()
        self.sequence.tidy()
        self.labels.tidy()
        return completed

    def _marks(self, links: Links, rows: Ints, events: Events) -> Marks:
        tails = links.tail[rows]
        found = Index(events.guid).find(tails)
        times, threads = pick(events.time, found), pick(events.thread, found)
        eventless = []
        # An event and its link can fall in different packets.
        for row in np.flatnonzero(found == NONE).tolist():
            if earlier := self._unlinked.pop(int(tails[row]), None):
                times[row], threads[row] = earlier
                self.unlinked_events -= 1
            else:
                eventless.append(row)
        if eventless:
            self._count_dangling(tails[eventless])
        unlinked = np.ones(len(events.guid) + 1, bool)
        unlinked[found] = False
        self._hold_events(events, unlinked[:-1])
        return Marks(links.head[rows], links.attribute[rows], times, threads, links.guid[rows])

    def _hold_events(self, events: Events, unlinked: Mask) -> None:
        rows = np.flatnonzero(unlinked)
        self.unlinked_events += len(rows)
        for row in rows[-_MOST_UNLINKED_EVENTS:].tolist():
            self._unlinked[int(events.guid[row])] = int(events.time[row]), int(events.thread[row])
        while len(self._unlinked) > _MOST_UNLINKED_EVENTS:
            self._unlinked.popitem(last=False)

    def _link_single_use(self, links: Links) -> tuple[Links, Ints]:
        """Take the links of inputs' and outputs' workloads. Returns the others, and those workloads."""
        churning = Index(self.structure.workloads.churning()).find(links.head) != NONE
        owned = churning & (links.kind == LinkKind.RETENTION) & self.labels.match(links.attribute, "child")
        workloads = links.tail[owned]
        if not len(workloads):
            return links, workloads
        self.structure.workloads.link_single_use(workloads, links.head[owned])
        self.structure.latest_io_workload = int(workloads.max())
        labelled = (links.kind == LinkKind.LABEL) & (Index(workloads).find(links.head) != NONE)
        return links.select(~(owned | labelled)), workloads

    def _declare_others(self, entities: Ints, claimed: Ints) -> None:
        found = Index(claimed).find(entities)
        self.structure.entities.declare(entities[found == NONE])
        declared_earlier = np.ones(len(claimed) + 1, bool)
        declared_earlier[found] = False
        self.structure.entities.forget(claimed[declared_earlier[:-1]])

    def _count_dangling(self, guids: Ints) -> None:
        dynamic = guids[guids >= 0]
        self.dangling_links += int(self.sequence.guids.missing(dynamic, dynamic + 1).sum())

    def _excuse_time_off(self, links: Ints) -> None:
        """Inferences use GUIDs while the timeline is off, and that gap is not loss."""
        since = self._maybe_off_since
        if since is not None and len(later := links[links > since]):
            if since != NONE or self.structure.resent:
                self.sequence.guids.fill(since + 1, int(later.min()))
            self._maybe_off_since = None
