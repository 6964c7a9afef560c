"""Exact statistics of durations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatord_py import limits
from gatord_py.analysis.report.figures.ranks import Pieces, Ranked, ranked_by_key
from gatord_py.frozen import frozen
from gatord_py.model.tables import Ints, Mask

_VALUE_BITS = limits.SPAN_NS.bit_length() - 1
_MOST_SORTED = 2_000_000  # more values than this are never all in memory at once


@frozen
class Stats:
    """Percentiles are by nearest rank; the median of an even count is the mean of the middle two."""

    count: int = 0
    total_ns: int = 0
    min_ns: int | None = None
    median_ns: int | float | None = None
    p90_ns: int | None = None
    p99_ns: int | None = None
    max_ns: int | None = None
    mean_ns: int | None = None

    @classmethod
    def of(cls, values: Ints) -> "Stats":
        return cls.of_sorted(np.sort(values))

    @classmethod
    def of_sorted(cls, values: Ints) -> "Stats":
        count = len(values)
        return cls.of_ranked(Ranked(count, int(values.sum()), values[_ranks(count)].tolist() if count else []))

    @classmethod
    def of_ranked(cls, ranked: Ranked) -> "Stats":
        if not ranked.size:
            return cls()
        least, lower, upper, p90, p99, greatest = ranked.values
        median = (lower + upper) / 2 if (lower + upper) % 2 else (lower + upper) // 2
        return cls(ranked.size, ranked.total, least, median, p90, p99, greatest, round(ranked.total / ranked.size))

    def with_totals(self, parts: Sequence[tuple[int, int, int, int]]) -> "Stats":
        """Keep the percentiles, and take the rest from these (count, total, least, greatest)."""
        counts, totals, leasts, greatests = zip(*[part for part in parts if part[0]] or [(0, 0, 0, 0)], strict=True)
        if not (count := sum(counts)):
            return self
        total = sum(totals)
        return replace(
            self, count=count, total_ns=total, min_ns=min(leasts), max_ns=max(greatests), mean_ns=round(total / count)
        )


def _ranks(count: int) -> list[int]:
    """Of the least, the two middle values, p90, p99 and the greatest."""
    return [0, (count - 1) // 2, count // 2, -(-count * 90 // 100) - 1, -(-count * 99 // 100) - 1, count - 1]


def stats_by_key(pieces: Pieces, keys: int, rows: int) -> list[Stats]:
    """Of the values of each key from 0 to `keys - 1`. `pieces` gives (keys, values), at most `rows` of them in all."""
    if rows > _MOST_SORTED:
        return list(map(Stats.of_ranked, ranked_by_key(pieces, keys, _ranks)))
    return list(map(Stats.of_sorted, sorted_groups(list(pieces()), keys)))


def sorted_groups(parts: Sequence[tuple[NDArray[Any], Ints]], groups: int) -> list[Ints]:
    """The sorted values of each key from 0 to `groups - 1`, given (keys, values). Other keys are left out."""
    # Key and value share a word, so one sort in place does it with no index array.
    packed = np.empty(sum(len(keys) for keys, _ in parts), np.int64)
    at = 0
    for keys, values in parts:
        part = packed[at : (at := at + len(keys))]
        np.left_shift(keys, _VALUE_BITS, out=part, dtype=np.int64)
        part |= values
    packed.sort()
    edges = np.searchsorted(packed, np.arange(groups + 1, dtype=np.int64) << _VALUE_BITS).tolist()
    packed &= limits.SPAN_NS - 1
    return [packed[edges[key] : edges[key + 1]] for key in range(groups)]


def robust_spread(values: NDArray[Any]) -> float:
    """The standard deviation that the values would have without their outliers."""
    return 1.4826 * median(np.abs(values - median(values)))


def median(values: NDArray[Any]) -> float:
    """The typical value, wherever one is spoken of. Of an even count it is the mean of the middle two."""
    # np.median imports numpy.ma, which costs more than a small report.
    ordered = np.sort(values)
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def median_of_each_row(values: NDArray[Any], chosen: Mask) -> NDArray[np.float64]:
    """Of the values that each row of `chosen` picks."""
    ordered, rows, counts = np.sort(np.where(chosen, values, np.inf)), np.arange(len(chosen)), chosen.sum(axis=1)
    return np.asarray((ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2)
