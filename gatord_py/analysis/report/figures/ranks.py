"""The values at given ranks, exactly, among more values than fit in memory.

The values are gone through twice. The first pass counts them into buckets that are each under 1% wide, which tells
which bucket holds each rank. The second keeps the values of those few buckets, each distinct one once with its count.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gatord_py import limits
from gatord_py.model.tables import EMPTY, Ints

Pieces = Callable[[], Iterable[tuple[NDArray[Any], Ints]]]  # gives (keys, values), the same each time

_VALUE_BITS = limits.SPAN_NS.bit_length() - 1
_FLOAT_FRACTION_BITS, _FLOAT_ONE = 23, 127 << 23
_FINEST_BITS = 7
_MOST_CELLS = 1 << 20
_MOST_UNMERGED = 1 << 20


class Ranked(NamedTuple):
    size: int
    total: int
    values: list[int]  # at the ranks that were asked for


def ranked_by_key(pieces: Pieces, keys: int, ranks_of: Callable[[int], list[int]]) -> list[Ranked]:
    """For each key from 0 to `keys - 1`; a key of -1 is left out. `ranks_of(count)` are counted from 0."""
    buckets = _Buckets(keys)
    counts, totals = np.zeros(buckets.cells, np.int64), np.zeros(keys + 1, np.int64)
    for piece_keys, values in pieces():
        used = buckets.cell_of(piece_keys, values)
        lowest = int(used.min(initial=buckets.cells - 1))
        found_counts = np.bincount(used - lowest)
        counts[lowest : lowest + len(found_counts)] += found_counts
        # A float holds a piece's total exactly, up to 104 days.
        totals += np.bincount(piece_keys + 1, values, keys + 1).astype(np.int64)

    counts = counts.reshape(-1, keys + 1).T.ravel()  # from here on, key by key
    sizes = counts.reshape(keys + 1, -1).sum(axis=1)
    ranks = [ranks_of(size) if size else [] for size in sizes[1:].tolist()]
    # Taken in the order of their cells, all the values of all the keys are in one sorted row.
    places = np.array(
        [first + rank for first, own in zip(np.cumsum(sizes), ranks, strict=False) for rank in own], np.int64
    )
    cells = np.searchsorted(np.cumsum(counts), places, "right")
    wanted = np.zeros(buckets.cells, bool)
    wanted[cells] = True
    places -= np.cumsum(counts * ~wanted)[cells]

    kept, repeats = _tally(_wanted_values(pieces, buckets, wanted.reshape(keys + 1, -1).T.ravel()))
    found = iter((kept[np.searchsorted(np.cumsum(repeats), places, "right")] & limits.SPAN_NS - 1).tolist())
    return [
        Ranked(size, total, [next(found) for _ in own])
        for size, total, own in zip(sizes[1:].tolist(), totals[1:].tolist(), ranks, strict=True)
    ]


class _Buckets:
    """A cell is one key's bucket. The leading bits of a value as a float rise with it, so they name its bucket."""

    def __init__(self, keys: int) -> None:
        octaves = _VALUE_BITS + 1
        bits = min(max((_MOST_CELLS // (octaves * (keys + 1))).bit_length() - 1, 0), _FINEST_BITS)
        self._shift, self._per_bucket = _FLOAT_FRACTION_BITS - bits, keys + 1
        self.cells = (keys + 1) * (octaves << bits)

    def cell_of(self, keys: NDArray[Any], values: Ints) -> NDArray[Any]:
        cells = np.maximum(values.astype(np.float32), 1).view(np.int32)
        cells -= _FLOAT_ONE
        cells >>= self._shift
        cells *= self._per_bucket  # bucket by bucket, so that the cells in use lie close together
        cells += keys.astype(np.int32, copy=False) + 1
        return cells


def _wanted_values(pieces: Pieces, buckets: _Buckets, wanted: NDArray[np.bool_]) -> Iterator[Ints]:
    """In batches, each value in one word with its key."""
    batch: list[Ints] = []
    for keys, values in pieces():
        rows = np.flatnonzero(wanted[buckets.cell_of(keys, values)])
        batch.append(keys[rows].astype(np.int64) << _VALUE_BITS | values[rows])
        if sum(map(len, batch)) > _MOST_UNMERGED:
            yield np.concatenate(batch)
            batch = []
    yield np.concatenate([EMPTY, *batch])


def _tally(batches: Iterable[Ints]) -> tuple[Ints, Ints]:
    """The distinct values in order, and how often each came."""
    kept, repeats = EMPTY, EMPTY.copy()
    for batch in batches:
        values, counts = np.unique(batch, return_counts=True)
        places = np.searchsorted(kept, values)
        known = np.append(kept, -1)[places] == values
        repeats[places[known]] += counts[known]
        kept, repeats = (
            np.insert(kept, places[~known], values[~known]),
            np.insert(repeats, places[~known], counts[~known]),
        )
    return kept, repeats
