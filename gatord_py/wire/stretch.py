"""The packets between two control packets. They are many, so each type is decoded all at once."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from gatord_py.errors import ProtocolError
from gatord_py.frozen import frozen
from gatord_py.wire.counter_values import MALFORMED_CAPTURE, PeriodicCaptures
from gatord_py.wire.fields import WORD, Offsets, at_every_byte
from gatord_py.wire.framing import HEADER_BYTES, SEQUENCED, Frame, Frames, PacketType
from gatord_py.wire.measurements import MALFORMED_MEASUREMENTS, Measurements
from gatord_py.wire.message_batch import TimelineMessages
from gatord_py.wire.message_shapes import MessageLocator
from gatord_py.wire.repeats import WHOLE, RepeatedMessages, Shapes

_KNOWN_TYPES = (
    PacketType.TIMELINE_MESSAGES.value,
    PacketType.PERIODIC_CAPTURE.value,
    PacketType.MEASUREMENTS.value,
    PacketType.SHAPE.value,
    PacketType.REPEAT.value,
)


@frozen
class UnknownPacket:
    """Packets of a type that no client is known to send, which were skipped."""

    family: int
    id: int
    count: int = 1


class Stretch:
    """Once a malformed packet is found, the stretch ends before it."""

    def __init__(self, frames: Frames, first: int, last: int) -> None:
        self._frames, self._types = frames, frames.types[first:last]
        self._heads, self._stops = frames.bounds[first:last], frames.bounds[first + 1 : last + 1]
        self._bodies = self._heads + HEADER_BYTES
        self._rows = {kind: (self._types == kind).nonzero()[0] for kind in _KNOWN_TYPES}
        self.offset = frames.offset + int(self._heads[0])
        self.fault: tuple[str, int] | None = None  # its cause, and its offset in the stream
        self.sequence_numbers: list[int] = []
        if len(numbered := (frames.headers["length"][first:last] & SEQUENCED).nonzero()[0]):
            words = at_every_byte(frames.data, np.dtype(f"{frames.order}u4"))
            self.sequence_numbers = words[self._bodies[numbered]].tolist()
            self._bodies[numbered] += WORD

    def check_lengths(self) -> None:
        for kind, is_malformed, cause in (
            (PacketType.PERIODIC_CAPTURE, PeriodicCaptures.malformed, MALFORMED_CAPTURE),
            (PacketType.MEASUREMENTS, Measurements.malformed, MALFORMED_MEASUREMENTS),
        ):
            rows = self._rows[kind]
            if len(rows) and len(malformed := rows[is_malformed(self._lengths(rows), self._frames.order)]):
                self._stop_at(cause, int(self._heads[malformed[0]]))

    def stop_if_malformed(self, messages: TimelineMessages) -> bool:
        if fault := messages.fault:
            self._stop_at(fault.cause, fault.offset or 0)
        return bool(fault)

    def measurements(self) -> Measurements | None:
        if not len(rows := self._rows[PacketType.MEASUREMENTS]):
            return None
        return Measurements.decode(self._frames.data, self._bodies[rows], self._lengths(rows), self._frames.order)

    def captures(self) -> PeriodicCaptures | None:
        if not len(rows := self._rows[PacketType.PERIODIC_CAPTURE]):
            return None
        frames = self._frames
        return PeriodicCaptures.decode(
            frames.data, frames.offset, self._bodies[rows], self._lengths(rows), frames.order
        )

    def messages(self, locator: MessageLocator, captures: PeriodicCaptures | None = None) -> TimelineMessages | None:
        if not len(rows := self._rows[PacketType.TIMELINE_MESSAGES]):
            return None
        return TimelineMessages(self._frames.data, self._frames.offset, *self._places(rows), locator, captures)

    def repeated_messages(self, known: Shapes, locator: MessageLocator) -> RepeatedMessages | None:
        """All the timeline's packets, if any of them is a repeat. Its shapes are added to the `known` ones."""
        data, found = self._frames.data, None
        for row in self._rows[PacketType.SHAPE].tolist():
            try:
                known.add(data[self._bodies[row] : self._stops[row]])
            except ProtocolError as error:
                self._stop_at(error.cause, int(self._heads[row]))
                break
        if len(repeats := self._rows[PacketType.REPEAT]):
            numbers = np.full(len(self._types), WHOLE)
            numbers[repeats], shapes = known.look_up(data, self._bodies[repeats], self._stops[repeats])
            if len(unshaped := repeats[numbers[repeats] == WHOLE]):
                self._stop_at("a repeat fits no shape that was sent", int(self._heads[unshaped[0]]))
            if whole := self.messages(locator):
                self.stop_if_malformed(whole)
            rows = np.sort(np.append(self._rows[PacketType.TIMELINE_MESSAGES], self._rows[PacketType.REPEAT]))
            found = RepeatedMessages(data, *self._places(rows), numbers[rows], shapes, locator)
        known.forget_replaced()
        return found

    def unknown(self) -> Iterator[UnknownPacket]:
        if sum(map(len, self._rows.values())) < len(self._types):
            for kind, count in sorted(Counter(self._types[~np.isin(self._types, _KNOWN_TYPES)].tolist()).items()):
                frame = Frame(self.offset, kind, b"", b"")
                yield UnknownPacket(frame.family, frame.id, count)

    def _places(self, rows: Offsets) -> tuple[Offsets, Offsets, Offsets]:
        return self._heads[rows], self._bodies[rows], self._stops[rows]

    def _lengths(self, rows: Offsets) -> Offsets:
        return self._stops[rows] - self._bodies[rows]

    def _stop_at(self, cause: str, at: int) -> None:
        """`at` is in the packet at fault."""
        sound = int(self._stops.searchsorted(at, "right"))
        self._types, self._rows = self._types[:sound], {kind: rows[rows < sound] for kind, rows in self._rows.items()}
        self.fault = cause, self._frames.offset + at
