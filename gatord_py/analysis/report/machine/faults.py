"""Whether page faults account for time inside inferences."""

from typing import NamedTuple

import numpy as np

from gatord_py.analysis.report.figures.groups import Load
from gatord_py.analysis.report.figures.stats import median
from gatord_py.analysis.report.figures.stretches import Floats, inference_spans, rise, rows_by_value, samples_around
from gatord_py.model import series
from gatord_py.model.tables import NONE, Ints, Table

# The most that one fault can be blamed for. A major fault reads the disk.
_MINOR_FAULT_NS, _MAJOR_FAULT_NS = 10_000, 20_000_000
_CONTRAST = 3  # times the faults that as much time has elsewhere


class Faults(NamedTuple):
    number: int
    cost_ns: int


def faults_in_slow(load: Load, slow: Ints, extra_ns: float) -> Faults | None:
    """The faults in or near the `slow` inferences, if they are enough for `extra_ns` and rare at other times."""
    if not extra_ns:
        return None
    measured = (load.inferences("minor_faults") != NONE).all()
    minor, major = _measured_surplus(load, slow) if measured else _sampled_surplus(load, slow)
    if minor * _MINOR_FAULT_NS + major * _MAJOR_FAULT_NS < extra_ns:
        return None
    return Faults(round(max(minor, major)), round(extra_ns))


def _measured_surplus(load: Load, slow: Ints) -> tuple[float, float]:
    def surplus(name: str) -> float:
        faults = load.inferences(name)
        more = faults[slow] - median(faults)
        return float(more.sum()) if np.mean(more > 0) >= 0.5 else 0

    return surplus("minor_faults"), surplus("major_faults")


def _sampled_surplus(load: Load, slow: Ints) -> tuple[float, float]:
    sampled = load.stream.process.series
    if not sampled:
        return 0, 0
    starts, ends = inference_spans(load)
    minor = 0.0
    for thread, rows in rows_by_value(load.inferences("thread")[slow]):
        minor += _surplus(sampled.get(series.PAGE_FAULTS.of(thread)), starts, ends, slow[rows])
    return minor, _surplus(sampled.get(series.MAJOR_FAULTS), starts, ends, slow)


def _surplus(total: Table | None, starts: Ints, ends: Ints, slow: Ints) -> float:
    """How much more a total rose between the samples around the slow inferences than it usually does."""
    if total is None or len(total) < 2:
        return 0
    times, rises = total["time"], np.diff(total["value"])
    since, until = samples_around(total, starts[slow], ends[slow])
    opened = np.zeros(len(times), np.int64)
    np.add.at(opened, np.searchsorted(times, since), 1)
    np.add.at(opened, np.searchsorted(times, until), -1)
    # Loading, which comes before the first inference, faults a great deal.
    during = (times[:-1] >= starts.min()) & (times[:-1] < ends.max())
    is_near = np.cumsum(opened)[:-1] > 0
    near, elsewhere, lengths = during & is_near, during & ~is_near, np.diff(times)
    faulted = np.mean(rise(total, since, until) > 0)
    if not elsewhere.any() or faulted < 0.5:
        return 0
    expected = rises[elsewhere].sum() / lengths[elsewhere].sum() * lengths[near].sum()
    return float(rises[near].sum() - expected) if rises[near].sum() > _CONTRAST * expected else 0


def steady_faults(load: Load, working_ns: Floats) -> Faults:
    """The faults of the inferences' threads, and the time in the kernel that cannot have been outside inferences.

    `working_ns` is each inference's time less its wait for a core.
    """
    sampled, (starts, ends) = load.stream.process.series, inference_spans(load)
    count = cost = 0.0
    for thread, rows in rows_by_value(load.inferences("thread")):
        if not (cpu_time := sampled.get(series.CPU_TIME.of(thread))):
            continue
        # From the first sample after the start, so that nothing of loading is counted.
        span = samples_around(cpu_time, starts[rows[:1]], starts[rows[:1]])[1], ends[rows[-1:]]
        faults, kernel_us, cpu_us = (
            float(rise(sampled.get(kind.of(thread)), *span)[0])
            for kind in (series.PAGE_FAULTS, series.KERNEL_TIME, series.CPU_TIME)
        )
        outside = max(1000 * cpu_us - working_ns[rows][starts[rows] >= span[0]].sum(), 0)
        if 0 < 1000 * kernel_us - outside <= faults * _MINOR_FAULT_NS:
            count, cost = count + faults, cost + 1000 * kernel_us - outside
    return Faults(round(count), round(cost))
