"""The networks of a frame, joined into one, so that all that reads a network can read a frame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.report.figures.groups import Load
from gatord_py.model import UNATTRIBUTED, Network
from gatord_py.model.kernels import Kernels
from gatord_py.model.tables import Ints, Table


def joined_network(parts: Sequence[Load], turns: Ints) -> Network:
    """`turns` has a row for each turn, and in it the row of each part's inference."""
    networks = [part.network for part in parts]
    joined = Network(networks[0].number, source_model=networks[0].source_model)
    if parts[0].earlier:
        joined.earlier_inferences = parts[0].earlier + int(turns[0, 0])
    for network in networks:
        shift = len(joined.layers)
        joined.layers += [
            replace(layer, index=layer.index + shift, inputs=[each + shift for each in layer.inputs])
            for layer in network.layers
        ]

    def column(name: str) -> NDArray[Any]:
        return np.stack([each.inferences[name][rows] for each, rows in zip(networks, turns.T, strict=True)], axis=1)

    starts, durations = column("start"), column("duration")
    latency = (starts + durations).max(axis=1) - starts[:, 0]
    columns = {
        "start": starts[:, 0],
        "duration": latency,
        "thread": column("thread")[:, 0],
        "outside": np.maximum(latency - durations.sum(axis=1), 0),
        **{name: column(name).sum(axis=1) for name in ("executions", "between", "unattributed")},
    }
    joined.inferences = Table(**{name: values.dtype for name, values in columns.items()})
    joined.inferences.append(**columns)
    joined.executions = executions = _JoinedExecutions(parts, turns, column("executions"))
    if any(network.kernels for network in networks):
        joined.kernels = executions.kernels()
    return joined


class _JoinedExecutions(Table):
    """It copies nothing: a row is fetched from its own network when asked for. A stretch is one part of one turn."""

    def __init__(self, parts: Sequence[Load], turns: Ints, counts: Ints) -> None:
        super().__init__()
        self._networks = [part.network for part in parts]
        self._first_layers = np.cumsum([0, *(len(network.layers) for network in self._networks)])
        self._stretch_starts = np.append(0, np.cumsum(counts.ravel(), dtype=np.int64))
        self._own_starts = np.stack([part.edges[rows] for part, rows in zip(parts, turns.T, strict=True)], 1).ravel()
        self._length = int(self._stretch_starts[-1])

    def __getitem__(self, name: str) -> Any:
        return _JoinedColumn(self, name)

    def _own_rows(self, rows: Ints) -> list[tuple[Ints, Ints]]:
        """For each part: which of `rows` are its own, and where they are in its table."""
        stretches = np.searchsorted(self._stretch_starts, rows, "right") - 1
        own = self._own_starts[stretches] + rows - self._stretch_starts[stretches]
        parts = stretches % len(self._networks)
        edges = np.cumsum(np.bincount(parts, minlength=len(self._networks)))[:-1]
        return [(chosen, own[chosen]) for chosen in np.split(np.argsort(parts, kind="stable"), edges)]

    def fetch(self, name: str, rows: Ints) -> NDArray[Any]:
        fetched = np.empty(len(rows), self._networks[0].executions[name][:0].dtype)
        for part, (chosen, own) in enumerate(self._own_rows(rows)):
            values = self._networks[part].executions[name][own]
            if name == "layer":
                values = np.where(values == UNATTRIBUTED, UNATTRIBUTED, values + self._first_layers[part])
            fetched[chosen] = values
        return fetched

    def kernels(self) -> Kernels:
        joined, pieces, codes = Kernels(), [], dict[str, int]()
        for network, (rows, own) in zip(self._networks, self._own_rows(np.arange(len(self))), strict=True):
            if kernels := network.kernels:
                joined_rows = np.full(len(network.executions), -1)
                joined_rows[own] = rows
                names = np.array([codes.setdefault(name, len(codes)) for name in kernels.names], np.int64)
                table = kernels.table
                pieces.append(
                    [joined_rows[table["execution"]], names[table["name"]], table["offset"], table["duration"]]
                )
                joined.gpu_timers_off |= kernels.gpu_timers_off
                joined.overhead_ns += kernels.overhead_ns
                for step, ns in kernels.setup_ns.items():
                    joined.setup_ns[step] = joined.setup_ns.get(step, 0) + ns
        columns = np.hstack(pieces)
        execution, name, offset, duration = columns[:, np.argsort(columns[0], kind="stable")[(columns[0] < 0).sum() :]]
        joined.table.append(execution=execution, name=name, offset=offset, duration=duration)
        joined.names = list(codes)
        return joined


class _JoinedColumn:
    def __init__(self, table: _JoinedExecutions, name: str) -> None:
        self._table, self._name = table, name

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, rows: slice | Ints) -> NDArray[Any]:
        return self._table.fetch(self._name, np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows)
