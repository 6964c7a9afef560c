"""The way from a socket to the decoder: through the capture file first, and never holding up a read."""

import asyncio
import queue
import threading
import time
from collections import deque

from gatord_py.capture.writer import CaptureWriter, StreamFile
from gatord_py.courtesy import giving_way
from gatord_py.model import StreamInfo

_MEMORY_BYTES = 16 << 20
_BATCH_BYTES = 1 << 20
# Past this much undecoded data, recorded chunks wait on disk alone.
_DECODER_BYTES = 6 << 20
_FLOOD_BYTES_PER_SECOND = 300e6


class Spool:
    """The memory that all backlogs share, and the thread that writes them to the capture."""

    def __init__(self, capture: CaptureWriter | None) -> None:
        self.capture = capture
        self.room = threading.Condition()
        self.held = 0  # bytes in memory
        self.undecoded = 0  # of those, how many wait only for the decoder
        self.writes: queue.SimpleQueue[tuple[Backlog, bytes] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, name="gatord-write", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self.writes.put(None)
        self._thread.join()

    def _write(self) -> None:
        while item := self.writes.get():
            with giving_way(self.writes.empty()):
                item[0].record(item[1])
            del item  # or the chunk would stay in memory while the thread waits


class Backlog:
    """One client's bytes, from when they are read until they are decoded."""

    def __init__(self, spool: Spool, info: StreamInfo, loop: asyncio.AbstractEventLoop) -> None:
        self.received = 0
        self.decoded = 0
        self.stalls = 0  # times that reading had to wait for memory
        self._spool, self._info, self._loop = spool, info, loop
        self._file: StreamFile | None = None
        self._ready: deque[bytes | tuple[int, int]] = deque()  # chunks, or their (offset, size) on disk
        self._arrived = asyncio.Event()
        self._held = 0
        self._recent: deque[tuple[float, int]] = deque(maxlen=8)  # when chunks came, and `received` then

    def put(self, chunk: bytes) -> None:
        """From the reading thread. An empty chunk ends the stream."""
        spool = self._spool
        with spool.room:
            # A client with nothing waiting is never held up by the others.
            if self._held and spool.held > _MEMORY_BYTES:
                self.stalls += 1
                spool.room.wait_for(lambda: not self._held or spool.held <= _MEMORY_BYTES)
            spool.held += len(chunk)
            self._held += len(chunk)
        self.received += len(chunk)
        self._recent.append((time.monotonic(), self.received))
        if spool.capture:
            spool.writes.put((self, chunk))
        else:
            self.record(chunk)

    def record(self, chunk: bytes) -> None:
        spool = self._spool
        if chunk and spool.capture and not self._file:
            self._file = spool.capture.open_stream(self._info)
        offset = self._file.write(chunk) if self._file and chunk else None
        if offset is not None and spool.undecoded > _DECODER_BYTES:
            self._ready.append((offset, len(chunk)))
            self._release(len(chunk), 0)
        else:
            with spool.room:
                spool.undecoded += len(chunk)
            self._ready.append(chunk)
        self._loop.call_soon_threadsafe(self._arrived.set)

    @property
    def behind(self) -> bool:
        """Whether decoding has to hurry, since memory is filling up."""
        return self._spool.undecoded > _DECODER_BYTES * 3 // 4

    async def _let_flood_pass(self) -> None:
        """Reading comes first: while a recorded client sends faster than can be decoded, decoding waits."""
        while self._file and not self._info.short and len(self._recent) == self._recent.maxlen:
            since, received_then = self._recent[0]
            if self.received - received_then < _FLOOD_BYTES_PER_SECOND * (time.monotonic() - since):
                return
            await asyncio.sleep(0.01)

    async def wait(self) -> bool:
        """Wait until there is something to `take`. False at the end of the stream."""
        while not self._ready:
            await self._arrived.wait()
            self._arrived.clear()
        await self._let_flood_pass()
        return bool(self._ready[0])

    def take(self) -> bytes:
        """The oldest bytes. Small chunks are joined, since each batch has a fixed cost."""
        parts, size = [], 0
        while self._ready and self._ready[0] and size < _BATCH_BYTES:
            item = self._ready.popleft()
            if isinstance(item, tuple):
                assert self._file
                item = self._file.read(*item)
            else:
                self._release(len(item), len(item))
            parts.append(item)
            size += len(item)
        return b"".join(parts)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _release(self, held: int, undecoded: int) -> None:
        with self._spool.room:
            self._spool.held -= held
            self._spool.undecoded -= undecoded
            self._held -= held
            self._spool.room.notify_all()
