"""The counter directory: which devices, counter sets, categories and counters a client has."""

import io
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import Any

import construct as cs

from gatord_py import limits
from gatord_py.declared import Category, CounterRecord, CounterSet, Device, Directory
from gatord_py.errors import ProtocolError
from gatord_py.wire.fields import LITTLE, WORD, Order, Schema, halves, parsing, string, u32
from gatord_py.wire.framing import PacketType, build_packet

_TABLES = ("devices", "counter_sets", "categories")
_RESERVED = {"reserved": 0}


class Schemas:
    """The fixed part of each record. Text and table fields hold offsets."""

    def __init__(self, order: Order) -> None:
        word = u32(order)
        table = cs.Struct(*halves(order, "count", "reserved"), "offset" / word)
        self.header = cs.Struct(*(name / table for name in _TABLES))
        self.group = cs.Struct(*halves(order, "uid", "size"), "name" / word)
        self.category = cs.Struct("counters" / table, "name" / word)
        self.counter = cs.Struct(
            *halves(order, "max_uid", "uid"),
            *halves(order, "device", "counter_set"),
            *halves(order, "absolute", "step"),
            "multiplier" / cs.FormatField(order, "d"),
            "name" / word,
            "description" / word,
            "units" / word,
        )


schemas = cache(Schemas)


class CounterDirectory(Directory):
    @classmethod
    def parse(cls, body: bytes, order: Order) -> "CounterDirectory":
        with parsing("the counter directory"):
            return DirectoryReader(body, order).directory()

    def build(self, order: Order = LITTLE) -> bytes:
        schema = schemas(order)

        def group(uid: int, size: int, name: str) -> bytes:
            return _record(schema.group, {"uid": uid, "size": size}, {"name": name}, order)

        tables = (
            [group(device.uid, device.cores, device.name) for device in self.devices],
            [group(each.uid, each.count, each.name) for each in self.counter_sets],
            [_category(category, order) for category in self.categories],
        )
        header, pool = {}, b""
        for name, records in zip(_TABLES, tables, strict=True):
            header[name] = {"count": len(records), "offset": schema.header.sizeof() + len(pool)} | _RESERVED
            pool += _table(records, order)
        return build_packet(PacketType.COUNTER_DIRECTORY, schema.header.build(header) + pool, order)


def _record(schema: Schema, fields: dict[str, Any], texts: dict[str, str | None], order: Order) -> bytes:
    offsets, pool = {}, b""
    for name, text in texts.items():
        offsets[name] = 0 if text is None else schema.sizeof() + len(pool)
        pool += b"" if text is None else string(order).build(text)
    return bytes(schema.build(fields | offsets)) + pool


def _table(records: Sequence[bytes], order: Order) -> bytes:
    offsets = list(accumulate(map(len, records), initial=WORD * len(records)))[:-1]
    return b"".join([*map(u32(order).build, offsets), *records])


def _category(category: Category, order: Order) -> bytes:
    schema = schemas(order)
    records = [
        _record(schema.counter, vars(c), {"name": c.name, "description": c.description, "units": c.units}, order)
        for c in category.counters
    ]
    after_name = schema.category.sizeof() + len(string(order).build(category.name))
    fields = {"counters": {"count": len(records), "offset": after_name} | _RESERVED}
    return _record(schema.category, fields, {"name": category.name}, order) + _table(records, order)


class DirectoryReader:
    """Follows a directory's offsets, at a cost bounded by the packet's size."""

    def __init__(self, body: bytes, order: Order) -> None:
        self.order = order
        self.schemas = schemas(order)
        self._body = io.BytesIO(body)
        # Records may share a string, but offsets that overlap wholesale would multiply the work.
        self._budget = 2 * len(body)
        self._uids: set[int] = set()

    def read(self, schema: Schema, offset: int) -> Any:
        self._body.seek(offset)
        value = schema.parse_stream(self._body)
        self._budget -= self._body.tell() - offset
        if self._budget < 0:
            raise ProtocolError("the counter directory is malformed: its offsets overlap or loop")
        return value

    def text(self, offset: int) -> str:
        return str(self.read(string(self.order), offset))

    def base(self, start: int, schema: Schema) -> int:
        """What the offsets in a record count from."""
        return start

    def table(self, table: Any, base: int, pool: int | None = None) -> list[int]:
        """Where each of a table's records starts. Entries count from `pool`, or else from the table."""
        if table["count"] > limits.COUNTERS:
            raise ProtocolError(f"a counter directory table is over the limit of {limits.COUNTERS:,} records")
        start = base + table.offset
        entries = self.read(u32(self.order)[table["count"]], start)
        return [(start if pool is None else pool) + entry for entry in entries]

    def top_tables(self, tables: list[Any]) -> list[list[int]]:
        return [self.table(table, 0) for table in tables]

    def directory(self) -> CounterDirectory:
        header = self.read(self.schemas.header, 0)
        devices, counter_sets, categories = self.top_tables([header[name] for name in _TABLES])
        return CounterDirectory(
            tuple(Device(*self.group(start)) for start in devices),
            tuple(CounterSet(*self.group(start)) for start in counter_sets),
            tuple(map(self.category, categories)),
        )

    def group(self, start: int) -> tuple[int, str, int]:
        record = self.read(self.schemas.group, start)
        return record.uid, self.text(self.base(start, self.schemas.group) + record.name), record.size

    def category(self, start: int) -> Category:
        record = self.read(self.schemas.category, start)
        counters = map(self.counter, self.table(record.counters, start))
        return Category(self.text(start + record.name), tuple(counters))

    def counter(self, start: int) -> CounterRecord:
        record = self.read(self.schemas.counter, start)
        base = self.base(start, self.schemas.counter)
        counter = CounterRecord(
            record.uid,
            record.max_uid,
            self.text(base + record.name),
            self.text(base + record.description),
            self.text(base + record.units) if record.units else None,
            bool(record.absolute),
            bool(record.step),
            record.multiplier,
            record.device,
            record.counter_set,
        )
        if not abs(counter.multiplier) < limits.MULTIPLIER:
            raise ProtocolError(f"counter {counter.uid} has the multiplier {counter.multiplier}")
        if not self._uids.isdisjoint(counter.uids):
            raise ProtocolError(f"the counter directory's records overlap: uid {counter.uid} is there twice")
        self._uids.update(counter.uids)
        if len(self._uids) > limits.COUNTERS:
            raise ProtocolError(f"the counter directory is over the limit of {limits.COUNTERS:,} counters")
        return counter
