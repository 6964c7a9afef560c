"""A table for rows that come by the thousand, and that a server mostly lets go again unread."""

import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gatord_py.model.tables import Table

_FEWEST_ROWS = 1000  # in a chunk; fewer cost less to add to the columns
_MOST_CHUNKS, _MOST_CHUNKED_ROWS = 256, 400_000
# Reading changes the table, and a test may read while its server's thread adds. It guards every such table's chunks.
_lock = threading.RLock()

Column = NDArray[Any]


class ChunkedTable(Table):
    """What is appended stays apart until a column is read, so neither growing nor dropping copies the rest.

    Meanwhile a column that was given as one broadcast value takes no memory.
    """

    def __init__(self, **dtypes: DTypeLike) -> None:
        super().__init__(**dtypes)
        self._chunks: dict[str, list[Column]] = {name: [] for name in dtypes}
        self._sizes: list[int] = []  # of the chunks, which follow the rows in the columns

    def __len__(self) -> int:
        with _lock:
            return self._length + sum(self._sizes)

    def __getitem__(self, name: str) -> Column:
        with _lock:
            self._join_chunks()
            return super().__getitem__(name)

    def rows_from(self, first: int, name: str) -> Column:
        with _lock:
            parts = [super().rows_from(first, name)] if first < self._length else []
            first -= self._length
            for chunk in self._chunks[name]:
                if first < len(chunk):
                    parts.append(chunk[max(first, 0) :])
                first -= len(chunk)
            return joined(parts) if parts else self._columns[name][:0]

    def append(self, **columns: Column) -> None:
        rows = len(next(iter(columns.values())))
        with _lock:
            if rows < _FEWEST_ROWS and not self._sizes:
                super().append(**columns)
                return
            for name, chunks in self._chunks.items():
                chunks.append(_own_copy(columns[name], self._columns[name].dtype))
            self._sizes.append(rows)
            if len(self._sizes) > _MOST_CHUNKS or sum(self._sizes) > _MOST_CHUNKED_ROWS:
                self._join_chunks()

    def drop_first(self, rows: int) -> None:
        with _lock:
            super().drop_first(in_columns := min(rows, self._length))
            rows -= in_columns
            self.dropped += rows
            while self._sizes and rows >= self._sizes[0]:
                rows -= self._sizes.pop(0)
                for chunks in self._chunks.values():
                    del chunks[0]
            if rows:
                self._sizes[0] -= rows
                for chunks in self._chunks.values():
                    chunks[0] = _own_copy(chunks[0][rows:], chunks[0].dtype)

    def _join_chunks(self) -> None:
        if self._sizes:
            length = len(self)
            for name, chunks in self._chunks.items():
                np.concatenate(chunks, out=self._room_for(name, length))
                chunks.clear()
            self._length, self._sizes = length, []


def joined(parts: list[Column]) -> Column:
    """If all are one broadcast value, so is the result."""
    if len(parts) == 1:
        return parts[0]
    if all(len(each) and each.strides == (0,) and each[0] == parts[0][0] for each in parts):
        return np.broadcast_to(parts[0][:1], sum(map(len, parts)))
    return np.concatenate(parts)


def _own_copy(values: Column, dtype: np.dtype[Any]) -> Column:
    if values.strides == (0,):
        return np.broadcast_to(values[:1].astype(dtype), values.shape)
    return values.astype(dtype)
