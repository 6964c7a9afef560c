"""Recording one connection: its raw bytes as they arrive, and its segments as they are decoded."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from gatord_py.capture.format import layout
from gatord_py.capture.writing import space
from gatord_py.errors import CaptureError
from gatord_py.model import Stream, StreamInfo

if TYPE_CHECKING:
    from gatord_py.capture.writing.writer import CaptureWriter

_PIECES_IN_LIMIT = 32
# A burst may wait for the decoder on disk. In a lasting flood decoding must keep near: a kill loses what is undecoded
# once the stream's first bytes have given way, and what is decoded while the disk stalls waits in memory.
_BURST_BYTES, _MOST_UNDECODED_BYTES = 256 << 20, 32 << 20


class StreamFile:
    """`write` is for the recording thread. The other methods are for the server's loop, and never wait for room."""

    def __init__(self, writer: "CaptureWriter", info: StreamInfo) -> None:
        """A stream whose `info` has no file is not recorded."""
        self.info = info
        self.size = 0  # of all that was offered
        self._writer, self._space, self._name = writer, writer.space, info.file or ""
        self._piece: Path | None = None
        self._starts: list[int] = []  # of the pieces that may hold undecoded bytes
        self._decoded_to = 0
        self._left_out_to = 0  # the end of the latest chunk that there was no room for
        self._closed = False

    @property
    def may_give_way(self) -> bool:
        """Whether some of its raw bytes are gone, or soon may be."""
        return self._space.size > self._space.limit / 2 or self._starts[-1:] != [0]

    def write(self, chunk: bytes) -> int | None:
        """The offset at which `read` gives the chunk back, or None if the caller must keep it until it is decoded."""
        offset, self.size = self.size, self.size + len(chunk)
        if not self._name or self.info.short:
            return None
        self._writer.store.wait_if_behind()
        try:
            if not self._append(offset, chunk):
                return None
        except (OSError, CaptureError) as error:
            self._writer.fail(self.info, error)
            return None
        return offset if offset < _BURST_BYTES or offset - self._decoded_to < _MOST_UNDECODED_BYTES else None

    def read(self, offset: int, size: int) -> bytes:
        """Bytes that were written, and have not been decoded yet. They stop short at the end of a piece."""
        start = max(each for each in self._starts if each <= offset)
        with layout.piece_path(self._writer.path, self._name, start).open("rb", buffering=0) as file:
            return os.pread(file.fileno(), size, offset - start)

    def decoded(self, stream: Stream) -> None:
        """Call it after each batch, before the model is trimmed."""
        if not self._name:
            return
        if stream.error and not stream.closed:
            self._space.undecodable.add(self._name)
            if self._left_out_to > self._decoded_to and not self.info.short:
                self._writer.fail(self.info, CaptureError(self._space.why_full))
        self._decoded_to = stream.bytes
        self._writer.store.collect(self, stream)

    def close(self, stream: Stream | None = None) -> None:
        """`stream` is None if decoding was abandoned."""
        if self._name and not self._closed:
            self._closed = True
            if stream:
                self.decoded(stream)
            self._writer.store.finish(self)
            self._writer.finish(self.info)

    def end_piece(self) -> None:
        """Call it with the lock of `Space`."""
        self._space.growing.discard(self._piece)

    def _append(self, offset: int, chunk: bytes) -> bool:
        room, undecodable = self._space, self._name in self._space.undecodable
        # What cannot be decoded must not set off rotation, which would drop good data for it.
        with room.room(len(chunk), space.AFTER_ROTATION if undecodable and room.rotate else space.RAW) as fits:
            if not fits:
                if undecodable:
                    raise CaptureError(room.why_full)
                # Nothing is lost: its segment will stand for it.
                self._left_out_to = self.size
                self.end_piece()
                return False
            most = room.limit / _PIECES_IN_LIMIT / len(room.open_streams)
            if self._starts and room.is_short and offset - self._starts[-1] > most:
                self.end_piece()
            if self._piece is None or self._piece not in room.growing:
                self._piece = layout.piece_path(self._writer.path, self._name, offset)
                room.growing.add(self._piece)
                passed = sum(start <= self._decoded_to for start in self._starts[1:])
                self._starts = [*self._starts[passed:], offset]
            with self._piece.open("ab", buffering=0) as out:
                written = 0
                while written < len(chunk):
                    written += out.write(memoryview(chunk)[written:])
        self._writer.wrote(self._piece)
        return True
