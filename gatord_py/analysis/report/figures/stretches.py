"""Joining host samples to stretches of time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.report.figures.groups import Load
from gatord_py.model.tables import Ints, Table

Floats = NDArray[np.float64]
_LONG_AGO = -(1 << 62)


class Stretches:
    """Stretches of time that do not overlap, such as one thread's inferences."""

    def __init__(self, starts: Ints, durations: NDArray[Any]) -> None:
        order = np.argsort(starts, kind="stable")
        # An empty stretch before all others gives every time a stretch to follow.
        self._starts, self._durations = np.append(_LONG_AGO, starts[order]), np.append(0, durations[order])
        self._earlier = np.cumsum(self._durations) - self._durations
        self._rows = np.append(-1, order)

    @classmethod
    def covering(cls, starts: Ints, durations: NDArray[Any]) -> "Stretches":
        """Of stretches that may overlap."""
        order = np.argsort(starts, kind="stable")
        ends = np.maximum.accumulate(starts[order] + durations[order])
        starts = np.maximum(starts[order], np.append(_LONG_AGO, ends)[:-1])
        return cls(starts[ends > starts], (ends - starts)[ends > starts])

    def within(self, starts: Ints, ends: Ints) -> NDArray[Any]:
        """How much of each span the stretches cover."""
        covered: NDArray[Any] = self._before(ends) - self._before(starts)
        return covered

    def holding(self, times: Ints) -> Ints:
        """The row of the stretch that each time is in, or -1."""
        latest = self._latest(times)
        return np.where(times - self._starts[latest] < self._durations[latest], self._rows[latest], -1)

    def _latest(self, times: Ints) -> Ints:
        return (np.searchsorted(self._starts, times, "right") - 1).clip(0)

    def _before(self, times: Ints) -> Any:
        latest = self._latest(times)
        return self._earlier[latest] + np.minimum(times - self._starts[latest], self._durations[latest])


def inference_spans(load: Load) -> tuple[Ints, Ints]:
    """When each of the load's inferences started and ended."""
    starts = load.stream.clock.to_unix(load.inferences("start"))
    return starts, starts + load.inferences("duration")


def rows_by_value(column: NDArray[Any]) -> list[tuple[int, Ints]]:
    """Each value in a column, such as each thread, with its rows."""
    if not len(column):
        return []
    order = np.argsort(column, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(column[order])) + 1)
    return [(int(column[rows[0]]), rows) for rows in groups]


def value_at(table: Table, times: Ints) -> Floats:
    """A series between its samples, along straight lines."""
    first, last = np.searchsorted(table["time"], [times.min(), times.max()])
    near = slice(max(first - 1, 0), last + 1)
    origin = table["time"][near][0]  # a float cannot hold Unix time to the nanosecond
    values: Floats = np.interp(times - origin, table["time"][near] - origin, table["value"][near])
    return values


def level_at(table: Table, times: Ints) -> Floats:
    """The sample nearest to each time."""
    halfway = table["time"][:-1] + np.diff(table["time"]) // 2
    levels: Floats = table["value"][np.searchsorted(halfway, times)]
    return levels


def rise(table: Table | None, starts: Ints, ends: Ints) -> Floats:
    """How much a running total rose in each span."""
    if not table or not len(starts):
        return np.zeros(len(starts))
    return value_at(table, ends) - value_at(table, starts)


def samples_around(table: Table, starts: Ints, ends: Ints, spare: int = 0) -> tuple[Ints, Ints]:
    """Each span, widened to the samples on either side of it and `spare` more."""
    times = table["time"]
    before = (np.searchsorted(times, starts, "right") - 1 - spare).clip(0)
    after = (np.searchsorted(times, ends) + spare).clip(max=len(times) - 1)
    return times[before], times[after]


def innermost(layers: NDArray[Any], starts: Ints, durations: Ints, times: Ints) -> Ints:
    """For each time, the row of the shortest of one thread's stages that it is in, or -1."""
    found = np.full(len(times), -1)
    for _, rows in rows_by_value(layers):
        held = Stretches(starts[rows], durations[rows]).holding(times)
        better = (held >= 0) & ((found < 0) | (durations[rows[held]] < durations[found]))
        found[better] = rows[held[better]]
    return found
