"""A long capture by the minute or the hour, and its worst stretches."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from gatord_py.analysis.report.figures.groups import NetworkGroup, origin_of
from gatord_py.analysis.report.figures.stats import Stats, median, sorted_groups
from gatord_py.analysis.report.figures.stretches import Floats
from gatord_py.analysis.report.frames.cycles import Frame
from gatord_py.frozen import frozen
from gatord_py.model import Stream
from gatord_py.model.tables import Ints, distinct
from gatord_py.model.window.extent import extent_of
from gatord_py.model.window.ranges import Range

MINUTE, HOUR = 60 * 10**9, 3600 * 10**9
_SHORTEST = 5 * MINUTE
_LONGEST_BY_MINUTE = 3 * HOUR
_LATEST = 1 << 62  # a damaged stream's times must still make dates
_MOST_WORST = 3
_MOST_STRETCHES = 10_000  # past this, as when a board's date was wrong, those with no inference are left out
# A stretch is among the worst only if one of its figures is this many times that of a usual stretch.
_SLOWER_MEDIAN, _SLOWER_P99, _SLOWER_MAX, _LONGER_GAP = 1.1, 1.2, 5, 10
_LONG_GAP = 5 * 10**9
_FAR_SLOWER = 1.25  # than those limits: gaps then cannot crowd it out


@frozen
class Stretch:
    """The inferences that began in one minute or hour."""

    start_ns: int
    end_ns: int
    label: str
    since: str  # what to give `--since` and `--until` for a report of it
    until: str
    count: int
    median_ns: float | None
    p99_ns: int | None
    max_ns: int | None
    gap_ns: int  # the whole length of the longest time between two inferences that reaches into it


@frozen
class NetworkOverview:
    number: int
    frame: bool  # `number` is a frame's, not a network's
    usual_median_ns: float  # the median over the stretches that have inferences
    usual_p99_ns: float
    stretches: list[Stretch]
    worst: list[int]  # places in `stretches`, the worst first; none if no stretch stands out


@frozen
class Overview:
    stretch_ns: int
    wall_clock: bool  # times are Unix time; otherwise they count from each run's first inference
    networks: list[NetworkOverview]


class _Timed(NamedTuple):
    group: NetworkGroup
    starts: Ints
    until: int  # for how long more were waited for


def build(workloads: Sequence[NetworkGroup], served: Mapping[int, Range] | None = None) -> Overview | None:
    """None for a short capture. `served` has, by run, the times for which a server was recording."""
    clocks = {
        stream: extent_of(stream).clock for stream in {load.stream for each in workloads for load in each.loads if load}
    }
    wall_clock = all(clock.known for clock in clocks.values())

    def timed(group: NetworkGroup) -> _Timed:
        columns = [
            clocks[load.stream].to_unix(load.inferences("start"))
            if wall_clock
            else load.inferences("start") - origin_of(load.stream)
            for load in group.loads
            if load
        ]
        starts = np.concatenate(columns).clip(0, _LATEST)
        last = int(starts.max())
        until = _awaited_until(group.loads[-1].stream, served or {}) if wall_clock and np.ptp(starts) >= MINUTE else 0
        return _Timed(group, starts, until if until - last >= _LONG_GAP else last)

    long = [each for each in map(timed, filter(len, workloads)) if each.until - each.starts.min() >= _SHORTEST]
    if not long:
        return None
    length = HOUR if max(each.until - each.starts.min() for each in long) > _LONGEST_BY_MINUTE else MINUTE
    return Overview(length, wall_clock, [_network(each, length, wall_clock) for each in long])


def _awaited_until(stream: Stream, served: Mapping[int, Range]) -> int:
    """A server waits for a program to come back, unless that has finished."""
    if stream.info.run in served and stream.exit_status != 0:
        return served[stream.info.run][1]
    window = stream.process.host.window
    return min(round((stream.info.ended or 0) * 1e9), window[1] if window else _LATEST)


def _network(timed: _Timed, length: int, wall_clock: bool) -> NetworkOverview:
    group, times, until = timed
    # Hours begin when local hours do, which in some zones is not when Unix time's do.
    shift = _local(int(times[0])).utcoffset() if wall_clock else None
    beginnings = times - (times + (round(shift.total_seconds()) * 10**9 if shift else 0)) % length
    used = distinct(beginnings)
    last = max(until - 1, int(used[-1]))
    if (last - used[0]) // length < _MOST_STRETCHES:
        used = np.arange(used[0], last + 1, length)
    durations = group.inferences("duration")
    stretches = [
        _stretch(start, start + length, Stats.of_sorted(own), gap, wall_clock)
        for start, own, gap in zip(
            used.tolist(),
            sorted_groups([(np.searchsorted(used, beginnings), durations)], len(used)),
            _longest_gaps(timed, durations, used, length),
            strict=True,
        )
    ]
    figures = np.array([[each.median_ns or 0, each.p99_ns or 0, each.max_ns or 0, each.gap_ns] for each in stretches])
    ran = figures[[each.count > 0 for each in stretches]]
    usual_median, usual_tail, usual_max = (median(column) for column in ran.T[:3])
    usual_gap = np.percentile(ran[:, 3], 25, method="lower")  # most of a bad night's stretches may have a gap
    limits = np.array([usual_median * _SLOWER_MEDIAN, usual_tail * _SLOWER_P99, usual_max * _SLOWER_MAX, _LONG_GAP])
    limits[3] = max(limits[3], usual_gap * _LONGER_GAP)
    worst = _worst(figures / limits.clip(1))
    return NetworkOverview(group.number, isinstance(group, Frame), usual_median, usual_tail, stretches, worst)


def _longest_gaps(timed: _Timed, durations: Ints, beginnings: Ints, length: int) -> list[int]:
    order = np.argsort(timed.starts, kind="stable")
    opens = np.maximum.accumulate((timed.starts + durations)[order])
    closes = np.append(timed.starts[order][1:], timed.until)
    gaps = closes - opens
    firsts, lasts = np.searchsorted(closes, beginnings, "right"), np.searchsorted(opens, beginnings + length)
    return [int(gaps[first:last].max(initial=0)) for first, last in zip(firsts, lasts, strict=True)]


def _worst(excess: Floats) -> list[int]:
    """From each stretch's median, p99, maximum and gap, over their limits."""
    speed, gaps = excess[:, :2].max(axis=1), excess[:, 3]
    new_gaps = np.where(np.diff(gaps, prepend=0) == 0, 0, gaps)  # a long gap takes only one place
    overall = np.maximum(excess[:, :3].max(axis=1), new_gaps)
    worst = [place for place in np.argsort(-overall, kind="stable")[:_MOST_WORST].tolist() if overall[place] >= 1]
    if speed.max() >= _FAR_SLOWER and (slowest := int(speed.argmax())) not in worst:
        worst[-1] = slowest
    return worst


def _stretch(start: int, end: int, stats: Stats, gap: int, wall_clock: bool) -> Stretch:
    if wall_clock:
        label = f"{_local(start):%Y-%m-%d %H:%M}"
        # With its offset, the text means the same on any machine, and in the hour that the clocks go back.
        since, until = (_local(each).isoformat(timespec="minutes") for each in (start, end))
    else:
        since, until = (f"{each // HOUR}h" if end - start == HOUR else f"{each // MINUTE}min" for each in (start, end))
        label = f"{since} to {until}"
    return Stretch(start, end, label, since, until, stats.count, stats.median_ns, stats.p99_ns, stats.max_ns, gap)


def _local(unix: int) -> datetime:
    return datetime.fromtimestamp(unix // 10**9).astimezone()
