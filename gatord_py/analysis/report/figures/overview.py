"""A long capture by the minute or the hour, and its worst stretches."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from gatord_py.analysis.report.figures.groups import NetworkGroup, origin_of
from gatord_py.analysis.report.figures.stats import Stats, median, sorted_groups
from gatord_py.analysis.report.frames.cycles import Frame
from gatord_py.frozen import frozen
from gatord_py.model.tables import Ints, distinct
from gatord_py.model.window.extent import extent_of

MINUTE, HOUR = 60 * 10**9, 3600 * 10**9
_SHORTEST = 5 * MINUTE
_LONGEST_BY_MINUTE = 3 * HOUR
_LATEST = 1 << 62  # a damaged stream's times must still make dates
_MOST_WORST = 3
# A stretch is among the worst only if its median, or its p99, is this many times that of a usual stretch.
_SLOWER_MEDIAN, _SLOWER_P99 = 1.1, 1.2


@frozen
class Stretch:
    """The inferences that began in one minute or hour. A stretch with none is left out."""

    start_ns: int
    end_ns: int
    label: str
    since: str  # what to give `--since` and `--until` for a report of it
    until: str
    count: int
    median_ns: float
    p99_ns: int
    max_ns: int


@frozen
class NetworkOverview:
    number: int
    frame: bool  # `number` is a frame's, not a network's
    usual_median_ns: float  # the median over the stretches
    usual_p99_ns: float
    stretches: list[Stretch]
    worst: list[int]  # places in `stretches`, the worst first; none if no stretch stands out


@frozen
class Overview:
    stretch_ns: int
    wall_clock: bool  # times are Unix time; otherwise they count from each run's first inference
    networks: list[NetworkOverview]


def build(workloads: Sequence[NetworkGroup]) -> Overview | None:
    """None for a short capture."""
    clocks = {
        stream: extent_of(stream).clock for stream in {load.stream for each in workloads for load in each.loads if load}
    }
    wall_clock = all(clock.known for clock in clocks.values())

    def starts(group: NetworkGroup) -> Ints:
        columns = [
            clocks[load.stream].to_unix(load.inferences("start"))
            if wall_clock
            else load.inferences("start") - origin_of(load.stream)
            for load in group.loads
            if load
        ]
        return np.concatenate(columns).clip(0, _LATEST)

    timed = [(group, starts(group)) for group in workloads if len(group)]
    long = [(group, times) for group, times in timed if np.ptp(times) >= _SHORTEST]
    if not long:
        return None
    length = HOUR if max(np.ptp(times) for _, times in long) > _LONGEST_BY_MINUTE else MINUTE
    return Overview(length, wall_clock, [_network(group, times, length, wall_clock) for group, times in long])


def _network(group: NetworkGroup, times: Ints, length: int, wall_clock: bool) -> NetworkOverview:
    # Hours begin when local hours do, which in some zones is not when Unix time's do.
    shift = _local(int(times[0])).utcoffset() if wall_clock else None
    beginnings = times - (times + (round(shift.total_seconds()) * 10**9 if shift else 0)) % length
    used = distinct(beginnings)
    durations = sorted_groups([(np.searchsorted(used, beginnings), group.inferences("duration"))], len(used))
    stretches = [
        _stretch(start, start + length, Stats.of_sorted(own), wall_clock)
        for start, own in zip(used.tolist(), durations, strict=True)
    ]
    medians, tails = np.array([[each.median_ns, each.p99_ns] for each in stretches]).T
    usual_median, usual_tail = median(medians), median(tails)
    slower = np.maximum(medians / max(usual_median, 1) / _SLOWER_MEDIAN, tails / max(usual_tail, 1) / _SLOWER_P99)
    worst = [place for place in np.argsort(-slower, kind="stable")[:_MOST_WORST].tolist() if slower[place] >= 1]
    return NetworkOverview(group.number, isinstance(group, Frame), usual_median, usual_tail, stretches, worst)


def _stretch(start: int, end: int, stats: Stats, wall_clock: bool) -> Stretch:
    if wall_clock:
        label = f"{_local(start):%Y-%m-%d %H:%M}"
        # With its offset, the text means the same on any machine, and in the hour that the clocks go back.
        since, until = (_local(each).isoformat(timespec="minutes") for each in (start, end))
    else:
        since, until = (f"{each // HOUR}h" if end - start == HOUR else f"{each // MINUTE}min" for each in (start, end))
        label = f"{since} to {until}"
    return Stretch(
        start, end, label, since, until, stats.count, stats.median_ns or 0, stats.p99_ns or 0, stats.max_ns or 0
    )


def _local(unix: int) -> datetime:
    return datetime.fromtimestamp(unix // 10**9).astimezone()
