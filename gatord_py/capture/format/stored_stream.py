"""One stream's segments: what they cover, and the stream that they describe."""

import resource
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar
from weakref import WeakSet

from gatord_py.capture.format import plain_data
from gatord_py.capture.format.layout import StreamFiles
from gatord_py.capture.format.parts import COUNTERS, INFO, MACHINE
from gatord_py.capture.format.segment import TablePath
from gatord_py.capture.format.segment_file import ChangedError, SegmentFile, StoredRows, StoredSegment
from gatord_py.model import Entity, Machine, Network, Process, Stream, StreamInfo
from gatord_py.model.clock import Clock
from gatord_py.model.window.ranges import Range, coalesced, spanning

T = TypeVar("T")
Blocks = dict[TablePath, list[StoredRows]]

_open_files: WeakSet[SegmentFile] = WeakSet()


def _most_open() -> int:
    """Most descriptors are left for the rest of the process, which may be the server itself."""
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 5


class StoredStream:
    """Making one reads only the summaries. Damage is noted as it is met, and the rest is read without it."""

    def __init__(self, files: StreamFiles, *, changing: bool = False) -> None:
        """`changing` says that a server is recording to the capture."""
        self.files: list[SegmentFile] = []
        self._first_path = next((each.path for each in files.segments if each.position == 1), None)
        for listed in files.segments:
            # A server rotates away the oldest files, which come first, and merges a stream's newest.
            most_open = _most_open() * (2 if listed in files.segments[-2:] else 1)
            try:
                self.files.append(file := SegmentFile(listed.path, hold=changing and len(_open_files) < most_open))
            except FileNotFoundError:
                if self.files:
                    raise ChangedError(listed.path) from None
                continue  # it has just been rotated away
            if file.is_open:
                _open_files.add(file)
        self.segments = [segment for file in self.files for segment in file.segments]
        self._read: dict[StoredSegment, tuple[dict[str, Any], list[StoredRows]]] = {}

    @property
    def damaged_files(self) -> list[str]:
        return [
            each.path.name for each in self.files if each.damaged or (each.cut_short and each is not self.files[-1])
        ]

    @property
    def has_first_file(self) -> bool:
        return bool(self.files) and self.files[0].path == self._first_path

    @property
    def covered(self) -> list[Range]:
        """The raw bytes that its segments stand for. There is more than one range if a segment has been lost."""
        return coalesced([each.summary.raw for each in self.segments])

    @property
    def stored_to(self) -> int:
        return max((each.summary.raw[1] for each in self.segments), default=0)

    @property
    def is_unbroken(self) -> bool:
        """Whether it has every segment from the first, as far as is known without reading their bodies."""
        return not self.damaged_files and self.covered == [(0, self.stored_to)]

    @property
    def closed(self) -> bool:
        return bool(self.segments) and self.segments[-1].summary.closed

    @property
    def times(self) -> Range | None:
        return spanning([each.summary.times for each in self.segments])

    @property
    def readings(self) -> list[Range]:
        """Of its own clock and of Unix time, in order."""
        return sorted({reading for each in self.segments for reading in each.summary.readings})

    @property
    def process_key(self) -> str | None:
        return self.segments[-1].summary.process if self.segments else None

    def restore_host(self, stream: Stream) -> None:
        """Give a stream its clock and the facts of its process and machine, which are not in the raw bytes."""
        stream.clock = self.latest("clock", Clock) or stream.clock
        for own, unix in self.readings:
            stream.clock.add(own, unix)
        process = stream.process
        process.machine = self.latest(MACHINE, Machine) or process.machine
        if stored := self.latest("process", Process):
            vars(process).update(vars(replace(stored, streams=process.streams, machine=process.machine)))

    def stream(self) -> Stream | None:
        """With no rows, and none of what is stored apart from it, but for its counters and its info."""
        apart = {name: self._latest_data(name) for name in (COUNTERS, INFO) if name in self._holding}
        return self.latest("stream", Stream, apart)

    def networks(self) -> dict[str, Network]:
        """By the name of their part, in load order."""
        names = {name for each in self.segments for name in each.summary.parts if name.startswith("network ")}
        found = [(name, network) for name in names if (network := self.latest(name, Network))]
        return dict(sorted(found, key=lambda pair: pair[1].number))

    def entities(self, segments: Sequence[StoredSegment]) -> list[Entity]:
        """Those that these segments describe."""
        latest: dict[str, Any] = {}
        try:
            for segment in segments:
                latest |= self._contents(segment)[0].get("entities", {}) if "entities" in segment.summary.parts else {}
            return [plain_data.load(Entity, each) for each in latest.values() if each]
        except (TypeError, ValueError):
            segments[-1].file.damaged = True
            return []

    def latest(self, part: str, kind: type[T], apart: dict[str, Any] | None = None) -> T | None:
        for segment in reversed(self._holding.get(part, ())):
            try:
                data: Any = self._contents(segment)[0].get(part)
                return plain_data.load(kind, data | apart if apart else data)
            except (TypeError, ValueError):
                segment.file.damaged = True
        return None

    def _latest_data(self, part: str) -> Any:
        return next(filter(None, (self._contents(each)[0].get(part) for each in reversed(self._holding[part]))), None)

    def around(self, own: Range | None, unix: Range | None) -> Sequence[StoredSegment]:
        """The segments that meet a window, and one more on each side for the tables whose times no summary gives."""
        if not (own or unix) or not all(each.summary.divisible for each in self.segments):
            return self.segments
        inside = [
            place
            for place, each in enumerate(self.segments)
            if _meet(each.summary.times, own) or _meet(each.summary.unix, unix)
        ]
        return self.segments[max(inside[0] - 1, 0) : inside[-1] + 2] if inside else []

    def blocks(self, segments: Sequence[StoredSegment]) -> Blocks:
        """Each table's rows in these segments, still on disk."""
        blocks: Blocks = defaultdict(list)
        for segment in segments:
            for rows in self._contents(segment)[1] if segment.summary.rows else ():
                blocks[rows.entry.path].append(rows)
        return blocks

    @cached_property
    def _holding(self) -> dict[str, list[StoredSegment]]:
        holding = defaultdict(list)
        for segment in self.segments:
            for part in segment.summary.parts:
                holding[part].append(segment)
        return holding

    def _contents(self, segment: StoredSegment) -> tuple[dict[str, Any], list[StoredRows]]:
        if segment in self._read:
            return self._read[segment]
        try:
            contents, tables = segment.contents()
        except (ValueError, RecursionError):
            segment.file.damaged = True
            return {}, []
        # The latest segments are asked for part by part. The many before them are read once.
        if any(self._holding[part][-1] is segment for part in segment.summary.parts):
            self._read[segment] = contents.parts, tables
        return contents.parts, tables


def _meet(held: Range | None, window: Range | None) -> bool:
    return bool(held and window and held[0] < window[1] and held[1] >= window[0])


def stored_info(name: str, files: StreamFiles) -> StreamInfo | None:
    """What a stream's own segments say of it, for one that the manifest does not list."""
    stream = StoredStream(files).stream()
    if stream:
        stream.info.file = name
    return stream.info if stream else None
