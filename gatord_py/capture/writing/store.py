"""Deciding when what has been decoded becomes a segment, and the thread that writes it.

The public methods are for the server's loop. They only copy, and hand the rest to the thread.
"""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from gatord_py.capture.format import layout
from gatord_py.capture.format.segment import Segment
from gatord_py.capture.writing.segment_maker import SEGMENT_ROWS, NewRows, StreamSegments
from gatord_py.capture.writing.segment_writer import Job, SegmentWriter
from gatord_py.capture.writing.stream_file import StreamFile
from gatord_py.errors import CaptureError
from gatord_py.model import Model, Process, Stream, StreamInfo
from gatord_py.threads import SupervisedThread

if TYPE_CHECKING:
    from gatord_py.capture.writing.writer import CaptureWriter

TICK_SECONDS = 0.5
# While all of a stream's raw bytes are there a kill loses nothing, so its segments are made less often.
_UNHURRIED_SECONDS = 3.0
_ALL_WAITING_ROWS = 120_000  # shared by the open streams
_MOST_QUEUED_ROWS = 100_000
_SEGMENTS_IN_LIMIT = 16  # raw bytes can give way only once their segment has been made


class Jobs:
    """A thread that does what it is given, in order."""

    def __init__(self, name: str) -> None:
        self._queue: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self.around_each: Callable[[], AbstractContextManager[None]] = nullcontext
        self._thread = SupervisedThread(name, self._work)

    def put(self, job: Job) -> None:
        self._queue.put(job)

    def close(self) -> None:
        """Wait until all is done."""
        self._queue.put(None)
        self._thread.join()

    def _work(self) -> None:
        while job := self._queue.get():
            with self.around_each():
                job()
            del job  # or its rows would stay in memory while the thread waits


@dataclass
class _Followed:
    maker: StreamSegments
    writer: SegmentWriter
    made_at: float


class SegmentStore:
    def __init__(self, capture: "CaptureWriter", last_machine_file: int) -> None:
        self._capture = capture
        self._new_rows = NewRows()
        self._followed: dict[StreamFile, _Followed] = {}  # until the model lets go of the stream
        self._processes: WeakKeyDictionary[Process, str | None] = WeakKeyDictionary()
        self.storing, self.merging = Jobs("storing"), Jobs("merging")
        self._machine = SegmentWriter(capture.space, layout.MACHINE_FILES, self.merging.put, last_machine_file)
        self._queued_rows = 0
        self._written = threading.Condition()  # guards `_queued_rows`, and is never held during I/O

    def collect(self, file: StreamFile, stream: Stream) -> None:
        if file not in self._followed:
            writer = SegmentWriter(self._capture.space, str(file.info.file), self.merging.put)
            self._followed[file] = _Followed(StreamSegments(stream, self._new_rows), writer, time.monotonic())
        maker = self._followed[file].maker
        maker.process = self._processes.setdefault(stream.process, file.info.file)
        maker.collect()
        if maker.waiting_rows >= SEGMENT_ROWS or maker.waiting_bytes > self._capture.space.limit / _SEGMENTS_IN_LIMIT:
            self._make(file)
        # A segment has a fixed cost, so room is made where the most rows are waiting.
        waiting = {each: followed.maker.waiting_rows for each, followed in self._followed.items()}
        while sum(waiting.values()) > _ALL_WAITING_ROWS:
            self._make(fullest := max(waiting, key=waiting.__getitem__))
            del waiting[fullest]

    def finish(self, file: StreamFile) -> None:
        if file in self._followed:
            # One stream's end settles the loss of its process's others too.
            process = self._followed[file].maker.stream.process
            for each, followed in self._followed.items():
                if followed.maker.stream.process is process and followed.maker.changed:
                    self._make(each)
        self.storing.put(partial(self._release, file))

    def tick(self, model: Model, last: bool = False) -> None:
        now, held = time.monotonic(), set(model.streams)
        for file, followed in list(self._followed.items()):
            stream = followed.maker.stream
            due = last or stream.closed or file.may_give_way or now - followed.made_at > _UNHURRIED_SECONDS
            if due and followed.maker.changed:
                self._make(file)
            elif segment := followed.maker.host_segment():
                self._add(followed.writer, segment, file.info)
            if stream not in held:
                self.storing.put(self._followed.pop(file).writer.close)
        if segment := self._new_rows.of_machines(model):
            self._add(self._machine, segment, None)

    def wait_if_behind(self) -> None:
        """For the recording thread: holding it up bounds what the loop can hand over."""
        with self._written:
            self._written.wait_for(lambda: self._queued_rows <= _MOST_QUEUED_ROWS)

    def close(self) -> None:
        """Wait until all is written."""
        self.storing.close()
        self.merging.close()

    def _make(self, file: StreamFile) -> None:
        followed = self._followed[file]
        followed.made_at = time.monotonic()
        self._add(followed.writer, followed.maker.segment(), file.info)

    def _add(self, writer: SegmentWriter, segment: Segment, info: StreamInfo | None) -> None:
        with self._written:
            self._queued_rows += segment.rows
        self.storing.put(partial(self._write, writer, segment, info))

    def _write(self, writer: SegmentWriter, segment: Segment, info: StreamInfo | None) -> None:
        try:
            if not writer.failed:
                self._capture.wrote(writer.add(segment))
        except (OSError, CaptureError) as error:
            # The machine's samples have no beginning to depend on, so they go on when there is room again.
            if info:
                writer.failed = True
                self._capture.fail(info, error)
        finally:
            with self._written:
                self._queued_rows -= segment.rows
                self._written.notify_all()

    def _release(self, file: StreamFile) -> None:
        with self._capture.space.lock:
            file.end_piece()
            self._capture.space.closed(str(file.info.file))
