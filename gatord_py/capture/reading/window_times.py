"""Placing the ends of a window on each stream's own clock."""

import time
from collections.abc import Sequence
from datetime import datetime, timedelta

from gatord_py.capture.reading.window import Moment, Window
from gatord_py.errors import UsageError
from gatord_py.model.window.extent import Extent
from gatord_py.model.window.ranges import OPEN, Range, spanning


class Ends:
    """The two ends of a window, in one capture."""

    def __init__(self, window: Window, extents: Sequence[Extent], live: bool) -> None:
        """`live` says that the capture goes on, so that `-10min` counts back from now and not from its end."""
        self._window = window
        self._since, self._until = window.moments
        self.held = spanning([each.unix for each in extents])
        self._end = (time.time_ns() if live else self.held[1] + 1) if self.held else None
        self.since = self._in_unix_time(self._since, None)
        self.until = self._in_unix_time(self._until, self.since)
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise window.empty_error()

    def bounds(self, extent: Extent) -> Range | None:
        """None if the stream lies wholly outside a window of clock times."""
        if self.since is not None or self.until is not None:
            held = extent.unix
            if not held or held[1] < (self.since or 0) or (self.until is not None and held[0] >= self.until):
                return None
        return self._own(self._since, self.since, extent, -OPEN), self._own(self._until, self.until, extent, OPEN)

    def described(self) -> str:
        """As in `from 2027-01-31 14:02:00 CET to 2027-01-31 14:03:00 CET`."""
        window = self._window
        since = _described(self._since, self.since, window.since) if self._since else "the start"
        until = _described(self._until, self.until, window.until) if self._until else "the end"
        # What an offset counts from is said once, if both ends count from the same.
        amount, _, base = since.partition(" after " if " after " in since else " before ")
        return f"from {amount if base and until.endswith(base) else since} to {until}"

    @staticmethod
    def _own(moment: Moment | None, unix: int | None, extent: Extent, otherwise: int) -> int:
        if moment is None or extent.times is None:
            return otherwise
        if unix is not None:
            return extent.from_unix(unix)
        return extent.origin + moment.ns if moment.kind == "after_start" else extent.times[1] + 1 - moment.ns

    def _in_unix_time(self, moment: Moment | None, since: int | None) -> int | None:
        if moment is None or moment.kind == "after_start":
            return None
        if moment.kind == "before_end":
            return None if self._end is None else max(self._end - moment.ns, 0)
        if self.held is None or self._end is None:
            raise UsageError("this capture does not say when it was made; give a time such as 90s or -10min")
        if moment.day:
            return moment.on(moment.day)
        first, last = self.held[0], self._end
        if since is not None:
            # It is on the day of --since, or on the next if the window and the capture both cross midnight.
            day = _local(since, moment).date()
            crosses = moment.on(day) <= since and _local(last, moment).date() > day
            return moment.on(day + timedelta(days=1) if crosses else day)
        # The latest day on which the capture holds that time; failing that, the nearest to it.
        days = [_local(last, moment).date() + timedelta(days=step) for step in (0, -1, 1)]
        return min(map(moment.on, days), key=lambda unix: max(first - unix, unix - last, 0))


def _local(unix: int, moment: Moment) -> datetime:
    return datetime.fromtimestamp(unix // 10**9, moment.time_of_day.tzinfo)


def format_unix(unix: int) -> str:
    """In local time, with milliseconds only if there are any."""
    local, milliseconds = datetime.fromtimestamp(unix // 10**9).astimezone(), unix // 10**6 % 1000
    return f"{local:%Y-%m-%d %H:%M:%S}{f'.{milliseconds:03}' if milliseconds else ''} {local:%Z}"


def _described(moment: Moment, unix: int | None, text: str | None) -> str:
    if unix is not None:
        return format_unix(unix)
    if moment.kind == "after_start":
        return f"{str(text).strip()} after each run's first inference"
    return f"{str(text).strip().lstrip('-').removesuffix(' ago')} before each run's end" if moment.ns else "the end"
