"""Keeping a capture within its limit, and within its disk.

Room is made in this order. The oldest raw bytes give way, if segments stand for them. With `rotate` the oldest segments
go next. Raw bytes that no segment stands for are kept, unless they would leave rotation too little room to work in.
"""

import errno
import os
import threading
from collections.abc import Callable
from pathlib import Path

from gatord_py.capture.format import layout
from gatord_py.capture.format.layout import Listed, StreamFiles
from gatord_py.capture.writing.ages import Ages, oldest_segments
from gatord_py.capture.writing.allowance import Allowance
from gatord_py.capture.writing.piece_state import OPENING_BYTES, PieceState, piece_state
from gatord_py.errors import CaptureError
from gatord_py.units import format_size

# Shares of the limit. Past SHORT, raw bytes are kept in pieces, so that they can give way a piece at a time.
SHORT = 3 / 4
# How full each kind of write may leave the capture. What is above them all is for the manifest and for drafts.
RAW, SEGMENTS = 15 / 16, 31 / 32
_AFTER_GIVING_WAY = 7 / 8
_BEFORE_ROTATION, AFTER_ROTATION = 7 / 8, 13 / 16
_MOST_KEPT_FROM_ROTATION = 3 / 4

_MOST_COPIED_BYTES = 8 << 20


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


