"""The thread that writes clients' bytes to the capture, so that a slow disk never holds up a read."""

import logging
import queue
import threading
from collections.abc import Callable

from gatord_py.capture.writing.stream_file import StreamFile
from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.errors import CaptureError
from gatord_py.model import StreamInfo
from gatord_py.server.intake.backlog import END, Backlog, OnDisk
from gatord_py.server.unprotected.yielding import yielding_often
from gatord_py.threads import SupervisedThread

log = logging.getLogger("gatord_py")

_SHORT_WRITE_BYTES = 256 << 10


class Recorder:
    def __init__(self, capture: CaptureWriter, should_yield: Callable[[], bool]) -> None:
        self.capture, self._should_yield = capture, should_yield
        for jobs in (capture.store.storing, capture.store.merging):
            jobs.around_each = lambda: yielding_often(wanted=should_yield())
        self.queue: queue.SimpleQueue[tuple[Recording, bytes] | None] = queue.SimpleQueue()
        self._thread = SupervisedThread("recording", self._run)

    def close(self) -> None:
        """Call it once every recording has finished."""
        self.queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        while item := self.queue.get():
            self._write(*item)
            del item  # or the chunk would stay in memory while the thread waits

    def _write(self, recording: "Recording", chunk: bytes) -> None:
        should_yield = self.queue.empty() and self._should_yield()
        with yielding_often(wanted=should_yield):
            recording.write(chunk, _SHORT_WRITE_BYTES if should_yield else len(chunk))


class Recording:
    """One client's way through the recorder: from its reading thread, to its file, to its backlog."""

    def __init__(self, recorder: Recorder, info: StreamInfo, backlog: Backlog, *, may_wait: bool = False) -> None:
        """With `may_wait`, the reading thread does the writing, which spares a wake-up. A ring outlasts a slow disk."""
        self.file: StreamFile | None = None  # opened for the first bytes
        self.finished = threading.Event()
        self._recorder, self._info, self._backlog, self._may_wait = recorder, info, backlog, may_wait

    def put(self, chunk: bytes) -> None:
        """On the reading thread."""
        if chunk == END and not self._backlog.received:
            self.write(END, 0)  # a health check sends nothing, and need not wait for the disk
        elif self._may_wait:
            try:
                self.write(chunk, len(chunk))
            except Exception:
                log.exception("recording %s met a bug in gatord-py", self._info.peer)
        else:
            self._recorder.queue.put((self, chunk))

    def write(self, chunk: bytes, piece_bytes: int) -> None:
        """Whatever happens to the file, the chunk goes on to the decoder."""
        capture, on_disk = self._recorder.capture, None
        try:
            if chunk != END and (self.file or not self._info.short):
                self.file = self.file or capture.open_stream(self._info)
                offsets = [self.file.write(chunk[at : at + piece_bytes]) for at in range(0, len(chunk), piece_bytes)]
                # The capture may put each write in a file of its own, so only a whole chunk can be read back.
                if len(offsets) == 1 and offsets[0] is not None and self._backlog.budget.crowded:
                    on_disk = OnDisk(self.file, offsets[0], len(chunk))
        except Exception as error:
            capture.fail(self._info, CaptureError(repr(error)))
            raise
        finally:
            if chunk == END:
                self.finished.set()
            self._backlog.put(on_disk or chunk)
            if self.file and not self.file.keeps_all_bytes:  # a kill would lose what has no segment
                self._backlog.hurry_soon()
