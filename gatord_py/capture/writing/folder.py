"""What makes a folder a capture, and claiming one to write to."""

import fcntl
import itertools
import logging
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from gatord_py.capture.exchange import file_kinds
from gatord_py.capture.format import layout
from gatord_py.capture.format.layout import StreamFiles
from gatord_py.capture.format.manifest import FILE_NAME, DamagedManifestError, Manifest
from gatord_py.capture.reading.stored_stream import stored_info
from gatord_py.errors import CaptureError
from gatord_py.model import StreamInfo

log = logging.getLogger("gatord_py")

IfExists = Literal["refuse", "replace", "append"]
_DAMAGED_NAME = f"{FILE_NAME}.damaged"
_LOCK_ATTEMPTS = 20


def fresh_path(parent: Path = Path()) -> Path:
    stem = time.strftime("capture-%Y%m%d-%H%M%S")
    for attempt in itertools.count(1):
        path = parent / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        except OSError as error:
            raise CaptureError(f"cannot create {path}: {error.strerror}; name a folder with -o") from error
        break
    return path


def read_folder(folder: Path) -> tuple[Manifest, dict[str, StreamFiles]]:
    """The manifest, with any stream that it does not list, and each stream's files."""
    path, files = folder / FILE_NAME, layout.list_files(folder)[0]
    names = [name for name in files if name != layout.MACHINE_FILES]
    if not path.exists() and not any(each.segments for each in files.values()):
        return Manifest(streams=[StreamInfo(file=each.name) for each in sorted(folder.glob("*.bin"))]), files
    try:
        manifest = Manifest.parse(path.read_bytes(), path)
    except (DamagedManifestError, FileNotFoundError) as error:
        if not names:
            raise
        cause = error if isinstance(error, CaptureError) else f"{path} is missing"
        manifest = Manifest(warnings=[f"{cause}. The streams are read without it, but its tags are lost."])
    latest = manifest.streams[-1] if manifest.streams else StreamInfo()
    for name in set(names) - {info.file for info in manifest.streams}:
        manifest.streams.append(stored_info(name, files[name]) or StreamInfo(latest.peer, latest.run, file=name))
    if manifest.rotates:
        manifest.streams = [info for info in manifest.streams if info.file in files]
    manifest.streams.sort(key=lambda info: layout.stream_number(str(info.file)))
    return manifest, files


def is_being_recorded(folder: Path) -> bool:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        return not _lock(descriptor, fcntl.LOCK_SH)
    except OSError:  # a file system that has no locks
        return False
    finally:
        os.close(descriptor)


def claim(folder: Path, new: Manifest, if_exists: IfExists) -> tuple[int, Manifest]:
    """Create or take over a capture. Returns the descriptor that locks it, and its manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        # A reader holds the lock for an instant, to see whether the capture is being recorded.
        for _ in range(_LOCK_ATTEMPTS):
            if _lock(lock, fcntl.LOCK_EX):
                return lock, _take_over(folder, new, if_exists)
            time.sleep(0.01)
        raise CaptureError(f"another gatord-py is recording to {folder}")
    except BaseException:
        os.close(lock)
        raise


def delete_capture(folder: Path) -> None:
    """Delete a capture's own files, and nothing else. The folder stays."""
    for path in list(_own_files(folder)):
        path.unlink(missing_ok=True)
    if (segments := folder / layout.SEGMENTS).is_dir() and not any(segments.iterdir()):
        segments.rmdir()


def _own_files(folder: Path) -> Iterator[Path]:
    manifest, files = read_folder(folder)
    yield from (folder / str(info.file) for info in manifest.streams)
    yield from (each.path for stream in files.values() for each in (*stream.pieces, *stream.segments))
    yield from (path for row in file_kinds.ATTACHMENTS for path in row.files_in(folder))
    yield from (folder / name for name in (_DAMAGED_NAME, layout.RESERVE_NAME, FILE_NAME))


def _lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _take_over(folder: Path, new: Manifest, if_exists: IfExists) -> Manifest:
    if not (folder / FILE_NAME).exists() and not any(folder.glob(f"{layout.SEGMENTS}/stream-*.seg")):
        # A fresh volume has lost+found, and a recorder killed as it started leaves the other two.
        leftovers = {"lost+found", layout.draft_path(folder / FILE_NAME).name, layout.RESERVE_NAME}
        if {each.name for each in folder.iterdir()} - leftovers:
            raise CaptureError(f"{folder} is not empty and is not a capture; name another folder")
        return new
    old = read_folder(folder)[0]
    if if_exists == "refuse":
        raise CaptureError(f"{folder} already holds a capture; name another folder, or replace it with --force")
    for pattern in (".*.new", f"{layout.SEGMENTS}/.*.new"):  # what a kill left half written
        for draft in folder.glob(pattern):
            draft.unlink()
    if if_exists == "replace":
        delete_capture(folder)
        return new
    for warning in old.warnings:
        log.warning("%s", warning)
        if (folder / FILE_NAME).exists():
            (folder / FILE_NAME).replace(folder / _DAMAGED_NAME)
    kept = {name: getattr(old, name) for name in ("short", "streams", "rotates")}
    return replace(new, tags=old.tags | new.tags, created=old.created or new.created, **kept)
