"""The timeline directory: how a client lays out each kind of message."""

from functools import cache

import construct as cs

from gatord_py import limits
from gatord_py.errors import ProtocolError
from gatord_py.frozen import frozen
from gatord_py.wire.fields import LITTLE, WORD, Order, Schema, parsing, string, u32
from gatord_py.wire.framing import PacketType, build_packet

_TEXTS = ("name", "display_name", "types", "arguments")


@frozen
class Declaration:
    id: int
    name: str
    display_name: str
    types: str  # a letter an argument: p pointer, s string, I u32, @ time, t thread id
    arguments: str


STANDARD_DECLARATIONS = (
    Declaration(0, "declareLabel", "declare label", "ps", "guid,value"),
    Declaration(1, "declareEntity", "declare entity", "p", "guid"),
    Declaration(2, "declareEventClass", "declare event class", "pp", "guid,nameGuid"),
    Declaration(
        3,
        "declareRelationship",
        "declare relationship",
        "Ipppp",
        "relationshipType,relationshipGuid,headGuid,tailGuid,attributeGuid",
    ),
    Declaration(4, "declareEvent", "declare event", "@tp", "timestamp,threadId,eventGuid"),
)


@cache
def _schema(order: Order) -> Schema:
    def within_limit(context: cs.Container) -> bool:
        if context["count"] > limits.DECLARATIONS:
            raise ProtocolError(f"the timeline directory is over the limit of {limits.DECLARATIONS} messages")
        return True

    declaration = cs.Struct("id" / u32(order), *(name / string(order) for name in _TEXTS))
    return cs.Struct(
        "stream_version" / cs.Byte,
        "pointer_size" / cs.Byte,
        "thread_id_size" / cs.Byte,
        "count" / u32(order),
        cs.Check(within_limit),
        "declarations" / declaration[cs.this["count"]],
    )


@frozen
class TimelineDirectory:
    """The defaults are what Arm NN has declared since 20.08."""

    declarations: tuple[Declaration, ...] = STANDARD_DECLARATIONS
    stream_version: int = 4
    pointer_size: int = 8
    thread_id_size: int = 4

    @classmethod
    def parse(cls, body: bytes, order: Order) -> "TimelineDirectory":
        with parsing("the timeline directory"):
            # Arm NN leaves off the last string's NUL and padding.
            parsed = _schema(order).parse(body + bytes(WORD))
        declarations = tuple(Declaration(d.id, *(d[name] for name in _TEXTS)) for d in parsed.declarations)
        return cls(declarations, parsed.stream_version, parsed.pointer_size, parsed.thread_id_size)

    def build(self, order: Order = LITTLE, sequence: int | None = None) -> bytes:
        declarations = [vars(declaration) for declaration in self.declarations]
        body = _schema(order).build(vars(self) | {"count": len(declarations), "declarations": declarations})
        return build_packet(PacketType.TIMELINE_DIRECTORY, body, order, sequence)
