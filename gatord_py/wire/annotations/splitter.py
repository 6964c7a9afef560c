"""Cutting a connection's bytes into whole messages, without ever holding an image."""

import struct
from typing import NamedTuple

from gatord_py.errors import ProtocolError
from gatord_py.wire.annotations.schemas import GREETING, HEADER, OPENING, Kind, message

LONGEST_BODY = 32 << 10  # the library sends nothing longer, but for images
_HEADER = struct.Struct("<" + "".join(field.subcon.fmtstr[1] for field in HEADER.subcons))
_OPENING_BYTES: int = OPENING.sizeof()


class Opening(NamedTuple):
    thread: int
    pid: int


class Splitter:
    def __init__(self) -> None:
        self.opening: Opening | None = None
        self._rest = b""
        self._to_skip = 0

    def feed(self, chunk: bytes) -> tuple[bytes, list[int]]:
        """The messages that are now whole, and where each begins. Only a wrong opening raises `ProtocolError`."""
        data, skipped = self._rest + chunk[self._to_skip :], min(self._to_skip, len(chunk))
        self._to_skip -= skipped
        if not self.opening:
            data = self._after_opening(data)
            if not self.opening:
                self._rest = data
                return b"", []
        parts: list[bytes] = []
        starts: list[int] = []
        at = kept_from = removed = 0
        size, unpack, header_bytes, image = len(data), _HEADER.unpack_from, _HEADER.size, int(Kind.IMAGE)
        while at + header_bytes <= size:
            kind, length = unpack(data, at)
            end = at + header_bytes + length
            if kind == image or length > LONGEST_BODY:
                parts += [data[kept_from:at], message(Kind.SKIPPED, kind=kind, length=length)]
                starts.append(at - removed)
                removed += end - at - len(parts[-1])
                kept_from = end
            elif end <= size:
                starts.append(at - removed)
            else:
                break
            at = end
        self._rest, self._to_skip = data[at:], self._to_skip + max(at - size, 0)
        return b"".join([*parts, data[kept_from:at]]), starts

    def _after_opening(self, data: bytes) -> bytes:
        if not GREETING.startswith(said := data[: len(GREETING)]):
            raise ProtocolError(f"it opens with {said!r}, where gator's annotation library sends {GREETING!r}", 0)
        if len(data) < _OPENING_BYTES:
            return data
        fields = OPENING.parse(data)
        self.opening = Opening(fields.thread, fields.pid)
        return data[_OPENING_BYTES:]
