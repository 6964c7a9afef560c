"""Sparing the general join the inferences that it has seen before.

The packets are cut where an inference ends. When the general join has found such a stretch to be exactly one
complete inference, the stretch becomes a `Pattern`, with that result. A later stretch that matches it word for
word gets the same result, at its own GUIDs and times. All else goes to the general join, in order, so where the
cuts fall and what is matched change the cost and never the outcome.

The library's repeats need no matching: once one has been made whole and has matched, all of its shape would.
"""

from collections import Counter, defaultdict
from weakref import WeakKeyDictionary

import numpy as np

from gatord_py.model.tables import Ints
from gatord_py.sources.armnn.batch import column
from gatord_py.sources.armnn.graph.structure import Description
from gatord_py.sources.armnn.graph.workloads import KEPT_PER_LAYER
from gatord_py.sources.armnn.guid_sequence import GuidCosts
from gatord_py.sources.armnn.inferences.completed import Completed, merged
from gatord_py.sources.armnn.inferences.patterns import Matches, Pattern, Repeated, in_order, pattern_of
from gatord_py.sources.armnn.timeline import Timeline
from gatord_py.wire import LITTLE, RepeatedMessages, TimelineMessages
from gatord_py.wire.fields import WORD, Buffer, gather
from gatord_py.wire.repeats import Shape
from gatord_py.wire.well_known import END

_MOST_PATTERNS = 256
_MOST_PATTERN_BYTES = 4 << 20
_LARGEST_SAMPLE = 1 << 20
# The general join has a high fixed cost, so it takes ever longer pieces while looking for repeats does not pay.
_SHORTEST_PIECE = 64 << 10
_LONGEST_PIECE = 8 << 20
_AT_START = np.zeros(1, np.int64)
_LARGEST_GUID = 1 << 62

Found = list[tuple[Pattern, Matches]]


