"""The one time axis on which a page draws all the clients of a capture."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from gatord_py.model import Stream
from gatord_py.model.tables import Ints
from gatord_py.model.window.extent import extent_of


class TimeAxis:
    """Nanoseconds since the earliest client's first inference.

    Bare streams say nothing of the date, and are placed by their own clocks, which agree if one machine made them.
    """

    def __init__(self, streams: Sequence[Stream], others: Sequence[Stream] = (), zero: int | None = None) -> None:
        """`others` can be placed too, but have no say in where the axis begins. `zero` continues another axis."""
        self._extents = {stream: extent_of(stream) for stream in (*streams, *others)}
        timed = [self._extents[stream] for stream in streams if self._extents[stream].times]
        dated = [extent for extent in timed if extent.clock.known]
        earliest = min((extent.to_unix(extent.origin) for extent in dated or timed), default=0)
        self.zero = earliest if zero is None else zero
        self.unix_zero = self.zero if dated else None
        self.is_rough = len(timed) > 1 and not all(extent.clock.exact for extent in timed)

    def place(self, stream: Stream, times: NDArray[Any]) -> Ints:
        """`times` are on the stream's own clock."""
        extent = self._extents[stream]
        if self.unix_zero is not None and not extent.clock.known:
            return extent.clock.to_unix(times) - extent.origin
        return self.place_unix(extent.clock.to_unix(times))

    def place_unix(self, times: Ints) -> Ints:
        return times - self.zero