class Space:
    """`lock` is held while a file grows or is deleted. The server's loop never takes it."""

    def __init__(self, folder: Path, max_bytes: int | None, rotate: bool, run: int) -> None:
        """With `max_bytes` of None nothing is ever deleted; with 0 only the disk limits."""
        self.folder, self.rotate = folder, rotate
        self.lock = threading.RLock()
        self.size = layout.list_files(folder)[1]
        self.ages = Ages(run)
        self.disk_is_full = False  # segments are waiting for room, and so raw bytes must not take any
        self.on_stream_gone: Callable[[str], None] = lambda _: None
        self.open_streams: set[str] = set()  # those that may yet get more bytes or segments
        self.undecodable: set[str] = set()  # of those, the ones whose decoding has stopped
        self.cut: set[str | None] = set()  # and the ones whose raw bytes are no longer recorded
        self.growing: set[Path] = set()  # a file is added to only while it is in here
        self._allowance = Allowance(folder, max_bytes, at_first=self.size / AFTER_ROTATION)
        self._manifest_bytes = 0
        self._may_have_room = True  # something has happened since room was last looked for
        self._soon_free = 0  # raw bytes that will give way once they have been decoded
        self._allowance.measure(self.size)

    @property
    def limit(self) -> float:
        return self._allowance.lasting

    @property
    def is_at_size_limit(self) -> bool:
        """Or else, when there is no room, the disk is the cause."""
        return self._allowance.is_the_size_limit and self._allowance.now == self.limit

    @property
    def is_short(self) -> bool:
        return self.size > SHORT * self.limit

    @property
    def why_full(self) -> str:
        if self.is_at_size_limit:
            return f"the capture reached its size limit of {format_size(self.limit)}"
        return f"the disk is full, with {format_size(self.size)} in the capture"

    def no_room(self) -> OSError | CaptureError:
        """A disk may have room again in a moment. The size limit will not."""
        return CaptureError(self.why_full) if self.is_at_size_limit else OSError(errno.ENOSPC, self.why_full)

    def find_room(self, size: int, share: float) -> bool:
        """Whether so many bytes fit within this share of the limit. Hold `lock` until they are written."""
        self._allowance.measure(self.size)
        if self.size + size > share * self.limit and (self._may_have_room or share == SEGMENTS):
            self._may_have_room = False
            self._make_room(size if share == SEGMENTS else 0)
        if share == SEGMENTS:  # a segment lets far more than its own size give way, so it does not wait for that
            self._may_have_room = True
            return self.size + size - self._soon_free <= share * self.limit
        return not self.disk_is_full and self.size + size <= share * self._allowance.now

    def append(self, path: Path, data: bytes) -> int:
        """Call it after `find_room`. Returns the file's new size."""
        size = layout.append_whole(path, data)
        self.size += layout.on_disk(size) - layout.on_disk(size - len(data))
        self.growing.add(path)
        return size

    def manifest_is(self, size: int) -> None:
        """It is on disk up to three times: as itself, as its next draft, and as the list of streams."""
        with self.lock:
            self.size += 3 * (size - self._manifest_bytes) if self._manifest_bytes else layout.on_disk(3 * size)
            self._manifest_bytes = size

    def closed(self, stream: str) -> None:
        """The stream's last segment has been written."""
        with self.lock:
            self.open_streams.discard(stream)
            self.undecodable.discard(stream)
            self.cut.discard(stream)
            self._may_have_room = True

    def _make_room(self, coming: int) -> None:
        streams, self.size = layout.list_files(self.folder)
        self.size += 2 * self._manifest_bytes
        self._allowance.measure(self.size)
        self._soon_free = 0
        kept: list[tuple[str, Listed]] = []
        for name, piece in self.ages.oldest_pieces(streams):
            if self.size + coming <= _AFTER_GIVING_WAY * self.limit:
                return
            state = piece_state(piece, streams[name].segments)
            if state.stored_to == piece.end:
                self._give_way(name, streams[name], piece, state)
            elif self._can_split(name, piece, state.stored_to):
                kept.append((name, self._split(name, streams[name], piece, state)))
            elif state.ahead and name in self.open_streams and name not in self.undecodable:
                self.growing.discard(piece.path)  # or its segments would never catch up with it
                self._soon_free += piece.size
            else:
                kept.append((name, piece))
        if self.rotate and self.size + coming - self._soon_free > _BEFORE_ROTATION * self.limit:
            self._rotate(streams, kept, AFTER_ROTATION * self.limit + self._soon_free - coming)

    def _can_split(self, name: str, piece: Listed, at: int) -> bool:
        """A stream that ends inside a packet must not pin all that came before."""
        rest = piece.end - at
        return name not in self.open_streams and rest < min(piece.size / 4, _MOST_COPIED_BYTES, self.limit - self.size)

    def _split(self, name: str, files: StreamFiles, piece: Listed, state: PieceState) -> Listed:
        """Copy the end of a piece to a piece of its own, and let the rest give way."""
        at = state.stored_to
        with piece.path.open("rb") as file:
            file.seek(at - piece.position)
            layout.replace_file(path := layout.piece_path(self.folder, name, at), file.read())
        files.pieces.append(rest := Listed(at, path, piece.end - at, piece.modified))
        self.size += layout.on_disk(rest.size)
        self._give_way(name, files, piece, state)
        return rest

    def _give_way(self, name: str, files: StreamFiles, piece: Listed, state: PieceState) -> None:
        opening = int(min(OPENING_BYTES, self.limit / 64 / max(len(self.open_streams), 1)))
        wholly = piece.position or (name not in self.open_streams and len(files.pieces) == 1)
        for each in state.files if wholly or piece.size > opening else ():  # they are about to be the only copy
            layout.sync_file(each.path)
        if wholly:
            self._delete(piece, files.pieces)
        elif piece.size > opening:
            # Later bytes cannot be read without the opening, which declares the labels and the networks.
            self.growing.discard(piece.path)
            os.truncate(piece.path, opening)
            self.size -= layout.on_disk(piece.size) - layout.on_disk(opening)

    def _rotate(self, streams: dict[str, StreamFiles], kept: list[tuple[str, Listed]], target: float) -> None:
        kept_size, keeping = sum(piece.size for _, piece in kept), set()
        for name, piece in kept:
            if kept_size > _MOST_KEPT_FROM_ROTATION * self.limit and name not in self.undecodable:
                kept_size -= piece.size
                self._delete(piece, streams[name].pieces)
            else:
                keeping.add(name)
        for name, each in oldest_segments(streams):
            if self.size <= target:
                break
            files = streams[name]
            # An open stream's newest file is the only one that is sure to describe it.
            if name not in self.open_streams or each is not files.segments[-1]:
                self._delete(each, files.segments)
                for piece in [] if files.segments or name in keeping else list(files.pieces):
                    self._delete(piece, files.pieces)
        for name, files in streams.items():
            if not (files.pieces or files.segments or name in self.open_streams):
                self.on_stream_gone(name)

    def _delete(self, file: Listed, among: list[Listed]) -> None:
        self.growing.discard(file.path)
        file.path.unlink(missing_ok=True)
        among.remove(file)
        self.ages.forget(file.path)
        self.size -= layout.on_disk(file.size)
