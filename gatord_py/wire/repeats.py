"""The preloaded library's short form of an inference that repeats an earlier one.

Neither packet is one of Arm NN's. A *shape* holds the timeline messages of one inference, and stands for nothing by
itself. A *repeat* stands for one packet of those messages, with later GUIDs and other times.
native/library/stream/repeats.cpp writes both.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import construct as cs
import numpy as np
from numpy.typing import NDArray

from gatord_py import limits
from gatord_py.errors import ProtocolError
from gatord_py.wire.fields import LITTLE, WORD, Offsets, dtype_of, gather, gather_words, u32, u64
from gatord_py.wire.framing import HEADER_BYTES, PacketType, build_packet
from gatord_py.wire.message_batch import TimelineMessages
from gatord_py.wire.message_shapes import MessageLocator

Ints = NDArray[np.int64]

# The messages follow. It replaces the shape whose number is the same, modulo SLOTS.
_SHAPE = cs.Struct("number" / u32(LITTLE))
# A 32-bit step follows for each later event: the ns since the event before it.
_REPEAT = cs.Struct("shape" / u32(LITTLE), "first_guid" / u64(LITTLE), "first_time" / u64(LITTLE))
_REPEAT_HEAD = dtype_of(_REPEAT)
SLOTS = 128
WHOLE = -1  # in the place of a shape's number, for a packet that has its own messages
_PIECE_BYTES = 2 << 20


def _both_words(low_words: Offsets) -> Offsets:
    return np.stack([low_words, low_words + 1], axis=1).ravel()


class Shape:
    def __init__(self, body: bytes, locator: MessageLocator) -> None:
        """Raises `ProtocolError` if the messages are not those of an inference."""
        packet = build_packet(PacketType.TIMELINE_MESSAGES, body[_SHAPE.sizeof() :])
        heads, bodies, stops = np.array([[0], [HEADER_BYTES], [len(packet)]])
        messages = TimelineMessages(packet, 0, heads, bodies, stops, locator)
        if messages.fault or not (len(messages.entities) and len(messages.relationships) and len(messages.events)):
            raise ProtocolError("a shape does not hold the messages of an inference")
        self.size, self.events = len(packet), len(messages.events)
        if self.size > self.events * limits.SHAPE_BYTES_AN_EVENT + HEADER_BYTES:
            raise ProtocolError(f"a shape is over the limit of {limits.SHAPE_BYTES_AN_EVENT} bytes for each event")
        first, last = int(messages.entities["guid"][0]), int(messages.relationships["guid"][-1])
        self._words = np.frombuffer(packet, "<u4")
        self._guid_places = _both_words(messages.words_of_guids(first, last))
        self._guid_rises = self._words[self._guid_places].view("<u8") - np.uint64(first)
        self._time_places = _both_words(messages.words_of("event", "time"))

    @property
    def repeat_bytes(self) -> int:
        """The length of the body of each of its repeats."""
        return _REPEAT_HEAD.itemsize + WORD * (self.events - 1)

    def packets(self, first_guids: Ints, times: Ints) -> NDArray[np.uint32]:
        """A row of words for each of these repeats: the packet that it stands for."""
        words = np.tile(self._words, (len(times), 1))
        words[:, self._guid_places] = (first_guids.view("<u8")[:, None] + self._guid_rises).view("<u4")
        words[:, self._time_places] = times.view("<u4")
        return words


@dataclass(eq=False, repr=False)
class RepeatedMessages:
    """Consecutive packets of timeline messages, some of which are repeats."""

    data: bytes
    heads: Offsets  # where in `data` each packet's header starts,
    bodies: Offsets  # its body starts,
    stops: Offsets  # and it ends
    numbers: Ints  # of each one's shape, or WHOLE
    shapes: dict[int, Shape]  # those among `numbers`
    locator: MessageLocator

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def full_offsets(self) -> Offsets:
        """Where each packet would start, and the last would end, if all were whole."""
        sizes = self.stops - self.heads
        for number, shape in self.shapes.items():
            sizes[self.numbers == number] = shape.size
        return np.concatenate([[0], sizes.cumsum()])

    def guids_and_times(self, shape: Shape, rows: Offsets) -> tuple[Ints, Ints]:
        """The first GUID of each of these repeats of one shape, and a row of its events' times."""
        heads = gather(self.data, self.bodies[rows], _REPEAT_HEAD)
        times = np.empty((len(rows), shape.events), np.int64)
        times[:, 0] = heads["first_time"]
        times[:, 1:] = gather_words(self.data, self.bodies[rows] + _REPEAT_HEAD.itemsize, shape.events - 1, LITTLE)
        return heads["first_guid"].astype(np.int64), times.cumsum(axis=1, out=times)

    def piece_end(self, first: int, size: int) -> int:
        """Where the packets from `first` on have reached about this full size, within the bound on a piece."""
        end = self.full_offsets[first] + min(size, _PIECE_BYTES)
        return min(int(self.full_offsets.searchsorted(end)), len(self))

    def pieces(self) -> Iterator[TimelineMessages]:
        """All the messages, a bounded part at a time."""
        last = 0
        while (first := last) < len(self):
            yield self.expanded(first, last := self.piece_end(first, _PIECE_BYTES))

    def expanded(self, first: int, last: int) -> TimelineMessages:
        """The packets from `first` up to, but not including, `last`, each of them whole."""
        numbers, heads, stops = self.numbers[first:last], self.heads[first:last], self.stops[first:last]
        view = memoryview(self.data)
        packets = [view[head:stop] for head, stop in zip(heads.tolist(), stops.tolist(), strict=True)]
        for number in self.shapes.keys() & set(numbers.tolist()):
            rows, shape = np.flatnonzero(numbers == number), self.shapes[number]
            for row, words in zip(
                rows.tolist(), shape.packets(*self.guids_and_times(shape, first + rows)), strict=True
            ):
                packets[row] = words.data
        offsets = self.full_offsets[first : last + 1] - self.full_offsets[first]
        bodies = offsets[:-1] + (self.bodies[first:last] - heads)
        return TimelineMessages(b"".join(packets), 0, offsets[:-1], bodies, offsets[1:], self.locator)


