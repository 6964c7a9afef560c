"""Recording one connection: its raw bytes as they arrive, and its segments as they are decoded."""

from gatord_py.capture.writing.raw_writer import RawWriter
from gatord_py.capture.writing.store import SegmentStore
from gatord_py.capture.writing.upkeep import Upkeep
from gatord_py.model import Stream


class StreamFile:
    """`write` is for the recording thread. `decoded` and `close` are for the server's loop, and never wait for room."""

    def __init__(self, raw: RawWriter, store: SegmentStore, upkeep: Upkeep) -> None:
        """A stream whose `info` has no file is not recorded."""
        self.raw, self.info = raw, raw.info
        self._store, self._upkeep = store, upkeep

    @property
    def keeps_all_bytes(self) -> bool:
        """Whether what is written can be decoded afterwards, should the server be killed."""
        return not self.raw.may_give_way

    def write(self, chunk: bytes) -> int | None:
        """The offset at which `read` gives the chunk back, or None if the caller must keep it until it is decoded."""
        if not self.info.file:
            return None
        self._store.wait_if_behind()
        return self.raw.write(chunk)

    def read(self, offset: int, size: int) -> bytes:
        """Bytes that were written, and have not been decoded yet. They stop short at the end of a piece."""
        return self.raw.read(offset, size)

    def decoded(self, stream: Stream) -> None:
        """Call it after each batch, before the model is trimmed."""
        if self.info.file:
            self.raw.decoded(stream)
            self._store.collect(self.raw, stream)

    def close(self, stream: Stream | None = None) -> None:
        """`stream` is None if decoding was abandoned."""
        if self.info.file and not self.raw.ended:
            self.raw.ended = True
            if stream:
                self.decoded(stream)
            self._store.finish(self.raw)
            self._upkeep.streams.closed(self.info)
            self._upkeep.touch()
