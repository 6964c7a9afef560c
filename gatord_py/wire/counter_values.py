"""Counter values: periodic captures, and captures before and after a job."""

from functools import cache

import construct as cs
import numpy as np
from numpy.typing import NDArray

from gatord_py.errors import ProtocolError
from gatord_py.frozen import frozen
from gatord_py.wire.fields import LITTLE, Offsets, Order, Schema, dtype_of, gather, parsing, u32, u64, unsigned
from gatord_py.wire.framing import PacketType, build_packet

Values = tuple[tuple[int, int], ...]  # (uid, raw value)


@cache
def _value(order: Order) -> Schema:
    return cs.Struct("uid" / unsigned(order, 2), "value" / u32(order))


@cache
def _head(order: Order, per_job: bool = False) -> Schema:
    return cs.Struct("time" / u64(order), *(["object_id" / u64(order)] if per_job else []))


def _build_values(values: Values, order: Order) -> bytes:
    return np.array(list(values), dtype_of(_value(order))).tobytes()


def _parse_values(body: bytes, order: Order) -> Values:
    if len(body) % dtype_of(_value(order)).itemsize:
        raise ProtocolError(MALFORMED_CAPTURE)
    return tuple(np.frombuffer(body, dtype_of(_value(order))).tolist())


MALFORMED_CAPTURE = "a counter capture is malformed: its length is not a time and whole (uid, value) pairs"


@frozen
class PeriodicCapture:
    """One packet. The decoder delivers many at once, as `PeriodicCaptures`."""

    time: int
    values: Values

    @classmethod
    def parse(cls, body: bytes, order: Order) -> "PeriodicCapture":
        head = dtype_of(_head(order))
        if len(body) < head.itemsize:
            raise ProtocolError(MALFORMED_CAPTURE)
        (time,) = np.frombuffer(body, head, 1).item()
        return cls(time, _parse_values(body[head.itemsize :], order))

    def build(self, order: Order = LITTLE) -> bytes:
        body = _head(order).build({"time": self.time}) + _build_values(self.values, order)
        return build_packet(PacketType.PERIODIC_CAPTURE, body, order)


@frozen
class JobCapture:
    after: bool
    time: int
    object_id: int
    values: Values

    @classmethod
    def parse(cls, body: bytes, order: Order, after: bool) -> "JobCapture":
        schema = _head(order, per_job=True)
        with parsing("a per-job counter capture"):
            head = schema.parse(body)
        return cls(after, head.time, head.object_id, _parse_values(body[schema.sizeof() :], order))

    def build(self, order: Order = LITTLE) -> bytes:
        body = _head(order, per_job=True).build(vars(self)) + _build_values(self.values, order)
        kind = PacketType.POST_JOB_CAPTURE if self.after else PacketType.PRE_JOB_CAPTURE
        return build_packet(kind, body, order)


@frozen
class PeriodicCaptures:
    """The samples of consecutive capture packets, as columns in stream order."""

    packets: int
    time: NDArray[np.int64]
    uid: NDArray[np.uint16]
    value: NDArray[np.uint32]
    offset: Offsets  # in the stream, of each sample's packet body

    @staticmethod
    def malformed(lengths: Offsets, order: Order) -> NDArray[np.bool_]:
        pair_bytes = lengths - dtype_of(_head(order)).itemsize
        return np.asarray((pair_bytes < 0) | (pair_bytes % dtype_of(_value(order)).itemsize != 0))

    @classmethod
    def decode(
        cls, data: bytes, data_offset: int, bodies: Offsets, lengths: Offsets, order: Order
    ) -> "PeriodicCaptures":
        head, value = dtype_of(_head(order)), dtype_of(_value(order))
        counts = ((lengths - head.itemsize) // value.itemsize).astype(np.intp)
        packet = np.arange(len(bodies)).repeat(counts)
        position = np.arange(len(packet)) - (counts.cumsum() - counts)[packet]
        starts = bodies[packet]
        values = gather(data, starts + head.itemsize + position * value.itemsize, value)
        times = gather(data, starts, head)["time"].astype(np.int64)
        uids, raw = values["uid"].astype(np.uint16), values["value"].astype(np.uint32)
        return cls(len(bodies), times, uids, raw, starts + data_offset)