class Shapes:
    """Those that one stream has sent."""

    def __init__(self, locator: MessageLocator) -> None:
        """`locator` has the usual layouts, as the library's messages always do."""
        self.locator = locator
        self._by_number: dict[int, Shape] = {}
        self._latest: dict[int, int] = {}  # by slot, the number of its shape

    def add(self, body: bytes) -> None:
        if not _SHAPE.sizeof() <= len(body) <= limits.SHAPE_BYTES + _SHAPE.sizeof():
            raise ProtocolError(f"a shape must have a number, and at most {limits.SHAPE_BYTES:,} bytes of messages")
        number = _SHAPE.parse(body).number
        if number not in self._by_number:  # otherwise it is being sent again
            self._by_number[number] = Shape(body, self.locator)
        self._latest[number % SLOTS] = number

    def forget_replaced(self) -> None:
        """Call it once the repeats that came among them have been looked up."""
        if len(self._by_number) > len(self._latest):
            self._by_number = {number: self._by_number[number] for number in self._latest.values()}

    def look_up(self, data: bytes, bodies: Offsets, stops: Offsets) -> tuple[Ints, dict[int, Shape]]:
        """The number of each repeat's shape, and those shapes. It is WHOLE for a repeat that fits none."""
        numbers, lengths = np.full(len(bodies), WHOLE), stops - bodies
        has_head = lengths >= _REPEAT_HEAD.itemsize
        named = numbers.copy()
        named[has_head] = gather(data, bodies[has_head], _REPEAT_HEAD)["shape"]
        shapes = {number: self._by_number[number] for number in self._by_number.keys() & set(named.tolist())}
        for number, shape in shapes.items():
            numbers[(named == number) & (lengths == shape.repeat_bytes)] = number
        return numbers, shapes
