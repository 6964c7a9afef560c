"""The one axis of time that a trace draws every client, and the host's samples, on."""

from collections.abc import Iterator, Sequence

import numpy as np

from gatord_py.analysis.report.figures.backend_events import own_events
from gatord_py.model import Stream
from gatord_py.model.tables import Ints
from gatord_py.model.window.extent import extent_of
from gatord_py.model.window.ranges import pieces

_SECOND = 10**9


class Axis:
    """Unix time less `origin`, since viewers hold times as floats. With no clock recorded, clients' own times."""

    def __init__(self, streams: Sequence[Stream]) -> None:
        self.is_unix = any(stream.clock.known for stream in streams)
        # Among clients whose clocks were read, one whose clock was not is placed by when it connected.
        self._clocks = {stream: extent_of(stream).clock if self.is_unix else stream.clock for stream in streams}
        self.origin = 0
        earliest = min((time for stream in streams for time in self._first_times(stream)), default=0)
        if self.is_unix or earliest < 0:
            self.origin = earliest // _SECOND * _SECOND

    def place(self, stream: Stream, times: Ints) -> Ints:
        """Where times on a stream's own clock fall."""
        return self._clocks[stream].to_unix(times) - self.origin

    def _first_times(self, stream: Stream) -> Iterator[int]:
        own = [network.inferences["start"] for network in stream.networks] + [stream.counters.samples["time"][:1]]
        own += [stream.spans.table["start"][rows] for rows in pieces(stream.spans.table)]
        firsts = [int(times.min()) for times in own if len(times)] + [each.start for each in own_events(stream)[:1]]
        yield from self.place(stream, np.array(firsts, np.int64)).tolist()
        for table in (*stream.process.series.values(), *stream.process.machine.series.values()):
            yield from table["time"][:1].tolist()


def misalignments(streams: Sequence[Stream]) -> Iterator[str]:
    """A sentence for each kind of thing that could not be put in its right place."""
    if remote := [stream for stream in streams if stream.clock.known and not stream.clock.exact]:
        yield (
            f"{_named(remote)} not on this machine's clock, and can be placed only by when the data arrived: "
            "within about a second."
        )
    unknown = [stream for stream in streams if not stream.clock.known and (stream.networks or stream.entities)]
    kinds_of_client = {
        (stream.info.peer.partition(":")[0], stream.metadata and stream.metadata.software) for stream in streams
    }
    if unknown and (len(unknown) < len(streams) or len(kinds_of_client) > 1):
        yield f"{_named(unknown)} recorded with no reading of the clock, and cannot be aligned with other clients."
    if stamped := [stream for stream in unknown if stream.entity_events.on_wall_clock().any()]:
        yield f"{_named(stamped)} recorded with no reading of the clock, so events stamped in Unix time stand apart."


def _named(streams: Sequence[Stream]) -> str:
    if len(streams) == 1:
        return f"Stream {streams[0].id} was"
    return f"Stream {streams[0].id} and {len(streams) - 1:,} more were"
