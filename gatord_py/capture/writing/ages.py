"""Which of a capture's files are the oldest. Dates cannot tell, since a board may boot with no clock."""

import heapq
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gatord_py.capture.format import layout
from gatord_py.capture.format.layout import Listed, StreamFiles
from gatord_py.capture.format.segment_file import SegmentFile
from gatord_py.errors import CaptureError

Age = tuple[int, int]
_SMALL_PIECE_BYTES = 1 << 20  # there can be very many streams of one such piece, so they are not remembered


class Ages:
    def __init__(self, run: int) -> None:
        """`run` is the first that this recorder adds, and so is later than any in the capture."""
        self.latest_stream = 0
        self._run = run
        self._pieces: dict[Path, Age] = {}

    def now(self) -> Age:
        """What a segment's summary says of when it was written."""
        return self._run, time.monotonic_ns() // 1000

    def piece_grew(self, path: Path, end: int) -> None:
        if end > _SMALL_PIECE_BYTES or path.suffix == ".raw":
            self._pieces[path] = self.latest_stream, time.monotonic_ns()

    def forget(self, path: Path) -> None:
        self._pieces.pop(path, None)

    def oldest_pieces(self, streams: dict[str, StreamFiles]) -> list[tuple[str, Listed]]:
        """A piece is as old as the latest stream that had begun when it was written."""
        pieces = [(name, piece) for name, files in streams.items() for piece in files.pieces]
        return sorted(pieces, key=lambda each: self._pieces.get(each[1].path, (layout.stream_number(each[0]), 0)))


def oldest_segments(streams: dict[str, StreamFiles]) -> Iterator[tuple[str, Listed]]:
    """A stream's file is read only once those before it have been taken."""
    in_order = [[(name, each) for each in streams[name].segments] for name in sorted(streams, key=layout.stream_number)]
    return heapq.merge(*in_order, key=lambda each: _written(each[1]))


def _written(file: Listed) -> Age:
    """Format 2 does not say, and so its files go first, by their dates."""
    with suppress(OSError, CaptureError, IndexError):
        if written := SegmentFile(file.path).segments[-1].summary.written:
            return written
    return 0, file.modified
