"""Recording to a capture folder, safely against a kill, a power cut or a full disk."""

import fcntl
import os
import threading
import time
from pathlib import Path

from gatord_py.capture.format import layout
from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.writing import folder
from gatord_py.capture.writing.raw_writer import RawWriter
from gatord_py.capture.writing.recovery import Recovery
from gatord_py.capture.writing.space import Space
from gatord_py.capture.writing.store import SegmentStore
from gatord_py.capture.writing.stream_file import StreamFile
from gatord_py.capture.writing.upkeep import Upkeep
from gatord_py.errors import CaptureError
from gatord_py.model import StreamInfo

_RESERVE_BYTES = 256 << 10


class CaptureWriter:
    """A context manager. Its methods may be called from any thread, but `store` is for the server's loop."""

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
        self._numbering, self._closed = threading.Lock(), False
        try:
            self._folder, claimed = folder.claim(self.path, manifest or Manifest.here(), if_exists)
            self.run = max((info.run for info in claimed.streams), default=0) + 1
            self._number = max((layout.stream_number(str(info.file)) for info in claimed.streams), default=0)
            self.space = Space(self.path, max_bytes, rotate, self.run)
            self._upkeep = Upkeep(self.space, claimed)
            self.manifest, self.space.on_stream_gone = self._upkeep.manifest, self._upkeep.forget
            # Given back when the disk fills, to leave room for saying so.
            self.attach(layout.RESERVE_NAME, bytes(int(min(_RESERVE_BYTES, self.space.limit / 64))))
            machine = layout.list_files(self.path)[0].get(layout.MACHINE_FILES)
        except OSError as error:
            raise CaptureError(f"cannot record to {self.path}: {error.strerror}") from error
        self.store = SegmentStore(self.space, self._upkeep, machine.segments[-1].position if machine else 0)
        self._recovery = Recovery(self.space, claimed.streams if max_bytes is not None else [], self._upkeep.wrote)

    def __enter__(self) -> "CaptureWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def size(self) -> int:
        """Of all the capture's files; 0 as long as it has no stream."""
        return self.space.size if self._number else 0

    @property
    def failure(self) -> str | None:
        """Why this writer left something unrecorded."""
        return self._upkeep.failure

    def open_stream(self, info: StreamInfo) -> StreamFile:
        if self._upkeep.full:
            self.fail(info, self._upkeep.full)
        else:
            with self._numbering:
                self._number = self.space.ages.latest_stream = self._number + 1
                info.file = layout.stream_name(self._number)
            self.space.open_streams.add(info.file)
            self._upkeep.streams.opened(info)
            self.touch()
        return StreamFile(RawWriter(info, self.space, self._upkeep), self.store, self._upkeep)

    def attach(self, name: str, data: bytes) -> None:
        """Keep a source's own file in the capture. `file_kinds.ATTACHMENTS` says who reads it back."""
        try:
            layout.replace_file(self.path / name, data)
        except OSError as error:
            raise CaptureError(f"cannot write {self.path / name}: {error.strerror}") from error
        with self.space.lock:
            self.space.size += layout.on_disk(len(data))

    def touch(self) -> None:
        """Something that the manifest says has changed."""
        self._upkeep.touch()

    def fail(self, info: StreamInfo, error: OSError | CaptureError) -> None:
        self._upkeep.fail(info, error)

    def sync(self) -> None:
        """Bring the folder up to date now."""
        self._upkeep.sync()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self.manifest.stopped = self.manifest.stopped | {str(self.run): time.time()}
        self._recovery.stop()
        self.store.close()
        self._upkeep.close()
        fcntl.flock(self._folder, fcntl.LOCK_UN)  # closing would not do it while a forked child lives
        os.close(self._folder)
