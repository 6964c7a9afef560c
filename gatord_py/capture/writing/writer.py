"""Recording to a capture folder, safely against a kill, a power cut or a full disk."""

import asyncio
import fcntl
import logging
import os
import shutil
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gatord_py.capture.format import layout
from gatord_py.capture.format.manifest import FILE_NAME, Manifest
from gatord_py.capture.writing import folder
from gatord_py.capture.writing.recovery import Recovery
from gatord_py.capture.writing.space import Space
from gatord_py.capture.writing.store import TICK_SECONDS, SegmentStore
from gatord_py.capture.writing.stream_file import StreamFile
from gatord_py.capture.writing.stream_list import StreamList
from gatord_py.errors import CaptureError
from gatord_py.model import Model, StreamInfo
from gatord_py.threads import SupervisedThread

log = logging.getLogger("gatord_py")

_SYNC_SECONDS = 0.5
_RESERVE_BYTES = 256 << 10
_RESUME_BYTES = 64 << 20
# A manifest of many thousands of streams is rewritten less often, to stay under this share of a core.
_MANIFEST_DUTY = 0.02


class CaptureWriter:
    """A context manager. Its methods may be called from any thread, but `keep_storing` is for the server's loop.

    `_lock` guards the lists in memory, and is never held while waiting for the disk.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        manifest: Manifest | None = None,
        *,
        if_exists: folder.IfExists = "refuse",
        max_bytes: int | None = None,
        rotate: bool = False,
    ) -> None:
        """With `max_bytes` of None every raw byte is kept. With 0 they give way only as the disk fills."""
        self.path = Path(path)
        self.failure: str | None = None  # why this writer left something unrecorded
        self._lock, self._drafting = threading.RLock(), threading.Lock()
        self._unsynced: set[Path] = set()
        self._changed, self._closing = threading.Event(), threading.Event()
        self._manifest_due: float | None = None
        self._manifest_earliest = 0.0
        self._stopped: OSError | CaptureError | None = None
        self._limit_when_stopped = 0.0
        try:
            self._folder, claimed = folder.claim(self.path, manifest or Manifest.here(), if_exists)
            self.manifest = replace(claimed, streams=[], recording=True, rotates=claimed.rotates or rotate)
            self._streams = StreamList(self.path, claimed.streams)
            self.run = max((info.run for info in claimed.streams), default=0) + 1
            self._number = max((layout.stream_number(str(info.file)) for info in claimed.streams), default=0)
            self._write_manifest()
            self.space = Space(self.path, max_bytes, rotate, self._forget)
            # Given back when the disk fills, to leave room for saying so.
            self.attach(layout.RESERVE_NAME, bytes(int(min(_RESERVE_BYTES, self.space.limit / 64))))
            machine = layout.list_files(self.path)[0].get(layout.MACHINE_FILES)
        except OSError as error:
            raise CaptureError(f"cannot record to {self.path}: {error.strerror}") from error
        self.store = SegmentStore(self, machine.segments[-1].position if machine else 0)
        self._recovery = Recovery(self.space, claimed.streams if max_bytes is not None else [], self.wrote)
        self._syncer = SupervisedThread("syncing", self._sync_often)

    def __enter__(self) -> "CaptureWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def size(self) -> int:
        """Of all the capture's files; 0 as long as it has no stream."""
        return self.space.size if self._number else 0

    def open_stream(self, info: StreamInfo) -> StreamFile:
        if self._stopped and not self._has_room_again():
            self.fail(info, self._stopped)
            return StreamFile(self, info)
        with self._lock:
            self._stopped = None
            self._number += 1
            info.file = layout.stream_name(self._number)
        self.space.open_streams.add(info.file)
        self._streams.opened(info)
        self.touch()
        return StreamFile(self, info)

    async def keep_storing(self, model: Model) -> None:
        """Store what is new in the model, until cancelled, and then once more."""
        try:
            while True:
                await asyncio.sleep(TICK_SECONDS)
                self.store.tick(model)
        finally:
            self.store.tick(model, last=True)

    def attach(self, name: str, data: bytes) -> None:
        """Keep a source's own file in the capture. `file_kinds.ATTACHMENTS` says who reads it back."""
        try:
            layout.replace_file(self.path / name, data)
        except OSError as error:
            raise CaptureError(f"cannot write {self.path / name}: {error.strerror}") from error
        with self.space.lock:
            self.space.size += len(data)

    def touch(self) -> None:
        """Something that the manifest says has changed."""
        self._manifest_due = self._manifest_earliest
        self._changed.set()

    def wrote(self, path: Path) -> None:
        with self._lock:
            self._unsynced.add(path)
        self._changed.set()

    def finish(self, info: StreamInfo) -> None:
        self._streams.closed(info)
        self.touch()

    def fail(self, info: StreamInfo | None, error: OSError | CaptureError) -> None:
        cause = f"recording stopped: {error.strerror if isinstance(error, OSError) else error}"
        with self._lock:
            # One client whose bytes cannot be decoded does not stop the others' segments.
            if not (self._stopped or (info and info.file in self.space.undecodable)):
                self._stopped, self._limit_when_stopped = error, self.space.limit
            if info:
                info.short = info.short or cause
            first, self.failure = self.failure is None, self.failure or cause
        if first:
            self.manifest.short = cause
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
        self._recovery.stop()
        self.store.close()
        self._closing.set()
        self._changed.set()
        self._syncer.join()
        with suppress(OSError):
            (self.path / layout.RESERVE_NAME).unlink()
        self.sync()
        self._streams.close()
        self.manifest.recording = False
        fcntl.flock(self._folder, fcntl.LOCK_UN)  # closing would not do it while a forked child lives
        os.close(self._folder)

    def _has_room_again(self) -> bool:
        if isinstance(self._stopped, OSError):
            # The little that giving up the reserve has freed is for the manifest.
            with suppress(OSError):
                return shutil.disk_usage(self.path).free >= _RESUME_BYTES
            return False
        return self.space.rotate or self.space.measured_limit() >= self._limit_when_stopped + _RESUME_BYTES

    def _forget(self, name: str) -> None:
        self._streams.forget(name)
        self.touch()

    def _sync_often(self) -> None:
        while self._changed.wait() and not self._closing.wait(_SYNC_SECONDS):
            self._changed.clear()
            self._sync()
            if self._manifest_due is not None or self._closing.is_set():
                self._changed.set()

    def _sync(self) -> None:
        with self._lock:
            paths, self._unsynced = self._unsynced, set()
        try:
            for path in paths | {path.parent for path in paths} - {self.path}:
                layout.sync_file(path)
            if self._manifest_due is not None and self._manifest_due <= time.monotonic():
                self._manifest_due, began = None, time.thread_time()
                self._write_manifest()
                self._manifest_earliest = time.monotonic() + (time.thread_time() - began) / _MANIFEST_DUTY
            os.fsync(self._folder)
        except OSError as error:
            if self.failure is None:
                self.fail(None, error)

    def _write_manifest(self) -> None:
        path = self.path / FILE_NAME
        with self._drafting:
            with layout.draft_path(path).open("w", encoding="ascii") as out:
                self.manifest.write(out, self._streams.entries())
                out.flush()
                os.fsync(out)
            layout.draft_path(path).replace(path)
