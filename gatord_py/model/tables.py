"""Columnar building blocks: a growing table, running totals, and a join."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

NONE = -1  # no such row, GUID or time
EMPTY: Ints = np.empty(0, np.int64)
_LARGE_ROWS = 50_000


class Table:
    """Named columns of one length. A column that was handed out is never changed afterwards."""

    def __init__(self, **dtypes: DTypeLike) -> None:
        self._columns = {name: np.empty(0, dtype) for name, dtype in dtypes.items()}
        self._length = 0
        self.dropped = 0

    @classmethod
    def of(cls, columns: dict[str, NDArray[Any]]) -> "Table":
        """A table that holds these very arrays."""
        table = cls()
        table._columns, table._length = dict(columns), len(next(iter(columns.values()), ()))
        return table

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name][: self._length]

    def part(self, first: int, last: int) -> "Table":
        """Some of its rows, as a table of their own. Nothing is copied."""
        return Table.of({name: self[name][first:last] for name in self.names})

    def rows_from(self, first: int, name: str) -> NDArray[Any]:
        """The end of a column. It does not keep the rest in memory."""
        return self._columns[name][first : self._length].copy()

    def append(self, **columns: NDArray[Any]) -> None:
        length = self._length + len(next(iter(columns.values())))
        if length == self._length:
            return
        for name in self._columns:
            self._room_for(name, length)[:] = columns[name]
        self._length = length

    def with_columns(self, **columns: NDArray[Any]) -> "Table":
        """The same rows, with other values in some columns."""
        table = Table.of({name: columns[name] if name in columns else self[name][:] for name in self.names})
        table.dropped = self.dropped
        return table

    def drop_first(self, rows: int) -> None:
        kept = self._length - rows
        for name in self._columns:
            self._move(name, rows, min(_with_room(kept), 2 * kept))
        self._length = kept
        self.dropped += rows

    def keep_about(self, rows: int) -> None:
        if len(self) > rows + rows // 2:
            self.drop_first(len(self) - rows)

    def _room_for(self, name: str, length: int) -> NDArray[Any]:
        """The part of a column that would take the table to this length."""
        if length > len(self._columns[name]):
            self._move(name, 0, _with_room(length))
        return self._columns[name][self._length : length]

    def _move(self, name: str, first: int, capacity: int) -> None:
        kept = self._columns[name][first : self._length]
        self._columns[name] = np.empty(capacity, kept.dtype)
        self._columns[name][: len(kept)] = kept


def _with_room(rows: int) -> int:
    # In a large array, room that is not yet used takes no memory. In a small one it does.
    return 4 * rows if rows > _LARGE_ROWS else rows + rows // 2


class Totals:
    """Count, sum, least and greatest of the values given to each slot."""

    _START = np.array([[0], [0], [np.iinfo(np.int64).max], [np.iinfo(np.int64).min]], np.int64)

    def __init__(self) -> None:
        self._rows: Ints = np.empty((4, 0), np.int64)

    def __getitem__(self, slot: int) -> tuple[int, int, int, int]:
        if slot >= self._rows.shape[1] or not self._rows[0, slot]:
            return 0, 0, 0, 0
        count, total, least, greatest = self._rows[:, slot].tolist()
        return count, total, least, greatest

    def used(self) -> list[int]:
        """The slots that have had a value."""
        slots: list[int] = np.flatnonzero(self._rows[0]).tolist()
        return slots

    def add(self, slots: NDArray[Any], values: Ints) -> None:
        """`values` has one for each of `slots`, or else rows that each have."""
        slots = slots.astype(np.intp, copy=False)
        counts = np.bincount(slots, minlength=self._rows.shape[1])
        sums = least = greatest = values
        if values.ndim == 2:
            counts, sums, least, greatest = counts * len(values), values.sum(0), values.min(0), values.max(0)
        if (extra := len(counts) - self._rows.shape[1]) > 0:
            self._rows = np.hstack([self._rows, np.repeat(self._START, extra, axis=1)])
        self._rows[0] += counts
        np.add.at(self._rows[1], slots, sums)
        np.minimum.at(self._rows[2], slots, least)
        np.maximum.at(self._rows[3], slots, greatest)


class Index:
    """Finds the position of GUIDs among `keys`.

    Recent dynamic GUIDs are dense, so they go in a look-up array whose size follows the number of
    keys. Stragglers and damaged GUIDs are found by binary search.
    """

    def __init__(self, keys: Ints) -> None:
        positions = np.arange(len(keys))
        high = int(keys.max(initial=0))
        low = int(keys.min(initial=high))
        self._far = self._far_positions = EMPTY
        if low < (floor := max(high - 16 * len(keys) - 65_536, 0)):
            near = keys >= floor
            self._far_positions = positions[~near][np.argsort(keys[~near], kind="stable")]
            self._far = keys[self._far_positions]
            keys, positions = keys[near], positions[near]
            low = int(keys.min(initial=high))
        # A spare cell at each end takes every GUID that is out of range.
        self._base = low - 1
        self._cells = np.full(high - low + 3, NONE)
        self._cells[keys - self._base] = positions

    def find(self, guids: Ints) -> Ints:
        """Each GUID's position, or NONE."""
        found: Ints = self._cells.take(guids - self._base, mode="clip")
        if len(self._far):
            below = np.flatnonzero(guids <= self._base)
            nearest = np.searchsorted(self._far, guids[below]).clip(max=len(self._far) - 1)
            found[below] = np.where(self._far[nearest] == guids[below], self._far_positions[nearest], NONE)
        return found


def pick(values: Ints, positions: Ints) -> Ints:
    """`values[positions]`, with NONE where the position is NONE."""
    picked: Ints = np.append(values, NONE)[positions]
    return picked


def distinct(values: Ints) -> Ints:
    """The sorted, distinct values. Several times faster than `np.unique` on integers."""
    ordered = np.sort(values)
    first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return ordered[first]
