"""Keeping the manifest true, saying what was not recorded, and syncing what was."""

import logging
import os
import queue
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gatord_py.beat import SETTLING_SECONDS, until_beat
from gatord_py.capture.format import layout
from gatord_py.capture.format.manifest import FILE_NAME, Manifest
from gatord_py.capture.writing.space import Space, is_disk_full
from gatord_py.capture.writing.stream_list import StreamList
from gatord_py.errors import CaptureError
from gatord_py.model import StreamInfo
from gatord_py.threads import SupervisedThread

log = logging.getLogger("gatord_py")

# A flood is synced sooner, so that it reuses a few pages of the kernel's cache and does not keep taking more.
_MOST_UNSYNCED_BYTES = 8 << 20
# A manifest of many thousands of streams is rewritten less often, to stay under this share of a core.
_MANIFEST_DUTY = 0.02
_MOST_NAMED = 256


def cause_of(error: Exception) -> str:
    return str(error.strerror if isinstance(error, OSError) else error)


class Upkeep:
    """Its methods may be called from any thread. `_lock` is never held while waiting for the disk."""

    def __init__(self, space: Space, claimed: Manifest) -> None:
        self.manifest = replace(claimed, streams=[], recording=True, rotates=claimed.rotates or space.rotate)
        self.streams = StreamList(space.folder, claimed.streams)
        self.failure: str | None = None  # why something was left unrecorded
        self.full: CaptureError | None = None  # why no further stream can be recorded
        self._space = space
        self._lock, self._drafting = threading.Lock(), threading.Lock()
        self._unsynced: dict[Path, int] = {}  # with how many of its bytes are not wanted in memory
        self._named: dict[Path, int | None] = {}  # the inodes of recent files whose names are on disk
        self._unsynced_bytes = 0
        self._is_changed = self._is_closing = self._is_resting = False
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()  # it costs less than an Event, at every beat
        self._manifest_due: float | None = None
        self._manifest_earliest = 0.0
        self._write_manifest()
        self._syncer = SupervisedThread("syncing", self._sync_often)

    def touch(self) -> None:
        """Something that the manifest says has changed."""
        self._manifest_due = self._manifest_earliest
        self._note_change()

    def wrote(self, path: Path, size: int = 0, done_with: int = 0) -> None:
        """The file's first `done_with` bytes will not be read again soon."""
        with self._lock:
            self._unsynced[path] = done_with
            self._unsynced_bytes += size
            is_urgent = self._unsynced_bytes - size <= _MOST_UNSYNCED_BYTES < self._unsynced_bytes
        self._note_change(is_urgent)

    def forget(self, name: str) -> None:
        self.streams.forget(name)
        self.touch()

    def fail(self, info: StreamInfo | None, error: OSError | CaptureError) -> None:
        """No more of this stream's raw bytes are recorded."""
        name = info.file if info else None
        if name in self._space.open_streams:
            self._space.cut.add(name)
        # One client whose bytes cannot be decoded does not stop the others' segments.
        space = self._space
        if str(error) == space.why_full and space.is_at_size_limit and not (space.rotate or name in space.undecodable):
            self.full = CaptureError(space.why_full)
        self.say_short(info, (info and info.short) or f"recording stopped: {cause_of(error)}")

    def say_short(self, info: StreamInfo | None, cause: str) -> None:
        with self._lock:
            first = self.failure is None
            if first or (info and info.short == self.failure):
                self.failure = self.manifest.short = cause
            if info:
                info.short = cause
        if first:
            log.error("%s is short, because %s. Clients are still drained and decoded.", self._space.folder, cause)
            self._give_up_reserve()
        self.touch()

    def sync(self) -> None:
        """Bring the folder up to date now."""
        self._manifest_due = 0.0
        self._sync()

    def close(self) -> None:
        self._is_closing = True
        self._wake.put(None)
        self._syncer.join()
        self._give_up_reserve()
        self.sync()
        self.streams.close()
        self.manifest.recording = False

    def _give_up_reserve(self) -> None:
        with suppress(OSError):
            (self._space.folder / layout.RESERVE_NAME).unlink()

    def _note_change(self, is_urgent: bool = False) -> None:
        self._is_changed = True
        if is_urgent or self._is_resting:
            self._is_resting = False
            self._wake.put(None)

    def _sync_often(self) -> None:
        """What comes after a pause is synced at once. While more keeps coming, it is synced just after each beat."""
        while not self._is_closing:
            if self._is_changed or self._manifest_due is not None:
                self._is_changed = False
                self._sync()
                self._wait(until_beat(2 * SETTLING_SECONDS))
            else:
                self._is_resting = True  # before the second look, so that no change can come unseen
                if not self._is_changed:
                    self._wait(None)
                self._is_resting = False
                self._wait(2 * SETTLING_SECONDS)  # for whatever else the same beat brings

    def _wait(self, seconds: float | None) -> None:
        if not self._is_closing:
            with suppress(queue.Empty):
                self._wake.get(timeout=seconds)

    def _sync(self) -> None:
        with self._lock:
            paths, self._unsynced, self._unsynced_bytes = self._unsynced, {}, 0
        try:
            synced = {path: layout.sync_file(path, done_with) for path, done_with in paths.items()}
            folders = {path.parent for path, inode in synced.items() if self._named.get(path) != inode}
            folders |= {self._space.folder} if folders else set()
            if self._manifest_due is not None and self._manifest_due <= time.monotonic():
                self._manifest_due, began = None, time.thread_time()
                self._write_manifest()
                self._manifest_earliest = time.monotonic() + (time.thread_time() - began) / _MANIFEST_DUTY
                folders.add(self._space.folder)
            for folder in folders:
                layout.sync_file(folder)
            self._named = self._named | synced if len(self._named) < _MOST_NAMED else synced
        except OSError as error:
            if is_disk_full(error) and not self._is_closing:
                self.touch()  # it is tried again
            elif self.failure is None:
                self.fail(None, error)

    def _write_manifest(self) -> None:
        path = self._space.folder / FILE_NAME
        with self._drafting:
            try:
                with layout.draft_path(path).open("w", encoding="ascii") as out:
                    self.manifest.write(out, self.streams.entries())
                    out.flush()
                    os.fsync(out)
                    size = out.tell()
                layout.draft_path(path).replace(path)
            except OSError:
                layout.draft_path(path).unlink(missing_ok=True)
                raise
        self._space.manifest_is(size)
