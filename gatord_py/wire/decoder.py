"""A client's byte stream as typed packets."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from gatord_py.errors import ProtocolError
from gatord_py.frozen import frozen
from gatord_py.wire import legacy
from gatord_py.wire.commands import PeriodicSelection, PerJobSelection
from gatord_py.wire.counter_directory import CounterDirectory
from gatord_py.wire.counter_values import MALFORMED_CAPTURE, JobCapture, PeriodicCaptures
from gatord_py.wire.fields import WORD, Offsets, Order, at_every_byte
from gatord_py.wire.framing import HEADER_BYTES, SEQUENCED, TYPE_SHIFT, Frame, Framer, Frames, PacketType
from gatord_py.wire.measurements import MALFORMED_MEASUREMENTS, Measurements
from gatord_py.wire.message_batch import TimelineMessages
from gatord_py.wire.message_shapes import MessageLocator
from gatord_py.wire.messages import MessageCodec
from gatord_py.wire.metadata import StreamMetadata
from gatord_py.wire.timeline_directory import TimelineDirectory


@frozen
class UnknownPacket:
    """Packets of a type that no client is known to send, which were skipped."""

    family: int
    id: int
    count: int = 1


ClientPacket = (
    StreamMetadata
    | CounterDirectory
    | PeriodicSelection
    | PerJobSelection
    | TimelineDirectory
    | TimelineMessages
    | PeriodicCaptures
    | JobCapture
    | Measurements
    | UnknownPacket
)

_PARSERS: dict[int, Callable[[bytes, Order], ClientPacket]] = {
    PacketType.STREAM_METADATA: StreamMetadata.parse,
    PacketType.PERIODIC_SELECTION: PeriodicSelection.parse,
    PacketType.PER_JOB_SELECTION: PerJobSelection.parse,
    PacketType.TIMELINE_DIRECTORY: TimelineDirectory.parse,
    PacketType.PRE_JOB_CAPTURE: partial(JobCapture.parse, after=False),
    PacketType.POST_JOB_CAPTURE: partial(JobCapture.parse, after=True),
}
_IS_CONTROL = np.zeros(1 << TYPE_SHIFT, bool)
_IS_CONTROL[[PacketType.COUNTER_DIRECTORY, *_PARSERS]] = True
_CACHED_BODY_BYTES = 4096


def _parse(kind: int, body: bytes, order: Order, old_client: bool) -> ClientPacket:
    if kind == PacketType.COUNTER_DIRECTORY:
        return legacy.parse_counter_directory(body, order, old_client)
    return _PARSERS[kind](body, order)


# Every Arm NN client sends the same directories, and old ones repeat their metadata.
_parse_repeated = lru_cache(maxsize=32)(_parse)
_codec = lru_cache(maxsize=8)(MessageCodec)


class Decoder:
    """Feed it a client's bytes, split anywhere. After a `ProtocolError` it must not be fed again."""

    def __init__(self) -> None:
        self.framer = Framer()
        self.metadata: StreamMetadata | None = None
        self.offset = 0  # of the packet, or first of the packets, that was yielded last
        self.sequence_gaps = 0  # timeline packets missing from a numbered sequence
        self._next_sequence: int | None = None
        self._locator = MessageLocator(_codec())

    @property
    def codec(self) -> MessageCodec:
        """The message layouts now in force."""
        return self._locator.codec

    def feed(self, chunk: bytes) -> Iterator[ClientPacket]:
        """Yield all that came before a fault, then raise it.

        Between two control packets, all timeline messages come as one item, and so do all captures. Before
        them come all the measurements, so that an inference's are known by the time that it is complete.
        """
        for frames in self.framer.split(chunk):
            bounds, types = frames.bounds, frames.types
            sequenced = frames.headers["length"] & SEQUENCED != 0
            first = 0
            for control in [*np.flatnonzero(_IS_CONTROL.take(types.astype(np.intp))).tolist(), len(frames)]:
                if control > first:
                    span = slice(first, control)
                    yield from self._bulk(frames, bounds[first : control + 1], types[span], sequenced[span])
                if control < len(frames):
                    yield self._control(frames[control], frames.order)
                first = control + 1

    def close(self) -> None:
        self.framer.close()

    def _control(self, frame: Frame, order: Order) -> ClientPacket:
        self.offset = frame.offset
        try:
            parse = _parse_repeated if len(frame.body) <= _CACHED_BODY_BYTES else _parse
            packet = parse(frame.type, frame.body, order, bool(self.metadata and legacy.is_old(self.metadata)))
            if isinstance(packet, TimelineDirectory):
                self._use(packet, order)
        except ProtocolError as error:
            raise ProtocolError(error.cause, frame.offset) from None
        if isinstance(packet, StreamMetadata) and self.metadata is None:
            self.metadata = packet
            self._use(legacy.assumed_timeline(packet), order)
        if frame.sequence is not None:
            self._follow_sequence([frame.sequence])
        return packet

    def _use(self, directory: TimelineDirectory, order: Order) -> None:
        if (directory, order) != (self.codec.directory, self.codec.order):
            self._locator = MessageLocator(_codec(directory, order))

    def _bulk(
        self, frames: Frames, bounds: Offsets, types: NDArray[np.uint32], sequenced: NDArray[np.bool_]
    ) -> Iterator[ClientPacket]:
        self.offset = frames.offset + int(bounds[0])
        heads, stops = bounds[:-1], bounds[1:]
        bodies = heads + HEADER_BYTES
        if sequenced.any():
            bodies[sequenced] += WORD
            words = at_every_byte(frames.data, np.dtype(f"{frames.order}u4"))
            self._follow_sequence(words[bodies[sequenced] - WORD].tolist())
        timeline, sampled = types == PacketType.TIMELINE_MESSAGES.value, types == PacketType.PERIODIC_CAPTURE.value
        measured = types == PacketType.MEASUREMENTS.value
        unknown = ~(timeline | sampled | measured)

        def captures_in(rows: NDArray[np.bool_]) -> PeriodicCaptures | None:
            if not rows.any():
                return None
            starts = bodies[rows]
            return PeriodicCaptures.decode(frames.data, frames.offset, starts, stops[rows] - starts, frames.order)

        fault, lengths = None, stops - bodies
        for rows, is_malformed, cause in (
            (sampled, PeriodicCaptures.malformed, MALFORMED_CAPTURE),
            (measured, Measurements.malformed, MALFORMED_MEASUREMENTS),
        ):
            if rows.any() and len(malformed := heads[rows & is_malformed(lengths, frames.order)]):
                fault = ProtocolError(cause, int(malformed[0]))
                for kept in (timeline, sampled, measured, unknown):
                    kept &= heads < malformed[0]
        if measured.any():
            yield Measurements.decode(frames.data, bodies[measured], lengths[measured], frames.order)
        captures = captures_in(sampled)
        if timeline.any():
            places = heads[timeline], bodies[timeline], stops[timeline]
            messages = TimelineMessages(frames.data, frames.offset, *places, self._locator, captures)
            yield messages
            if not messages.known_sound and messages.fault:
                fault, sound = messages.fault, heads < (messages.fault.offset or 0)
                captures, unknown = captures_in(sampled & sound), unknown & sound
        if captures:
            yield captures
        if unknown.any():
            for kind, count in zip(*np.unique(types[unknown], return_counts=True), strict=True):
                frame = Frame(self.offset, int(kind), b"", b"")
                yield UnknownPacket(frame.family, frame.id, int(count))
        if fault:
            raise ProtocolError(fault.cause, frames.offset + (fault.offset or 0))

    def _follow_sequence(self, numbers: list[int]) -> None:
        for number in numbers:
            if self._next_sequence is not None:
                self.sequence_gaps += max(number - self._next_sequence, 0)
            self._next_sequence = (number + 1) & 0xFFFFFFFF
