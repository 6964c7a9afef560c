"""The kernels under each layer, and the rows of `--by kernel`. A kernel that runs twice in an inference is added up."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.figures.stats import Stats, sorted_groups
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.frozen import frozen
from gatord_py.model.tables import Ints, Mask

NO_KERNEL = "(in layers, outside kernels)"


@frozen
class KernelRow(Stats):
    _: KW_ONLY
    name: str


@frozen
class _Runs:
    """A group's runs of kernels. Its inferences are numbered through all its loads."""

    names: list[str]
    name: Ints
    layer: Ints
    inference: Ints
    duration: Ints

    @classmethod
    def of(cls, group: NetworkGroup, wanted: Mask) -> "_Runs":
        numbers: dict[str, int] = {}
        parts = [np.empty((4, 0), np.int64)]
        for piece, earlier in _numbered(group):
            kernels, spans = piece.spans("kernel"), piece.network.spans
            if len(kernels["name"]):
                shared = np.array([numbers.setdefault(each, len(numbers)) for each in spans.texts], np.int64)
                layers, inferences = piece.executions("layer")[kernels["execution"]], kernels["inference"] + earlier
                parts.append(np.stack([shared[kernels["name"]], layers, inferences, kernels["duration"]]))
        columns = np.concatenate(parts, axis=1)
        return cls(list(numbers), *columns[:, wanted[columns[1]]])

    def stats(self, keys: Ints, inferences: int) -> Iterator[tuple[int, Stats]]:
        """Of each key's total time in an inference."""
        cells, cell_of_run = np.unique(keys * inferences + self.inference, return_inverse=True)
        sums = np.zeros(len(cells), np.int64)
        np.add.at(sums, cell_of_run, self.duration)
        distinct, positions = np.unique(cells // inferences, return_inverse=True)
        return zip(
            distinct.tolist(), map(Stats.of_sorted, sorted_groups([(positions, sums)], len(distinct))), strict=True
        )


def _numbered(group: NetworkGroup) -> Iterator[tuple[Load, int]]:
    """Each piece, and how many inferences the pieces before it have."""
    earlier = 0
    for piece in group.pieces():
        yield piece, earlier
        earlier += len(piece)


def _mask(group: NetworkGroup, indices: Any) -> Mask:
    return np.isin(np.arange(len(group.layers) + 1), indices)  # the last is for unattributed executions


def layer_kernels(group: NetworkGroup) -> dict[int, dict[str, Any]]:
    """Each layer's kernels, the slowest first."""
    if not len(group) or not any(load.network.spans.has("kernel") for load in group.loads):
        return {}
    runs, rows = _Runs.of(group, _mask(group, group.order)), defaultdict(list)
    for key, stats in runs.stats(runs.layer * len(runs.names) + runs.name, len(group)):
        layer, name = divmod(key, len(runs.names))
        rows[layer].append(KernelRow(**vars(stats), name=runs.names[name]))
    return {layer: {"kernels": sorted(each, key=lambda row: -row.total_ns)} for layer, each in rows.items()}


def by_kernel(group: NetworkGroup, query: Query, whole: int) -> list[Row]:
    wanted = [index for index in group.order if query.wants(group.names[index])]
    mask = _mask(group, wanted)
    runs = _Runs.of(group, mask)
    layers_of = defaultdict(list)
    for pair in np.unique(runs.name * len(group.layers) + runs.layer).tolist():
        layers_of[pair // len(group.layers)].append(pair % len(group.layers))

    def row(name: str, stats: Stats, indices: list[int]) -> Row:
        backends = {group.layers[index].backend for index in indices}
        return Row(
            **vars(stats),
            name=name,
            kind="group",
            backend=backends.pop() if len(backends) == 1 and name != NO_KERNEL else None,
            layers=len(indices),
            covers=indices,
            share=stats.total_ns / whole,
        )

    rows = [row(runs.names[name], stats, layers_of[name]) for name, stats in runs.stats(runs.name, len(group))]
    outside = np.concatenate([_time_in_layers(piece, mask) for piece in group.pieces()])
    np.subtract.at(outside, runs.inference, runs.duration)
    return [*rows, row(NO_KERNEL, Stats.of(np.maximum(outside, 0)), wanted)]


def _time_in_layers(load: Load, wanted: Mask) -> Ints:
    running = np.append(0, np.cumsum(load.executions("duration") * wanted[load.executions("layer")]))
    totals: Ints = np.diff(running[load.edges[load.first : load.last + 1] - load.edges[load.first]])
    return totals
