"""Reading gatord's .apc folder, by restating it as the streams that its clients sent."""

import re
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

from gatord_py import limits
from gatord_py.capture import apc
from gatord_py.capture.apc import Cursor, FrameType
from gatord_py.capture.manifest import Manifest
from gatord_py.errors import CaptureError, ProtocolError
from gatord_py.model import StreamInfo
from gatord_py.wire import (
    LITTLE,
    Category,
    CounterDirectory,
    CounterRecord,
    CounterSet,
    Device,
    Order,
    PeriodicCapture,
    PeriodicSelection,
    StreamMetadata,
)
from gatord_py.wire.framing import HEADER_BYTES, detect_order

_IN_MEMORY_BYTES = 4 << 20
_MOST_CORES = 256
_PERIOD_US = 10_000  # what Arm NN makes of the 1 ms that gatord always asks for
_TITLE = re.compile(r"(.*?)(?: \(([^()]*)\))?(?: \[([^\[\]]*)\])?", re.DOTALL)
_SHARED = StreamMetadata(0, software="gatord", process_name="counters of all processes")

Sample = tuple[int, int, int, int]  # time, key, core, value


class Rebuilt:
    """One client's stream. gatord may have stored its metadata late, and stores its counters apart."""

    def __init__(self) -> None:
        self.head = b""
        self.order: Order = LITTLE
        self.pid: int | None = None
        self._rest = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 - lives as long as this
        self._rest_size = 0
        weakref.finalize(self, self._rest.close)

    @property
    def size(self) -> int:
        return len(self.head) + self._rest_size

    def add(self, packet: bytes) -> None:
        if not self.head:
            with suppress(ProtocolError):
                if len(packet) > 2 * HEADER_BYTES:
                    self.order = detect_order(packet)
                    self.head = packet
                    self.pid = StreamMetadata.parse(packet[HEADER_BYTES:], self.order).pid
                    return
        self._rest_size += self._rest.write(packet)

    def read(self, offset: int, size: int) -> bytes:
        if offset < len(self.head):
            return self.head[offset : offset + size]
        self._rest.seek(offset - len(self.head))
        return self._rest.read(size)


@dataclass(frozen=True)
class _Described:
    category: str
    device: str | None
    counter_set: str | None
    record: CounterRecord


def read(folder: Path) -> tuple[Manifest, list[Rebuilt]]:
    counters = _recorded_counters(folder)
    manifest, start = Manifest(), 0
    clients: dict[int, Rebuilt] = defaultdict(Rebuilt)
    samples: dict[int, list[Sample]] = defaultdict(list)  # by thread
    offset = 0
    try:
        for offset, payload in _frames(folder / apc.DATA_NAME):  # noqa: B007 - named in the error
            cursor = Cursor(payload)
            kind = cursor.integer() if payload else None
            if kind == FrameType.EXTERNAL and (channel := cursor.integer()) <= apc.channel_of(0):
                if (packet := payload[cursor.at :]) not in (apc.CHANNEL_GREETING, b""):
                    clients[channel].add(packet)
            elif kind == FrameType.COUNTERS:
                for thread, sample in _samples(cursor, start, counters):
                    samples[thread].append(sample)
            elif kind == FrameType.SUMMARY and cursor.integer() == apc.SUMMARY_CODE:
                cursor.string()
                manifest.created, _, start = cursor.integer() / 1e9, cursor.integer(), cursor.integer()
    except ValueError as error:
        manifest.short = f"{apc.DATA_NAME} cannot be read past the frame at byte {offset}: {error}"
        if not clients:
            raise CaptureError(f"{folder}: {manifest.short}") from error

    streams = list(clients.values())
    by_pid = {stream.pid: stream for stream in reversed(streams)}
    owned: dict[Rebuilt | None, list[Sample]] = defaultdict(list)
    for thread, values in samples.items():
        owned[streams[0] if len(streams) == 1 else by_pid.get(thread)] += values
    for stream, values in owned.items():
        if stream is None:
            streams.append(stream := Rebuilt())
            stream.add(_SHARED.build())
        _add_counters(stream, counters, values)
    manifest.streams = [StreamInfo("apc", file=apc.DATA_NAME, short=manifest.short) for _ in streams]
    return manifest, streams


