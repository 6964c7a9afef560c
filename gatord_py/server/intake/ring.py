"""The reader's side of a ring. `native/ring.h` describes the layout and the steps.

The memory is the client's, so it is input. It is never mapped, only copied with system calls: those cannot fault
whatever the client does to it, and they keep its loads and stores in order.
"""

import fcntl
import os
import struct
import time
from collections.abc import Iterator

from gatord_py.errors import ProtocolError

LANES, LANE_BYTES = 64, 1 << 18
BLOCK_BYTES, MOST_BLOCKS = 1 << 18, 1024
COMMAND_BYTES = 512
LANES_AT = 4096
BLOCKS_AT = LANES_AT + LANES * LANE_BYTES

# Where the header's fields are.
WRITTEN, COMMANDS_READ, READ, COMMANDS_WRITTEN, LANE_TABLE = 0, 4, 8, 12, 16
_LANE = struct.Struct("<4I")  # state, packet_type, due, taken
_TAKEN = 12
BLOCK_TABLE = LANE_TABLE + LANES * _LANE.size
COMMANDS = BLOCK_TABLE + 2 * MOST_BLOCKS

WHEN_STUCK, AT_LAST_READ, WHEN_ENDED = range(3)
_STUCK_SECONDS = 0.9  # just under the time between two reads
# Linux's numbers. A Python that was built against an old C library, as conda's is, has no names for them.
_GET_SEALS, _SEAL_SHRINK = 1034, 2
_POSITIONS = 1 << 32
_WORD = struct.Struct("<I")


class Ring:
    """One thread uses it. Any may ask whether it has `ended`."""

    def __init__(self, sent: int) -> None:
        """`sent` is the descriptor that the client sent. The caller closes it, since it shares the client's lock."""
        if not fcntl.fcntl(sent, _GET_SEALS) & _SEAL_SHRINK:
            raise ProtocolError("its memory is not sealed against shrinking")
        self._blocks, odd_bytes = divmod(os.fstat(sent).st_size - BLOCKS_AT, BLOCK_BYTES)
        if odd_bytes or not 0 < self._blocks <= MOST_BLOCKS or self._blocks.bit_count() != 1:
            raise ProtocolError("its memory is not the size of a ring")
        self._file = os.open(f"/proc/self/fd/{sent}", os.O_RDWR | os.O_NONBLOCK)
        self._read = self._commands_written = 0
        self._unchanged_since: dict[tuple[int, int], float] = {}  # by lane and state
        self._taken: dict[int, int] = {}  # by lane, its state when it was last taken

    def close(self) -> None:
        os.close(self._file)

    @property
    def ended(self) -> bool:
        """Whether the process has ended, or called `exec`."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def read(self, chunk_bytes: int, due: int = WHEN_STUCK) -> Iterator[bytes]:
        """What the stream holds now, and then the lanes that are due."""
        lanes = self._lanes_due(due)
        unread = (self._load(WRITTEN) - self._read) % _POSITIONS
        if unread > self._blocks * BLOCK_BYTES:
            raise ProtocolError(f"it claims to hold {unread:,} bytes, which is more than fit")
        while unread:
            size = min(unread, chunk_bytes)
            chunk = b"".join([os.pread(self._file, length, at) for at, length in self._places(size)])
            unread -= size
            self._read = (self._read + size) % _POSITIONS
            self._store(READ, self._read)
            yield chunk
        for lane in lanes:
            yield from self._take(*lane)

    def write_commands(self, data: bytes) -> int:
        """Returns how many of the bytes there was room for."""
        waiting = (self._commands_written - self._load(COMMANDS_READ)) % _POSITIONS
        data = data[: max(COMMAND_BYTES - waiting, 0)]
        at = self._commands_written % COMMAND_BYTES
        os.pwrite(self._file, data[: COMMAND_BYTES - at], COMMANDS + at)
        os.pwrite(self._file, data[COMMAND_BYTES - at :], COMMANDS)
        self._commands_written = (self._commands_written + len(data)) % _POSITIONS
        self._store(COMMANDS_WRITTEN, self._commands_written)
        return len(data)

    def _places(self, size: int) -> list[list[int]]:
        """The offset and length of each run of neighbouring blocks that holds the next bytes."""
        table = struct.unpack(f"<{self._blocks}H", os.pread(self._file, 2 * self._blocks, BLOCK_TABLE))
        places: list[list[int]] = []
        position, stop = self._read, self._read + size
        while position < stop:
            number, offset = divmod(position, BLOCK_BYTES)
            at = BLOCKS_AT + table[number % self._blocks] % self._blocks * BLOCK_BYTES + offset
            length = min(stop - position, BLOCK_BYTES - offset)
            if places and sum(places[-1]) == at:
                places[-1][1] += length
            else:
                places.append([at, length])
            position += length
        return places

    def _lanes_due(self, due: int) -> list[tuple[int, int, int]]:
        """The number, state and packet type of each."""
        # Threads take the lowest lane that is free, so most have never been used.
        used = os.pread(self._file, LANES * _LANE.size, LANE_TABLE).rstrip(b"\0")
        table = _LANE.iter_unpack(used + bytes(-len(used) % _LANE.size))
        now, before, found = time.monotonic(), self._unchanged_since, []
        self._unchanged_since = {}
        for number, (state, packet_type, wanted_when, _) in enumerate(table):
            if state % LANE_BYTES:
                since = self._unchanged_since[number, state] = before.get((number, state), now)
                is_moving = wanted_when == WHEN_STUCK and now - since < _STUCK_SECONDS and due != WHEN_ENDED
                if wanted_when <= due and not is_moving:
                    found.append((number, state, packet_type))
            else:
                self._taken.pop(number, None)
        return found

    def _take(self, number: int, state: int, packet_type: int) -> Iterator[bytes]:
        serial, length = divmod(state, LANE_BYTES)
        entry = LANE_TABLE + number * _LANE.size
        taken_serial, taken = divmod(self._taken.get(number, 0), LANE_BYTES)
        # The serial number comes round again, but the process clears `taken` each time that it moves on.
        if taken_serial != serial or not self._load(entry + _TAKEN):
            taken = 0
        if taken >= length:
            return
        part = os.pread(self._file, length - taken, LANES_AT + number * LANE_BYTES + taken)
        if self._load(entry) // LANE_BYTES == serial:
            self._taken[number] = state
            self._store(entry + _TAKEN, state)
            yield struct.pack("<2I", packet_type, len(part)) + part

    def _load(self, at: int) -> int:
        return int(_WORD.unpack(os.pread(self._file, _WORD.size, at))[0])

    def _store(self, at: int, value: int) -> None:
        os.pwrite(self._file, _WORD.pack(value), at)
