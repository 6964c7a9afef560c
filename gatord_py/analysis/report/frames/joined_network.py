"""The networks of a frame, joined into one, so that all that reads a network can read a frame."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.report.figures.groups import Load
from gatord_py.model import UNATTRIBUTED, Network
from gatord_py.model.builtin import BuiltinFacts
from gatord_py.model.network import USAGE_COLUMNS
from gatord_py.model.spans import SpanName, Spans
from gatord_py.model.tables import NONE, Ints, Table


def joined_network(parts: Sequence[Load], turns: Ints) -> Network:
    """`turns` has a row for each turn, and in it the row of each part's inference."""
    networks = [part.network for part in parts]
    joined = Network(networks[0].number, source_model=networks[0].source_model)
    if parts[0].earlier:
        joined.earlier_inferences = parts[0].earlier + int(turns[0, 0])
    shifts = []
    for network in networks:
        # A stretch of a subgraph has layers that do not begin at 0.
        shifts.append(shift := len(joined.layers) - (network.layers[0].index if network.layers else 0))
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
        **{name: column(name).sum(axis=1) for name in ("executions", "spans", "between", "unattributed")},
        "first_core": column("first_core")[:, 0],
        "last_core": column("last_core")[:, -1],
    }
    # These cover the networks' own inferences, and not the time outside them.
    measured = (column("cpu") != NONE).all(axis=1)
    for name in USAGE_COLUMNS.keys() - columns.keys():
        columns[name] = np.where(measured, column(name).sum(axis=1), NONE)
    joined.inferences = Table(**{name: values.dtype for name, values in columns.items()})
    joined.inferences.append(**columns)
    joined.executions = _joined_executions(networks, turns, shifts)
    joined.spans = _joined_spans(networks, turns, column("executions"))
    joined.builtin = _joined_builtin([network.builtin for network in networks if network.builtin])
    return joined


def _joined_executions(networks: Sequence[Network], turns: Ints, shifts: list[int]) -> Table:
    def layer(values: Ints, part: int, _: Ints) -> Ints:
        return np.where(values == UNATTRIBUTED, UNATTRIBUTED, values + shifts[part])

    owned = [(network.executions, network.inferences["executions"]) for network in networks]
    return _JoinedRows(owned, turns, {"layer": layer})


def _joined_spans(networks: Sequence[Network], turns: Ints, executions: Ints) -> Spans:
    if not any(network.spans.names for network in networks):
        return Spans()
    names: dict[SpanName, int] = {}
    numbers = [np.array([names.setdefault(name, len(names)) for name in each.spans.names], int) for each in networks]
    earlier = np.cumsum(executions, axis=1) - executions

    def name(values: Ints, part: int, _: Ints) -> Ints:
        return numbers[part][values]

    def execution(values: Ints, part: int, turn: Ints) -> Ints:
        return np.where(values == NONE, NONE, values + earlier[turn, part])

    owned = [(network.spans.table, network.inferences["spans"]) for network in networks]
    return Spans(list(names), _JoinedRows(owned, turns, {"name": name, "execution": execution}))


def _joined_builtin(known: list[BuiltinFacts]) -> BuiltinFacts | None:
    steps = dict.fromkeys(step for each in known for step in each.setup_ns)
    setup = {step: sum(each.setup_ns.get(step, 0) for each in known) for step in steps}
    overhead = sum(each.overhead_ns for each in known)
    return BuiltinFacts(any(each.gpu_timers_off for each in known), overhead, setup) if known else None


# Given some values of one part, the part's place and each row's turn, it gives the values in the joined network.
_Renumber = Callable[[Ints, int, Ints], Ints]


class _JoinedRows(Table):
    """It copies nothing: a row is fetched from its own network when asked for. A stretch is one part of one turn."""

    def __init__(self, owned: Sequence[tuple[Table, Ints]], turns: Ints, renumbered: dict[str, _Renumber]) -> None:
        """`owned` has each part's table, and how many of its rows each of the part's inferences has."""
        super().__init__()
        self._tables, self._renumbered = [table for table, _ in owned], renumbered
        chosen = [(counts, rows) for (_, counts), rows in zip(owned, turns.T, strict=True)]
        sizes = np.stack([counts[rows] for counts, rows in chosen], 1).ravel()
        own_ends = np.stack([np.cumsum(counts, dtype=np.int64)[rows] for counts, rows in chosen], 1).ravel()
        self._stretch_starts, self._own_starts = np.append(0, np.cumsum(sizes, dtype=np.int64)), own_ends - sizes
        self._length = int(self._stretch_starts[-1])

    def __getitem__(self, name: str) -> Any:
        return _JoinedColumn(self, name)

    def fetch(self, name: str, rows: Ints) -> NDArray[Any]:
        stretches = np.searchsorted(self._stretch_starts, rows, "right") - 1
        own = self._own_starts[stretches] + rows - self._stretch_starts[stretches]
        turns, parts = np.divmod(stretches, len(self._tables))
        edges = np.cumsum(np.bincount(parts, minlength=len(self._tables)))[:-1]
        fetched = np.empty(len(rows), self._tables[0][name][:0].dtype)
        for part, chosen in enumerate(np.split(np.argsort(parts, kind="stable"), edges)):
            values = self._tables[part][name][own[chosen]]
            renumber = self._renumbered.get(name)
            fetched[chosen] = renumber(values, part, turns[chosen]) if renumber else values
        return fetched


class _JoinedColumn:
    def __init__(self, table: _JoinedRows, name: str) -> None:
        self._table, self._name = table, name

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, rows: slice | Ints) -> NDArray[Any]:
        return self._table.fetch(self._name, np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows)
