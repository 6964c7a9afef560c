"""A client's byte stream as typed packets."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np

from gatord_py.errors import ProtocolError
from gatord_py.wire import legacy
from gatord_py.wire.commands import PeriodicSelection, PerJobSelection
from gatord_py.wire.counter_directory import CounterDirectory
from gatord_py.wire.counter_values import JobCapture, PeriodicCaptures
from gatord_py.wire.fields import Order
from gatord_py.wire.framing import TYPE_SHIFT, Frame, Framer, PacketType
from gatord_py.wire.measurements import Measurements
from gatord_py.wire.message_batch import TimelineMessages
from gatord_py.wire.message_shapes import MessageLocator
from gatord_py.wire.messages import MessageCodec
from gatord_py.wire.metadata import StreamMetadata
from gatord_py.wire.repeats import RepeatedMessages, Shapes
from gatord_py.wire.stretch import Stretch, UnknownPacket
from gatord_py.wire.timeline_directory import TimelineDirectory

ClientPacket = (
    StreamMetadata
    | CounterDirectory
    | PeriodicSelection
    | PerJobSelection
    | TimelineDirectory
    | TimelineMessages
    | RepeatedMessages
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
_BYTES_AFTER_REPEATS = 2 << 20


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
        self._shapes, self._latest_repeat_at = Shapes(self._locator), 0

    @property
    def expects_repeats(self) -> bool:
        """Whether the next bytes are likely to stand for many times as much."""
        is_recent = self.framer.offset - self._latest_repeat_at < _BYTES_AFTER_REPEATS
        return bool(self.metadata and self.metadata.from_ring and is_recent)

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
            types = frames.types
            first = 0
            for control in [*np.flatnonzero(_IS_CONTROL.take(types.astype(np.intp))).tolist(), len(frames)]:
                if control > first:
                    yield from self._bulk(Stretch(frames, first, control))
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
            if self.codec.dtypes == self._shapes.locator.codec.dtypes:  # what one has walked, the other need not
                self._shapes.locator = self._locator

    def _bulk(self, stretch: Stretch) -> Iterator[ClientPacket]:
        self.offset = stretch.offset
        self._follow_sequence(stretch.sequence_numbers)
        stretch.check_lengths()
        repeated = stretch.repeated_messages(self._shapes, self._locator)
        if measurements := stretch.measurements():
            yield measurements
        captures = stretch.captures()
        if repeated:
            self._latest_repeat_at = self.offset
            yield repeated
        elif messages := stretch.messages(self._locator, captures):
            yield messages
            if not messages.known_sound and stretch.stop_if_malformed(messages):
                captures = stretch.captures()
        if captures:
            yield captures
        yield from stretch.unknown()
        if stretch.fault:
            raise ProtocolError(*stretch.fault)

    def _follow_sequence(self, numbers: list[int]) -> None:
        for number in numbers:
            if self._next_sequence is not None:
                self.sequence_gaps += max(number - self._next_sequence, 0)
            self._next_sequence = (number + 1) & 0xFFFFFFFF
