"""States of the machine that slow an inference down: a little core, a lowered clock, throttling and heat."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gatord_py.analysis.report.figures.groups import Load
from gatord_py.analysis.report.figures.stats import median
from gatord_py.analysis.report.figures.stretches import Floats, inference_spans, level_at, rows_by_value
from gatord_py.model import series
from gatord_py.model.series import SeriesSet
from gatord_py.model.tables import Ints, Mask
from gatord_py.naming.gpu_layers import GPU_BACKEND

_LOWERED = 0.93  # of the highest frequency that the run saw
_HOT_DEGREES = 75


class State(NamedTuple):
    kind: str
    affected: Mask  # which of the load's inferences ran in it
    clause: str  # such as "the thread was on a little core"
    evidence: dict[str, Any]


def states(load: Load) -> Iterator[State]:
    """Those that some inference ran in, the most specific first."""
    process = load.stream.process
    if not len(load) or not (process.machine.series or process.host.capacities):
        return
    starts, ends = inference_spans(load)
    times = starts + (ends - starts) // 2
    cores = _cores(load, times)
    found = [*_little_core(load, cores), *_clocks(load, times, cores), *_heat(process.machine.series, times)]
    yield from (state for state in found if state.affected.any())


def _cores(load: Load, times: Ints) -> Ints:
    """-1 where it is not known."""
    cores = np.full(len(times), -1)
    for thread, rows in rows_by_value(load.inferences("thread")):
        if table := load.stream.process.series.get(series.CORE.of(thread)):
            cores[rows] = level_at(table, times[rows])
    return cores


def _little_core(load: Load, cores: Ints) -> Iterator[State]:
    if not (by_core := load.stream.process.host.capacities):
        return
    capacities = np.array([0, *by_core, 0])[(cores + 1).clip(0, len(by_core) + 1)]
    little = (capacities > 0) & (capacities < max(by_core) * _LOWERED)
    if little.any():
        used, capacity = np.unique(cores[little]).tolist(), int(median(capacities[little]))
        biggest = [core for core, each in enumerate(by_core) if each == max(by_core)]
        clause = f"the thread was on a little core (capacity {capacity} of {max(by_core)})"
        evidence = {"cores": used, "capacity": capacity, "big_cores": biggest, "big_capacity": max(by_core)}
        yield State("little_core", little, clause, evidence)


def _clocks(load: Load, times: Ints, cores: Ints) -> Iterator[State]:
    machine = load.stream.process.machine.series
    for part, table in machine.parts(series.CPU_FREQUENCY):
        here = np.isin(cores, [int(core) for core in part.split() if core.isdecimal()])
        yield from _lowered("CPU", level_at(table, times), here, machine, times)
    if any(layer.backend == GPU_BACKEND for layer in load.network.layers):
        for _, table in machine.parts(series.GPU_FREQUENCY):
            yield from _lowered("GPU", level_at(table, times), np.ones(len(times), bool), machine, times)


def _lowered(device: str, megahertz: Floats, here: Mask, machine: SeriesSet, times: Ints) -> Iterator[State]:
    highest = float(megahertz[here].max(initial=0))
    lowered = here & (megahertz < _LOWERED * highest)
    if lowered.any():
        low = median(megahertz[lowered])
        clause = f"the {device}'s clock was down from {highest:,.0f} to {low:,.0f} MHz"
        evidence = {"device": device, "high_mhz": highest, "low_mhz": low}
        if degrees := median(_hottest(machine, times[lowered])):
            clause += f", at {degrees:.0f} °C"
            evidence["degrees"] = degrees
        yield State("clock", lowered, clause, evidence)


def _hottest(machine: SeriesSet, times: Ints) -> Floats:
    zones = [level_at(table, times) for _, table in machine.parts(series.TEMPERATURE)]
    hottest: Floats = np.max([np.zeros(len(times)), *zones], axis=0)
    return hottest


def _heat(machine: SeriesSet, times: Ints) -> Iterator[State]:
    for part, table in machine.parts(series.THROTTLING):
        yield State("clock", level_at(table, times) > 0, f"the machine was throttled ({part})", {"throttled": part})
    degrees = _hottest(machine, times)
    if (hot := degrees >= _HOT_DEGREES).any():
        typical = median(degrees[hot])
        yield State("clock", hot, f"the machine was at {typical:.0f} °C, where boards throttle", {"degrees": typical})
