"""What a capture folder holds, and whether a server is adding to it."""

import fcntl
import os
from pathlib import Path

from gatord_py.capture.format import layout
from gatord_py.capture.format.layout import StreamFiles
from gatord_py.capture.format.manifest import FILE_NAME, DamagedManifestError, Manifest
from gatord_py.capture.format.stored_stream import stored_info
from gatord_py.errors import CaptureError
from gatord_py.model import StreamInfo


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
    manifest.streams = list({info.file: info for info in manifest.streams}.values())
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
        return not try_lock(descriptor, fcntl.LOCK_SH)
    except OSError:  # a file system that has no locks
        return False
    finally:
        os.close(descriptor)


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
