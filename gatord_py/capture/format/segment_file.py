"""Reading a file of segments, one after another. Damage costs only the segment that it is in."""

import os
import weakref
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gatord_py.capture.format import packing, segment
from gatord_py.capture.format.packing import Column
from gatord_py.capture.format.segment import HEADER, MAGIC, Contents, Rows, Segment, Summary, TableEntry
from gatord_py.errors import CaptureError

_SMALL_BYTES = 16 << 10  # there may be more such files than descriptors


class ChangedError(CaptureError):
    """The recorder removed or replaced a file while it was being read."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was removed or replaced while it was being read; try again")


class _Place(NamedTuple):
    summary: Summary
    body_at: int
    body_size: int
    checksum: int


@dataclass(frozen=True, eq=False)
class StoredSegment:
    file: "SegmentFile"
    summary: Summary
    body_at: int
    body_size: int
    checksum: int

    def is_intact(self) -> bool:
        return zlib.crc32(self.file.read(self.body_at, self.body_size)) == self.checksum

    def contents(self) -> tuple[Contents, list["StoredRows"]]:
        """Raises `ValueError` or `RecursionError` if the body is damaged."""
        body = self.file.read(self.body_at, self.body_size)
        if zlib.crc32(body) != self.checksum:
            raise ValueError("its checksum is wrong")
        contents, at, tables = segment.read_contents(self.summary, body), self.body_at + self.summary.contents, []
        for entry in contents.tables:
            tables.append(StoredRows(self.file, entry, {}))
            for name, column in entry.packed.items():
                tables[-1].offsets[name] = at
                at += column.size
                if not (column.size > 0 and at <= self.body_at + self.body_size):
                    raise ValueError("a column lies outside it")
        return contents, tables

    def load(self) -> Segment:
        contents, tables = self.contents()
        loaded = {
            rows.entry.path: Rows(rows.entry.first, {name: rows.column(name) for name in rows.names}) for rows in tables
        }
        return Segment(self.summary, contents.parts, loaded)


@dataclass(frozen=True, eq=False)
class StoredRows:
    """A table's rows in one segment, still on disk."""

    file: "SegmentFile"
    entry: TableEntry
    offsets: dict[str, int]

    @property
    def names(self) -> list[str]:
        return [*self.entry.packed, *self.entry.listed]

    def column(self, name: str) -> Column:
        if name in self.entry.listed:
            return segment.listed_column(self.entry, name)
        column = self.entry.packed[name]
        if column.gaps and (name != "start" or "duration" not in self.names):
            raise ValueError("a column rests on one that is missing")
        data = self.file.read(self.offsets[name], column.size)
        return packing.unpack(column, data, self.entry.rows, lambda: self.column("duration"))


class SegmentFile:
    """The segments that the file held when it was opened."""

    def __init__(self, path: Path, *, hold: bool = False) -> None:
        """A file that is held can still be read after a server has merged it, or rotated it away."""
        self.path = path
        self.keeps: object = None  # whatever must live for the file to stay where it is
        self._places: list[_Place] = []
        self.damaged = False
        self.cut_short = False  # it ends part-way through a segment, as it may after a kill or while it is written
        self._data: bytes | None = None
        self._descriptor: int | None = None
        with path.open("rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            self._inode, self.size = status.st_ino, status.st_size
            if hold and self.size <= _SMALL_BYTES:
                self._data = file.read(self.size)
            elif hold:
                self._descriptor = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._descriptor)
            self._list(file.fileno(), self.size)

    @property
    def segments(self) -> list[StoredSegment]:
        """Made anew each time. Keeping them would make a cycle, and the file would stay open until it was collected."""
        return [StoredSegment(self, *place) for place in self._places]

    @property
    def is_open(self) -> bool:
        return self._descriptor is not None

    def read(self, offset: int, size: int) -> bytes:
        if self._data is not None:
            return self._data[offset : offset + size]
        descriptor = self._open() if self._descriptor is None else self._descriptor
        try:
            return os.pread(descriptor, size, offset)
        finally:
            if descriptor != self._descriptor:
                os.close(descriptor)

    def _open(self) -> int:
        try:
            descriptor = os.open(self.path, os.O_RDONLY)
        except FileNotFoundError:
            raise ChangedError(self.path) from None
        if os.fstat(descriptor).st_ino != self._inode:
            os.close(descriptor)
            raise ChangedError(self.path)
        return descriptor

    def _list(self, descriptor: int, size: int) -> None:
        at = 0
        while at < size:
            try:
                self._places.append(found := self._segment_at(descriptor, at, size))
                at = found.body_at + found.body_size
            except (EOFError, ValueError, RecursionError) as error:
                following = os.pread(descriptor, size - at, at).find(MAGIC, 1)
                if following < 0 and isinstance(error, EOFError):
                    self.cut_short = True
                else:
                    self.damaged = True
                at = size if following < 0 else at + following

    def _segment_at(self, descriptor: int, at: int, size: int) -> _Place:
        if at + HEADER.size > size:
            raise EOFError
        magic, head_size, head_checksum, body_size, checksum = HEADER.unpack(os.pread(descriptor, HEADER.size, at))
        if magic != MAGIC:
            raise ValueError("no segment begins here")
        body_at = at + HEADER.size + head_size
        if body_at + body_size > size:
            raise EOFError
        head = os.pread(descriptor, head_size, at + HEADER.size)
        if zlib.crc32(head) != head_checksum:
            raise ValueError("its checksum is wrong")
        return _Place(segment.read_summary(head), body_at, body_size, checksum)
