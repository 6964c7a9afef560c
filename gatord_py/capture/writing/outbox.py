"""Segments on their way to the disk. While it is full they wait in memory, and past a bound the oldest are lost."""

import logging
import time
from collections import deque
from dataclasses import dataclass

from gatord_py.capture.format.segment import Segment
from gatord_py.capture.writing.raw_writer import RawWriter
from gatord_py.capture.writing.segment_writer import SegmentWriter
from gatord_py.capture.writing.space import Space, is_disk_full
from gatord_py.capture.writing.upkeep import Upkeep
from gatord_py.errors import CaptureError
from gatord_py.text import plural

log = logging.getLogger("gatord_py")

_MOST_WAITING_ROWS = 300_000  # about a minute of a 115-layer model at 30 frames a second
_DESCRIPTION_ROWS = 500  # a segment's descriptions take as much memory as this
_QUIET_SECONDS = 60  # a disk that is nearly full is full again and again


@dataclass
class Destination:
    """One stream's files, or the machines'."""

    writer: SegmentWriter
    raw: RawWriter | None = None
    missed_inferences: int = 0
    failed: bool = False  # it takes no more


class Outbox:
    """All but `is_waiting` is for the storing thread."""

    def __init__(self, space: Space, upkeep: Upkeep) -> None:
        self._space, self._upkeep = space, upkeep
        self._waiting: deque[tuple[Destination, Segment]] = deque()
        self._rows = 0
        self._warned_at: float | None = None

    @property
    def is_waiting(self) -> bool:
        return self._space.disk_is_full

    def put(self, to: Destination, segment: Segment) -> None:
        self._waiting.append((to, segment))
        self._rows += segment.rows + _DESCRIPTION_ROWS
        if not self.is_waiting or self._rows > _MOST_WAITING_ROWS:
            self.write_waiting()
        while self._rows > _MOST_WAITING_ROWS:
            self._lose(*self._take())

    def write_waiting(self) -> None:
        while self._waiting:
            to, segment = self._take()
            if not self._write(to, segment):
                self._waiting.appendleft((to, segment))
                self._rows += segment.rows + _DESCRIPTION_ROWS
                self._begin_waiting()
                return
        self._space.disk_is_full = False

    def close(self) -> None:
        self.write_waiting()
        while self._waiting:
            self._lose(*self._take())

    def _take(self) -> tuple[Destination, Segment]:
        to, segment = self._waiting.popleft()
        self._rows -= segment.rows + _DESCRIPTION_ROWS
        return to, segment

    def _write(self, to: Destination, segment: Segment) -> bool:
        """False if it is worth trying again."""
        try:
            if not to.failed:
                self._upkeep.wrote(to.writer.add(segment))
        except (OSError, CaptureError) as error:
            if is_disk_full(error):
                return False
            if to.raw:  # the machines' samples go on when there is room again
                to.failed = True
                self._upkeep.fail(to.raw.info, error)
        return True

    def _begin_waiting(self) -> None:
        self._space.disk_is_full = True
        if self._warned_at is None or time.monotonic() - self._warned_at > _QUIET_SECONDS:
            log.warning(
                "the disk of %s is full. Raw bytes are left out, and what is decoded waits in memory for room.",
                self._space.folder,
            )
        self._warned_at = time.monotonic()

    def _lose(self, to: Destination, segment: Segment) -> None:
        to.writer.pass_over(segment)
        first, last = segment.summary.raw
        if to.raw and first < last and not to.raw.is_complete:
            to.missed_inferences += sum(len(rows) for path, rows in segment.tables.items() if path[1] == "inferences")
            missed = f", and missed {plural(to.missed_inferences, 'inference')}" if to.missed_inferences else ""
            self._upkeep.say_short(to.raw.info, f"recording stopped{missed}: the disk is full")
