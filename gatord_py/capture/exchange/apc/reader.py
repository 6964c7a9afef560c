"""Reading gatord's .apc folder, which holds each client's timeline packets, and all counters apart."""

import re
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from gatord_py import limits
from gatord_py.capture.exchange.apc import layout as apc
from gatord_py.capture.exchange.apc.layout import Cursor, FrameType
from gatord_py.capture.format.manifest import Manifest
from gatord_py.declared import CounterSet, Device, Metadata, Selection, plain
from gatord_py.errors import CaptureError, ProtocolError
from gatord_py.model import Counter, Stream, StreamInfo
from gatord_py.wire import StreamMetadata
from gatord_py.wire.framing import HEADER_BYTES, detect_order

_IN_MEMORY_BYTES = 4 << 20
_MOST_CORES = 256
_PERIOD_US = 10_000  # what Arm NN makes of the 1 ms that gatord always asks for
_TITLE = re.compile(r"(.*?)(?: \(([^()]*)\))?(?: \[([^\[\]]*)\])?", re.DOTALL)
_SHARED = plain(Metadata, StreamMetadata(0, software="gatord", process_name="counters of all processes"))

Sample = tuple[int, int, int, int]  # time, key, core, value


class Client:
    """One client's packets and counter samples. gatord may have stored its metadata late."""

    def __init__(self) -> None:
        self.head = b""
        self.pid: int | None = None
        self.counters: dict[int, Counter] = {}  # by key
        self.samples: list[Sample] = []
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
                    order = detect_order(packet)
                    self.head = packet
                    self.pid = StreamMetadata.parse(packet[HEADER_BYTES:], order).pid
                    return
        self._rest_size += self._rest.write(packet)

    def read(self, offset: int, size: int) -> bytes:
        if offset < len(self.head):
            return self.head[offset : offset + size]
        self._rest.seek(offset - len(self.head))
        return self._rest.read(size)

    def add_counters(self, stream: Stream) -> None:
        """Put the samples into the stream that was decoded from `read`."""
        if not self.size:
            stream.metadata = _SHARED
        if not self.samples:
            return
        times, keys, cores, values = np.array(self.samples, np.int64).T
        counters, uids = stream.counters, cores.copy()
        for key in dict.fromkeys(keys.tolist()):
            rows, first = keys == key, len(counters.by_uid)
            core_count = int(cores[rows].max()) + 1
            if first + core_count > limits.COUNTERS:
                raise CaptureError(f"the capture is over the limit of {limits.COUNTERS:,} counters")
            uids[rows] += first
            for core in range(core_count):
                counter = replace(self.counters[key], uid=first + core, core=core if core_count > 1 else None)
                counters.by_uid[counter.uid] = counter
        counters.selection = Selection(_PERIOD_US, tuple(counters.by_uid))
        counters.add_samples(times, uids, values)


def read(folder: Path) -> tuple[Manifest, list[Client]]:
    counters = _recorded_counters(folder)
    manifest, start = Manifest(), 0
    clients: dict[int, Client] = defaultdict(Client)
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
    shared = Client()
    for thread, values in samples.items():
        owner = streams[0] if len(streams) == 1 else by_pid.get(thread, shared)
        owner.counters = counters
        owner.samples += values
    if shared.samples:
        streams.append(shared)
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


def _samples(cursor: Cursor, start: int, counters: dict[int, Counter]) -> Iterator[tuple[int, Sample]]:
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


def _recorded_counters(folder: Path) -> dict[int, Counter]:
    """Arm NN's counters, by their key in the data file."""
    try:
        events: dict[tuple[str, str | None], Counter] = {}
        for number, category in enumerate(_xml(folder / "events.xml").iter("category"), 1):
            for event in category.iter("event"):
                slot = category.get("counter_set"), hex(int(event.get("event", "0"), 0))
                name = (slot[0], slot[1]) if slot[0] else (event.get("counter", ""), None)
                if name[0].startswith("ArmNN_"):
                    events[name] = _counter(event, category.get("name", ""), number)
        counters = {}
        for counter in _xml(folder / "captured.xml").iter("counter"):
            if (kind := counter.get("type", "")).startswith("ArmNN_"):
                in_set = kind.rstrip("0123456789"), hex(int(counter.get("event", "0"), 0))
                unnamed = Counter(0, kind)
                counters[int(counter.get("key", ""), 0)] = events.get((kind, None)) or events.get(in_set, unnamed)
    except ValueError as error:
        raise CaptureError(f"{folder} describes a counter with a bad number: {error}") from error
    return counters


def _counter(event: ElementTree.Element, title: str, category_number: int) -> Counter:
    parts = _TITLE.fullmatch(title)
    assert parts
    category, device, counter_set = parts.groups()
    multiplier = float(event.get("multiplier", 1))
    if not abs(multiplier) < limits.MULTIPLIER:
        raise ValueError(f"a multiplier is {multiplier}")
    return Counter(
        0,
        event.get("name", ""),
        category,
        description=event.get("description", ""),
        units=event.get("units") or None,
        absolute=event.get("class") == "absolute",
        step=event.get("class") == "incident",
        multiplier=multiplier,
        device=None if device is None else Device(category_number, device),
        counter_set=None if counter_set is None else CounterSet(category_number, counter_set),
    )
