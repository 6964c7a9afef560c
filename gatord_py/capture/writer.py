"""Recording to a capture folder, safely against a kill, a power cut or a full disk."""

import json
import logging
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gatord_py.capture import folder as layout
from gatord_py.capture.manifest import FILE_NAME, Manifest, entry
from gatord_py.courtesy import give_way
from gatord_py.errors import CaptureError
from gatord_py.model import StreamInfo
from gatord_py.units import format_size

log = logging.getLogger("gatord_py")

_SYNC_SECONDS = 0.5
_WRITE_BYTES = 256 << 10
_RESERVE_BYTES = 256 << 10
_RESUME_BYTES = 64 << 20
# A manifest of many thousands of streams is rewritten less often, to stay under this share of a core.
_MANIFEST_DUTY = 0.02


class StreamFile:
    """One connection's bytes. After a failed write it takes no more, so that it never has a gap."""

    def __init__(self, writer: "CaptureWriter", info: StreamInfo, descriptor: int | None) -> None:
        self.info = info
        self.size = 0
        self._writer = writer
        self._descriptor = descriptor

    def write(self, chunk: bytes) -> int | None:
        """Where in the file the chunk went, or None if it was not recorded."""
        if self._descriptor is None or self.info.short:
            return None
        offset = self.size
        try:
            self._writer.make_room(len(chunk))
            while self.size < offset + len(chunk):
                give_way()
                self.size += os.write(self._descriptor, memoryview(chunk)[self.size - offset :][:_WRITE_BYTES])
        except (OSError, CaptureError) as error:
            self._writer.fail(self.info, error)
            return None
        finally:
            self._writer.wrote(self.info, self.size - offset)
        return offset

    def read(self, offset: int, size: int) -> bytes:
        assert self._descriptor is not None
        return os.pread(self._descriptor, size, offset)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
            self._writer.finish(self.info)


