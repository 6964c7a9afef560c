"""Deciding when what has been decoded becomes a segment, and the thread that writes it.

The public methods are for the server's loop. They only copy, and hand the rest to the thread.
"""

import threading
import time
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

from gatord_py.beat import BEAT_SECONDS, SEGMENT_SECONDS
from gatord_py.capture.format import layout
from gatord_py.capture.format.segment import Segment
from gatord_py.capture.writing.jobs import Faults, Jobs
from gatord_py.capture.writing.outbox import Destination, Outbox
from gatord_py.capture.writing.raw_writer import RawWriter
from gatord_py.capture.writing.segment_maker import SEGMENT_ROWS, NewRows, StreamSegments
from gatord_py.capture.writing.segment_writer import SegmentWriter
from gatord_py.capture.writing.space import Space
from gatord_py.capture.writing.upkeep import Upkeep
from gatord_py.model import Model, Process, Stream

_ALL_WAITING_ROWS = 120_000  # shared by the open streams
_MOST_QUEUED_ROWS = 100_000
_SEGMENTS_IN_LIMIT = 16  # raw bytes can give way only once their segment has been made


@dataclass
class _Followed:
    maker: StreamSegments
    destination: Destination
    stored_until: float  # when the last batch that is in a segment was collected
    collected_at: float = 0.0

    @property
    def seconds_behind(self) -> float:
        return time.monotonic() - self.stored_until


class SegmentStore:
    def __init__(self, space: Space, upkeep: Upkeep, last_machine_file: int) -> None:
        self._space, self._outbox, self._faults = space, Outbox(space, upkeep), Faults()
        self._new_rows = NewRows()
        self._followed: dict[RawWriter, _Followed] = {}  # until the model lets go of the stream
        self._processes: WeakKeyDictionary[Process, str | None] = WeakKeyDictionary()
        self.storing, self.merging = Jobs("storing", self._faults), Jobs("merging", self._faults)
        self._machine = Destination(SegmentWriter(space, layout.MACHINE_FILES, self.merging.put, last_machine_file))
        self._queued_rows = 0
        self._written = threading.Condition()  # guards `_queued_rows`, and is never held during I/O

    def seconds_until_due(self) -> float:
        """How long it can do without a `tick`, if the model does not change."""
        unstored = {file: followed for file, followed in self._followed.items() if followed.maker.changed}
        if self._queued_rows or self._outbox.is_waiting or any(file.may_give_way for file in unstored):
            return 0.0
        return max(SEGMENT_SECONDS - max((each.seconds_behind for each in unstored.values()), default=0), 0.0)

    def collect(self, file: RawWriter, stream: Stream) -> None:
        if file not in self._followed:
            destination = Destination(SegmentWriter(self._space, str(file.info.file), self.merging.put), file)
            self._followed[file] = _Followed(StreamSegments(stream, self._new_rows), destination, time.monotonic())
        maker, self._followed[file].collected_at = self._followed[file].maker, time.monotonic()
        maker.process = self._processes.setdefault(stream.process, file.info.file)
        maker.collect()
        is_full = maker.waiting_rows >= SEGMENT_ROWS or maker.waiting_bytes > self._space.limit / _SEGMENTS_IN_LIMIT
        # A batch that came just after a tick must not wait for the next, if a kill would lose it.
        longest_wait = (BEAT_SECONDS if file.may_give_way else SEGMENT_SECONDS) / 2
        if is_full or self._followed[file].seconds_behind > longest_wait:
            self._make(file)
        # A segment has a fixed cost, so room is made where the most rows are waiting.
        waiting = {each: followed.maker.waiting_rows for each, followed in self._followed.items()}
        while sum(waiting.values()) > _ALL_WAITING_ROWS:
            self._make(fullest := max(waiting, key=waiting.__getitem__))
            del waiting[fullest]

    def finish(self, file: RawWriter) -> None:
        if file in self._followed:
            # One stream's end settles the loss of its process's others too.
            process = self._followed[file].maker.stream.process
            for each, followed in self._followed.items():
                if followed.maker.stream.process is process and followed.maker.changed:
                    self._make(each)
        self.storing.put(partial(self._release, file))

    def tick(self, model: Model, last: bool = False) -> None:
        if self._outbox.is_waiting:
            self.storing.put(self._outbox.write_waiting)
        held = set(model.streams)
        for file, followed in list(self._followed.items()):
            with self._faults.survived():
                self._store_if_due(file, last)
            if followed.maker.stream not in held:
                self.storing.put(self._followed.pop(file).destination.writer.close)
        with self._faults.survived():
            if segment := self._new_rows.of_machines(model):
                self._add(self._machine, segment)

    def wait_if_behind(self) -> None:
        """For the recording thread: holding it up bounds what the loop can hand over."""
        if self._queued_rows > _MOST_QUEUED_ROWS:
            with self._written:
                self._written.wait_for(lambda: self._queued_rows <= _MOST_QUEUED_ROWS)

    def close(self) -> None:
        """Wait until all is written."""
        self.storing.put(self._outbox.close)
        self.storing.close()
        self.merging.close()

    def _store_if_due(self, file: RawWriter, last: bool) -> None:
        followed = self._followed[file]
        is_late = followed.seconds_behind > SEGMENT_SECONDS
        if (last or followed.maker.stream.closed or file.may_give_way or is_late) and followed.maker.changed:
            self._make(file)
        elif segment := followed.maker.host_segment():
            self._add(followed.destination, segment)

    def _make(self, file: RawWriter) -> None:
        followed = self._followed[file]
        followed.stored_until = followed.collected_at
        self._add(followed.destination, followed.maker.segment())

    def _add(self, to: Destination, segment: Segment) -> None:
        with self._written:
            self._queued_rows += segment.rows
        self.storing.put(partial(self._write, to, segment))

    def _write(self, to: Destination, segment: Segment) -> None:
        try:
            self._outbox.put(to, segment)
        finally:
            with self._written:
                self._queued_rows -= segment.rows
                self._written.notify_all()

    def _release(self, file: RawWriter) -> None:
        with self._space.lock:
            file.end_piece()
            self._space.closed(str(file.info.file))
