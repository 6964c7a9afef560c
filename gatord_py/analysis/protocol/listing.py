"""A stream packet by packet and message by message, with labels resolved."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from gatord_py import limits
from gatord_py.errors import ProtocolError
from gatord_py.wire import (
    LITTLE,
    ClientPacket,
    Command,
    Decoder,
    Frame,
    Framer,
    Measurements,
    PacketType,
    PeriodicCapture,
    PeriodicCaptures,
    TimelineMessages,
    UnknownPacket,
)
from gatord_py.wire.expander import Expander
from gatord_py.wire.framing import Frames
from gatord_py.wire.measurements import plain_measurements

_SLICE_BYTES = 512 << 10
_PACKET_NAMES = {each.value: each.name.lower() for each in PacketType}


class Item(NamedTuple):
    """One packet, of any type but timeline messages."""

    offset: int | None  # None for a command that the server sent
    kind: str
    fields: dict[str, Any]
    packet: ClientPacket | None = None


class Block(NamedTuple):
    """Consecutive packets of timeline messages, which are too many to be an item each."""

    messages: TimelineMessages
    texts: dict[int, str]  # of labels and event classes, by GUID; good until the next block
    among: list[Item]  # the other packets that came before its end


def _plain(packet: Command | ClientPacket) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(json.dumps(asdict(packet)))
    return fields


def command_item(command: Command) -> Item:
    return Item(None, _PACKET_NAMES[command.type], _plain(command))


class Lister:
    """It lists the library's repeats as the packets that they stand for, and its offsets count them at that size."""

    def __init__(self) -> None:
        self._expander, self._framer, self._decoder = Expander(), Framer(), Decoder()
        self._texts: dict[int, str] = {}

    def feed(self, chunk: bytes) -> Iterator[Item | Block]:
        """Yield all that came before a fault, then raise it."""
        for frames in self._expander.feed(chunk):
            for start in range(0, len(packets := frames.packets), _SLICE_BYTES):
                yield from self._slice(packets[start : start + _SLICE_BYTES])

    def skip(self, size: int) -> None:
        """So many bytes of whole packets are gone from here."""
        for framer in (self._expander.framer, self._framer, self._decoder.framer):
            framer.offset += size

    def close(self) -> None:
        self._expander.framer.close()

    def _slice(self, data: bytes) -> Iterator[Item | Block]:
        others: list[Frame] = []
        with suppress(ProtocolError):  # the decoder meets the same fault
            for frames in self._framer.split(data):
                others = _other_than_messages(frames)[::-1]

        def items_before(offset: int) -> Iterator[Item]:
            while others and others[-1].offset + len(others[-1].raw) <= offset:
                yield self._item(others.pop(), None)

        try:
            for packet in self._decoder.feed(data):
                if isinstance(packet, TimelineMessages):
                    if (messages := packet.sound()).packets:
                        self._note_texts(messages)
                        among = list(items_before(messages.data_offset + int(messages.stops[-1])))
                        yield Block(messages, self._texts, among)
                elif not isinstance(packet, Measurements | PeriodicCaptures | UnknownPacket):
                    yield from items_before(self._decoder.offset)
                    yield self._item(others.pop(), packet)
        except ProtocolError as error:
            yield from items_before(error.offset or 0)
            raise
        yield from items_before(self._framer.offset)

    def _item(self, frame: Frame, packet: ClientPacket | None) -> Item:
        fields: dict[str, Any] = {"bytes": len(frame.body)}
        if frame.sequence is not None:
            fields["sequence"] = frame.sequence
        if frame.type == PacketType.PERIODIC_CAPTURE:
            capture = PeriodicCapture.parse(frame.body, self._framer.order or LITTLE)
            fields |= {"time": capture.time, "values": list(map(list, capture.values))}
        elif frame.type == PacketType.MEASUREMENTS:
            fields |= plain_measurements(frame.body, self._framer.order or LITTLE)
        elif frame.type not in _PACKET_NAMES:
            fields |= {"family": frame.family, "id": frame.id}
        elif packet:
            fields |= _plain(packet)
        return Item(frame.offset, _PACKET_NAMES.get(frame.type, "unknown"), fields, packet)

    def _note_texts(self, messages: TimelineMessages) -> None:
        texts = self._texts
        if len(texts) > limits.LABELS:
            # The first are the well-known ones, and the latest are those still in use.
            for guid in list(islice(texts, limits.LABELS // 4, 3 * limits.LABELS // 4)):
                del texts[guid]
        guids, firsts = np.unique(messages.labels["guid"], return_index=True)
        texts.update(zip(guids.tolist(), map(messages.label_text, firsts.tolist()), strict=True))
        classes = messages.event_classes
        if "name" in (classes.dtype.names or ()):
            names = zip(classes["guid"].tolist(), classes["name"].tolist(), strict=True)
            texts.update((guid, texts[name]) for guid, name in names if name in texts)


def _other_than_messages(frames: Frames) -> list[Frame]:
    return [frames[index] for index in np.flatnonzero(frames.types != PacketType.TIMELINE_MESSAGES.value).tolist()]
