"""Adding segments to one stream's files."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from gatord_py.capture.format import layout, segment
from gatord_py.capture.format.segment import Segment
from gatord_py.capture.format.segment_file import SegmentFile
from gatord_py.capture.writing.space import SEGMENTS, Space
from gatord_py.errors import CaptureError

_FILE_ROWS = 250_000
_FILES_IN_LIMIT = 64  # so that rotation drops a little at a time
_LEAST_FILE_BYTES = 32 << 10  # under a very small limit, so that descriptions do not outweigh rows
# Less overhead than this is not worth a rewrite: of a file that is still growing, and of one that is finished.
_LEAST_OVERHEAD_BYTES, _LEAST_FINAL_OVERHEAD_BYTES = 64 << 10, 12 << 10

Job = Callable[[], object]


class SegmentWriter:
    """Segments are appended as they come, so that a kill loses little.

    Each repeats the descriptions of the stream and its networks. When that overhead grows, the file is rewritten as
    one segment. That waits for the disk, so it is handed to `later`, to be done on another thread.
    """

    def __init__(self, space: Space, name: str, later: Callable[[Job], None], last_number: int = 0) -> None:
        self.failed = False  # it then takes no more, so that the stream never has a gap
        self._space, self._name, self._later, self._number = space, name, later, last_number
        self._path: Path | None = None
        self._rows = self._overhead = 0  # of the file that it is adding to

    def add(self, new: Segment) -> Path:
        """Returns the file that it went to. Raises `CaptureError` if there is no room."""
        space, (data, overhead) = self._space, segment.encode(new)
        with space.room(len(data), SEGMENTS) as fits:
            if not fits:
                raise CaptureError(space.why_full)
            if self._path is None or self._path not in space.growing:
                self._path = self._next_file()
            with self._path.open("ab") as out:
                out.write(data)
                size = out.tell()
        self._overhead += overhead if size > len(data) else 0
        self._rows += new.rows

        path, most_bytes = self._path, max(space.limit / _FILES_IN_LIMIT, min(_LEAST_FILE_BYTES, space.limit / 16))
        is_full = self._rows >= _FILE_ROWS or size - self._overhead >= most_bytes
        if is_full or new.summary.closed:
            tolerated = max(size / 20, min(_LEAST_FINAL_OVERHEAD_BYTES, most_bytes / 20))
        else:
            tolerated = max(size / 2, min(_LEAST_OVERHEAD_BYTES, most_bytes))
        if self._overhead > tolerated:
            self._overhead = 0
            self._later(partial(_merge, space, path))
        if is_full:
            self.close()
        return path

    def close(self) -> None:
        with self._space.lock:
            self._space.growing.discard(self._path)
        self._path = None

    def _next_file(self) -> Path:
        self._number += 1
        self._rows = self._overhead = 0
        path = layout.segments_path(self._space.folder, self._name, self._number)
        path.parent.mkdir(exist_ok=True)
        self._space.growing.add(path)
        return path


def _merge(space: Space, path: Path) -> None:
    """If it cannot be done the file stays as it is, and is only larger for it."""
    with suppress(OSError, ValueError, CaptureError):
        with space.lock:
            file = SegmentFile(path)
        if file.damaged or file.cut_short or len(file.segments) < 2:
            return
        data = segment.encode(segment.merged([each.load() for each in file.segments]))[0]
        with space.room(len(data), SEGMENTS) as fits:
            if not fits:
                return
        draft = layout.write_draft(path, data)
        try:
            # Meanwhile more may have been added to the file, or it may have been rotated away.
            with space.lock, path.open("rb") as old, draft.open("ab", buffering=0) as new:
                old.seek(file.size)
                if new.write(added := old.read()) == len(added):
                    draft.replace(path)
                    space.size -= file.size
        finally:
            draft.unlink(missing_ok=True)
        if added:
            layout.sync_file(path)
