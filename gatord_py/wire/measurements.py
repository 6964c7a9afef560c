"""What the preloaded library measured in one inference: its thread's use of a core, and its kernels.

The packet is not one of Arm NN's. It comes before the packet that ends its inference, and holds one `usage` and then
any number of `part`s. native/library/measuring/measurements.h writes it.
"""

from enum import IntEnum
from functools import cache
from typing import Any

import construct as cs
import numpy as np
from numpy.typing import NDArray

from gatord_py.frozen import frozen
from gatord_py.wire.fields import Offsets, Order, Records, Schema, dtype_of, gather, u32, u64

MALFORMED_MEASUREMENTS = "a packet of measurements is malformed: its length is not a usage and whole parts"
ASKING_SECONDS = 2.0  # for a server to ask a relay or a replay for these, by sending it an empty one
COUNTS = ("voluntary_switches", "involuntary_switches", "minor_faults", "major_faults")
CORES = ("first_core", "last_core")


class PartKind(IntEnum):
    OFF_CORE = 0  # the thread was off its core for `duration` of this execution
    CPU_KERNEL = 1
    GPU_KERNEL = 2  # timed on the GPU, so it may well start after its execution has ended


@cache
def usage_schema(order: Order) -> Schema:
    """`inference` is a GUID, and `cpu` is in ns."""
    return cs.Struct("inference" / u64(order), "cpu" / u64(order), *(name / u32(order) for name in (*COUNTS, *CORES)))


@cache
def part_schema(order: Order) -> Schema:
    """`execution` counts the inference's from 0, `name` is a label's GUID, and `start` is ns since the inference's."""
    return cs.Struct(
        "kind" / u32(order), "execution" / u32(order), *(name / u64(order) for name in ("name", "start", "duration"))
    )


def plain_measurements(body: bytes, order: Order) -> dict[str, Any]:
    """The fields of one well-formed packet, with a list of values for each part."""
    usage, part = dtype_of(usage_schema(order)), dtype_of(part_schema(order))
    fields = dict(zip(usage.names or (), np.frombuffer(body, usage, 1).item(), strict=True))
    return fields | {"parts": list(map(list, np.frombuffer(body[usage.itemsize :], part).tolist()))}


@frozen
class Measurements:
    """Consecutive packets, as records. Each row of `usage` has `part_counts` rows of `parts`, in the same order."""

    usage: Records
    part_counts: Offsets
    parts: Records

    @staticmethod
    def malformed(lengths: Offsets, order: Order) -> NDArray[np.bool_]:
        part_bytes = lengths - dtype_of(usage_schema(order)).itemsize
        return np.asarray((part_bytes < 0) | (part_bytes % dtype_of(part_schema(order)).itemsize != 0))

    @classmethod
    def decode(cls, data: bytes, bodies: Offsets, lengths: Offsets, order: Order) -> "Measurements":
        usage, part = dtype_of(usage_schema(order)), dtype_of(part_schema(order))
        counts = (lengths - usage.itemsize) // part.itemsize
        earlier_bytes = (counts.cumsum() - counts) * part.itemsize
        starts = (bodies + usage.itemsize - earlier_bytes).repeat(counts.astype(np.intp))
        starts += np.arange(len(starts)) * part.itemsize
        return cls(gather(data, bodies, usage), counts, gather(data, starts, part))
