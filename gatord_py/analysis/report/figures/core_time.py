"""Time on a core, as the preloaded library measured it on the inferring thread."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gatord_py.analysis.report.figures.backends import REFERENCE_BACKEND
from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.figures.stats import stats_by_key
from gatord_py.frozen import frozen
from gatord_py.model.tables import NONE, Ints
from gatord_py.naming.layer_names import TFLITE, XNNPACK

# A layer that left its core in fewer of its executions has all but the same median without that time.
_RARELY = 0.05
_CPU_BACKENDS = (REFERENCE_BACKEND, "CpuAcc", "TosaRef", TFLITE, XNNPACK)


@frozen
class CoreShare:
    core: int
    share: float  # of the times that an inference began or ended


@frozen
class ThreadUsage:
    """Totals over the inferences that were measured."""

    inferences: int
    cpu_ns: int
    off_core_ns: int  # asleep, or waiting for a core
    voluntary_switches: int
    involuntary_switches: int
    minor_faults: int
    major_faults: int
    cores: list[CoreShare]  # the most used first

    @property
    def on_core_share(self) -> float:
        return self.cpu_ns / (self.cpu_ns + self.off_core_ns or 1)


def off_core_times(load: Load) -> Ints:
    """For how long each inference's thread was off its core, as the library measured it; otherwise NONE."""
    cpu, durations = load.inferences("cpu"), load.inferences("duration")
    if "outside" in load.network.inferences.names:  # nothing was measured between a frame's networks
        durations = durations - load.inferences("outside")
    return np.where(cpu == NONE, NONE, (durations - cpu).clip(0))


def thread_usage(group: NetworkGroup) -> ThreadUsage | None:
    measured = group.inferences("cpu") != NONE
    if not measured.any():
        return None

    def total(name: str) -> int:
        return int(group.inferences(name)[measured].sum(dtype=np.int64))

    cores = np.concatenate([group.inferences("first_core"), group.inferences("last_core")])
    seen = np.bincount(cores[cores >= 0])
    return ThreadUsage(
        inferences=int(measured.sum()),
        cpu_ns=total("cpu"),
        off_core_ns=sum(int(off_core_times(load).clip(0).sum()) for load in group.loads),
        voluntary_switches=total("voluntary_switches"),
        involuntary_switches=total("involuntary_switches"),
        minor_faults=total("minor_faults"),
        major_faults=total("major_faults"),
        cores=[
            CoreShare(core, float(seen[core] / seen.sum()))
            for core in np.argsort(-seen, kind="stable")[: np.count_nonzero(seen)].tolist()
        ],
    )


def working_times(load: Load) -> Ints:
    """Each execution's time on a core, where that was measured and it is work for the CPU. Else its whole time."""
    durations, off_core = load.executions("duration"), load.executions("off_core")
    backends, layers = [*(layer.backend for layer in load.network.layers), None], load.executions("layer")
    was_idle = np.array([backend in _CPU_BACKENDS for backend in backends])[layers]
    if TFLITE in backends:  # it can hand a whole convolution to its workers, and sleep until they are done
        slept = np.repeat(load.inferences("voluntary_switches") > 0, load.inferences("executions"))
        was_idle &= ~(slept & np.array([backend == TFLITE for backend in backends])[layers])
    times: Ints = np.maximum(durations - off_core * was_idle, 0)
    return times


def layer_core_times(group: NetworkGroup) -> dict[int, dict[str, Any]]:
    """Fields of `Row`, by layer index. Empty unless every inference was measured."""
    if not len(group) or (group.inferences("cpu") == NONE).any():
        return {}
    totals, counts = np.zeros((2, len(group.layers) + 1), np.int64)  # the last is for unattributed executions
    for piece in group.pieces():
        off_core = piece.executions("off_core")
        if len(rows := np.flatnonzero(off_core)):
            layers = piece.executions("layer")[rows]
            np.add.at(totals, layers, off_core[rows])
            np.add.at(counts, layers, 1)

    def times_on_core() -> Iterator[tuple[Ints, Ints]]:
        for piece in group.pieces():
            yield piece.executions("layer"), working_times(piece)

    often = counts[:-1].max(initial=0) >= _RARELY * len(group)
    stats = stats_by_key(times_on_core, len(group.layers), group.execution_count) if often else group.layer_stats
    # Where old inferences have left memory, a row's total covers them and this would not.
    windowed = any(load.network.inferences.dropped for load in group.loads)
    fields: dict[int, dict[str, Any]] = {}
    for layer, own in zip(group.layers, stats, strict=True):
        fields[layer.index] = {} if windowed else {"off_core_ns": int(totals[layer.index])}
        if layer.backend in _CPU_BACKENDS:  # on any other, the work goes on while the thread sleeps
            fields[layer.index]["on_core_median_ns"] = own.median_ns
    return fields
