"""The few layers, or kinds of layer, that take most of the time."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from gatord_py.analysis.report.finding import Finding, Subject, about_layers, by_share, share_of
from gatord_py.analysis.report.findings.gpu import waiting_rows
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.naming.layer_names import CONSTANT, OTHER
from gatord_py.text import plural, shortened

_TYPICALLY = 0.4  # of the time, which their medians alone must account for
_MOST_NAMED = 4  # a longer list is nothing to act on


def find(subject: Subject) -> Iterator[Finding]:
    layers = [row for row in subject.layers if row.op != CONSTANT]
    waiting = {row.index for row in waiting_rows(subject)}
    timed = sorted(
        (row for row in layers if not (row.enqueue_only or row.index in waiting)), key=lambda row: -row.share
    )
    if len(timed) < 2:
        return
    top = timed[: _over_half([row.share for row in timed])]
    if len(top) > min(max(len(timed) // 3, 1), _MOST_NAMED) or not _is_typical(top, timed):
        yield from _operators(timed)
        return
    if len(top) == 1:
        text = f"{shortened(top[0].label, 48)} takes {share_of(top)} of the time, so work on it first."
    else:
        text = f"{len(top)} layers take {share_of(top)} of the time, so work on them first: {by_share(top)}."
    if top[0].facts is None and subject.names[top[0].covers[0]].main.index is not None:
        text += " Give --model FILE to learn what is big and what is inefficient."
    yield about_layers("hotspots", text, top)


def _operators(rows: list[Row]) -> Iterator[Finding]:
    """Where no layer stands out, one or two kinds of layer may."""
    by_op = defaultdict(list)
    for row in rows:
        by_op[row.op].append(row)
    ranked = sorted(by_op.values(), key=lambda each: -sum(row.share for row in each))
    count = _over_half([sum(row.share for row in each) for each in ranked])
    top = [row for each in ranked[:count] for row in each]
    named = all(len(each) > 1 and each[0].op != OTHER for each in ranked[:count])
    if count <= 2 and count < len(ranked) and named and _is_typical(top, rows):
        parts = " and ".join(
            f"{plural(len(each), f'{each[0].op} layer')} ({share_of(each)})" for each in ranked[:count]
        )
        text = (
            f"No one layer stands out. Most of the time goes to {parts}, so only a change to them all, such as a "
            "smaller input, gains much."
        )
        yield about_layers("hot_operators", text, top)


def _over_half(shares: list[float]) -> int:
    """How many of the first shares it takes to pass a half. One more than there are, if they never do."""
    return 1 + sum(share <= 0.5 for share in accumulate(shares))


def _is_typical(top: list[Row], rows: list[Row]) -> bool:
    """A few long waits can give most of the total to layers that are typically like any other."""
    part, whole = (sum((row.median_ns or 0) * row.count for row in each) for each in (top, rows))
    return part >= _TYPICALLY * whole
