"""The names of the files in a capture folder, and listing them by stream."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

SEGMENTS = "segments"  # a folder
MACHINE_FILES = "machine"  # in the place of a stream's name, for the samples that belong to no stream
RESERVE_NAME = ".reserve"
BLOCK_BYTES = 4096

_NAME_BYTES = 64  # what a folder takes for each file in it
_RAW = re.compile(r"(stream-[0-9]{1,18})\.(?:bin|from-([0-9]{1,18})\.raw)")
_SEGMENTS = re.compile(r"(stream-[0-9]{1,18}|machine)\.([0-9]{1,18})\.seg")


class Listed(NamedTuple):
    position: int  # of a piece, where in the stream it begins; of a file of segments, its number
    path: Path
    size: int
    modified: int

    @property
    def end(self) -> int:
        return self.position + self.size


@dataclass
class StreamFiles:
    """Both lists are in the stream's order."""

    pieces: list[Listed] = field(default_factory=list)  # of its raw bytes
    segments: list[Listed] = field(default_factory=list)


def stream_name(number: int) -> str:
    """A stream goes by the name of its first file, even after that has gone."""
    return f"stream-{number:04}.bin"


def stream_number(name: str) -> int:
    digits = name.removeprefix("stream-").removesuffix(".bin")
    return int(digits) if digits.isdecimal() else 0


def piece_path(folder: Path, stream: str, offset: int) -> Path:
    return folder / (f"{stream.removesuffix('.bin')}.from-{offset:015}.raw" if offset else stream)


def segments_path(folder: Path, stream: str, number: int) -> Path:
    return folder / SEGMENTS / f"{stream.removesuffix('.bin')}.{number:06}.seg"


def draft_path(path: Path) -> Path:
    """Where a file is written before it takes the place of `path`."""
    return path.with_name(f".{path.name}.new")


def on_disk(size: int) -> int:
    """What a file takes, in the whole blocks of a usual file system."""
    return -(-size // BLOCK_BYTES) * BLOCK_BYTES


def list_files(folder: Path) -> tuple[dict[str, StreamFiles], int]:
    """The files of each stream, by its name, and how much of the disk the folder takes."""
    streams: dict[str, StreamFiles] = defaultdict(StreamFiles)
    total = 0
    # Segments first: while a server records, the raw bytes that are listed then reach at least as far as they do.
    for place, pattern in ((folder / SEGMENTS, _SEGMENTS), (folder, _RAW)):
        for entry in list(os.scandir(place)) if place.is_dir() else ():
            with suppress(FileNotFoundError):
                if not entry.is_file():
                    continue
                status = entry.stat()
                total += on_disk(status.st_size) + _NAME_BYTES
                if match := pattern.fullmatch(entry.name):
                    files = streams[match[1] if match[1] == MACHINE_FILES else f"{match[1]}.bin"]
                    listed = Listed(int(match[2] or 0), place / entry.name, status.st_size, status.st_mtime_ns)
                    (files.pieces if pattern is _RAW else files.segments).append(listed)
    for files in streams.values():
        files.pieces.sort()
        files.segments.sort()
    return dict(streams), total


def replace_file(path: Path, data: bytes) -> None:
    """After a kill or a power cut the file is either as it was, or whole."""
    write_draft(path, data).replace(path)


def write_draft(path: Path, data: bytes) -> Path:
    draft = draft_path(path)
    try:
        with draft.open("wb") as out:
            out.write(data)
            out.flush()
            os.fsync(out)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    return draft


def append_whole(path: Path, data: bytes) -> int:
    """Returns the file's new size. If the disk fills part-way, the file is left as it was."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    before = size = os.lseek(descriptor, 0, os.SEEK_END)
    try:
        while size - before < len(data):
            size += os.write(descriptor, memoryview(data)[size - before :])
    except OSError:
        if before:
            os.ftruncate(descriptor, before)
        else:
            path.unlink()
        raise
    finally:
        os.close(descriptor)
    return size


def sync_file(path: Path, done_with: int = 0) -> int | None:
    """A file or a folder, if it is still there. Returns its inode.

    Its first `done_with` bytes then leave the kernel's cache, so that they do not push the application's files out.
    """
    with suppress(FileNotFoundError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fdatasync(descriptor)
            if done_with > 0:
                os.posix_fadvise(descriptor, 0, done_with, os.POSIX_FADV_DONTNEED)
            return os.fstat(descriptor).st_ino
        finally:
            os.close(descriptor)
    return None
