"""Arm NN's external profiling protocol: bytes in, typed packets out, and back. No I/O."""

from gatord_py.declared import Category, CounterRecord, CounterSet, Device
from gatord_py.wire.commands import (
    Acknowledge,
    ActivateTimeline,
    Command,
    DeactivateTimeline,
    PeriodicSelection,
    PerJobSelection,
    RequestDirectory,
    parse_command,
)
from gatord_py.wire.counter_directory import CounterDirectory
from gatord_py.wire.counter_values import JobCapture, PeriodicCapture, PeriodicCaptures
from gatord_py.wire.decoder import ClientPacket, Decoder
from gatord_py.wire.fields import BIG, LITTLE, Order
from gatord_py.wire.framing import Frame, Framer, PacketType, build_packet
from gatord_py.wire.measurements import Measurements
from gatord_py.wire.message_batch import TimelineMessages
from gatord_py.wire.messages import LinkKind, MessageCodec
from gatord_py.wire.metadata import StreamMetadata
from gatord_py.wire.repeats import RepeatedMessages
from gatord_py.wire.stretch import UnknownPacket
from gatord_py.wire.timeline_directory import Declaration, TimelineDirectory

__all__ = [
    "BIG",
    "LITTLE",
    "Acknowledge",
    "ActivateTimeline",
    "Category",
    "ClientPacket",
    "Command",
    "CounterDirectory",
    "CounterRecord",
    "CounterSet",
    "DeactivateTimeline",
    "Declaration",
    "Decoder",
    "Device",
    "Frame",
    "Framer",
    "JobCapture",
    "LinkKind",
    "Measurements",
    "MessageCodec",
    "Order",
    "PacketType",
    "PerJobSelection",
    "PeriodicCapture",
    "PeriodicCaptures",
    "PeriodicSelection",
    "RepeatedMessages",
    "RequestDirectory",
    "StreamMetadata",
    "TimelineDirectory",
    "TimelineMessages",
    "UnknownPacket",
    "build_packet",
    "parse_command",
]
