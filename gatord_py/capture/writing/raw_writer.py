"""Writing one stream's raw bytes, in pieces that can give way."""

import os
from pathlib import Path

from gatord_py.capture.format import layout
from gatord_py.capture.writing.space import AFTER_ROTATION, RAW, Space, is_disk_full
from gatord_py.capture.writing.upkeep import Upkeep
from gatord_py.errors import CaptureError
from gatord_py.model import Stream, StreamInfo

_PIECES_IN_LIMIT = 32
# A burst may wait for the decoder on disk. In a lasting flood decoding must keep near: a kill loses what is undecoded
# once the stream's first bytes have given way, and what is decoded while the disk stalls waits in memory.
_BURST_BYTES, _MOST_UNDECODED_BYTES = 256 << 20, 32 << 20


class RawWriter:
    def __init__(self, info: StreamInfo, space: Space, upkeep: Upkeep) -> None:
        self.info = info
        self.ended = False
        self._space, self._upkeep, self._name = space, upkeep, info.file or ""
        self._size = 0  # of all that was offered
        self._piece: Path | None = None
        self._starts: list[int] = []  # of the pieces that may hold undecoded bytes
        self._decoded_to = 0
        self._left_out_to = 0  # the end of the latest chunk that there was no room for

    @property
    def may_give_way(self) -> bool:
        """Whether some of its raw bytes are gone, or soon may be."""
        return self._space.size > self._space.limit / 2 or not self._is_one_piece

    @property
    def is_complete(self) -> bool:
        """Whether it has ended, and can be decoded again from its file."""
        return self.ended and self._is_one_piece

    @property
    def _is_one_piece(self) -> bool:
        return self._starts[-1:] == [0] and not self._left_out_to

    def write(self, chunk: bytes) -> int | None:
        """The offset at which `read` gives the chunk back, or None if the caller must keep it until it is decoded."""
        offset, self._size = self._size, self._size + len(chunk)
        if self._name in self._space.cut:
            return None
        try:
            if self._append(offset, chunk):
                return offset if offset < _BURST_BYTES or offset - self._decoded_to < _MOST_UNDECODED_BYTES else None
        except OSError as error:
            if not is_disk_full(error):
                self._upkeep.fail(self.info, error)
        self._left_out_to = self._size  # nothing is lost if it can be decoded, since its segment will stand for it
        with self._space.lock:
            self.end_piece()
        if self._name in self._space.undecodable:
            self._fail_for_room()
        return None

    def read(self, offset: int, size: int) -> bytes:
        start = max(each for each in self._starts if each <= offset)
        with layout.piece_path(self._space.folder, self._name, start).open("rb", buffering=0) as file:
            return os.pread(file.fileno(), size, offset - start)

    def decoded(self, stream: Stream) -> None:
        if stream.error and not stream.closed:
            self._space.undecodable.add(self._name)
            if self._left_out_to > self._decoded_to and self._name not in self._space.cut:
                self._fail_for_room()
        self._decoded_to = stream.bytes

    def end_piece(self) -> None:
        """Call it with the lock of `Space`."""
        self._space.growing.discard(self._piece)

    def _fail_for_room(self) -> None:
        self._upkeep.fail(self.info, CaptureError(self._space.why_full))

    def _append(self, offset: int, chunk: bytes) -> bool:
        space = self._space
        # What cannot be decoded must not set off rotation, which would drop good data for it.
        share = AFTER_ROTATION if space.rotate and self._name in space.undecodable else RAW
        with space.lock:
            if not space.find_room(len(chunk), share):
                return False
            if self._starts and space.is_short:
                most = space.limit / _PIECES_IN_LIMIT / len(space.open_streams)
                if offset - self._starts[-1] > most:
                    self.end_piece()
            growing = self._piece if self._piece in space.growing else None
            piece = growing or layout.piece_path(space.folder, self._name, offset)
            space.append(piece, chunk)
            space.ages.piece_grew(piece, self._size)
            if not growing:
                passed = sum(start <= self._decoded_to for start in self._starts[1:])
                self._piece, self._starts = piece, [*self._starts[passed:], offset]
        self._upkeep.wrote(piece, len(chunk), done_with=self._decoded_to - self._starts[-1])
        return True
