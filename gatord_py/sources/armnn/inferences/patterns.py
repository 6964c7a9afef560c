"""An inference's packets as a pattern. Its repeats are the same bytes, but for later GUIDs and times."""

from collections import Counter
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gatord_py import limits
from gatord_py.model.entities import WALL_CLOCK_NS
from gatord_py.model.stream import MessageCounts
from gatord_py.model.tables import NONE, Ints, Mask
from gatord_py.sources.armnn.batch import Batch, column
from gatord_py.sources.armnn.graph.labels import NOTICE, Labels
from gatord_py.sources.armnn.guid_sequence import GuidCosts
from gatord_py.sources.armnn.inferences.completed import Completed
from gatord_py.wire import LITTLE, LinkKind, TimelineMessages
from gatord_py.wire.fields import WORD, Buffer, gather_words
from gatord_py.wire.well_known import END, START

Words = NDArray[np.uint32]
_LOW_WORD = 0xFFFFFFFF
_CACHED_BYTES = 256 << 10  # so many are compared at a time, so that each step finds them in the core's cache


class Repeated(NamedTuple):
    """Consecutive inferences that each matched a pattern."""

    completed: list[Completed]
    first_guids: Ints  # the GUIDs that each one's packets declared
    last_guids: Ints
    messages: Counter[str]  # by field of `MessageCounts`
    latest_time: int


class Matches(NamedTuple):
    rows: Ints  # of the candidates that matched
    first_guids: Ints
    times: Ints  # a row of event times for each


