"""The rows of a network's table: sorted, cut to the top, and adding up to 100%."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from itertools import accumulate
from typing import Any

import numpy as np

from gatord_py.analysis.report.figures.groups import NetworkGroup
from gatord_py.analysis.report.figures.stats import Stats
from gatord_py.analysis.report.query import DEFAULT_TOP, Query
from gatord_py.analysis.report.tables.columns import FIGURES
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.naming.gpu_layers import is_enqueue_only
from gatord_py.naming.layer_names import CONSTANT
from gatord_py.text import plural

# What other sources know of the layers: each gives some fields of `Row`, by layer index.
LayerExtras = Callable[[NetworkGroup], Mapping[int, Mapping[str, Any]]]


def run_spread(medians: Sequence[float]) -> float | None:
    return float(np.std(medians, ddof=1) / np.mean(medians)) if len(medians) > 1 and any(medians) else None


def layer_rows(group: NetworkGroup, stats: Sequence[Stats], whole: int, extras: Sequence[LayerExtras]) -> list[Row]:
    """A row for each layer, in execution order."""
    runs = [run.layer_stats for run in group.runs] if len(group.runs) > 1 else []
    known = [extra(group) for extra in extras]
    rows = []
    for index in group.order:
        layer, name = group.layers[index], group.names[index]
        rows.append(
            Row(
                **vars(stats[index]),
                **{key: value for each in known for key, value in each.get(index, {}).items()},
                name=layer.name,
                label=name.readable,
                index=index,
                op=name.op,
                backend=layer.backend,
                covers=[index],
                enqueue_only=is_enqueue_only(layer, name),
                share=stats[index].total_ns / whole,
                run_spread=run_spread([ns for run in runs if (ns := run[index].median_ns) is not None]),
                facts=layer.facts,
            )
        )
    return rows


def _ranked(rows: list[Row], sort: str) -> list[Row]:
    if sort == "order":
        return rows
    if sort == "name":
        return sorted(rows, key=lambda row: row.label.casefold())
    value = FIGURES[sort].value
    # An enqueue time says nothing of the kernel's, so those rows stay in execution order, at the end.
    return sorted(rows, key=lambda row: (row.enqueue_only, 0 if row.enqueue_only else -(value(row) or 0)))


def arranged(rows: list[Row], sort: str, top: int) -> list[Row]:
    """The top rows, sorted. In order of execution or name, the top are those with the most time."""
    kept = set(map(id, _ranked(rows, "share" if sort in ("order", "name") else sort)[: top or None]))
    return _ranked([row for row in rows if id(row) in kept], sort)


def accumulated(rows: list[Row]) -> list[Row]:
    copies = list(map(copy, rows))
    for row, share in zip(copies, accumulate(row.share for row in rows), strict=True):
        vars(row)["cumulative_share"] = min(share, 1.0)  # `replace` would be a quarter of the work on a small network
    return copies


def table_rows(candidates: list[Row], all_layers: list[Row], others: list[Row], query: Query) -> list[Row]:
    """The rows to show, one for the constants, one for the rest of the layers, and then `others`."""
    constants = [row for row in candidates if row.kind == "layer" and row.op == CONSTANT]
    folded = [_constants(constants)] if len(constants) > 1 and query.fold_constants and not query.patterns else []
    if folded:
        candidates = [row for row in candidates if row.op != CONSTANT]
    shown = arranged(candidates, query.sort or "share", DEFAULT_TOP if query.top is None else query.top)
    cut = len(shown) < len(candidates)
    shown += folded

    covered = {index for row in shown for index in row.covers}
    hidden = [index for row in all_layers for index in row.covers if index not in covered]
    total = sum(row.total_ns for row in all_layers) - sum(row.total_ns for row in shown)
    if hidden or cut or total > 0:
        share = max(sum(row.share for row in all_layers) - sum(row.share for row in shown), 0.0)
        name = f"({plural(len(hidden), 'other layer')})" if hidden else f"(other {query.by}s)"
        shown.append(Row(name=name, kind="rest", layers=len(hidden), covers=hidden, total_ns=total, share=share))
    return accumulated(shown + others)


def _constants(rows: list[Row]) -> Row:
    return Row(
        name=f"({plural(len(rows), 'constant')})",
        kind="constants",
        op=CONSTANT,
        layers=len(rows),
        covers=[index for row in rows for index in row.covers],
        total_ns=sum(row.total_ns for row in rows),
        share=sum(row.share for row in rows),
    )
