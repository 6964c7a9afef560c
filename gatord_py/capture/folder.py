"""What makes a folder a capture, and claiming one to write to."""

import fcntl
import itertools
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Literal

from gatord_py.capture.manifest import FILE_NAME, Manifest
from gatord_py.errors import CaptureError
from gatord_py.model import StreamInfo

IfExists = Literal["refuse", "replace", "append"]
DRAFT_NAME = f".{FILE_NAME}.new"
RESERVE_NAME = ".reserve"


def stream_name(number: int) -> str:
    return f"stream-{number:04}.bin"


def stream_number(name: str) -> int:
    digits = name.removeprefix("stream-").removesuffix(".bin")
    return int(digits) if digits.isdecimal() else 0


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


def read_manifest(folder: Path) -> Manifest:
    """The manifest, with any stream that a killed recorder had no time to list."""
    path = folder / FILE_NAME
    if not path.exists():
        return Manifest(streams=[StreamInfo(file=each.name) for each in sorted(folder.glob("*.bin"))])
    manifest = Manifest.parse(path.read_bytes(), path)
    listed = {info.file for info in manifest.streams}
    latest = manifest.streams[-1] if manifest.streams else StreamInfo()
    unlisted = sorted((each.name for each in folder.glob("stream-*.bin") if each.name not in listed), key=stream_number)
    manifest.streams += [StreamInfo(latest.peer, latest.run, file=name) for name in unlisted]
    return manifest


def claim(folder: Path, new: Manifest, if_exists: IfExists) -> tuple[int, Manifest]:
    """Create or take over a capture. Returns the descriptor that locks it, and its manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CaptureError(f"another gatord-py is recording to {folder}") from None
        return lock, _take_over(folder, new, if_exists)
    except BaseException:
        os.close(lock)
        raise


def _take_over(folder: Path, new: Manifest, if_exists: IfExists) -> Manifest:
    if not (folder / FILE_NAME).exists():
        # A fresh volume has lost+found, and a recorder killed as it started leaves the other two.
        if {each.name for each in folder.iterdir()} - {"lost+found", DRAFT_NAME, RESERVE_NAME}:
            raise CaptureError(f"{folder} is not empty and is not a capture; name another folder")
        return new
    old = read_manifest(folder)
    if if_exists == "append":
        return replace(new, tags=old.tags | new.tags, created=old.created, short=old.short, streams=old.streams)
    if if_exists == "refuse":
        raise CaptureError(f"{folder} already holds a capture; name another folder, or replace it with --force")
    for info in old.streams:
        (folder / str(info.file)).unlink(missing_ok=True)
    return new
