"""Changes in a program's peak memory and its time to a first result. They are shown, and fail nothing."""

from collections.abc import Callable, Sequence
from statistics import median, median_high

from gatord_py.analysis.gate.comparison import MemoryChange, StartChange
from gatord_py.analysis.gate.intervals import change_interval
from gatord_py.analysis.gate.judging import CLEAR_FACTOR
from gatord_py.analysis.report.machine.summary import peak_memory, time_to_first_result
from gatord_py.model import Process, Stream

_MEMORY_FACTOR, _LEAST_BYTES = 1.1, 1_000_000  # a change is said only if it passes both
_START_FACTOR, _LEAST_NS = 1.25, 10_000_000
_ENOUGH_RUNS = 4
_RISK = 0.01


def memory_change(base: Sequence[Stream], new: Sequence[Stream]) -> MemoryChange | None:
    before, after = _of_each_run(base, peak_memory), _of_each_run(new, peak_memory)
    if not _differ(before, after, _MEMORY_FACTOR, _LEAST_BYTES):
        return None
    return MemoryChange(round(median(before)), round(median(after)), median(after) / median(before) - 1)


def start_change(base: Sequence[Stream], new: Sequence[Stream]) -> StartChange | None:
    """Start-up varies with what the system has cached, so a few runs must differ by much."""
    before, after = _of_each_run(base, time_to_first_result), _of_each_run(new, time_to_first_result)
    factor = _START_FACTOR if min(len(before), len(after)) >= _ENOUGH_RUNS else CLEAR_FACTOR
    if not _differ(before, after, factor, _LEAST_NS):
        return None
    # As the report has it: the figure of one real run.
    return StartChange(median_high(before), median_high(after), median_high(after) / median_high(before) - 1)


def _of_each_run(streams: Sequence[Stream], measure: Callable[[Stream], int | None]) -> list[int]:
    """A process with several runtimes counts once."""
    values: dict[Process, int] = {}
    for stream in streams:
        if stream.inference_count and (value := measure(stream)) and value > 0:
            values[stream.process] = min(value, values.get(stream.process, value))
    return list(values.values())


def _differ(before: list[int], after: list[int], factor: float, least: int) -> bool:
    if not (before and after):
        return False
    low, high = sorted((before, after), key=median)
    if median(high) < max(factor * median(low), median(low) + least):
        return False
    return min(high) > max(low) or (change_interval(low, high, _RISK) or (0, 0))[0] > 0
