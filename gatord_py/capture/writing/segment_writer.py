"""Adding segments to one stream's files."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gatord_py.capture.format import layout, segment
from gatord_py.capture.format.parts import STREAM_PARTS
from gatord_py.capture.format.segment import Segment
from gatord_py.capture.format.segment_file import SegmentFile
from gatord_py.capture.writing.jobs import Job
from gatord_py.capture.writing.space import SEGMENTS, Space
from gatord_py.errors import CaptureError

_FILE_ROWS = 250_000
# Segments of this size are not worth merging, so their files can be longer, and repeat the descriptions less often.
_LARGE_SEGMENT_ROWS, _LONG_FILE_ROWS = 15_000, 4_000_000
_COPIES = 2  # of a description in a file, so that one damaged segment cannot take it from the rest
_FILES_IN_LIMIT = 64  # so that rotation drops a little at a time
_LEAST_FILE_BYTES = 32 << 10  # under a very small limit, so that descriptions do not outweigh rows
# Less overhead than this is not worth a rewrite: of a file that is still growing, and of one that is finished.
_LEAST_OVERHEAD_BYTES, _LEAST_FINAL_OVERHEAD_BYTES = 64 << 10, 12 << 10
_MOST_SEGMENTS_IN_FULL_FILE = 16  # each costs a reader time, and a day of one on each beat is 96,000


class SegmentWriter:
    """Segments are appended as they come, so that a kill loses little.

    Each file describes its stream afresh, so that it can be read when the earlier ones have been rotated away. Within a
    file a description is repeated only when it changes. When the overhead of small segments grows, or a full file has
    many, the file is rewritten as one segment. That waits for the disk, so `later` does it on another thread.
    """

    def __init__(self, space: Space, name: str, later: Callable[[Job], None], last_number: int = 0) -> None:
        self._space, self._name, self._later, self._number = space, name, later, last_number
        self._path: Path | None = None
        self._of_stream: dict[str, Any] = {}  # its latest descriptions
        self._passed_over: dict[str, Any] = {}
        # These are of the file that it is adding to.
        self._rows = self._segments = self._overhead = 0
        self._copies: dict[str, list[Any]] = {}

    def add(self, new: Segment) -> Path:
        """Returns the file that it went to. If it raises `OSError` or `CaptureError`, the file is as it was."""
        space = self._space
        parts = self._of_stream | segment.joined_parts(self._passed_over, new.parts)
        data, overhead, written = self._encode(new, parts)
        with space.lock:
            if not space.find_room(len(data), SEGMENTS):
                raise space.no_room()
            if self._path and self._path not in space.growing:  # it has been rotated away
                self.close()
                data, overhead, written = self._encode(new, parts)
            path = self._path or layout.segments_path(space.folder, self._name, self._number + 1)
            if not self._path:
                path.parent.mkdir(exist_ok=True)
            size = space.append(path, data)
        self._number += self._path is None
        self._overhead += overhead if self._path else 0
        self._path, self._rows, self._segments = path, self._rows + new.rows, self._segments + 1
        self._note(written)
        self._tidy(path, size, new.summary.closed)
        return path

    def pass_over(self, lost: Segment) -> None:
        """Later segments may need its descriptions."""
        self._passed_over = segment.joined_parts(self._passed_over, lost.parts)

    def close(self) -> None:
        with self._space.lock:
            self._space.growing.discard(self._path)
        self._path, self._copies = None, {}
        self._rows = self._segments = self._overhead = 0

    def _encode(self, new: Segment, parts: dict[str, Any]) -> tuple[bytes, int, dict[str, Any]]:
        needed = {name: part for name, part in parts.items() if self._copies.get(name) != [part] * _COPIES}
        summary = replace(new.summary, written=self._space.ages.now())
        return *segment.encode(Segment(summary, needed, new.tables)), needed

    def _note(self, written: dict[str, Any]) -> None:
        self._passed_over = {}
        self._of_stream |= {name: written[name] for name in STREAM_PARTS if name in written}
        for name in written.keys() - {"entities"}:  # a window reads only the entities of its own segments
            self._copies[name] = [*self._copies.get(name, ()), written[name]][-_COPIES:]

    def _tidy(self, path: Path, size: int, closed: bool) -> None:
        limit = self._space.limit
        most_bytes = max(limit / _FILES_IN_LIMIT, min(_LEAST_FILE_BYTES, limit / 8))
        are_large = self._rows >= _LARGE_SEGMENT_ROWS * self._segments
        is_full = self._rows >= (_LONG_FILE_ROWS if are_large else _FILE_ROWS) or size - self._overhead >= most_bytes
        if is_full or closed:
            tolerated = max(size / 4, min(_LEAST_FINAL_OVERHEAD_BYTES, most_bytes / 20))
        else:
            tolerated = max(size / 2, min(_LEAST_OVERHEAD_BYTES, most_bytes))
        is_scattered = is_full and self._segments > _MOST_SEGMENTS_IN_FULL_FILE
        if (self._overhead > tolerated or is_scattered) and not are_large and self._rows < 2 * _FILE_ROWS:
            self._overhead = 0
            self._later(partial(self._merge, path))
        if is_full:
            self.close()

    def _merge(self, path: Path) -> None:
        _merge(self._space, path)
        self._copies = {}  # the file now has only one of each


def _merge(space: Space, path: Path) -> None:
    """If it cannot be done the file stays as it is, and is only larger for it."""
    with suppress(OSError, ValueError, CaptureError):
        with space.lock:
            file = SegmentFile(path)
        if file.damaged or file.cut_short or len(file.segments) < 2:
            return
        data = segment.encode(segment.merged([each.load() for each in file.segments]))[0]
        with space.lock:
            if not space.find_room(len(data), SEGMENTS):
                return
        draft = layout.write_draft(path, data)
        try:
            # Meanwhile more may have been added to the file, or it may have been rotated away.
            with space.lock, path.open("rb") as old, draft.open("ab", buffering=0) as new:
                old.seek(file.size)
                if new.write(added := old.read()) == len(added):
                    draft.replace(path)
                    space.size += layout.on_disk(len(data) + len(added)) - layout.on_disk(file.size + len(added))
        finally:
            draft.unlink(missing_ok=True)
        if added:
            layout.sync_file(path)
