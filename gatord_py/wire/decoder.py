"""A client's byte stream as typed packets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from gatord_py.errors import ProtocolError
from gatord_py.wire import legacy
from gatord_py.wire.commands import PeriodicSelection, PerJobSelection
from gatord_py.wire.counter_directory import CounterDirectory
from gatord_py.wire.counter_values import MALFORMED_CAPTURE, JobCapture, PeriodicCaptures
from gatord_py.wire.fields import WORD, Offsets, Order, at_every_byte, dtype_of, gather
from gatord_py.wire.framing import HEADER_BYTES, SEQUENCED, TYPE_SHIFT, Frame, Framer, Frames, PacketType, header_schema
from gatord_py.wire.message_batch import BatchDecoder, TimelineMessages
from gatord_py.wire.messages import MessageCodec
from gatord_py.wire.metadata import StreamMetadata
from gatord_py.wire.timeline_directory import TimelineDirectory


@dataclass(frozen=True)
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
        self._messages = BatchDecoder(_codec())

    @property
    def codec(self) -> MessageCodec:
        """The message layouts now in force."""
        return self._messages.codec

    def feed(self, chunk: bytes) -> Iterator[ClientPacket]:
        """Yield all that came before a fault, then raise it.

        Between two control packets, all timeline messages come as one item, and so do all captures.
        """
        for frames in self.framer.split(chunk):
            bounds = np.array(frames.bounds)
            headers = gather(frames.data, bounds[:-1], dtype_of(header_schema(frames.order)))
            types = headers["word"] >> TYPE_SHIFT
            sequenced = headers["length"] & SEQUENCED != 0
            first = 0
            for control in [*np.flatnonzero(_IS_CONTROL[types]).tolist(), len(frames)]:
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
            self._messages = BatchDecoder(_codec(directory, order))

    def _bulk(
        self, frames: Frames, bounds: Offsets, types: NDArray[np.uint32], sequenced: NDArray[np.bool_]
    ) -> Iterator[ClientPacket]:
        self.offset = frames.offset + int(bounds[0])
        bodies = bounds[:-1] + HEADER_BYTES + WORD * sequenced
        lengths = bounds[1:] - bodies
        timeline, captures = types == PacketType.TIMELINE_MESSAGES, types == PacketType.PERIODIC_CAPTURE
        unknown = ~(timeline | captures)
        messages, fault = None, None
        try:
            messages = (
                self._messages.decode(frames.data, frames.offset, bodies[timeline], lengths[timeline])
                if timeline.any()
                else None
            )
        except ProtocolError as error:
            fault = error
        for start in bounds[:-1][captures & PeriodicCaptures.malformed(lengths, frames.order)][:1].tolist():
            if fault is None or start < (fault.offset or 0):
                fault = ProtocolError(MALFORMED_CAPTURE, start)
        if fault:
            offset = fault.offset or 0
            if good := int(np.searchsorted(bounds, offset, "right")) - 1:
                yield from self._bulk(frames, bounds[: good + 1], types[:good], sequenced[:good])
            raise ProtocolError(fault.cause, frames.offset + offset)

        if sequenced.any():
            words = at_every_byte(frames.data, np.dtype(f"{frames.order}u4"))
            self._follow_sequence(words[bodies[sequenced] - WORD].tolist())
        if messages:
            yield messages
        if captures.any():
            yield PeriodicCaptures.decode(frames.data, bodies[captures], lengths[captures], frames.order)
        if unknown.any():
            for kind, count in zip(*np.unique(types[unknown], return_counts=True), strict=True):
                frame = Frame(self.offset, int(kind), b"", b"")
                yield UnknownPacket(frame.family, frame.id, int(count))

    def _follow_sequence(self, numbers: list[int]) -> None:
        for number in numbers:
            if self._next_sequence is not None:
                self.sequence_gaps += max(number - self._next_sequence, 0)
            self._next_sequence = (number + 1) & 0xFFFFFFFF