@dataclass(eq=False)
class Pattern:
    """Made from one sample. The positions here count 32-bit words from the start of its first packet."""

    result: Completed  # what the general join made of the sample
    words: Words  # of the sample's packets, headers included
    compared: Mask  # all but the times
    moving: Words  # all ones at the low words of the GUIDs that the sample declared, which rise by the same amount
    first_moving: int
    times: Ints  # the two words of each event's time
    telling: list[int]  # fixed words that soonest tell patterns apart: the network's and the thread's
    first_guid: int
    guids: int  # how many it declares
    messages: dict[str, int]

    @property
    def size(self) -> int:
        return len(self.words) * WORD

    def match(self, data: Buffer, starts: Ints) -> Matches:
        """Which stretches of `data`, of this pattern's size and at these offsets, are repeats of it."""
        telling = np.frombuffer(data, "<u4")[(starts // WORD)[:, None] + self.telling]
        rows = np.flatnonzero((telling == self.words[self.telling]).all(axis=1))
        words = gather_words(data, starts[rows], len(self.words), LITTLE)
        times = words.take(self.times, axis=1).view("<i8")
        first_guids = words[:, self.first_moving].astype(np.int64) | np.int64(self.first_guid & ~_LOW_WORD)
        good = self._same_but_for_guids_and_times(words) & in_order(times)
        return Matches(rows, first_guids, times) if good.all() else Matches(rows[good], first_guids[good], times[good])

    def begins_with(self, data: memoryview) -> bool:
        """Whether these whole packets could be the start of a repeat."""
        if len(data) % WORD or not self.first_moving < len(data) // WORD < len(self.words):
            return False
        return bool(self._same_but_for_guids_and_times(np.frombuffer(data, "<u4")[None])[0])

    def completed(self, first_guids: Ints, times: Ints) -> Completed:
        """The sample's result, at each of these GUIDs and rows of times."""
        description, inference, executions = self.result
        count, shifts = len(times), first_guids - self.first_guid
        starts, threads = times[:, 1:-1:2], executions["thread"]
        is_one_thread = (threads == inference["thread"]).all()
        return Completed(
            description,
            {
                "guid": inference["guid"] + shifts,
                "last": inference["last"] + shifts,
                "start": times[:, 0],
                "duration": times[:, -1] - times[:, 0],
                "thread": inference["thread"].repeat(count),
                "executions": inference["executions"].repeat(count),
            },
            {
                "layer": executions["layer"][None].repeat(count, axis=0).ravel(),
                "start": starts.ravel(),
                "duration": (times[:, 2::2] - starts).ravel(),
                "thread": np.broadcast_to(inference["thread"], starts.size)
                if is_one_thread
                else np.tile(threads, count),
            },
        )

    def _same_but_for_guids_and_times(self, words: Words) -> Mask:
        """For each row, which may stop short of the whole pattern."""
        length, same = words.shape[1], np.ones(len(words), bool)
        rises = words[:, self.first_moving] - self.words[self.first_moving]
        step = max(_CACHED_BYTES // (length * WORD), 1)
        for rows in (slice(first, first + step) for first in range(0, len(words), step)):
            expected = rises[rows, None] & self.moving[:length]
            expected += self.words[:length]
            differs = expected != words[rows]
            differs &= self.compared[:length]
            if differs.any():
                same[rows] = ~differs.any(axis=1)
        return same


def in_order(times: Ints) -> Mask:
    """Rows of times that leave the general join nothing to object to."""
    first, last = times[:, 0], times[:, -1]
    rising = (times[:, 1:] >= times[:, :-1]).all(axis=1)
    return np.asarray(rising & (first >= 0) & (last - first < limits.SPAN_NS) & (last < WALL_CLOCK_NS))


def pattern_of(sample: TimelineMessages, result: Completed, labels: Labels, churning: Ints) -> Pattern | None:
    """The pattern of packed packets, if they hold the one inference in `result` and nothing else.

    `churning` has the layers that get a new workload for every inference, which is part of the pattern.
    """
    batch = Batch.of(sample)
    guids, links = np.sort(batch.guids()), batch.links
    executions, costs = int(result.inferences["executions"][0]), GuidCosts()
    workloads = int((np.isin(links.head, churning) & labels.match(links.attribute, "child")).sum())
    if (
        len(guids) != costs.inference + costs.execution * executions + costs.workload * workloads
        or (np.diff(guids) != 1).any()
        or guids[0] < 0
        or len(sample.event_classes)
        or NOTICE in column(sample.labels, "guid")
        or NONE in result.executions["layer"]
        or not _events_are_nested(batch, result, labels)
    ):
        return None

    words = np.frombuffer(sample.data, "<u4")
    moving, compared = np.zeros_like(words), np.ones(len(words), bool)
    moving[sample.words_of_guids(int(guids[0]), int(guids[-1]))] = _LOW_WORD
    times = sample.words_of("event", "time").repeat(2)
    times[1::2] += 1
    compared[times] = False
    first_moving = int(moving.argmax())
    if words[first_moving] != int(guids[0]) & _LOW_WORD:  # a repeat's GUIDs are read from that word
        return None
    networks = sample.words_of("relationship", "head")[links.head == result.description.guid]
    telling = [*networks[:1].tolist(), int(sample.words_of("event", "thread")[0])]
    messages = {kind.name: len(getattr(sample, kind.name)) for kind in fields(MessageCounts)}
    return Pattern(result, words, compared, moving, first_moving, times, telling, int(guids[0]), len(guids), messages)


def _events_are_nested(batch: Batch, result: Completed, labels: Labels) -> bool:
    """Whether the events are the inference's start, each execution's start and end in turn, and its end."""
    marks = batch.links.select(batch.links.kind == LinkKind.EXECUTION)
    _, inference, executions = result
    spans = np.stack([executions["start"], executions["start"] + executions["duration"]], axis=1).ravel()
    times = np.concatenate([inference["start"], spans, inference["start"] + inference["duration"]])
    if not (np.array_equal(batch.events.time, times) and np.array_equal(batch.events.guid, marks.tail)):
        return False
    starts, ends = np.append(0, np.arange(1, len(times) - 1, 2)), np.append(-1, np.arange(2, len(times) - 1, 2))
    return bool(
        marks.head[0] == inference["guid"][0]
        and (marks.head[starts] == marks.head[ends]).all()
        and (np.diff(marks.head[starts]) > 0).all()
        and labels.match_class(marks.attribute[starts], START).all()
        and labels.match_class(marks.attribute[ends], END).all()
    )
