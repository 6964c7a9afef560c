"""Packet headers, and cutting a byte stream into packets."""

import struct
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property

import construct as cs
import numpy as np
from numpy.typing import NDArray

from gatord_py import limits
from gatord_py.errors import ProtocolError
from gatord_py.frozen import frozen
from gatord_py.wire.fields import BIG, LITTLE, WORD, Offsets, Order, Records, Schema, dtype_of, gather, u32

MAGIC = 0x45495434
HEADER_BYTES = 8
OPENING_BYTES = HEADER_BYTES + WORD
TYPE_SHIFT = 16
SEQUENCED = 1 << 24
_ID_BITS = 10
_TIMELINE_FAMILY = 1


def _type(family: int, packet_id: int) -> int:
    return family << _ID_BITS | packet_id


class PacketType(IntEnum):
    """The upper half of a header's first word."""

    STREAM_METADATA = _type(0, 0)
    ACKNOWLEDGE = _type(0, 1)
    COUNTER_DIRECTORY = _type(0, 2)
    REQUEST_DIRECTORY = _type(0, 3)
    PERIODIC_SELECTION = _type(0, 4)
    PER_JOB_SELECTION = _type(0, 5)
    ACTIVATE_TIMELINE = _type(0, 6)
    DEACTIVATE_TIMELINE = _type(0, 7)
    TIMELINE_DIRECTORY = _type(1, 0)
    TIMELINE_MESSAGES = _type(1, 1)
    PERIODIC_CAPTURE = _type(3, 0)
    PRE_JOB_CAPTURE = _type(3, 8)
    POST_JOB_CAPTURE = _type(3, 9)
    # The preloaded library's, in a family that Arm NN does not use.
    MEASUREMENTS = _type(48, 0)
    SHAPE = _type(48, 1)
    REPEAT = _type(48, 2)


@cache
def header_schema(order: Order) -> Schema:
    return cs.Struct("word" / u32(order), "length" / u32(order))


def build_packet(kind: int, body: bytes, order: Order = LITTLE, sequence: int | None = None) -> bytes:
    flags = 0
    if sequence is not None:
        body, flags = u32(order).build(sequence) + body, SEQUENCED
    return _header(order).pack(kind << TYPE_SHIFT, len(body) | flags) + body


def detect_order(opening: bytes) -> Order:
    """A client's byte order, from at least its first `OPENING_BYTES` bytes."""
    for order in (LITTLE, BIG):
        is_metadata = u32(order).parse(opening) >> TYPE_SHIFT == PacketType.STREAM_METADATA
        if is_metadata and u32(order).parse(opening[HEADER_BYTES:OPENING_BYTES]) == MAGIC:
            return order
    raise ProtocolError(f"not an Arm NN profiling stream: it starts with {opening[:OPENING_BYTES]!r}", 0)


@frozen
class Frame:
    """One packet, not yet parsed. `raw` includes the header."""

    offset: int
    type: int
    raw: bytes
    body: bytes
    sequence: int | None = None

    @property
    def family(self) -> int:
        return self.type >> _ID_BITS

    @property
    def id(self) -> int:
        return self.type & (1 << _ID_BITS) - 1


@dataclass(eq=False)
class Frames:
    """Whole packets in one buffer: packet `i` is `data[bounds[i]:bounds[i + 1]]`."""

    data: bytes
    offset: int
    bounds: Offsets
    order: Order

    @cached_property
    def headers(self) -> Records:
        return gather(self.data, self.bounds[:-1], dtype_of(header_schema(self.order)))

    @cached_property
    def types(self) -> NDArray[np.uint32]:
        return np.asarray(self.headers["word"] >> TYPE_SHIFT)

    @property
    def packets(self) -> bytes:
        """All of them. `data` may go on into the next."""
        return self.data[: self.bounds[-1]]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[Frame]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Frame:
        start, stop = self.bounds[index : index + 2].tolist()
        raw = self.data[start:stop]
        word, length = _header(self.order).unpack_from(raw)
        kind, body = word >> TYPE_SHIFT, raw[HEADER_BYTES:]
        if kind >> _ID_BITS == _TIMELINE_FAMILY and length & SEQUENCED:
            return Frame(self.offset + start, kind, raw, body[WORD:], u32(self.order).parse(body))
        return Frame(self.offset + start, kind, raw, body)


@cache
def _header(order: Order) -> struct.Struct:
    return struct.Struct(order + "".join(field.subcon.fmtstr[1] for field in header_schema(order).subcons))


class Framer:
    """Cuts a stream into packets. With no `order`, the stream is a client's and its magic word tells."""

    def __init__(self, order: Order | None = None) -> None:
        self.order = order
        self.offset = 0  # of the first byte that is not yet part of a whole packet
        self._held = bytearray()
        self._needed = HEADER_BYTES if order else OPENING_BYTES

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        """The packets that `chunk` completes, then `ProtocolError` if a header is bad."""
        for frames in self.split(chunk):
            yield from frames

    def split(self, chunk: bytes) -> Iterator[Frames]:
        """As `feed`, but with all the packets in one item."""
        if len(self._held) + len(chunk) < self._needed:
            self._held += chunk
            return
        # A join lets other threads run meanwhile, but only if all its parts are `bytes`.
        data = b"".join([bytes(self._held), chunk]) if self._held else bytes(chunk)
        order = self.order = self.order or detect_order(data)
        unpack, size, limit = _header(order).unpack_from, len(data), limits.PACKET_BYTES
        bounds, start, fault = array("q", [0]), 0, None
        try:
            while (end := start + HEADER_BYTES) <= size:
                word, length = unpack(data, start)
                end += length if length <= limit else self._flagged_length(word, length, start)
                if end > size:
                    break
                bounds.append(start := end)
        except ProtocolError as error:
            fault = error.cause, error.offset  # the error itself would keep this frame, and the chunk, alive
        frames = Frames(data, self.offset, np.frombuffer(bounds, np.int64), order)
        self.offset += start
        self._held, self._needed = bytearray(data[start:]), end - start
        if frames:
            yield frames
        if fault:
            raise ProtocolError(*fault)

    def _flagged_length(self, word: int, length: int, start: int) -> int:
        """The length in a word that is too large to be a plain one."""
        if word >> TYPE_SHIFT + _ID_BITS == _TIMELINE_FAMILY:
            sequenced, length = length & SEQUENCED, length & SEQUENCED - 1
            if sequenced and length < WORD:
                raise ProtocolError("a packet is too short for its sequence number", self.offset + start)
        if length > limits.PACKET_BYTES:
            cause = f"a packet of {length:,} bytes is over the limit of {limits.PACKET_BYTES:,}"
            raise ProtocolError(cause, self.offset + start)
        return length

    def close(self) -> None:
        """Raise `ProtocolError` if the stream ended inside a packet."""
        if self._held:
            cause = f"the stream is cut short, {len(self._held):,} bytes into a packet"
            raise ProtocolError(cause, self.offset)
