"""Columns of numbers in as few bytes as their scatter allows.

Each column becomes small non-negative numbers: times become differences, and what repeats with each inference is taken
away. Their lowest bytes, their second-lowest bytes and so on are then compressed apart, as each has its own spread.
All arithmetic wraps around at 64 bits, so every value comes back exactly.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]

ZSTD_MODULE = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_TIMES = ("time", "start")
_TYPES = {"bool", "float32", "float64"} | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_LEAST_PERIODS = 8
_LARGEST_WHOLE_FLOAT = 2**53


@dataclass(slots=True)
class Packing:
    """How one column was packed."""

    dtype: str
    size: int  # of the compressed bytes
    planes: int  # bytes that are left of each value
    period: int  # rows after which the values to add back repeat
    whole: bool = False  # floats that were stored as the whole numbers that they are
    differences: bool = False  # each value was stored less the one before it
    gaps: bool = False  # and less the `duration` before it
    first: int = 0  # the first value, if there are differences


@cache
def _zstd() -> Any:
    """Imported on first use, as a capture of raw streams has no need of it."""
    return import_module(ZSTD_MODULE)


@cache
def type_name(dtype: np.dtype[Any]) -> str:
    """NumPy works it out afresh each time, at more cost than a small column has."""
    return dtype.name


def new_compressor() -> Any:
    """One serves all the columns of a segment, since making it costs more than a small column does."""
    return _zstd().ZstdCompressor(1)


def compress(data: bytes) -> bytes:
    compressed: bytes = _zstd().compress(data, 3)
    return compressed


def decompress(data: bytes | memoryview, most: int) -> bytes:
    decompressor = _zstd().ZstdDecompressor()
    try:
        result: bytes = decompressor.decompress(data, most + 1)
    except _zstd().ZstdError as error:
        raise ValueError(str(error)) from None
    if len(result) > most or not decompressor.eof:
        raise ValueError("its compressed data has the wrong size")
    return result


def pack(name: str, columns: dict[str, Column], period: int, compressor: Any) -> tuple[Packing, bytes]:
    """`period` is the number of rows after which the table is expected to look alike again."""
    column = columns[name]
    floats = column.dtype.kind == "f"
    whole = floats and _are_whole(column)
    differences, first = floats or name in _TIMES, 0
    gaps = name == "start" and "duration" in columns
    if len(column) % period or len(column) < _LEAST_PERIODS * period:
        period = 1
    # Layers and threads repeat, in a steady state.
    if not differences and (column.strides == (0,) or (column[period:] == column[:-period]).all()):
        column = column[:period]
    values = column.astype(np.float64).view(np.int64) if floats and not whole else column.astype(np.int64, copy=False)
    if differences:
        first, totals, values = int(values[0]), values, np.empty_like(values)
        np.subtract(totals[1:], totals[:-1], out=values[1:])
        if gaps:
            values[1:] -= columns["duration"][:-1].astype(np.int64, copy=False)
        values[0] = values[period] if len(values) > period else 0  # unused, and so must not stand out
    least = values.reshape(-1, period).min(axis=0)
    values = (values.reshape(-1, period) - least).ravel()
    planes = (int(values.view(np.uint64).max()).bit_length() + 7) // 8

    blocks = [_bytes_of(least).T, *(_bytes_of(values)[:, plane] for plane in range(planes))]
    data = b"".join(compressor.compress(np.ascontiguousarray(each).data, compressor.FLUSH_BLOCK) for each in blocks)
    data += compressor.flush()
    return Packing(type_name(column.dtype), len(data), planes, period, whole, differences, gaps, first), data


def unpack(packing: Packing, data: bytes | memoryview, rows: int, durations: Callable[[], Column]) -> Column:
    """Raises `ValueError` if the bytes do not fit the description."""
    period, planes = packing.period, packing.planes
    if packing.dtype not in _TYPES or not (0 <= planes <= 8 and 0 < period <= rows and fits_64_bits(packing.first)):
        raise ValueError("a column's description makes no sense")
    unpacked = np.frombuffer(decompress(data, 8 * period + planes * rows), np.uint8)
    least = unpacked[: 8 * period].reshape(8, period).T.copy().view("<i8").ravel()
    if not planes and not packing.differences:  # as layers and threads are, in a steady state
        return np.tile(least.astype(packing.dtype), rows // period).reshape(rows)
    small: Column = np.zeros(rows, np.uint32 if planes <= 4 else np.uint64)
    for plane in unpacked[8 * period :].reshape(planes, rows)[::-1]:
        small <<= small.dtype.type(8)
        small |= plane
    values = np.add(small.reshape(-1, period), least, dtype=np.int64, casting="unsafe").ravel()
    if packing.differences:
        if packing.gaps:
            values[1:] += durations()[:-1].astype(np.int64, copy=False)
        values[0] = packing.first
        np.cumsum(values, out=values)
    as_stored: Column = values.view(np.float64) if packing.dtype.startswith("float") and not packing.whole else values
    return as_stored.astype(packing.dtype, copy=False)


def fits_64_bits(number: int) -> bool:
    return -(1 << 63) <= number < 1 << 63


def _are_whole(floats: Column) -> bool:
    return bool((np.abs(floats) < _LARGEST_WHOLE_FLOAT).all() and (floats == np.floor(floats)).all())


def _bytes_of(values: Column) -> Column:
    """A row of eight bytes for each value, the lowest first."""
    return values.astype("<i8", copy=False).view(np.uint8).reshape(-1, 8)
