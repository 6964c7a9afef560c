"""The layout of each annotation message.

A thread's connection is an OPENING and then messages. A capture keeps one stream of the same form for each process,
in which the kinds from 128 up, which are ours, say whose messages follow and what was left out.
"""

from enum import IntEnum
from itertools import count
from typing import IO

import construct as cs

from gatord_py.wire.fields import C_STRING, LITTLE, Schema, u32, unsigned

GREETING = b"ANNOTATE 5\n"
LONGEST_NUMBER = 10  # bytes


class Kind(IntEnum):
    TEXT = 1
    COLOURED_TEXT = 2
    CHANNEL_NAME = 3
    GROUP_NAME = 4
    IMAGE = 5
    MARKER = 6
    COLOURED_MARKER = 7
    COUNTER = 8
    COUNTER_VALUE = 9
    ACTIVITY_SWITCH = 10
    TRACK = 11
    JOB = 12
    VIEW_NAME = 13
    JOB_START = 14
    JOB_DEPENDENCIES = 15
    JOB_STOP = 16
    THREAD = 128  # the messages that follow are this thread's
    SKIPPED = 129  # in place of an image, or of a message that is too long
    DROPPED = 130  # in place of messages that there was no room for


class _Number(cs.Construct):  # type: ignore[misc]
    """Signed LEB128. construct's own VarInt is unsigned, and its ZigZag is another encoding."""

    def _parse(self, stream: IO[bytes], _: object, path: str) -> int:
        value = 0
        for place in range(LONGEST_NUMBER):
            byte: int = cs.stream_read(stream, 1, path)[0]
            value |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                return value - ((byte & 0x40) << 7 * place + 1)
        raise cs.IntegerError("a number has no end", path=path)

    def _build(self, value: int, stream: IO[bytes], _: object, __: str) -> int:
        size = next(size for size in count(1) if value >> 7 * size - 1 in (0, -1))
        stream.write(bytes(value >> 7 * place & 0x7F | 0x80 * (place < size - 1) for place in range(size)))
        return value


NUMBER = _Number()  # a time is one: ns of CLOCK_MONOTONIC_RAW
NUMBERS = cs.PrefixedArray(NUMBER, NUMBER)
COLOUR = cs.Default(cs.Bytes(4), bytes(4))
TEXT = cs.ExprAdapter(cs.GreedyBytes, lambda data, _: data.decode(errors="replace"), lambda text, _: text.encode())
_STRING = cs.NullTerminated(C_STRING)
_U8, _U32 = unsigned(LITTLE, 1), u32(LITTLE)


def _numbers(names: str) -> list[Schema]:
    return [name / NUMBER for name in names.split()]


OPENING = cs.Struct("greeting" / cs.Const(GREETING), "thread" / _U32, "pid" / _U32, "flag" / cs.Default(_U8, 0))
HEADER = cs.Struct("kind" / _U8, "length" / _U32)

BODIES: dict[Kind, Schema] = {
    Kind.TEXT: cs.Struct(*_numbers("time channel"), "text" / TEXT),
    Kind.COLOURED_TEXT: cs.Struct(*_numbers("time channel"), "colour" / COLOUR, "text" / TEXT),
    Kind.CHANNEL_NAME: cs.Struct(*_numbers("time channel group"), "text" / TEXT),
    Kind.GROUP_NAME: cs.Struct(*_numbers("time group"), "text" / TEXT),
    Kind.MARKER: cs.Struct("time" / NUMBER, "text" / TEXT),
    Kind.COLOURED_MARKER: cs.Struct("time" / NUMBER, "colour" / COLOUR, "text" / TEXT),
    Kind.COUNTER: cs.Struct(
        *_numbers("id per_core counter_class display modifier composition rendering"),
        *_numbers("average_selection average_cores percentage activity_count cores"),
        "colour" / COLOUR,
        "activities" / cs.Array(cs.this.activity_count, cs.Struct("name" / _STRING, "colour" / COLOUR)),
        *(name / _STRING for name in ("title", "name", "units")),
        "description" / TEXT,
    ),
    Kind.COUNTER_VALUE: cs.Struct(*_numbers("time core id value")),
    Kind.ACTIVITY_SWITCH: cs.Struct(*_numbers("time core id value subject")),
    Kind.TRACK: cs.Struct(*_numbers("view track parent"), "text" / TEXT),
    Kind.JOB: cs.Struct(
        *_numbers("view job track time duration"),
        "colour" / COLOUR,
        "main_dependency" / NUMBER,
        "dependencies" / NUMBERS,
        "text" / TEXT,
    ),
    Kind.VIEW_NAME: cs.Struct("view" / NUMBER, "text" / TEXT),
    Kind.JOB_START: cs.Struct(*_numbers("view job track time"), "colour" / COLOUR, "text" / TEXT),
    Kind.JOB_DEPENDENCIES: cs.Struct(*_numbers("view job time main_dependency"), "dependencies" / NUMBERS),
    Kind.JOB_STOP: cs.Struct(*_numbers("view job time")),
    Kind.THREAD: cs.Struct("id" / NUMBER),
    Kind.SKIPPED: cs.Struct(*_numbers("kind length")),
    Kind.DROPPED: cs.Struct("messages" / NUMBER),
}


def message(kind: Kind, /, **fields: object) -> bytes:
    body = BODIES[kind].build(fields)
    return bytes(HEADER.build({"kind": kind, "length": len(body)}) + body)
