"""A table that stays on disk, so that a report of weeks needs little memory."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from gatord_py.capture.format.keys import Columns
from gatord_py.capture.format.packing import Column
from gatord_py.capture.format.segment_file import StoredRows
from gatord_py.errors import CaptureError
from gatord_py.model.tables import Table

_LARGEST_SAMPLE = 2.0**80  # the kernel counts in 64 bits, and a unit such as a page multiplies that


class StoredTable(Table):
    """Its columns read only what is asked of them. It cannot be added to."""

    def __init__(self, blocks: Sequence[StoredRows], empty: Table, columns: Columns) -> None:
        """`empty` gives the columns' types."""
        super().__init__()
        self.blocks = blocks
        self.edges = np.cumsum([0, *(block.entry.rows for block in blocks)])
        self.rows = range(self.edges[-1])
        self._empty, self._row = empty, columns
        self._keys = {name: key for key, name in columns.columns.items()}
        self._latest: dict[str, tuple[int, Column]] = {}  # one slice usually ends in the block in which the next begins
        self.dtypes = {name: empty[name].dtype for name in empty.names}

    @property
    def names(self) -> list[str]:
        return list(self.dtypes)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Any:
        return StoredColumn(self, name)

    def part(self, first: int, last: int) -> "StoredTable":
        part = StoredTable(self.blocks, self._empty, self._row)
        part.rows = self.rows[first:last]
        return part

    def unpacked(self, number: int, name: str) -> Column:
        """One block of one column."""
        if (latest := self._latest.get(name)) and latest[0] == number:
            return latest[1]
        block, key = self.blocks[number], self._keys[name]
        try:
            if key in block.names:
                column = block.column(key)
            else:
                column = np.full(block.entry.rows, self._row.absent.get(key, 0), self.dtypes[name])
            if column.dtype.kind == "f" and not (np.abs(column) < _LARGEST_SAMPLE).all():
                raise ValueError("it holds a value that nothing could have measured")
        except ValueError as error:
            raise CaptureError(f"{block.file.path} holds a column that cannot be read: {error}") from error
        self._latest[name] = number, column
        return column

    def in_memory(self) -> Table:
        return Table.of({name: self[name][:] for name in self.names})


class StoredColumn(NDArrayOperatorsMixin):
    """A slice, or an array of row numbers, reads the segments that it touches. Any other use reads them all."""

    def __init__(self, table: StoredTable, name: str) -> None:
        self._table, self._name = table, name
        self.dtype = table.dtypes[name]

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: Any) -> Any:
        rows = self._table.rows
        if isinstance(index, int | np.integer):
            return self._range(rows[index], rows[index] + 1)[0]
        if isinstance(index, slice) and (wanted := rows[index]).step == 1:
            return self._range(wanted.start, wanted.stop)
        are_rows = isinstance(index, np.ndarray) and index.dtype.kind == "i" and index.ndim == 1
        if are_rows and index.min(initial=0) >= 0 and index.max(initial=-1) < len(rows):
            return self._at(index + rows.start)
        return self[:][index]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Column:
        return np.asarray(self[:], dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = [each[:] if isinstance(each, StoredColumn) else each for each in inputs]
        return getattr(ufunc, method)(*arrays, **options)

    def __iter__(self) -> Iterator[Any]:
        yield from self[:]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self[:], name)

    def _range(self, first: int, last: int) -> Column:
        edges, result = self._table.edges, np.empty(max(last - first, 0), self.dtype)
        at = first
        while at < last:
            block = int(np.searchsorted(edges, at, "right")) - 1
            part = self._table.unpacked(block, self._name)[at - edges[block] : last - edges[block]]
            result[at - first : at - first + len(part)] = part
            at += len(part)
        return result

    def _at(self, rows: Column) -> Column:
        edges, result = self._table.edges, np.empty(len(rows), self.dtype)
        order = np.argsort(rows, kind="stable")
        for block, (first, last) in enumerate(pairwise(np.searchsorted(rows[order], edges).tolist())):
            if first < last:
                result[order[first:last]] = self._table.unpacked(block, self._name)[
                    rows[order[first:last]] - edges[block]
                ]
        return result
