"""gatord's .apc folder: what its reader and its writer share."""

from collections.abc import Iterator
from enum import IntEnum

DATA_NAME = "0000000000"
CHANNEL_GREETING = b"ARMNN_V1\n"
CANARY = b"1\n2\r\n3\r4\n\r5"
LENGTH_BYTES = 4
SUMMARY_CODE = 1
# Keys of a counters frame that set its state. Any other is a counter's.
TIME_KEY, THREAD_KEY, CORE_KEY = range(3)
_LONGEST_INT = 10


class FrameType(IntEnum):
    SUMMARY = 1
    COUNTERS = 5
    EXTERNAL = 10


def channel_of(connection: int) -> int:
    return -2 - connection


def pack(*values: int | bytes) -> bytes:
    """Integers as signed LEB128, and strings after their length."""
    out = bytearray()
    for value in values:
        number = value if isinstance(value, int) else len(value)
        while not -64 <= number < 64:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number & 0x7F)
        if isinstance(value, bytes):
            out += value
    return bytes(out)


def frame(payload: bytes) -> bytes:
    return len(payload).to_bytes(LENGTH_BYTES, "little") + payload


class Cursor:
    """Reads a payload. Raises `ValueError` where it is malformed."""

    def __init__(self, payload: bytes) -> None:
        self.payload = payload
        self.at = 0

    def integer(self) -> int:
        number = 0
        for index, byte in enumerate(self.payload[self.at : self.at + _LONGEST_INT]):
            number |= (byte & 0x7F) << 7 * index
            if byte < 0x80:
                self.at += index + 1
                return number - (1 << 7 * index + 7) if byte & 0x40 else number
        raise ValueError("an integer runs past the end of its frame")

    def string(self) -> bytes:
        length = self.integer()
        if not 0 <= length <= len(self.payload) - self.at:
            raise ValueError("a string runs past the end of its frame")
        self.at += length
        return self.payload[self.at - length : self.at]

    def pairs(self) -> Iterator[tuple[int, int]]:
        while self.at < len(self.payload):
            yield self.integer(), self.integer()
