"""The figures that each run of a network or frame gives to a comparison."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gatord_py.analysis.gate.judging import Figure
from gatord_py.analysis.report.figures.groups import NetworkGroup
from gatord_py.analysis.report.figures.stats import median
from gatord_py.analysis.report.frames.cycles import Frame
from gatord_py.model.tables import Ints

_QUARTILES = (25, 75)
_SLOW_BAND = (75, 90)
_ENOUGH_FOR_A_TAIL = 10


def _percentile(ordered: Ints, percent: int) -> float:
    return float(ordered[-(-len(ordered) * percent // 100) - 1]) if len(ordered) else 0.0


def _band(ordered: Ints, percents: tuple[int, int]) -> tuple[float, float]:
    return _percentile(ordered, percents[0]), _percentile(ordered, percents[1])


def _medians(runs: Sequence[Ints]) -> Figure | None:
    runs = [values for values in runs if len(values)]
    return Figure(list(map(median, runs)), _band(np.sort(runs[0]), _QUARTILES)) if runs else None


class RunFigures:
    def __init__(self, group: NetworkGroup, runs: Sequence[NetworkGroup]) -> None:
        self.group, self.runs = group, runs
        self._latencies = [np.sort(run.inferences("duration")) for run in runs]
        self.fewest_inferences = min(map(len, runs))
        self.median = Figure(list(map(median, self._latencies)), _band(self._latencies[0], _QUARTILES))

    @property
    def numbers(self) -> list[int]:
        """Of the network, or of the frame's networks."""
        return [part.number for part in self.group.parts] if isinstance(self.group, Frame) else [self.group.number]

    @property
    def mean(self) -> Figure:
        first = self._latencies[0]
        band = _band(first, _SLOW_BAND) if len(first) >= _ENOUGH_FOR_A_TAIL else None
        return Figure([float(each.mean()) for each in self._latencies], band)

    def percentile(self, percent: int) -> Figure:
        return Figure([_percentile(each, percent) for each in self._latencies])

    @property
    def first(self) -> Figure | None:
        loads = [run.loads[0] for run in self.runs]
        times = [float(load.network.inferences["duration"][0]) for load in loads if not load.earlier]
        return Figure(times) if times else None

    @property
    def outside(self) -> Figure | None:
        """The time between the networks of a frame."""
        if not isinstance(self.group, Frame):
            return None
        return _medians([run.inferences("outside") for run in self.runs])

    @cached_property
    def cycle(self) -> Figure | None:
        """From the start of one inference to the start of the next on its thread."""
        return _medians([_to_next_start(run, from_end=False) for run in self.runs])

    @cached_property
    def pause(self) -> Figure | None:
        """From the end of one inference to the start of the next on its thread."""
        return _medians([_to_next_start(run, from_end=True) for run in self.runs])

    @cached_property
    def layers(self) -> list[Figure]:
        """By layer index, its time in one inference."""
        figures = []
        for runs in zip(*(run.layer_stats for run in self.runs), strict=True):
            # A layer may run in only some inferences, or twice in each.
            repeats = [stats.count / len(latencies) for stats, latencies in zip(runs, self._latencies, strict=True)]
            times = [(stats.median_ns or 0) * each for stats, each in zip(runs, repeats, strict=True)]
            figures.append(Figure(times, ((runs[0].min_ns or 0) * repeats[0], times[0])))
        return figures


def _to_next_start(run: NetworkGroup, from_end: bool) -> Ints:
    gaps = []
    for load in run.loads:
        order = np.lexsort((load.inferences("start"), load.inferences("thread")))
        starts, durations, threads = (load.inferences(name)[order] for name in ("start", "duration", "thread"))
        times = np.diff(starts) - (durations[:-1] if from_end else 0)
        gaps.append(times[threads[1:] == threads[:-1]])
    return np.concatenate(gaps)
