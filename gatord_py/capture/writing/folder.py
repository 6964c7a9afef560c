"""Claiming a folder to record to, and deleting a capture."""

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
from gatord_py.capture.format.folder import read_folder, try_lock
from gatord_py.capture.format.manifest import FILE_NAME, Manifest
from gatord_py.errors import CaptureError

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


def claim(folder: Path, new: Manifest, if_exists: IfExists) -> tuple[int, Manifest]:
    """Create or take over a capture. Returns the descriptor that locks it, and its manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        # A reader holds the lock for an instant, to see whether the capture is being recorded.
        for _ in range(_LOCK_ATTEMPTS):
            if try_lock(lock, fcntl.LOCK_EX):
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
    kept = {name: getattr(old, name) for name in ("short", "streams", "rotates", "stopped")}
    return replace(new, tags=old.tags | new.tags, created=old.created or new.created, **kept)
