"""What a board's agent and gatord-py say to each other. native/agent/frames.h has the same layouts, and their use."""

import struct
from collections.abc import Iterator
from enum import IntEnum, IntFlag

import construct as cs

from gatord_py.errors import ProtocolError
from gatord_py.wire.fields import Schema

GREETING = b"\ngatord-py agent\n"
LARGEST_BODY = 1 << 20
# In a pattern of files, these stand for the rest of a name, and for the pid of each client.
ANY_ENDING, EACH_CLIENT = "\x01", "\x02"
MOST_CORES = 1024


class Kind(IntEnum):
    DATA = 1
    CLOSE = 2
    # To the agent.
    PING = 10
    LISTEN = 11
    START = 12
    SIGNAL = 13
    READ = 14
    PAUSE = 15
    RELEASE = 16
    COLLECT = 17
    # From the agent.
    HELLO = 30
    DONE = 31
    CLOCKS = 32
    OPENED = 33
    EXITED = 34
    FILES = 35
    DROPPED = 36


class Manner(IntEnum):
    """How a listener's clients are carried."""

    BYTES = 0
    PACKETS = 1
    RINGS = 2


class StartFlags(IntFlag):
    WITH_INPUT = 1
    OUTPUT_IS_TERMINAL = 2
    ERRORS_ARE_TERMINAL = 4
    ERRORS_JOIN_OUTPUT = 8


class Scope(IntEnum):
    """Who gets a signal."""

    PROCESS = 0
    GROUP = 1
    EVERYTHING = 2


_U32 = cs.Int32ul
_STRINGS = cs.ExprAdapter(
    cs.GreedyBytes, lambda data, _: data.split(b"\0")[:-1], lambda strings, _: b"".join(s + b"\0" for s in strings)
)

HEADER = cs.Struct("kind" / _U32, "channel" / _U32, "length" / _U32)
PING = PAUSE = _U32
LISTEN = cs.Struct("manner" / _U32, "name_length" / _U32, "name" / cs.Bytes(108), "farewell" / cs.GreedyBytes)
START = cs.Struct(
    "flags" / _U32,
    "argument_count" / _U32,
    "rows" / cs.Int16ul,
    "columns" / cs.Int16ul,
    "cores" / cs.BytesInteger(MOST_CORES // 8, swapped=True),
    "strings" / _STRINGS,
)
SIGNAL = cs.Struct("process" / _U32, "number" / _U32, "scope" / _U32)
READ = cs.Struct("period_ms" / _U32, "rest_factor" / _U32, "only_programs" / _U32, "patterns" / _STRINGS)

HELLO = cs.Struct("pid" / _U32, "page_bytes" / _U32, "ticks_a_second" / _U32, "environment" / _STRINGS)
DONE = cs.Int32sl
CLOCKS = cs.Struct("monotonic" / cs.Int64sl, "raw" / cs.Int64sl, "boot" / cs.Int64sl)
OPENED = cs.Struct("listener" / _U32, "pid" / _U32)
EXITED = cs.Struct(
    "wait_status" / cs.Int64ul, "duration_ns" / cs.Int64ul, "cpu_us" / cs.Int64ul, "peak_kilobytes" / cs.Int64ul
)
FILES = cs.Struct("monotonic" / cs.Int64sl)
FILE = cs.Struct("path_length" / _U32, "length" / _U32)
DROPPED = cs.Int64ul


def _compiled(schema: Schema) -> struct.Struct:
    """For the layouts that come many times a second."""
    return struct.Struct("<" + "".join(field.subcon.fmtstr[1:] for field in schema.subcons))


_HEADER, _FILES, _FILE = map(_compiled, (HEADER, FILES, FILE))
_KINDS = {kind.value: kind for kind in Kind}


def build_frame(kind: Kind, channel: int, body: bytes = b"") -> bytes:
    return _HEADER.pack(kind, channel, len(body)) + body


def parse_files(body: bytes) -> tuple[int, dict[bytes, bytes]]:
    """When they were read, on the board's CLOCK_MONOTONIC, and each file's contents by its path."""
    files, at = {}, _FILES.size
    try:
        while at < len(body):
            path_length, length = _FILE.unpack_from(body, at)
            contents = at + _FILE.size + path_length
            files[body[contents - path_length : contents]] = body[contents : (at := contents + length)]
        return _FILES.unpack_from(body)[0], files
    except struct.error as error:
        raise ProtocolError("a reading of files is cut short") from error


class FrameReader:
    """Cuts the agent's output, from after its greeting, into frames."""

    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, data: bytes) -> Iterator[tuple[Kind, int, bytes]]:
        """Each whole frame's kind, channel and body."""
        self._held += data
        while len(self._held) >= _HEADER.size:
            kind, channel, length = _HEADER.unpack_from(self._held)
            if kind not in _KINDS or length > LARGEST_BODY:
                raise ProtocolError(f"{bytes(self._held[:40])!r} is not one of the agent's frames")
            if len(self._held) < (end := _HEADER.size + length):
                return
            body = bytes(memoryview(self._held)[_HEADER.size : end])
            del self._held[:end]
            yield _KINDS[kind], channel, body
