"""Stream metadata: a client's first packet."""

from functools import cache

import construct as cs

from gatord_py.declared import Metadata
from gatord_py.errors import ProtocolError
from gatord_py.frozen import frozen
from gatord_py.wire.fields import C_STRING, LITTLE, Order, Schema, halves, parsing, u32
from gatord_py.wire.framing import MAGIC, TYPE_SHIFT, PacketType, build_packet

VERSION_1 = 1 << 22
_TEXTS = ("info", "hardware", "software", "process_name")
_TEXT_BYTES = 1024


@cache
def _fixed_part(order: Order) -> Schema:
    words = ("magic", "version", "max_body", "pid", *_TEXTS, "version_table", "reserved")
    return cs.Struct(*(name / u32(order) for name in words))


@cache
def _version_table(order: Order) -> Schema:
    entry = cs.Sequence(u32(order), u32(order))
    return cs.Struct(*halves(order, "count", "reserved"), "entries" / entry[cs.this.count])


_ARMNN_TYPES = [each for each in PacketType if each < PacketType.MEASUREMENTS]


@frozen
class StreamMetadata(Metadata):
    version: int = VERSION_1
    max_body: int = 4096
    packet_versions: tuple[tuple[int, int], ...] = tuple((t << TYPE_SHIFT, VERSION_1) for t in _ARMNN_TYPES)

    @property
    def version_text(self) -> str:
        return f"{self.version >> 22}.{self.version >> 12 & 0x3FF}.{self.version & 0xFFF}"

    @classmethod
    def parse(cls, body: bytes, order: Order) -> "StreamMetadata":
        with parsing("the stream metadata"):
            fixed = _fixed_part(order).parse(body)
            if fixed.magic != MAGIC:
                raise ProtocolError(f"the stream metadata has the wrong magic word, {fixed.magic:#x}")
            for name in _TEXTS:
                if fixed[name] > len(body):
                    raise ProtocolError(f"the stream metadata's {name} offset is past the end of the packet")
            texts = {name: C_STRING.parse(body[at : at + _TEXT_BYTES]) for name in _TEXTS if (at := fixed[name])}
            table = fixed.version_table
            entries = _version_table(order).parse(body[table:]).entries if table else []
        return cls(
            fixed.pid,
            version=fixed.version,
            max_body=fixed.max_body,
            packet_versions=tuple(map(tuple, entries)),
            **texts,
        )

    def build(self, order: Order = LITTLE) -> bytes:
        schema = _fixed_part(order)
        parts = {name: C_STRING.build(getattr(self, name)) for name in _TEXTS}
        parts["version_table"] = _version_table(order).build(
            {"count": len(self.packet_versions), "reserved": 0, "entries": self.packet_versions}
        )
        fixed = {"magic": MAGIC, "version": self.version, "max_body": self.max_body, "pid": self.pid}
        pool = b""
        for name, part in parts.items():
            fixed[name] = schema.sizeof() + len(pool)
            pool += part
        return build_packet(PacketType.STREAM_METADATA, schema.build(fixed | {"reserved": 0}) + pool, order)
