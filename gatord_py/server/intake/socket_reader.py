"""The thread that drains one client's socket, and answers its opening.

Arm NN drops a packet whenever its socket is full, which takes a few milliseconds at full rate. So a
thread waits in `recv(MSG_WAITALL)`: the kernel empties the socket into one large buffer as packets
come, with no Python run for each, and whatever the event loop is doing.
"""

import select
import socket
import struct
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from gatord_py.beat import BEAT_SECONDS
from gatord_py.errors import ProtocolError
from gatord_py.server.intake.backlog import END
from gatord_py.server.intake.reading_thread import ReadingThread
from gatord_py.server.unprotected.full_socket import FullReads, bytes_waiting
from gatord_py.wire import Command, Order
from gatord_py.wire.framing import OPENING_BYTES, detect_order

GATHER_SECONDS = 0.1
# The first reads return at once, so that the counter directory is answered without delay.
_PROMPT_READS = 8
_PROMPT_BYTES = 64 << 10
_LAST_READ_BYTES = 8 << 20  # more than a socket holds


class SocketReader(ReadingThread):
    """Closing it leaves the socket open."""

    def __init__(self, client: socket.socket, greeting: tuple[Command, ...], chunk_bytes: Callable[[], int]) -> None:
        self.socket, self.greeting = client, greeting
        self.order: Order | None = None  # the client's byte order, once it has been sent the greeting
        self.ended: float | None = None  # Unix time
        self._chunk_bytes = chunk_bytes
        self._opening = b""
        self._reads = 0
        self._poller = select.poll()
        self._poller.register(client, select.POLLIN)
        self.greet_early(0)
        client.setblocking(True)
        _set_receive_timeout(client, GATHER_SECONDS)
        # None once it is known that this client waits, and does not drop packets, when its socket is full.
        self.full_reads: FullReads | None = FullReads(client)
        super().__init__()
        self._poller.register(self._wake, select.POLLIN)

    @property
    def hung_up(self) -> bool:
        """Whether the client has closed its end, even if some of its bytes are still unread."""
        poller = select.poll()
        poller.register(self.socket, select.POLLRDHUP)
        return bool(poller.poll(0))

    @property
    def refused(self) -> bool:
        """Whether its first bytes were not those of a profiling stream."""
        return self.order is None and len(self._opening) >= OPENING_BYTES

    def greet_early(self, milliseconds: int) -> None:
        """Before `start`. The metadata follows the connection at once, and a new thread could be late to answer it."""
        with suppress(OSError, ProtocolError):
            if not self.order and (not milliseconds or self._poller.poll(milliseconds)):
                self._greet(self.socket.recv(OPENING_BYTES, socket.MSG_PEEK | socket.MSG_DONTWAIT))

    def send(self, commands: bytes) -> int:
        return self.socket.send(commands, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)

    def run(self, deliver: Callable[[bytes], None], wait_for_room: Callable[[], None]) -> None:
        # A reset ends the stream as a close does. The decoder will say what is wrong with a bad opening.
        with suppress(OSError, ProtocolError):
            while not self._stopping and self._read_next(deliver):
                wait_for_room()
            if self._stopping:
                self._pass_on(self.socket.recv(_LAST_READ_BYTES, socket.MSG_DONTWAIT), deliver)
        self.ended = time.time()
        deliver(END)

    def _read_next(self, deliver: Callable[[bytes], None]) -> bool:
        """False once the client has left."""
        if not (waiting := bytes_waiting(self.socket)):
            if not self._poller.poll(1500 * BEAT_SECONDS):  # a ring that is relayed sends once a beat
                self.on_quiet()
                self._poller.poll()
            if self._stopping:
                return True
            waiting = bytes_waiting(self.socket)
        size, flags = (_PROMPT_BYTES, 0) if self._reads < _PROMPT_READS else (self._chunk_bytes(), socket.MSG_WAITALL)
        size = max(size, waiting)
        try:
            chunk = self.socket.recv(size, flags)
        except BlockingIOError:
            return True
        if (full_reads := self.full_reads) and self.order:
            full_reads.note(chunk, waiting, size, self.order)
        self._pass_on(chunk, deliver)
        return bool(chunk)

    def _pass_on(self, chunk: bytes, deliver: Callable[[bytes], None]) -> None:
        try:
            if self.order:
                self._reads += 1
            else:
                self._opening += chunk[:OPENING_BYTES]
                self._greet(self._opening)
        finally:
            if chunk:
                deliver(chunk)

    def _greet(self, opening: bytes) -> None:
        if len(opening) >= OPENING_BYTES:
            order = detect_order(opening)
            with suppress(OSError):  # a client that has left still has its bytes read
                self.send(_built(self.greeting, order))
            self.order = order


@cache
def _built(commands: Sequence[Command], order: Order) -> bytes:
    return b"".join(command.build(order) for command in commands)


def _set_receive_timeout(client: socket.socket, seconds: float) -> None:
    timeval = divmod(round(seconds * 1e6), 1_000_000)
    try:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", *timeval))
    except OSError:  # a 32-bit system whose time_t has 64 bits
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("qq", *timeval))
