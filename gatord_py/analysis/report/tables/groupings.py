"""Rows that each stand for several layers. A row's figures are of its total time in one inference."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from gatord_py.analysis.report.figures.backends import UNKNOWN_BACKEND
from gatord_py.analysis.report.figures.core_time import working_times
from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.figures.stats import Stats, stats_by_key
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.model.facts import LayerFacts
from gatord_py.model.tables import NONE, Ints, distinct
from gatord_py.naming.gpu_layers import is_enqueue_only


def by_operator(group: NetworkGroup, query: Query, whole: int) -> list[Row]:
    return _by_layers(group, query, whole, lambda index: group.names[index].op)


def by_backend(group: NetworkGroup, query: Query, whole: int) -> list[Row]:
    return _by_layers(group, query, whole, lambda index: group.layers[index].backend or UNKNOWN_BACKEND)


def by_thread(group: NetworkGroup, query: Query, whole: int) -> list[Row]:
    wanted = _wanted(group, query)
    is_counted = np.isin(np.arange(len(group.layers) + 1), wanted)
    threads = distinct(np.concatenate([distinct(piece.executions("thread")) for piece in group.pieces()]))

    def keys(piece: Load) -> Ints:
        return np.where(is_counted[piece.executions("layer")], threads.searchsorted(piece.executions("thread")), NONE)

    return _rows(group, {f"thread {thread}": wanted for thread in threads.tolist()}, keys, whole)


def _wanted(group: NetworkGroup, query: Query) -> list[int]:
    return [index for index in group.order if query.wants(group.names[index])]


def _by_layers(group: NetworkGroup, query: Query, whole: int, name_of: Callable[[int], str]) -> list[Row]:
    members = defaultdict(list)
    for index in _wanted(group, query):
        members[name_of(index)].append(index)
    key_of_layer = np.full(len(group.layers) + 1, NONE)  # the last is for unattributed executions
    for key, indices in enumerate(members.values()):
        key_of_layer[indices] = key
    return _rows(group, members, lambda piece: key_of_layer[piece.executions("layer")], whole, with_macs=True)


def _rows(
    group: NetworkGroup,
    members: dict[str, list[int]],
    keys: Callable[[Load], Ints],
    whole: int,
    with_macs: bool = False,
) -> list[Row]:
    """`members` has each row's layers, and `keys` gives the row of each execution."""

    def stats_of(times: Callable[[Load], Ints]) -> list[Stats]:
        def sums() -> Iterator[tuple[Ints, Ints]]:
            return (_sums_by_inference(piece, keys(piece), times(piece)) for piece in group.pieces())

        return stats_by_key(sums, len(members), min(len(group) * len(members), group.execution_count))

    rows = []
    all_stats = stats_of(lambda piece: piece.executions("duration"))
    measured = with_macs and len(group) > 0 and (group.inferences("cpu") != NONE).all()
    all_on_core = stats_of(working_times) if measured else all_stats
    for (name, indices), stats, on_core in zip(members.items(), all_stats, all_on_core, strict=True):
        layers = [group.layers[index] for index in indices]
        backends = {layer.backend for layer in layers}
        macs = sum(layer.facts.macs or 0 for layer in layers if layer.facts) if with_macs else 0
        rows.append(
            Row(
                **vars(stats),
                name=name,
                kind="group",
                backend=backends.pop() if len(backends) == 1 else "mixed",
                layers=len(layers),
                covers=indices,
                enqueue_only=any(is_enqueue_only(layer, group.names[layer.index]) for layer in layers),
                on_core_median_ns=on_core.median_ns if measured else None,
                share=stats.total_ns / whole,
                facts=LayerFacts(macs=macs) if macs else None,
            )
        )
    return rows


def _sums_by_inference(load: Load, keys: Ints, times: Ints) -> tuple[Ints, Ints]:
    cells = (keys + 1) * len(load) + np.repeat(np.arange(len(load)), load.inferences("executions"))
    order = np.argsort(cells, kind="stable")
    firsts = np.flatnonzero(np.diff(cells[order], prepend=-1))
    sums = np.add.reduceat(times[order], firsts) if len(firsts) else cells
    return keys[order[firsts]], sums
