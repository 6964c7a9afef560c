"""How clients before 20.08 differ on the wire."""

import re
from dataclasses import replace
from typing import Any

from gatord_py.declared import Category
from gatord_py.errors import UnsupportedClientError
from gatord_py.wire.counter_directory import CounterDirectory, DirectoryReader
from gatord_py.wire.fields import WORD, Order, Schema, parsing, u32
from gatord_py.wire.metadata import StreamMetadata
from gatord_py.wire.timeline_directory import STANDARD_DECLARATIONS, TimelineDirectory

_OLD_TYPES = {"declareEventClass": "p", "declareRelationship": "Ippp"}
_OLD_TIMELINE = TimelineDirectory(
    tuple(replace(each, types=_OLD_TYPES.get(each.name, each.types)) for each in STANDARD_DECLARATIONS),
    thread_id_size=8,
)


def is_old(metadata: StreamMetadata) -> bool:
    """Whether this client predates 20.08. Its software string cannot be trusted to tell."""
    return len(metadata.packet_versions) == 6


def assumed_timeline(metadata: StreamMetadata) -> TimelineDirectory:
    """The layouts of messages that come before, or without, a timeline directory."""
    if metadata.version >> 22 != 1 or re.match(r"Armnn 1\d\.\d\d", metadata.software):
        raise UnsupportedClientError(
            f"{metadata.software!r} (protocol {metadata.version_text}) cannot be decoded; "
            "gatord-py reads protocol 1.x from Arm NN 20.02 on",
            0,
        )
    return _OLD_TIMELINE if is_old(metadata) else TimelineDirectory()


def parse_counter_directory(body: bytes, order: Order, old_client: bool) -> CounterDirectory:
    """20.05 already has today's layout, in which the first table's offset is never 0."""
    if not old_client or any(body[WORD : 2 * WORD]):
        return CounterDirectory.parse(body, order)
    with parsing("the counter directory"):
        return replace(_OldReader(body, order).directory(), running_totals=True)


class _OldReader(DirectoryReader):
    """Offsets count from the end of what holds them, not from its start."""

    def base(self, start: int, schema: Schema) -> int:
        return start + int(schema.sizeof())

    def top_tables(self, tables: list[Any]) -> list[list[int]]:
        after_header = self.schemas.header.sizeof()
        pool = after_header + WORD * sum(table["count"] for table in tables)
        return [self.table(table, after_header, pool) for table in tables]

    def category(self, start: int) -> Category:
        # 20.02 has one more word in front. Without it the second word is the table's offset, 0.
        if self.read(u32(self.order), start + WORD):
            start += WORD
        record = self.read(self.schemas.category, start)
        base = self.base(start, self.schemas.category)
        counters = map(self.counter, self.table(record.counters, base, base))
        return Category(self.text(base + record.name), tuple(counters))
