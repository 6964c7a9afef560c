"""The bytes that have been read from a client, and not yet decoded."""

import asyncio
import threading
from collections import deque
from typing import NamedTuple

from gatord_py.capture.writing.stream_file import StreamFile

_MEMORY_BYTES = 12 << 20  # past this, reading waits
# Past this much in memory, a chunk that has been recorded waits for the decoder on disk alone.
_CROWDED_BYTES = 6 << 20
LARGEST_BATCH_BYTES = 2 << 20

END = b""  # the chunk that ends a stream


class OnDisk(NamedTuple):
    file: StreamFile
    offset: int
    size: int


def _size_of(chunk: bytes | OnDisk) -> int:
    return chunk.size if isinstance(chunk, OnDisk) else len(chunk)


class MemoryBudget:
    """The memory that all backlogs share."""

    def __init__(self) -> None:
        # Guards `used`, `stalls`, and each backlog's `_in_memory` and `_abandoned`. It is never held during I/O.
        self.lock = threading.Lock()
        self.used = 0
        self.stalls = 0  # times that a reading thread had to wait

    @property
    def crowded(self) -> bool:
        return self.used > _CROWDED_BYTES


class Backlog:
    """One client's chunks, in order. One thread puts them in, and the event loop takes them out."""

    def __init__(self, budget: MemoryBudget, loop: asyncio.AbstractEventLoop) -> None:
        self.budget = budget
        self.received = 0  # bytes; written by the reading thread alone
        self._taken = 0
        self._in_memory = 0
        self._abandoned = self._has_ended = False
        # Only this client's reading thread waits on it. It waits only while it has chunks in memory, so it is sure
        # to be woken, and the other clients' threads are not woken with it.
        self._freed = threading.Condition(budget.lock)
        self._chunks: deque[bytes | OnDisk] = deque()
        self._loop, self._arrived = loop, asyncio.Event()
        self._enough = 0  # with fewer bytes than this, the loop is not woken
        self._gathering_ends: asyncio.TimerHandle | None = None

    @property
    def size(self) -> int:
        """Bytes that have been read and not yet taken, wherever they are."""
        return self.received - self._taken

    @property
    def is_ready(self) -> bool:
        """Whether there is something to `take` now."""
        return bool(self._chunks) and self._chunks[0] != END

    @property
    def _has_gathered(self) -> bool:
        return self.size >= self._enough or self._has_ended or self.budget.crowded

    def count(self, size: int) -> None:
        """On the reading thread, for each chunk that it has read."""
        self.received += size
        with self.budget.lock:
            self.budget.used += size
            self._in_memory += size

    def wait_for_room(self) -> None:
        """On the reading thread, before it reads again."""

        def has_room() -> bool:
            # A client with nothing waiting is never held up by the others.
            return self.budget.used <= _MEMORY_BYTES or not self._in_memory or self._abandoned

        if not has_room():
            with self._freed:
                self.budget.stalls += 1
                self._loop.call_soon_threadsafe(self.hurry)
                self._freed.wait_for(has_room)

    def put(self, chunk: bytes | OnDisk) -> None:
        if isinstance(chunk, OnDisk):
            self._free(chunk.size)
        self._chunks.append(chunk)
        self._has_ended = chunk == END
        if not self._abandoned and self._has_gathered:
            self._loop.call_soon_threadsafe(self._arrived.set)

    def gather(self, size: int, seconds: float) -> None:
        """Have `wait` last until there are so many bytes, or for so long, or until `hurry` is called."""
        self._stop_gathering()
        self._enough, self._gathering_ends = size, self._loop.call_later(seconds, self.hurry)

    def hurry(self) -> None:
        self._stop_gathering()
        self._arrived.set()

    def hurry_soon(self) -> None:
        """As `hurry`, from any thread."""
        if self._enough and self._chunks and not self._abandoned:
            self._loop.call_soon_threadsafe(self.hurry)

    async def wait(self) -> bool:
        """Wait until there is something to `take`. False at the end of the stream."""
        while not (self._chunks and self._has_gathered):
            await self._arrived.wait()
            self._arrived.clear()
        return self.is_ready

    async def take(self, most: int = LARGEST_BATCH_BYTES) -> bytes:
        """The oldest bytes. Small chunks are joined, since each batch has a fixed cost."""
        parts, size = [], 0
        while self.is_ready and (size < most // 2 or size + _size_of(self._chunks[0]) <= most):
            parts.append(await self._take_part(most - size))
            size += len(parts[-1])
        self._taken += size
        return b"".join(parts)

    def abandon(self) -> None:
        """Nothing more will be taken, so the reading thread must not wait for that."""
        with self._freed:
            self._abandoned = True
            self._freed.notify()

    def clear(self) -> None:
        """Give back the memory of whatever was not taken. Call it once nothing more can be put."""
        self._stop_gathering()
        self._chunks.clear()
        self._free(self._in_memory)

    def _stop_gathering(self) -> None:
        if self._gathering_ends:
            self._gathering_ends.cancel()
        self._enough, self._gathering_ends = 0, None

    async def _take_part(self, most: int) -> bytes:
        chunk = self._chunks.popleft()
        if isinstance(chunk, OnDisk):
            return await self._read_back(chunk, most)
        if len(chunk) > most:
            self._chunks.appendleft(chunk[most:])
        self._free(min(len(chunk), most))
        return chunk[:most]

    async def _read_back(self, first: OnDisk, most: int) -> bytes:
        """Chunks that follow one another on disk are read in one go."""
        file, offset, size = first
        while size < most and self._chunks and isinstance(following := self._chunks[0], OnDisk):
            size += following.size
            self._chunks.popleft()
        data = await asyncio.to_thread(file.read, offset, min(size, most))
        if 0 < len(data) < size:
            self._chunks.appendleft(OnDisk(file, offset + len(data), size - len(data)))
        return data

    def _free(self, size: int) -> None:
        with self._freed:
            self.budget.used -= size
            self._in_memory -= size
            self._freed.notify()
