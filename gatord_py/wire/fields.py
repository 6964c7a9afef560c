"""The construct fields that all schemas are made of, and the NumPy dtypes that follow from a schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, Final, Literal

import construct as cs
import numpy as np
from numpy.typing import NDArray

from gatord_py.errors import ProtocolError

Order = Literal["<", ">"]
LITTLE: Final = "<"
BIG: Final = ">"
WORD = 4
_LARGEST_VIEW = 1 << 31  # on 32-bit Python, even if its items overlap

Schema = Any  # construct ships no type information
Buffer = bytes | memoryview
Records = NDArray[np.void]
Offsets = NDArray[np.int64]


@cache
def unsigned(order: Order, size: int) -> Schema:
    return cs.FormatField(order, {1: "B", 2: "H", 4: "L", 8: "Q"}[size])


def u32(order: Order) -> Schema:
    return unsigned(order, 4)


def u64(order: Order) -> Schema:
    return unsigned(order, 8)


def halves(order: Order, high: str, low: str) -> list[Schema]:
    """The two fields of a u32 word that is `high << 16 | low`."""
    fields = [high / unsigned(order, 2), low / unsigned(order, 2)]
    return fields if order == BIG else fields[::-1]


def decode_text(raw: bytes) -> str:
    return raw.partition(b"\0")[0].decode(errors="replace")


def _text(raw: Schema) -> Schema:
    return cs.ExprAdapter(raw, lambda data, _: decode_text(data), lambda text, _: text.encode(errors="replace") + b"\0")


C_STRING = _text(cs.GreedyBytes)


@cache
def string(order: Order) -> Schema:
    """A u32 length that counts the final NUL, then the bytes, padded to whole words."""
    return cs.Aligned(WORD, cs.Prefixed(u32(order), C_STRING))


@lru_cache(maxsize=64)
def dtype_of(schema: Schema) -> np.dtype[np.void]:
    """The dtype of a struct's integers, up to its first field of another kind."""
    fields = []
    for field in schema.subcons:
        if not isinstance(field.subcon, cs.FormatField):
            break
        fields.append((field.name, f"{field.subcon.fmtstr[0]}u{field.subcon.length}"))
    return np.dtype(fields)


def at_every_byte(data: Buffer, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A view whose item `i` starts at byte `i`, since nothing in a stream is aligned."""
    return np.ndarray((max(len(data) - dtype.itemsize + 1, 0),), dtype, data, strides=(1,))


def gather(data: Buffer, offsets: Offsets, dtype: np.dtype[np.void]) -> Records:
    """Copy out the record at each offset."""
    # NumPy copies opaque items whole, but structured ones field by field.
    records: Records = at_every_byte(data, np.dtype(f"V{dtype.itemsize}"))[offsets].view(dtype)
    return records


def gather_words(data: Buffer, offsets: Offsets, words: int, order: Order) -> NDArray[np.uint32]:
    """A row of so many words at each offset. It may be a view of `data`."""
    size = words * WORD
    if not words or not len(offsets):
        return np.empty((len(offsets), words), np.uint32)
    if (offsets[1:] - offsets[:-1] == size).all():
        rows = np.frombuffer(data, np.uint8, len(offsets) * size, int(offsets[0]))
    elif len(data) * size < _LARGEST_VIEW:
        rows = at_every_byte(data, np.dtype((np.void, size)))[offsets]
    else:
        view = memoryview(data)
        rows = np.frombuffer(b"".join([view[start : start + size] for start in offsets.tolist()]), np.uint8)
    return rows.view(f"{order}u4").reshape(len(offsets), words)


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Turn construct's errors into ours."""
    try:
        yield
    except cs.ConstructError as error:
        raise ProtocolError(f"{what} is malformed: a field runs past the end of the packet") from error
