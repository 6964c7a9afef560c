"""A window: the part of a capture that `--since`, `--until` and `--app` ask for. This reads their text."""

import re
import time as system_time
from datetime import date, datetime, time, timedelta, timezone
from typing import Literal, NamedTuple

from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.units import parse_duration

_LONGEST_NS = 1 << 61
_YEARS = range(1970, 2100)
_CLOCK = re.compile(
    r"(?:(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)|(?P<word>today|yesterday))?[ t]*"
    r"(?:(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?:(?P<zone>[a-z]{1,6})|(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?"
)
_EXAMPLES = "such as 14:02, 2027-01-31, '2027-01-31 14:02:30', -10min or 90s"


class Moment(NamedTuple):
    """One end of a window."""

    kind: Literal["after_start", "before_end", "clock"]
    ns: int = 0  # after each run's first inference, or before the capture's end
    day: date | None = None  # of a clock time, if it was given
    time_of_day: time = time()  # without a zone, it is local time

    def on(self, day: date) -> list[int]:
        """The clock time on that day, in Unix ns. There are two in the hour that the end of summer time repeats."""
        moment = datetime.combine(day, self.time_of_day.replace(microsecond=0))
        first, second = (int(moment.replace(fold=fold).timestamp()) for fold in (0, 1))
        return [each * 10**9 + self.time_of_day.microsecond * 1000 for each in sorted({first, max(first, second)})]


def parse_moment(text: str) -> Moment:
    plain = " ".join(text.casefold().replace("\N{MINUS SIGN}", "-").split())
    try:
        if plain and (found := _CLOCK.fullmatch(plain)):
            return _clock_time(found)
        if plain == "now":
            return Moment("before_end")
        length = plain.removeprefix("-").removesuffix(" ago")
        return Moment("after_start" if length == plain else "before_end", min(parse_duration(length), _LONGEST_NS))
    except ValueError as error:
        raise UsageError(f"{text!r} is not a time: {error}") from None
    except UsageError:
        raise UsageError(f"{text!r} is not a clock time, a date or a time with a unit, {_EXAMPLES}") from None


def _clock_time(found: re.Match[str]) -> Moment:
    def number(name: str) -> int:
        return int(found[name] or 0)

    day, zone = None, None
    if found["year"]:
        if number("year") not in _YEARS:
            raise ValueError(f"the year must be from {_YEARS[0]} to {_YEARS[-1]}")
        day = date(number("year"), number("month"), number("day"))
    elif found["word"]:
        day = date.today() - timedelta(days=1 if found["word"] == "yesterday" else 0)
    if found["zone"]:
        zone = _named_zone(found["zone"].upper())
    elif found["sign"]:
        offset = timedelta(hours=number("hours"), minutes=number("minutes"))
        zone = timezone(-offset if found["sign"] == "-" else offset)
    microseconds = int((found["fraction"] or "").ljust(6, "0")[:6])
    return Moment("clock", 0, day, time(number("hour"), number("minute"), number("second"), microseconds, zone))


def _named_zone(name: str) -> timezone:
    """Names such as IST mean several zones, so only those that this machine prints are taken."""
    winter, summer = (each.upper() for each in system_time.tzname)
    seconds_west = {"Z": 0, "UTC": 0, "GMT": 0} | {summer: system_time.altzone} | {winter: system_time.timezone}
    if name not in seconds_west:
        raise ValueError(f"{name} is not this machine's time zone; give a 24-hour time, with an offset such as +01:00")
    return timezone(timedelta(seconds=-seconds_west[name]))


@frozen
class Window:
    """Making one raises `UsageError` if a text cannot be read. An empty one is the whole capture."""

    since: str | None = None
    until: str | None = None
    app: str | None = None  # a process's name, a glob for it, or a pid

    @classmethod
    def of(cls, since: object = None, until: object = None, app: object = None) -> "Window":
        """From Python, where a `datetime` or a pid may stand in the place of its text."""
        return cls(*(None if each in (None, "") else str(each) for each in (since, until, app)))

    def __post_init__(self) -> None:
        since, until = self.moments
        if until and until.kind == "after_start" and (not since or since.kind == "after_start"):
            empty = (since.ns if since else 0) >= until.ns
        else:
            empty = bool(since and until and since.kind == until.kind == "before_end" and since.ns <= until.ns)
        if empty:
            raise self.empty_error()

    def __bool__(self) -> bool:
        return bool(self.since or self.until or self.app)

    @property
    def moments(self) -> tuple[Moment | None, Moment | None]:
        return parse_moment(self.since) if self.since else None, parse_moment(self.until) if self.until else None

    def empty_error(self) -> UsageError:
        return UsageError(f"the window from {self.since or '0s'} to {self.until} is empty")
