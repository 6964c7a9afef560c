"""Parsing many messages of one kind at once, field by field, as their schema says."""

import numpy as np
from numpy.typing import NDArray

from gatord_py.wire.annotations.schemas import COLOUR, LONGEST_NUMBER, NUMBER, NUMBERS, TEXT
from gatord_py.wire.fields import Offsets, Schema

Columns = dict[str, NDArray[np.int64]]


class Bodies:
    """The bytes that messages lie in."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.bytes = np.frombuffer(data + bytes(LONGEST_NUMBER + 1), np.uint8)
        self._last_bytes = np.flatnonzero(self.bytes < 0x80)  # of numbers, if they lie in any
        self._texts: dict[bytes, int] = {b"": 0}

    @property
    def texts(self) -> list[str]:
        """What the `text` columns index. The first is empty."""
        return list(map(TEXT.parse, self._texts))

    def columns(self, schema: Schema, starts: Offsets, ends: Offsets) -> tuple[Columns, NDArray[np.bool_]]:
        """The numbers and the text of these bodies, and which of them hold all their fields."""
        columns: Columns = {}
        at, whole = starts, np.ones(len(starts), bool)
        for field in schema.subcons:
            if field.subcon is NUMBER:
                columns[field.name], at = self._numbers(at)
            elif field.subcon is NUMBERS:
                counts, at = self._numbers(at)
                at = np.where(counts > 0, self._after_numbers(at, counts.clip(1, len(self.data))), at)
            elif field.subcon is COLOUR:
                at = at + COLOUR.sizeof()
            else:
                texts, data, places = self._texts, self.data, zip(at.tolist(), ends.tolist(), strict=True)
                columns[field.name] = np.array([texts.setdefault(data[a:b], len(texts)) for a, b in places], np.int64)
            whole &= at <= ends
            at = np.minimum(at, ends)
        return columns, whole

    def _after_numbers(self, at: Offsets, counts: Offsets | int) -> Offsets:
        after: Offsets = self._last_bytes.take(np.searchsorted(self._last_bytes, at) + counts - 1, mode="clip") + 1
        return after

    def _numbers(self, at: Offsets) -> tuple[NDArray[np.int64], Offsets]:
        after = self._after_numbers(at, 1)
        sizes = np.minimum(after - at, LONGEST_NUMBER)
        values = np.zeros(len(at), np.int64)
        for place in range(int(sizes.max())):
            values |= (self.bytes[at + place] & 0x7F).astype(np.int64) * (place < sizes) << 7 * place
        spare_bits = (64 - 7 * sizes).clip(0)
        return values << spare_bits >> spare_bits, after  # the shifts spread the sign
