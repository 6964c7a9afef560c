"""The stretch of one client's time that the live page has zoomed to."""

from gatord_py.analysis.report.page_data.axis import TimeAxis
from gatord_py.model import Stream
from gatord_py.model.window.extent import extent_of

_LONGEST_NS = 1 << 61


class Stretch:
    def __init__(self, stream: Stream, start: int, end: int) -> None:
        """`start` and `end` are on the page's axis."""
        self.axis_zero = TimeAxis([stream]).zero
        extent = extent_of(stream)
        first, last = (extent.from_unix(self.axis_zero + min(max(at, 0), _LONGEST_NS)) for at in (start, end))
        # As offsets, since the date may be set while a client runs.
        self.window = {"since": f"{max(first - extent.origin, 0)}ns", "until": f"{max(last - extent.origin, 0) + 1}ns"}
        tables = [network.inferences for network in stream.networks]
        self.is_in_memory = all(table["start"][0] <= first for table in tables if table.dropped)