class CaptureWriter:
    """A context manager. Its methods may be called from any thread."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        manifest: Manifest | None = None,
        *,
        if_exists: layout.IfExists = "refuse",
        max_bytes: int | None = None,
        rotate: bool = False,
    ) -> None:
        self.path = Path(path)
        self.failure: str | None = None  # why this writer left something unrecorded
        self._max_bytes, self._rotate = max_bytes, rotate
        self._lock, self._drafting = threading.RLock(), threading.Lock()
        self._open: dict[str, StreamInfo] = {}
        self._unsynced: set[str] = set()
        self._changed, self._closing = threading.Event(), threading.Event()
        self._manifest_due: float | None = None
        self._manifest_earliest = 0.0
        self._disk_error: str | None = None
        self._rotated_to = 0  # how far into `_finished` streams have been deleted
        try:
            self._folder, self.manifest = layout.claim(self.path, manifest or Manifest.here(), if_exists)
            earlier, self.manifest.streams = self.manifest.streams, []
            # Departed streams are listed in a file, so that memory is flat however many there are.
            self._finished = tempfile.TemporaryFile(dir=self.path)  # noqa: SIM115 - closed by close()
            self._finished.writelines(f"{entry(info)}\n".encode() for info in earlier)
            self.size = sum(each.stat().st_size for each in self.path.glob("*.bin"))
            self.run = max((info.run for info in earlier), default=0) + 1
            self._number = max((layout.stream_number(str(info.file)) for info in earlier), default=0)
            self._write_manifest()
            # Given back when the disk fills, to leave room for saying so.
            (self.path / layout.RESERVE_NAME).write_bytes(bytes(_RESERVE_BYTES))
        except OSError as error:
            raise CaptureError(f"cannot record to {self.path}: {error.strerror}") from error
        self._syncer = threading.Thread(target=self._sync_often, name="gatord-sync", daemon=True)
        self._syncer.start()

    def __enter__(self) -> "CaptureWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def open_stream(self, info: StreamInfo) -> StreamFile:
        with self._lock:
            try:
                self.make_room(1)
                name = layout.stream_name(self._number + 1)
                descriptor = os.open(self.path / name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
            except (OSError, CaptureError) as error:
                self.fail(info, error)
                return StreamFile(self, info, None)
            self._number += 1
            info.file, self._open[name] = name, info
            self.touch()
            return StreamFile(self, info, descriptor)

    def touch(self) -> None:
        """Something that the manifest says has changed."""
        self._manifest_due = self._manifest_earliest
        self._changed.set()

    def wrote(self, info: StreamInfo, size: int) -> None:
        with self._lock:
            self.size += size
            self._unsynced.add(str(info.file))
        self._changed.set()

    def finish(self, info: StreamInfo) -> None:
        with self._lock:
            # A stream that cannot be listed is still found by its file's name.
            with suppress(OSError):
                self._finished.seek(0, os.SEEK_END)
                self._finished.write(f"{entry(info)}\n".encode())
            del self._open[str(info.file)]
            self.touch()

    def make_room(self, size: int) -> None:
        with self._lock:
            # The little that giving up the reserve has freed is for the manifest.
            if self._disk_error and shutil.disk_usage(self.path).free < _RESUME_BYTES:
                raise CaptureError(self._disk_error)
            while self._max_bytes and self.size + size > self._max_bytes:
                if not (self._rotate and self._delete_oldest()):
                    raise CaptureError(f"the capture reached its size limit of {format_size(self._max_bytes)}")

    def fail(self, info: StreamInfo | None, error: OSError | CaptureError) -> None:
        cause = f"recording stopped: {error.strerror if isinstance(error, OSError) else error}"
        with self._lock:
            if isinstance(error, OSError):
                self._disk_error = error.strerror
            if info:
                info.short = cause
            if self.failure is None:
                self.failure = self.manifest.short = cause
                log.error("%s is short, because %s. Clients are still drained and decoded.", self.path, cause)
                with suppress(OSError):
                    (self.path / layout.RESERVE_NAME).unlink()
            self.touch()

    def sync(self) -> None:
        """Bring the folder up to date now."""
        self._manifest_due = 0.0
        self._sync()

    def close(self) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        self._changed.set()
        self._syncer.join()
        with suppress(OSError):
            (self.path / layout.RESERVE_NAME).unlink()
        self.sync()
        with suppress(OSError):
            self._finished.close()
        os.close(self._folder)

    def _delete_oldest(self) -> bool:
        self._finished.seek(self._rotated_to)
        if not (line := self._finished.readline()):
            return False
        self._rotated_to += len(line)
        oldest = self.path / json.loads(line)["file"]
        with suppress(FileNotFoundError):
            self.size -= oldest.stat().st_size
            oldest.unlink()
        self.touch()
        return True

    def _sync_often(self) -> None:
        while self._changed.wait() and not self._closing.wait(_SYNC_SECONDS):
            self._changed.clear()
            self._sync()
            if self._manifest_due is not None or self._closing.is_set():
                self._changed.set()

    def _sync(self) -> None:
        with self._lock:
            names, self._unsynced = self._unsynced, set()
        try:
            for name in names:
                with suppress(FileNotFoundError), (self.path / name).open("rb") as file:
                    os.fdatasync(file)
            if self._manifest_due is not None and self._manifest_due <= time.monotonic():
                self._manifest_due, began = None, time.thread_time()
                self._write_manifest()
                self._manifest_earliest = time.monotonic() + (time.thread_time() - began) / _MANIFEST_DUTY
            os.fsync(self._folder)
        except OSError as error:
            if self.failure is None:
                self.fail(None, error)

    def _entries(self) -> Iterator[str]:
        with self._lock:
            position, end = self._rotated_to, self._finished.seek(0, os.SEEK_END)
            still_open = [entry(info) for info in self._open.values()]
        while position < end:
            with self._lock:
                self._finished.seek(position)
                line = self._finished.readline()
            position += len(line) or end
            if line.endswith(b"}\n"):
                yield line.decode().rstrip()
        yield from still_open

    def _write_manifest(self) -> None:
        draft = self.path / layout.DRAFT_NAME
        with self._drafting:
            with draft.open("w", encoding="ascii") as out:
                self.manifest.write(out, self._entries())
                out.flush()
                os.fsync(out)
            draft.replace(self.path / FILE_NAME)