def _frames(path: Path) -> Iterator[tuple[int, bytes]]:
    size, offset = path.stat().st_size, 0
    with path.open("rb") as file:
        while prefix := file.read(apc.LENGTH_BYTES):
            length = int.from_bytes(prefix, "little")
            if offset + apc.LENGTH_BYTES + length > size:
                yield offset, b""
                raise ValueError("the file is cut short")
            yield offset, file.read(length)
            offset += apc.LENGTH_BYTES + length


def _samples(cursor: Cursor, start: int, counters: dict[int, _Described]) -> Iterator[tuple[int, Sample]]:
    state = {apc.TIME_KEY: 0, apc.THREAD_KEY: 0, apc.CORE_KEY: cursor.integer()}
    for key, value in cursor.pairs():
        if key in state:
            state[key] = value
        elif key in counters:
            time, core = start + state[apc.TIME_KEY], state[apc.CORE_KEY]
            if not (0 <= time < 1 << 63 and 0 <= core < _MOST_CORES and -(1 << 31) <= value < 1 << 32):
                raise ValueError("a counter's time, core or value is out of range")
            yield state[apc.THREAD_KEY], (time, key, core, value & 0xFFFFFFFF)


def _xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot() if path.exists() else ElementTree.Element("absent")
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise CaptureError(f"{path} is not valid XML: {error}") from error


def _recorded_counters(folder: Path) -> dict[int, _Described]:
    """Arm NN's counters, by their key in the data file."""
    try:
        events: dict[tuple[str, str | None], _Described] = {}
        for category in _xml(folder / "events.xml").iter("category"):
            title = _TITLE.fullmatch(category.get("name", ""))
            assert title
            for event in category.iter("event"):
                slot = category.get("counter_set"), hex(int(event.get("event", "0"), 0))
                name = (slot[0], slot[1]) if slot[0] else (event.get("counter", ""), None)
                if name[0].startswith("ArmNN_"):
                    events[name] = _Described(title[1], title[2], title[3], _record(event))
        counters = {}
        for counter in _xml(folder / "captured.xml").iter("counter"):
            if (kind := counter.get("type", "")).startswith("ArmNN_"):
                in_set = kind.rstrip("0123456789"), hex(int(counter.get("event", "0"), 0))
                unnamed = _Described("", None, None, CounterRecord(0, 0, kind))
                counters[int(counter.get("key", ""), 0)] = events.get((kind, None)) or events.get(in_set, unnamed)
    except ValueError as error:
        raise CaptureError(f"{folder} describes a counter with a bad number: {error}") from error
    return counters


def _record(event: ElementTree.Element) -> CounterRecord:
    kind = event.get("class")
    name, description, units = event.get("name", ""), event.get("description", ""), event.get("units")
    multiplier = float(event.get("multiplier", 1))
    return CounterRecord(0, 0, name, description, units or None, kind == "absolute", kind == "incident", multiplier)


def _add_counters(stream: Rebuilt, counters: dict[int, _Described], samples: list[Sample]) -> None:
    cores: dict[int, int] = {}
    for _, key, core, _ in samples:
        cores[key] = max(cores.get(key, 0), core + 1)
    if sum(cores.values()) > limits.COUNTERS:
        raise CaptureError(f"the capture is over the limit of {limits.COUNTERS:,} counters")
    devices: dict[str | None, int] = {None: 0}
    counter_sets: dict[str | None, int] = {None: 0}
    categories: dict[str, list[CounterRecord]] = defaultdict(list)
    uids, uid = {}, 0
    for key, count in cores.items():
        each, uids[key] = counters[key], uid
        device = devices.setdefault(each.device, len(devices))
        group = counter_sets.setdefault(each.counter_set, len(counter_sets))
        categories[each.category].append(
            replace(each.record, uid=uid, max_uid=uid + count - 1, device=device, counter_set=group)
        )
        uid += count
    directory = CounterDirectory(
        tuple(Device(uid, name) for name, uid in devices.items() if name is not None),
        tuple(CounterSet(uid, name) for name, uid in counter_sets.items() if name is not None),
        tuple(Category(name, tuple(records)) for name, records in categories.items()),
    )
    stream.add(directory.build(stream.order))
    stream.add(PeriodicSelection(_PERIOD_US, tuple(range(uid))).build(stream.order))
    for time, together in groupby(samples, key=lambda sample: sample[0]):
        values = tuple((uids[key] + core, value) for _, key, core, value in together)
        stream.add(PeriodicCapture(time, values).build(stream.order))
