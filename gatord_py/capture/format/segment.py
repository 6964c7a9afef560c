"""A segment: what was decoded from one stretch of a stream. docs/reference/captures.md gives its layout."""

import json
import struct
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gatord_py.capture.format import packing, plain_data
from gatord_py.capture.format.packing import Column, Packing
from gatord_py.frozen import frozen
from gatord_py.model.chunked_table import joined
from gatord_py.model.window.ranges import Range, coalesced, spanning

MAGIC = b"GPS2"
# The magic, then the size and CRC-32 of the summary, and then those of the body.
HEADER = struct.Struct("<4sIIII")
MOST_ROWS = 1 << 22  # of one table in one segment
_CONTENTS_BYTES = 256 << 20
_VALUES_AT_ANY_RATIO, _MOST_VALUES_A_BYTE = 2_000_000, 50  # each takes up to 70 bytes once it is parsed
_LISTED_ROWS = 32  # so few take less room, and less time, as JSON

TablePath = tuple[str, ...]  # the name of a part, and the stored keys that lead from it to a table


@dataclass
class Summary:
    """What can be learnt of a segment without reading its body."""

    raw: Range = (0, 0)  # the bytes of the stream that it stands for, the last excluded
    undecoded: list[Range] = field(default_factory=list)  # those of them that it cannot replace
    parts: list[str] = field(default_factory=list)  # the names of the descriptions in its body
    closed: bool = False  # the stream had ended
    process: str | None = None  # the file of the process's first stream
    times: Range | None = None  # of its first and last inference or counter sample, on the client's clock
    unix: Range | None = None  # likewise of its host samples
    readings: list[Range] = field(default_factory=list)  # of the client's clock and of Unix time
    divisible: bool = True  # every table in it has times, so a window can do without it
    written: tuple[int, int] | None = None  # its recorder's first run, and µs on a clock that is never set
    rows: int = 0
    contents: int = 0  # the size of the compressed JSON that opens the body


@dataclass
class Rows:
    """Some rows of a table."""

    first: int  # how many rows of the table came before
    columns: dict[str, Column]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def from_row(self, first: int) -> "Rows":
        if first <= self.first:
            return self
        return Rows(first, {name: column[first - self.first :] for name, column in self.columns.items()})

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        return cls(parts[0].first, {name: joined([each.columns[name] for each in parts]) for name in parts[0].columns})


@dataclass
class Segment:
    summary: Summary
    parts: dict[str, Any]  # descriptions, as JSON values: the stream's, each network's, and so on
    tables: dict[TablePath, Rows]  # a path begins with the name of a part

    @property
    def rows(self) -> int:
        return sum(map(len, self.tables.values()))


@dataclass(slots=True)
class TableEntry:
    """A table's rows, as a body lists them."""

    path: tuple[str, ...]
    first: int
    rows: int
    packed: dict[str, Packing] = field(default_factory=dict)  # their bytes follow the contents, in this order
    listed: dict[str, tuple[str, list[Any]]] = field(default_factory=dict)  # (dtype, values)


@frozen
class Contents:
    parts: dict[str, Any]
    tables: list[TableEntry]


def encode(segment: Segment) -> tuple[bytes, int]:
    """Its bytes, and how many of them are not columns."""
    entries, blocks, compressor = [], [], packing.new_compressor()
    for path, rows in segment.tables.items():
        entries.append(entry := TableEntry(path, rows.first, len(rows)))
        period = _period(segment, path) if len(rows) > _LISTED_ROWS else 0
        for name, column in rows.columns.items():
            if period:
                entry.packed[name], block = packing.pack(name, rows.columns, period, compressor)
                blocks.append(block)
            else:
                entry.listed[name] = packing.type_name(column.dtype), column.tolist()
    contents = packing.compress(plain_data.to_json(plain_data.dump(Contents(segment.parts, entries))))
    summary = replace(segment.summary, parts=list(segment.parts), rows=segment.rows, contents=len(contents))
    head, body = plain_data.to_json(plain_data.dump(summary)), b"".join([contents, *blocks])
    header = HEADER.pack(MAGIC, len(head), zlib.crc32(head), len(body), zlib.crc32(body))
    return header + head + body, len(header) + len(head) + len(contents)


def _period(segment: Segment, path: TablePath) -> int:
    """Executions, and the spans in them, look alike from one inference to the next."""
    inferences = segment.tables.get((path[0], "inferences"))
    counts = inferences.columns.get(path[1]) if inferences and path[1] in ("executions", "spans") else None
    return 1 if counts is None else max(int(counts[0]), 1)


def read_summary(head: bytes) -> Summary:
    """Raises `ValueError` or `RecursionError` if it cannot be read."""
    summary = plain_data.load(Summary, json.loads(head))
    if not all(packing.fits_64_bits(own) and packing.fits_64_bits(unix) for own, unix in summary.readings):
        raise ValueError("a clock's reading makes no sense")
    return summary


def read_contents(summary: Summary, body: bytes) -> Contents:
    """Raises `ValueError` or `RecursionError` if they cannot be read."""
    text = packing.decompress(packed := body[: summary.contents], _CONTENTS_BYTES)
    most = max(_VALUES_AT_ANY_RATIO, _MOST_VALUES_A_BYTE * len(packed))
    if len(text) > most and sum(map(text.count, (b",", b"[", b"{"))) > most:
        raise ValueError("its contents unpack to too many values")
    contents = plain_data.load(Contents, json.loads(text))
    for entry in contents.tables:
        if not (len(entry.path) > 1 and 0 < entry.rows <= MOST_ROWS and entry.first >= 0):
            raise ValueError("a table's description makes no sense")
    return contents


def listed_column(entry: TableEntry, name: str) -> Column:
    dtype, values = entry.listed[name]
    try:
        column = np.array(values, dtype).reshape(entry.rows)
    except (TypeError, OverflowError) as error:
        raise ValueError(str(error)) from None
    if column.dtype.kind not in "biuf":
        raise ValueError("a column does not hold numbers")
    return column


def joined_parts(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    entities = earlier.get("entities", {}) | later.get("entities", {})
    return earlier | later | ({"entities": entities} if entities else {})


def merged(segments: Sequence[Segment]) -> Segment:
    """One segment in the place of several that follow one another."""
    summaries = [each.summary for each in segments]
    parts: dict[str, Any] = {}
    tables = defaultdict(list)
    for segment in segments:
        parts = joined_parts(parts, segment.parts)
        for path, rows in segment.tables.items():
            tables[path].append(rows)
    summary = replace(
        summaries[-1],
        raw=(summaries[0].raw[0], summaries[-1].raw[1]),
        undecoded=coalesced([each for summary in summaries for each in summary.undecoded]),
        times=spanning([each.times for each in summaries]),
        unix=spanning([each.unix for each in summaries]),
        readings=sorted({each for summary in summaries for each in summary.readings}),
        divisible=all(each.divisible for each in summaries),
    )
    return Segment(summary, parts, {path: Rows.joined(rows) for path, rows in tables.items()})
