"""When a stream began and ended, on its own clock and in Unix time."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from gatord_py.frozen import frozen
from gatord_py.model import Stream
from gatord_py.model.clock import Clock
from gatord_py.model.window.ranges import OPEN, Range, pieces, spanning


@frozen
class Extent:
    """A stream, which need not have its rows yet."""

    stream: Stream
    times: Range | None  # of its first and last inference, span or counter sample, on its own clock
    given_origin: int | None = None  # in place of its own

    @cached_property
    def origin(self) -> int:
        """What offsets count from: its first inference, or else its first sample."""
        if self.given_origin is not None:
            return self.given_origin
        if self.stream.origin is not None:
            return self.stream.origin
        starts = [int(each.inferences["start"][0]) for each in self.stream.networks if len(each.inferences)]
        return min(starts, default=self.times[0] if self.times else 0)

    @cached_property
    def clock(self) -> Clock:
        """Format 1 has no readings, so the stream's first time is taken to be when it connected."""
        if self.stream.clock.known or not (self.times and self.stream.info.started):
            return self.stream.clock
        clock = Clock()
        clock.add(min(self.times[0], self.origin), round(self.stream.info.started * 1e9))
        return clock

    @cached_property
    def unix(self) -> Range | None:
        if self.times and self.clock.known:
            return self.to_unix(self.times[0]), self.to_unix(self.times[1])
        started, ended = self.stream.info.started, self.stream.info.ended
        return (round(started * 1e9), round((ended or started) * 1e9)) if started else None

    def to_unix(self, own: int) -> int:
        return own if abs(own) == OPEN else int(self.clock.to_unix(np.array([own]))[0])

    def from_unix(self, unix: int) -> int:
        return int(self.clock.from_unix(np.array([unix]))[0])


def extent_of(stream: Stream) -> Extent:
    columns = [network.inferences["start"] for network in stream.networks]
    samples = stream.counters.samples
    columns += [samples["time"][rows] for rows in pieces(samples)][:: max(len(list(pieces(samples))) - 1, 1)]
    columns += [stream.spans.table["start"][rows] for rows in pieces(stream.spans.table)]
    return Extent(stream, spanning([(int(each.min()), int(each.max())) for each in columns if len(each)]))


def with_common_origins(extents: list[Extent]) -> list[Extent]:
    """Offsets into a process's annotations count from its first inference, if it has one."""

    def process(stream: Stream) -> object:
        return stream.info.run, stream.info.peer, stream.pid

    timed = [each for each in reversed(extents) if each.times and each.stream.clock.exact]
    inferring = {process(each.stream): each for each in timed if not each.stream.annotations}
    return [
        replace(each, given_origin=each.from_unix(other.to_unix(other.origin)))
        if each.stream.annotations and (other := inferring.get(process(each.stream)))
        else each
        for each in extents
    ]
