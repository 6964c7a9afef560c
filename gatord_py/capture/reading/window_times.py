"""Placing the ends of a window on each stream's own clock."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from gatord_py.capture.reading.window import Moment, Window
from gatord_py.errors import UsageError
from gatord_py.model.window.extent import Extent
from gatord_py.model.window.ranges import OPEN, Range, spanning

# Runs follow one another, but estimated times may overlap a little.
_MOST_OVERLAP_NS = 10**9


class Dates(NamedTuple):
    """When a stream began and ended, in Unix time."""

    run: int
    unix: Range | None

    @classmethod
    def of(cls, extent: Extent) -> "Dates":
        return cls(extent.stream.info.run, extent.unix)


class Unread(NamedTuple):
    """Streams that were found to lie outside a window."""

    streams: list[Dates]
    now: int  # the Unix time that the window was taken to count back from, if the capture goes on


def _set_back(streams: Sequence[Dates]) -> dict[int, int]:
    """By run, how far the date was set back after it. A board with no battery boots into the past."""
    runs: dict[int, list[Range | None]] = defaultdict(list)
    for run, unix in streams:
        runs[run].append(unix)
    set_back, amount, next_began = {}, 0, OPEN
    for run in sorted(runs, reverse=True):
        if held := spanning(runs[run]):
            amount += held[1] + 1 - next_began if held[1] - next_began > _MOST_OVERLAP_NS else 0
            next_began = held[0]
        set_back[run] = amount
    return set_back


class Ends:
    """The two ends of a window, in one capture."""

    def __init__(self, window: Window, streams: Sequence[Dates], now: int | None) -> None:
        """`now` is given if the capture goes on, so that `-10min` counts back from then and not from its end."""
        self._window = window
        self._since, self._until = window.moments
        self.held = spanning([each.unix for each in streams])
        self._set_back = _set_back(streams)
        ends = [unix[1] + 1 - self._set_back[run] for run, unix in streams if unix]
        # A server's times do not follow the date backwards, so they can lie after the present.
        self._end = max(*ends, now or 0) if ends else None
        self.since = self._in_unix_time(self._since, None)
        self.until = self._in_unix_time(self._until, self.since)
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise window.empty_error()

    def meets(self, stream: Dates, margin: int = 0) -> bool:
        """False if the stream lies wholly outside a window of clock times."""
        since, until = self._in_run(stream.run)
        if since is None and until is None:
            return True
        held = stream.unix
        return bool(held and held[1] + margin >= (since or 0) and (until is None or held[0] - margin < until))

    def bounds(self, extent: Extent) -> Range | None:
        if not self.meets(dates := Dates.of(extent)):
            return None
        since, until = self._in_run(dates.run)
        return self._own(self._since, since, extent, -OPEN), self._own(self._until, until, extent, OPEN)

    def _in_run(self, run: int) -> list[int | None]:
        """The two ends, by the dates that a run has."""
        return [
            unix + self._set_back[run] if unix is not None and moment and moment.kind == "before_end" else unix
            for moment, unix in ((self._since, self.since), (self._until, self.until))
        ]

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
        first, last = self.held[0], max(self.held[1], self._end)
        if since is not None:
            # It is on the day of --since, or on the next if the window and the capture both cross midnight.
            day = moment.day or _local(since, moment).date()
            if not moment.day and moment.on(day)[-1] <= since and _local(last, moment).date() > day:
                day += timedelta(days=1)
            return next((unix for unix in moment.on(day) if unix > since), since)
        # The latest time of that name which the capture holds; failing that, the nearest to it.
        latest_day = _local(last, moment).date()
        days = [moment.day] if moment.day else [latest_day + timedelta(days=step) for step in (0, -1, 1)]
        times = [unix for day in days for unix in reversed(moment.on(day))]
        return min(times, key=lambda unix: max(first - unix, unix - last, 0))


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
