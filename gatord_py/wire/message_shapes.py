"""Finding where the messages of many timeline packets start.

Clients repeat a few shapes of packet, so each shape is walked once, and every other packet of that
length is confirmed against it with one gather.
"""

import struct
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gatord_py.errors import ProtocolError
from gatord_py.wire.fields import WORD, Buffer, Offsets, gather_words
from gatord_py.wire.messages import MessageCodec

# Bounds on the remembered shapes, which keep the cost linear when packets all differ.
_SHAPES_PER_LENGTH = 12
_REMEMBERED_BYTES = 2 << 20


class Located(NamedTuple):
    starts: dict[int, Offsets]  # by message id, rising
    fault: ProtocolError | None  # the first malformed message; `starts` ends with the packet before it


class _Shape:
    """Where one packet's messages start, and the words (ids, string lengths) that put them there."""

    def __init__(self, starts: dict[int, list[int]], places: list[int], words: list[int]) -> None:
        self.starts = {message_id: np.array(offsets, np.int64) for message_id, offsets in starts.items()}
        self.places = np.array(places, np.intp) // WORD
        self.words = np.array(words, np.uint32)


class MessageLocator:
    def __init__(self, codec: MessageCodec) -> None:
        self.codec = codec
        self._word = struct.Struct(f"{codec.order}I")
        self._shapes: dict[int, list[_Shape]] = {}
        self._remembered = 0

    def locate(self, data: Buffer, bodies: Offsets, lengths: Offsets) -> Located:
        """Find the messages of the packet bodies at these offsets."""
        found: dict[int, list[Offsets]] = defaultdict(list)
        faults: list[ProtocolError] = []
        by_length = np.argsort(lengths, kind="stable")
        sorted_bodies, sorted_lengths = bodies[by_length], lengths[by_length]
        edges = np.flatnonzero(sorted_lengths[1:] != sorted_lengths[:-1]) + 1
        for first, last in pairwise([0, *edges.tolist(), len(bodies)] if len(bodies) else []):
            try:
                self._locate(data, sorted_bodies[first:last], int(sorted_lengths[first]), found)
            except ProtocolError as fault:
                faults.append(fault)
        if faults:
            first_fault = min(faults, key=lambda fault: fault.offset or 0)
            sound = bodies + lengths <= (first_fault.offset or 0)
            return Located(self.locate(data, bodies[sound], lengths[sound]).starts, first_fault)
        # Each part is in order already, which a merging sort makes use of.
        return Located({key: np.sort(np.concatenate(parts), kind="stable") for key, parts in found.items()}, None)

    def _locate(self, data: Buffer, bodies: Offsets, length: int, found: dict[int, list[Offsets]]) -> None:
        """Add the message offsets of packets that all have this length."""
        # A row of words for each packet. One with bytes left over matches no shape, and fails its walk.
        words = gather_words(data, bodies, length // WORD, self.codec.order)
        known, used = self._shapes.get(length, []), list[_Shape]()
        fresh = 0
        untried = iter(known)
        while len(bodies):
            shape = next(untried, None)
            if shape is None:
                shape = self._walk(data, int(bodies[0]), length)
                fresh += 1
            if fresh > _SHAPES_PER_LENGTH:
                matched, bodies = bodies[:1], bodies[1:]
            else:
                matches = (words.take(shape.places, axis=1) == shape.words).all(axis=1)
                if not matches.any():
                    continue
                matched, bodies, words = bodies[matches], bodies[~matches], words[~matches]
                used.append(shape)
            for message_id, starts in shape.starts.items():
                found[message_id].append((matched[:, None] + starts).ravel())
        self._remembered += min(fresh, _SHAPES_PER_LENGTH) * length
        if self._remembered > _REMEMBERED_BYTES:
            self._shapes, self._remembered = {}, 0
        else:
            self._shapes[length] = list(dict.fromkeys(used + known))[:_SHAPES_PER_LENGTH]

    def _walk(self, data: Buffer, body: int, length: int) -> _Shape:
        starts: dict[int, list[int]] = defaultdict(list)
        places, words = [], []
        packet, unpack = data[body : body + length], self._word.unpack_from
        at = start = 0
        try:
            while at < length:
                start = at
                (message_id,) = unpack(packet, at)
                runs = self.codec.layout(message_id).runs
                starts[message_id].append(at)
                places.append(at)
                words.append(message_id)
                at += runs[0]
                for run in runs[1:]:
                    (text_bytes,) = unpack(packet, at)
                    places.append(at)
                    words.append(text_bytes)
                    at += WORD + text_bytes + -text_bytes % WORD + run
        except ProtocolError as error:
            raise ProtocolError(error.cause, body + start) from None
        except struct.error:
            at = length + 1
        if at > length:
            raise ProtocolError("a timeline message runs past the end of its packet", body + start)
        return _Shape(starts, places, words)
