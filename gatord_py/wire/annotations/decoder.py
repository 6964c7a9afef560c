"""A process's annotation stream as packets. Frequent messages come in bulk, and definitions one by one."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import construct as cs
import numpy as np

from gatord_py.wire.annotations.columns import Bodies, Columns
from gatord_py.wire.annotations.schemas import BODIES, HEADER, Kind
from gatord_py.wire.annotations.splitter import Opening, Splitter
from gatord_py.wire.fields import Offsets


class Bulk:
    """Messages in the order sent: a column for each number of their schema, and `thread`. `text` indexes `texts`."""

    def __init__(self, columns: Columns, texts: list[str]) -> None:
        self.columns, self.texts = columns, texts

    def __getitem__(self, name: str) -> Offsets:
        return self.columns[name]


class ChannelTexts(Bulk):
    """Each ends its channel's span, and begins another unless it is empty."""


class Markers(Bulk): ...


class CounterValues(Bulk): ...


class Jobs(Bulk): ...


class JobStarts(Bulk): ...


class JobStops(Bulk): ...


class Skipped(Bulk): ...


class Definition(NamedTuple):
    """It names a channel, a group, a track, a view or a counter."""

    kind: Kind
    thread: int
    fields: Any


class Dropped(NamedTuple):
    messages: int


class Unreadable(NamedTuple):
    """Of an unknown kind, or too short for their kind."""

    messages: int


Packet = Opening | Bulk | Definition | Dropped | Unreadable

_BULK: dict[type[Bulk], tuple[Kind, ...]] = {
    ChannelTexts: (Kind.TEXT, Kind.COLOURED_TEXT),
    Markers: (Kind.MARKER, Kind.COLOURED_MARKER),
    CounterValues: (Kind.COUNTER_VALUE, Kind.ACTIVITY_SWITCH),
    Jobs: (Kind.JOB,),
    JobStarts: (Kind.JOB_START,),
    JobStops: (Kind.JOB_STOP,),
    Skipped: (Kind.SKIPPED,),
}
_DEFINITIONS = (Kind.CHANNEL_NAME, Kind.GROUP_NAME, Kind.COUNTER, Kind.TRACK, Kind.VIEW_NAME)


class AnnotationDecoder:
    def __init__(self) -> None:
        self._splitter = Splitter()
        self._thread = 0  # whose messages come next

    def feed(self, chunk: bytes) -> Iterator[Packet]:
        was_open = self._splitter.opening
        data, found = self._splitter.feed(chunk)
        if (opening := self._splitter.opening) and not was_open:
            self._thread = opening.thread
            yield opening
        if not found:
            return
        edges = np.array([*found, len(data)], np.int64)
        # What came before a gap must not be joined to what follows it.
        gaps = np.flatnonzero(np.frombuffer(data, np.uint8)[edges[:-1]] == Kind.DROPPED).tolist()
        for first, last in pairwise(dict.fromkeys([0, *gaps, len(found)])):
            batch = _Batch(data[edges[first] : edges[last]], edges[first : last + 1] - edges[first], self._thread)
            self._thread = int(batch.threads[-1])
            yield from batch.packets()


class _Batch:
    def __init__(self, data: bytes, edges: Offsets, first_thread: int) -> None:
        self._bodies = Bodies(data)
        self._kinds, self._starts, self._ends = self._bodies.bytes[edges[:-1]], edges[:-1] + HEADER.sizeof(), edges[1:]
        self._present = set(np.flatnonzero(np.bincount(self._kinds)).tolist())
        self._unreadable = sum(int((self._kinds == kind).sum()) for kind in self._present - BODIES.keys())
        self.threads = np.full(len(self._kinds), first_thread)
        if switches := self._read(Kind.THREAD):
            latest = np.searchsorted(switches["row"], np.arange(len(self._kinds)), "right")
            self.threads = np.append(first_thread, switches["id"] & 0xFFFF_FFFF)[latest]

    def packets(self) -> Iterator[Packet]:
        if dropped := self._read(Kind.DROPPED):
            yield Dropped(int(dropped["messages"].sum()))
        if self._present.intersection(_DEFINITIONS):
            yield from self._definitions()
        found = {bulk: parts for bulk, kinds in _BULK.items() if (parts := list(filter(None, map(self._read, kinds))))}
        texts = self._bodies.texts
        for bulk, parts in found.items():
            order = np.argsort(np.concatenate([each["row"] for each in parts]), kind="stable")
            columns = {name: np.concatenate([each[name] for each in parts])[order] for name in parts[0]}
            yield bulk(columns | {"thread": self.threads[columns["row"]]}, texts)
        if self._unreadable:
            yield Unreadable(self._unreadable)

    def _definitions(self) -> Iterator[Definition]:
        for row in np.flatnonzero(np.isin(self._kinds, _DEFINITIONS)).tolist():
            kind = Kind(self._kinds[row])
            try:
                fields = BODIES[kind].parse(self._bodies.data[self._starts[row] : self._ends[row]])
            except cs.ConstructError:
                self._unreadable += 1
            else:
                yield Definition(kind, int(self.threads[row]), fields)

    def _read(self, kind: Kind) -> Columns | None:
        """With each message's place in the batch, as `row`."""
        if kind not in self._present:
            return None
        rows = np.flatnonzero(self._kinds == kind).astype(np.int64)
        columns, whole = self._bodies.columns(BODIES[kind], self._starts[rows], self._ends[rows])
        self._unreadable += int((~whole).sum())
        return {name: each[whole] for name, each in (columns | {"row": rows}).items()} if whole.any() else None
