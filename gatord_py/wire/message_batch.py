"""Timeline messages in bulk."""

import io
import struct
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatord_py.errors import ProtocolError
from gatord_py.wire.counter_values import PeriodicCaptures
from gatord_py.wire.fields import WORD, Buffer, Offsets, Records, at_every_byte, decode_text, gather
from gatord_py.wire.framing import HEADER_BYTES
from gatord_py.wire.message_shapes import Located, MessageLocator
from gatord_py.wire.messages import MessageCodec, MessageLayout

_STANDARD = MessageCodec()
_NO_OFFSETS: Offsets = np.empty(0, np.int64)


@dataclass(eq=False, repr=False)
class TimelineMessages:
    """The messages of consecutive packets: a record array for each kind, in stream order.

    They are decoded when first asked for, so a reader that recognises the bytes need not pay for it.
    If a packet is malformed, the arrays end before it.
    """

    data: Buffer
    data_offset: int  # of `data` in the stream
    heads: Offsets  # where in `data` each packet's header starts,
    bodies: Offsets  # its messages start,
    stops: Offsets  # and it ends
    locator: MessageLocator
    captures: PeriodicCaptures | None = None  # that arrived among these packets
    known_sound: bool = False  # set by a reader that has been through them all, to spare the decoder's check

    @property
    def packets(self) -> int:
        return len(self.heads)

    @property
    def codec(self) -> MessageCodec:
        return self.locator.codec

    @property
    def fault(self) -> ProtocolError | None:
        """The first malformed message, with its offset in `data`."""
        return self._located.fault

    @cached_property
    def labels(self) -> Records:
        """guid; see `label_text`."""
        return self._records("label")

    @cached_property
    def entities(self) -> Records:
        """guid."""
        return self._records("entity")

    @cached_property
    def event_classes(self) -> Records:
        """guid, name."""
        return self._records("event_class")

    @cached_property
    def relationships(self) -> Records:
        """kind, guid, head, tail, attribute."""
        return self._records("relationship")

    @cached_property
    def events(self) -> Records:
        """time, thread, guid."""
        return self._records("event")

    def starts(self, kind: str) -> Offsets:
        """Where in `data` each message of this kind starts."""
        layout = self.codec.by_kind.get(kind)
        return self._located.starts.get(layout.id, _NO_OFFSETS) if layout else _NO_OFFSETS

    def words_of(self, kind: str, name: str) -> Offsets:
        """Where in `data` one field of each message of a kind is, in words."""
        places = self.codec.by_kind[kind].dtype.fields
        assert places
        return (self.starts(kind) + int(places[name][1])) // WORD

    def words_of_guids(self, first: int, last: int) -> Offsets:
        """Likewise of each GUID from `first` to `last`, wherever it is declared or linked. They are in order."""
        found = []
        for kind, records, names in (
            ("entity", self.entities, ("guid",)),
            ("event", self.events, ("guid",)),
            ("relationship", self.relationships, ("guid", "head", "tail")),
        ):
            found += [self.words_of(kind, name)[(records[name] >= first) & (records[name] <= last)] for name in names]
        return np.sort(np.concatenate(found))

    def label_text(self, index: int) -> str:
        """The text of `labels[index]`. Most labels are repeats, so it is decoded only on request."""
        return self._text(int(self.starts("label")[index]) + self.labels.itemsize)

    def fields(self, kind: str) -> dict[str, list[Any]]:
        """Every field of the messages of one declared kind, as a list of plain values."""
        layout, starts = self.codec.by_kind[kind], self.starts(kind)
        records = gather(self.data, starts, layout.dtype)
        found = {name: records[name].tolist() for name in (layout.dtype.names or ())[1:]}
        if later := [each.name for each in layout.schema.subcons[len(found) + 1 :]]:
            if later == ["text"]:
                return found | {"text": [self._text(start) for start in (starts + records.itemsize).tolist()]}
            parsed = [self._parsed(layout, start) for start in starts.tolist()]
            found |= {name: [each[name] for each in parsed] for name in later}
        return found

    def part(self, first: int, last: int) -> "TimelineMessages":
        """The packets from `first` up to, but not including, `last`."""
        rows = slice(first, last)
        places = self.heads[rows], self.bodies[rows], self.stops[rows]
        return TimelineMessages(self.data, self.data_offset, *places, self.locator, self.captures)

    def sound(self) -> "TimelineMessages":
        """The packets before any that is malformed."""
        return self.part(0, int(np.searchsorted(self.stops, self.fault.offset or 0, "right"))) if self.fault else self

    def sequence_numbers(self) -> list[int | None]:
        """Each packet's, if it has one."""
        words = at_every_byte(self.data, np.dtype(f"{self.codec.order}u4"))[self.bodies - WORD]
        numbered = self.bodies - self.heads > HEADER_BYTES
        return [word if has else None for word, has in zip(words.tolist(), numbered.tolist(), strict=True)]

    def packed(self, earlier: "TimelineMessages | None" = None) -> "TimelineMessages":
        """These packets, after `earlier`'s, in data of their own with nothing between them."""
        parts = [earlier, self] if earlier else [self]
        pieces = [piece for each in parts for piece in each._unbroken_runs()]
        sizes = np.concatenate([each.stops - each.heads for each in parts])
        lengths = np.concatenate([each.stops - each.bodies for each in parts])
        stops = sizes.cumsum()
        # Unlike a join of views, this lets other threads run while it copies.
        return TimelineMessages(np.concatenate(pieces).data, 0, stops - sizes, stops - lengths, stops, self.locator)

    def _unbroken_runs(self) -> list[NDArray[np.uint8]]:
        view, gaps = np.frombuffer(self.data, np.uint8), (self.heads[1:] != self.stops[:-1]).nonzero()[0]
        if not len(gaps):
            return [view[self.heads[0] : self.stops[-1]]]
        firsts, lasts = [self.heads[0], *self.heads[gaps + 1].tolist()], [*self.stops[gaps].tolist(), self.stops[-1]]
        return [view[first:last] for first, last in zip(firsts, lasts, strict=True)]

    @cached_property
    def _located(self) -> Located:
        return self.locator.locate(self.data, self.bodies, self.stops - self.bodies)

    def _records(self, kind: str) -> Records:
        layout = self.codec.by_kind.get(kind) or _STANDARD.by_kind[kind]
        return gather(self.data, self.starts(kind), layout.dtype)

    def _text(self, start: int) -> str:
        (length,) = struct.unpack_from(f"{self.codec.order}I", self.data, start)
        return decode_text(bytes(self.data[start + WORD : start + WORD + length]))

    def _parsed(self, layout: MessageLayout, start: int) -> Any:
        source = io.BytesIO(self.data)
        source.seek(start)
        return layout.schema.parse_stream(source)
