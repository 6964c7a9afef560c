"""Joining what perf saw to a network's executions. Times here are on the stream's own clock."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.report.figures.backends import REFERENCE_BACKEND
from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.figures.stretches import Stretches, innermost, rows_by_value
from gatord_py.errors import UsageError
from gatord_py.model import Stream
from gatord_py.model.cpu_profile import CpuProfile
from gatord_py.model.tables import Ints, Table

# A place is a layer's index or one of these. The model's UNATTRIBUTED is -1.
BETWEEN_LAYERS, ELSEWHERE = -2, -3
_COMPUTE_LIBRARY = re.compile(r"arm_compute|arm_gemm|arm_conv")
_PROFILING = re.compile(r"profiling::|arm::pipe::|gatord")
_NEARLY_ALL = 0.9


def joins_of(group: NetworkGroup) -> Iterator["Join"]:
    return (Join(load, profile) for load in group.loads if len(load) and (profile := load.stream.process.cpu))


def no_profile() -> UsageError:
    return UsageError("this capture has no functions in it; record one with `gatord-py run --cpu`")


def all_inferences(stream: Stream) -> tuple[Ints, Ints, NDArray[Any]]:
    """The start, duration and thread of each inference of each network."""
    starts, durations, threads = (
        np.concatenate([network.inferences[name] for network in stream.networks])
        for name in ("start", "duration", "thread")
    )
    return starts, durations, threads


class Join:
    def __init__(self, load: Load, profile: CpuProfile) -> None:
        self.load, self.profile = load, profile
        self.layers, self._starts = load.executions("layer"), load.executions("start")
        self._durations = load.full_durations()
        self._by_thread = rows_by_value(load.executions("thread"))

    def _times(self, table: Table) -> Ints:
        return self.load.stream.clock.from_unix(table["time"])

    def off_core(self, thread: int, only_preempted: bool) -> Stretches:
        table = self.profile.off_core
        rows = (table["thread"] == thread) & (table["preempted"] | (not only_preempted))
        return Stretches(self._times(table)[rows], table["duration"][rows])

    def off_core_ns(self, only_preempted: bool) -> tuple[Ints, int]:
        """The time that each execution's thread was off its core, and the same for all the inferences together."""
        each = np.zeros(len(self.layers), np.int64)
        for thread, rows in self._by_thread:
            starts = self._starts[rows]
            each[rows] = self.off_core(thread, only_preempted).within(starts, starts + self._durations[rows])
        # A stage that holds others has only its own part of their common time.
        each = np.where(self._durations > 0, each * (self.load.executions("duration") / self._durations.clip(1)), 0)
        starts, total = self.load.inferences("start"), 0
        for thread, rows in rows_by_value(self.load.inferences("thread")):
            ends = starts[rows] + self.load.inferences("duration")[rows]
            total += int(self.off_core(thread, only_preempted).within(starts[rows], ends).sum())
        return each.round().astype(np.int64), total

    def places(self, table: Table) -> Ints:
        """Where each row of the samples or the counts fell."""
        times, places = self._times(table), np.full(len(table), ELSEWHERE)
        helping = np.isin(table["thread"], self.workers)
        if helping.any():
            helping &= self._in_flight(times) == 1
        starts, durations = self.load.inferences("start"), self.load.inferences("duration")
        for thread, rows in rows_by_value(self.load.inferences("thread")):
            own = np.flatnonzero((table["thread"] == thread) | helping)
            places[own[Stretches(starts[rows], durations[rows]).holding(times[own]) >= 0]] = BETWEEN_LAYERS
        for thread, rows in self._by_thread:
            own = np.flatnonzero((table["thread"] == thread) | helping)
            if self.load.stream.staged:
                found = innermost(self.layers[rows], self._starts[rows], self._durations[rows], times[own])
            else:
                found = Stretches(self._starts[rows], self._durations[rows]).holding(times[own])
            places[own[found >= 0]] = self.layers[rows][found[found >= 0]]
        return places

    def _in_flight(self, times: Ints) -> Ints:
        starts, durations, _ = all_inferences(self.load.stream)
        return np.searchsorted(np.sort(starts), times, "right") - np.searchsorted(np.sort(starts + durations), times)

    @cached_property
    def workers(self) -> list[int]:
        """The compute library's threads: those in its functions, or that run in inferences and sleep between them."""
        if all(layer.backend == REFERENCE_BACKEND for layer in self.load.network.layers):
            return []
        samples, starts = self.profile.samples, self.load.inferences("start")
        working = {*all_inferences(self.load.stream)[2].tolist(), *(thread for thread, _ in self._by_thread)}
        during = self._in_flight(self._times(samples)) > 0
        computing, profiling = (
            np.array([bool(pattern.search(" ".join(stack))) for stack in self.profile.stacks])
            for pattern in (_COMPUTE_LIBRARY, _PROFILING)
        )
        found = []
        for thread, rows in rows_by_value(samples["thread"]):
            stacks = samples["stack"][rows]
            if thread in working or profiling[stacks].any():
                continue
            asleep = self.off_core(thread, only_preempted=False).holding(starts) >= 0
            if computing[stacks].mean() > 0.5 or min(during[rows].mean(), asleep.mean()) >= _NEARLY_ALL:
                found.append(thread)
        return found


def between_inferences(stream: Stream, profile: CpuProfile) -> Ints:
    """The stacks that threads were in between their first inference and their last, while they ran none."""
    stacks: Ints = profile.samples["stack"][rows_between_inferences(stream, profile)]
    return stacks


def rows_between_inferences(stream: Stream, profile: CpuProfile) -> Ints:
    starts, durations, threads = all_inferences(stream)
    times, found = stream.clock.from_unix(profile.samples["time"]), [np.empty(0, np.int64)]
    for thread, rows in rows_by_value(threads):
        own = (profile.samples["thread"] == thread) & (times > starts[rows].min()) & (times < starts[rows].max())
        found.append(np.flatnonzero(own)[Stretches(starts[rows], durations[rows]).holding(times[own]) < 0])
    return np.concatenate(found)
