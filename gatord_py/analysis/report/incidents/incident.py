"""What an incident is, and the wording that all kinds share."""

from datetime import datetime
from typing import Literal

from gatord_py.analysis.report.incidents.activity import SECOND
from gatord_py.analysis.report.incidents.lives import Life
from gatord_py.frozen import frozen
from gatord_py.text import printable, shortened
from gatord_py.units import format_duration

Kind = Literal["died", "frozen", "silent", "down"]
_MARGIN_NS = 5 * SECOND
_LATEST = 1 << 62  # a damaged stream's times must still make dates


@frozen
class Incident:
    kind: Kind
    start_unix_ns: int | None  # None if the capture does not say when it was made
    duration_ns: int
    ongoing: bool  # it was not over when the recording, or the window, ended
    program: str
    pid: int | None
    layer: str | None  # in which it died, or hangs
    text: str
    when: str  # its start, for people
    since: str  # what to give `--since` and `--until` for a report that shows it
    until: str


def incident(
    kind: Kind,
    life: Life,
    what: str,
    start: int,
    duration_ns: int = 0,
    *,
    shown: tuple[int, int] | None = None,
    ongoing: bool = False,
    layer: str | None = None,
) -> Incident:
    """`what` follows the process's name. `shown` is the evidence, where that is more than the incident itself."""
    first, last = shown or (start, start + duration_ns)
    first, last = min(first, start) - _MARGIN_NS, last + _MARGIN_NS + SECOND
    if dated := life.clock.known or life.started is not None:
        when = f"{_local(start):%Y-%m-%d %H:%M:%S}"
        since, until = (_local(each).isoformat() for each in (first, last))
    else:
        when = f"{format_span(max(start - life.origin, 0))} into the run"
        since, until = (f"{max(each - life.origin, 0) // SECOND}s" for each in (first, last))
    who = shortened(printable(life.name), 48) or "The program"
    text = f"{who}{f' (pid {life.pid})' if life.pid else ''} {what}."
    at = start if dated else None
    return Incident(kind, at, duration_ns, ongoing, life.process_name, life.pid, layer, text, when, since, until)


def format_span(ns: int) -> str:
    minutes, seconds = divmod(round(ns / SECOND), 60)
    if minutes < 2:
        return format_duration(ns)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _local(unix: int) -> datetime:
    return datetime.fromtimestamp(min(max(unix, 0), _LATEST) // SECOND).astimezone()
