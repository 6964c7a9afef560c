"""Telling what a path is, and finding the streams in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from gatord_py.capture.exchange import file_kinds, unpacking
from gatord_py.capture.exchange.apc import layout as apc
from gatord_py.capture.format import layout, raw_pieces
from gatord_py.capture.format.folder import is_being_recorded, read_folder
from gatord_py.capture.format.layout import Listed, StreamFiles
from gatord_py.capture.format.manifest import FILE_NAME, Manifest
from gatord_py.capture.format.raw_stream import RawStream
from gatord_py.capture.format.stored_stream import StoredStream
from gatord_py.errors import CaptureError, ProtocolError
from gatord_py.model import Model, StreamInfo
from gatord_py.wire.framing import OPENING_BYTES, detect_order

Location = str | os.PathLike[str]

_MOST_MISSING_SHOWN = 100


@dataclass
class FoundStream:
    info: StreamInfo
    pieces: list[Listed] = field(default_factory=list)
    stored: StoredStream = field(default_factory=lambda: StoredStream(StreamFiles()))
    given: RawStream | None = None  # the bytes, if they are not in a capture's own pieces
    ongoing: bool = False  # a server is still recording it
    unpacked: unpacking.Unpacked | None = None  # the archive that it came in

    @property
    def has_all_bytes(self) -> bool:
        return bool(self.given) or raw_pieces.is_whole(self.pieces, self.stored.stored_to)

    def raw(self) -> RawStream:
        return replace(self._raw(), keeps=self.unpacked)

    def _raw(self) -> RawStream:
        if self.given:
            return self.given
        if not (self.pieces or self.stored.segments):
            self.info.short = self.info.short or f"its file, {self.info.file}, is missing"
            return RawStream(self.info, 0, lambda *_: b"")
        return replace(raw_pieces.from_pieces(self.pieces, self.info, self.stored.stored_to), ongoing=self.ongoing)


@dataclass
class Found:
    manifest: Manifest
    streams: list[FoundStream] = field(default_factory=list)
    folder: Path | None = None  # if it is a capture of ours
    machine: StoredStream | None = None
    model: Model | None = None  # of a format that is not made of streams
    unpacked: unpacking.Unpacked | None = None
    timing_only: bool = False  # all that is wanted is when each inference ran


@contextmanager
def reading(path: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CaptureError(f"cannot read {error.filename or path}: {error.strerror}") from error


def find(location: Location) -> Found:
    """A capture folder, a bare stream, an .apc folder or another source's file, or an archive of any of them."""
    path = Path(location)
    with reading(path):
        path.stat()
        if path.name == FILE_NAME:
            path = path.parent
        if not (path.is_file() and unpacking.is_archive(path)):
            return _at(path, location)
        unpacked = unpacking.unpack(path)
        return _keeping(_at(unpacked.path, location), unpacked)


def _at(path: Path, location: Location) -> Found:
    if path.is_file():
        return _in_file(path)
    if not path.is_dir():
        raise CaptureError(f"{path} is a pipe or a device; save the stream to a file first")
    if (path / apc.DATA_NAME).exists():
        return _in_apc(path)
    return _in_folder(path, location)


def _keeping(found: Found, unpacked: unpacking.Unpacked) -> Found:
    """Raw bytes, and tables that stay on disk, are read long after an archive was opened."""
    found.unpacked = unpacked
    for stream in found.streams:
        stream.unpacked = unpacked
    for stored in filter(None, (found.machine, *(stream.stored for stream in found.streams))):
        for file in stored.files:
            file.keeps = unpacked
    return found


def raw_streams(location: Location) -> tuple[Manifest, list[RawStream]]:
    found = find(location)
    if found.model:
        raise CaptureError(f"{location} was not made from Arm NN's profiling stream, so it has no packets")
    raws = [each.raw() for each in found.streams]
    return found.manifest, [raw.left_out() if raw.is_annotations else raw for raw in raws]


def _in_file(path: Path) -> Found:
    if not _is_stream(path) and (model := file_kinds.read_other_format(path)):
        return Found(Manifest(), model=model)
    info = StreamInfo(file=path.name)
    return Found(Manifest(streams=[info]), [FoundStream(info, given=raw_pieces.whole_file(path, info))])


def _is_stream(path: Path) -> bool:
    with path.open("rb") as file:
        opening = file.read(OPENING_BYTES)
    try:
        detect_order(opening.ljust(OPENING_BYTES))
    except ProtocolError:
        return False
    return True


def _in_apc(path: Path) -> Found:
    from gatord_py.capture.exchange.apc import reader as apc_reader

    manifest, clients = apc_reader.read(path)
    streams = [
        FoundStream(info, given=RawStream(info, client.size, client.read, client.add_counters))
        for info, client in zip(manifest.streams, clients, strict=True)
    ]
    return Found(manifest, streams)


def _in_folder(path: Path, location: Location) -> Found:
    manifest, files = read_folder(path)
    if not manifest.streams and not (path / FILE_NAME).exists():
        if model := file_kinds.read_other_format(path):
            return Found(Manifest(), model=model)
        raise CaptureError(f"{location} is not a capture: it has no {FILE_NAME} and no *.bin stream")
    manifest.recording = is_being_recorded(path)
    machine = StoredStream(files.get(layout.MACHINE_FILES, StreamFiles()), changing=manifest.recording)
    streams, missing = [], 0
    for info in manifest.streams:
        if own := files.get(str(info.file)):
            stored = StoredStream(own, changing=manifest.recording)
            if own.segments and not stored.files:
                continue  # it has just been rotated away
            ongoing = manifest.recording and not (info.ended or stored.closed)
            streams.append(FoundStream(info, own.pieces, stored, ongoing=ongoing))
        elif (other := path / str(info.file)).is_file():
            streams.append(FoundStream(info, given=raw_pieces.whole_file(other, info)))
        elif not manifest.recording and (missing := missing + 1) <= _MOST_MISSING_SHOWN:
            streams.append(FoundStream(info))
    if missing > _MOST_MISSING_SHOWN:
        manifest.warnings.append(f"The files of {missing:,} streams are missing; {_MOST_MISSING_SHOWN} are listed.")
    return Found(manifest, streams, path, machine)
