"""The processes of each program, taken together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from gatord_py.analysis.report.figures.stats import median
from gatord_py.analysis.report.machine.summary import Machine, ProcessReport

Span = tuple[float, float]


def typical_processes(machine: Machine) -> Iterator[tuple[ProcessReport, int]]:
    """For each program: one report that has the medians and the extremes of its processes, and how many they are."""
    by_program = defaultdict(list)
    for process in machine.processes:
        by_program[process.program].append(process)
    for processes in by_program.values():
        starts = sorted((each.start for each in processes if each.start), key=lambda start: start.first_result_ns)
        peak = _median(each.peak_memory_bytes for each in processes)
        typical = replace(
            processes[-1],
            cores_used=_median(each.cores_used for each in processes),
            peak_memory_bytes=None if peak is None else round(peak),
            start=starts[len(starts) // 2] if starts else None,
            cpu_mhz=_widest(each.cpu_mhz for each in processes),
            gpu_mhz=_widest(each.gpu_mhz for each in processes),
            degrees=_widest(each.degrees for each in processes),
        )
        yield typical, len(processes)


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(np.array(known)) if known else None


def _widest(spans: Iterable[Span | None]) -> Span | None:
    ends = [end for span in spans for end in span or ()]
    return (min(ends), max(ends)) if ends else None