class SteadyState:
    """Stands in front of a timeline, and takes all its messages."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._labels, self._structure = timeline.labels, timeline.structure
        self._patterns: list[Pattern] = []  # newest first
        self._held: TimelineMessages | None = None  # the start of a repeat, until the rest arrives
        self._joined: TimelineMessages | None = None  # the start of a stretch that was not held, to learn from
        self._piece_bytes = _SHORTEST_PIECE
        self._of_shape = WeakKeyDictionary[Shape, Pattern | None]()  # None while it is being learnt

    @property
    def mid_inference(self) -> bool:
        return self._held is not None or self._timeline.mid_inference

    def forget(self) -> None:
        """Hand on what is held, and start afresh."""
        held, self._held, self._joined, self._patterns = self._held, None, None, []
        if held:
            self._timeline.join(held)

    def add(self, messages: TimelineMessages) -> None:
        if not self._timeline.allows_repeats(messages):
            self._timeline.join(messages)
            return
        codec = messages.codec
        # A packet that is not whole words is malformed.
        if codec.order != LITTLE or "relationship" not in codec.by_kind or (messages.stops - messages.heads & 3).any():
            self.forget()
            self._timeline.join(messages)
            return
        packets, self._held = messages.packed(self._held), None
        # A fault is left for the decoder to find again, and to report at its place in the stream.
        messages.known_sound = self._add(packets)

    def add_repeated(self, packets: RepeatedMessages) -> None:
        done, piece_bytes = 0, _SHORTEST_PIECE
        while done < len(packets):
            if self._held is None and self._timeline.tracker.idle:
                done += self._store(*self._known_repeats(packets, done))
            if done < len(packets):
                if not (upto := self._end_of_sample(packets, done)):
                    upto, piece_bytes = packets.piece_end(done, piece_bytes), 3 * piece_bytes
                self.add(packets.expanded(done, upto))
                done = upto

    def _end_of_sample(self, packets: RepeatedMessages, first: int) -> int | None:
        """At the first repeat of a shape: where a piece is to end, so that joining it gives that shape's pattern."""
        shape = packets.shapes.get(number := int(packets.numbers[first]))
        if shape is None or shape in self._of_shape:
            return None
        self._of_shape[shape] = None
        rows = np.flatnonzero(packets.numbers[first : packets.piece_end(first, _LARGEST_SAMPLE)] == number)
        upto = first + int(rows[: KEPT_PER_LAYER + 1][-1]) + 1
        self._piece_bytes = int(packets.full_offsets[upto] - packets.full_offsets[first])
        return upto

    def _known_repeats(self, packets: RepeatedMessages, first: int) -> tuple[int, Found]:
        """As `_matches`, of the packets from `first` on."""
        numbers = packets.numbers[first:]
        unmatched, found = np.ones(len(numbers) + 1, bool), []
        stop = int(np.append(np.isin(numbers, list(packets.shapes)), False).argmin())
        for number, shape in packets.shapes.items():
            rows = np.flatnonzero(numbers[:stop] == number)
            if len(rows) and (pattern := self._pattern_of_shape(shape, packets, first + int(rows[0]))):
                guids, times = packets.guids_and_times(shape, first + rows)
                unmatched[rows] = ~(in_order(times) & (guids >= 0) & (guids < _LARGEST_GUID))
                found.append((pattern, Matches(rows, guids, times)))
        return int(unmatched.argmax()), found

    def _pattern_of_shape(self, shape: Shape, packets: RepeatedMessages, row: int) -> Pattern | None:
        """`row` is one of its repeats."""
        if (known := self._of_shape.get(shape)) and known in self._patterns:
            return known
        if candidates := [each for each in self._patterns if each.size == shape.size]:
            sample = packets.expanded(row, row + 1).data
            for pattern in candidates:
                if len(pattern.match(sample, _AT_START).rows):
                    self._of_shape[shape] = pattern
                    return pattern
        return None

    def _add(self, packets: TimelineMessages) -> bool:
        """False if it stopped at a malformed packet."""
        cuts = self._cuts(packets)  # stretch `i` is the packets from `cuts[i]` up to `cuts[i + 1]`
        offsets = np.concatenate([[0], packets.stops])[cuts]
        stretches, tail = len(cuts) - 1, packets.part(int(cuts[-1]), packets.packets)
        done, hold, at_end = 0, False, False
        while not at_end:
            if done < stretches and self._timeline.tracker.idle:
                done += self._take_repeats(packets.data, offsets[done:])
            upto = min(int(offsets.searchsorted(offsets[done] + self._piece_bytes)), stretches)
            at_end = upto == stretches
            hold = at_end and tail.packets > 0 and self._could_begin(packets.data, int(offsets[-1]))
            first, last = int(cuts[done]), packets.packets if at_end and not hold else int(cuts[upto])
            if first < last:
                piece = packets.part(first, last)
                completed = self._timeline.join(piece)
                if piece.fault:
                    return False
                self._learn(packets, cuts[done : upto + 1], completed)
                # That fixed cost is paid for each network in the piece.
                longer = max(3 * self._piece_bytes, len(completed) * _SHORTEST_PIECE // 4)
                self._piece_bytes = min(longer, _LONGEST_PIECE)
            done = upto

        earlier, self._joined = None if stretches else self._joined, None
        if hold:
            self._held = tail.packed()
        elif tail.packets and len((joined := tail.packed(earlier)).data) < _LARGEST_SAMPLE:
            self._joined = joined
        return True

    def _cuts(self, packets: TimelineMessages) -> Ints:
        """0, and the packet after each one that seems to end an inference."""
        layout = packets.codec.by_kind["relationship"]
        rows = np.flatnonzero(packets.stops - packets.bodies >= layout.dtype.itemsize)
        starts = packets.stops[rows] - layout.dtype.itemsize
        linked = np.frombuffer(packets.data, "<u4")[starts // WORD] == layout.id
        rows, links = rows[linked], gather(packets.data, starts[linked], layout.dtype)
        # An execution ends within a few GUIDs of its own, and an inference does not.
        far = column(links, "guid") - column(links, "head") > GuidCosts().execution
        return np.concatenate([[0], rows[far & self._labels.match_class(column(links, "attribute"), END)] + 1])

    def _could_begin(self, data: Buffer, offset: int) -> bool:
        return any(pattern.begins_with(memoryview(data)[offset:]) for pattern in self._patterns)

    def _matches(self, data: Buffer, offsets: Ints) -> tuple[int, Found]:
        """How many of the stretches between these offsets match before one does not, and which match what."""
        sizes = offsets[1:] - offsets[:-1]
        known = np.zeros(len(sizes) + 1, bool)
        for size in {pattern.size for pattern in self._patterns}:
            known[:-1] |= sizes == size
        sizes = sizes[: known.argmin()]
        unmatched, found = np.ones(len(sizes) + 1, bool), []
        for pattern in self._patterns:
            if len(rows := np.flatnonzero(unmatched[:-1] & (sizes == pattern.size))):
                matches = pattern.match(data, offsets[rows])
                found.append((pattern, matches._replace(rows=rows[matches.rows])))
                unmatched[rows[matches.rows]] = False
        return int(unmatched.argmax()), found

    def _take_repeats(self, data: Buffer, offsets: Ints) -> int:
        count = self._store(*self._matches(data, offsets))
        if count == len(offsets) - 1 or offsets[count] - offsets[0] > 2 * _SHORTEST_PIECE:
            self._piece_bytes = _SHORTEST_PIECE
        return count

    def _store(self, count: int, found: Found) -> int:
        """Give the first `count` of the matches their patterns' results."""
        if not count:
            return 0
        firsts, lasts = np.empty((2, count), np.int64)
        by_network: dict[Description, list[Completed]] = defaultdict(list)
        messages, latest_time = Counter[str](), 0
        for pattern, matches in found:
            if taken := int(np.searchsorted(matches.rows, count)):
                rows, guids, times = (values[:taken] for values in matches)
                firsts[rows], lasts[rows] = guids, guids + (pattern.guids - 1)
                by_network[pattern.result.description].append(pattern.completed(guids, times))
                messages.update({kind: each * taken for kind, each in pattern.messages.items()})
                latest_time = max(latest_time, int(times[:, -1].max()))
        completed = [merged(parts) for parts in by_network.values()]
        self._timeline.repeat(Repeated(completed, firsts, lasts, messages, latest_time))
        return count

    def _learn(self, packets: TimelineMessages, cuts: Ints, completed: list[Completed]) -> None:
        """Make a pattern of each network's latest inference, if it was one of these stretches and is new."""
        descriptions = self._structure.descriptions
        self._patterns = [
            each for each in self._patterns if descriptions.get(each.result.description.guid) is each.result.description
        ]
        link, costs = packets.codec.by_kind["relationship"].dtype, GuidCosts()
        last_guids = column(gather(packets.data, packets.stops[cuts[1:] - 1] - link.itemsize, link), "guid")
        for each in completed[-_MOST_PATTERNS:]:
            guid, last, executions = (int(each.inferences[name][-1]) for name in ("guid", "last", "executions"))
            alone = last + 1 - guid == costs.inference + costs.execution * executions  # no other thread took a GUID
            rows = np.flatnonzero(last_guids == last)
            current = descriptions.get(each.description.guid) is each.description
            if not (alone and current and len(rows)) or each.description.network.asynchronous:
                continue
            # Until an input's workloads are known to be single-use, each one changes the structure.
            if each.description.io_layers and each.description.network.inference_count <= KEPT_PER_LAYER:
                continue
            first, stop = cuts[rows[0] : rows[0] + 2].tolist()
            sample = packets.part(first, stop).packed(None if first else self._joined)
            own = (known for known in self._patterns if known.result.description is each.description)
            if any(known.size == len(sample.data) and len(known.match(sample.data, _AT_START).rows) for known in own):
                continue
            churning = self._structure.workloads.churning()
            if pattern := pattern_of(sample, each.latest(), self._labels, churning):
                self._remember(pattern)

    def _remember(self, pattern: Pattern) -> None:
        self._patterns.insert(0, pattern)
        while len(self._patterns) > _MOST_PATTERNS or sum(each.size for each in self._patterns) > _MOST_PATTERN_BYTES:
            self._patterns.pop()
