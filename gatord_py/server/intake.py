"""Draining one client's socket.

Arm NN drops a packet whenever its socket is full, which takes a few milliseconds at full rate. So a
thread waits in `recv(MSG_WAITALL)`: the kernel empties the socket into one large buffer as packets
come, with no Python run for each, and whatever the event loop is doing.
"""

import logging
import select
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from gatord_py import limits
from gatord_py.errors import ProtocolError
from gatord_py.server.keeper import Keeper, is_fragile
from gatord_py.server.listeners import Peer
from gatord_py.wire import Order
from gatord_py.wire.framing import OPENING_BYTES, detect_order

log = logging.getLogger("gatord_py")

GATHER_SECONDS = 0.1
_TIMEVAL = struct.pack("ll", 0, int(GATHER_SECONDS * 1e6))
# The first reads return at once, so that the counter directory is answered without delay.
_PROMPT_READS = 6
_PROMPT_BYTES = 64 << 10
_IDLE_POLL_MS = 250


class Intake:
    def __init__(
        self,
        client: socket.socket,
        peer: Peer,
        *,
        greet: Callable[[Order], None],
        deliver: Callable[[bytes], None],
        chunk_bytes: Callable[[], int],
    ) -> None:
        self.last_data = time.monotonic()
        self.ended: float | None = None  # Unix time
        self.discarding = False
        self._client, self._peer = client, peer
        self._greet, self._deliver, self._chunk_bytes = greet, deliver, chunk_bytes
        self._stopping = self._keep_open = False
        self._keeper: Keeper | None = None
        self._poller = select.poll()
        self._poller.register(client, select.POLLIN)

    @property
    def hung_up(self) -> bool:
        """Whether the client has closed its end, even if some of its bytes are still unread."""
        if self.ended is not None:
            return True
        poller = select.poll()
        poller.register(self._client, select.POLLRDHUP)
        return bool(poller.poll(0))

    def start(self) -> None:
        # The metadata follows the connection at once, and on a busy machine a new thread would answer it late.
        with suppress(OSError, ProtocolError):
            if (
                self._poller.poll(1)
                and len(opening := self._client.recv(OPENING_BYTES, socket.MSG_PEEK)) == OPENING_BYTES
            ):
                self._greet(detect_order(opening))
        threading.Thread(target=self._run, name="gatord-read", daemon=True).start()

    def stop(self, keep_open: bool = False) -> None:
        """Stop reading. Arm NN's socket is always kept open for it; another client's only with `keep_open`."""
        self._keep_open, self._stopping = keep_open, True
        if not (keep_open or self._keeper):
            with suppress(OSError):
                self._client.shutdown(socket.SHUT_RDWR)

    def _run(self) -> None:
        try:
            with suppress(OSError):  # a reset ends the stream as a close does
                self._client.setblocking(True)
                self._client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _TIMEVAL)
                if self._handshake():
                    self._drain()
            if self._keep_open and not self._keeper:
                self._start_keeper()
            if self._keeper and self.hung_up:
                self._keeper.dismiss()
            elif self._keeper:
                self._client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, bytes(len(_TIMEVAL)))
                self._keeper.take_over()
        finally:
            self.ended = time.time()
            self._deliver(b"")
            # They refer to the connection, which refers to this: the cycle would keep its data in memory.
            del self._greet, self._deliver

    def _start_keeper(self) -> None:
        try:
            self._keeper = Keeper(self._client)
        except OSError as error:
            log.warning("%s may not survive the server's stopping: %s", self._peer.name, error)

    def _handshake(self) -> bool:
        opening, deadline = b"", time.monotonic() + limits.HANDSHAKE_SECONDS
        try:
            while len(opening) < OPENING_BYTES:
                if not (chunk := self._read(_PROMPT_BYTES, 0, deadline)):
                    if time.monotonic() > deadline:
                        log.warning(
                            "%s was dropped: no stream metadata within %g s", self._peer.name, limits.HANDSHAKE_SECONDS
                        )
                    return False
                opening += chunk
            self._greet(detect_order(opening))
        except ProtocolError:
            return False  # the decoder says why
        finally:
            if opening and not self.discarding:
                self._deliver(opening)
        if is_fragile(self._peer, opening):
            self._start_keeper()
        return True

    def _drain(self) -> None:
        reads = 0
        while True:
            reads += 1
            size, flags = (self._chunk_bytes(), socket.MSG_WAITALL) if reads > _PROMPT_READS else (_PROMPT_BYTES, 0)
            if not (chunk := self._read(size, flags)):
                return
            if not self.discarding:
                self._deliver(chunk)

    def _read(self, size: int, flags: int, deadline: float = float("inf")) -> bytes:
        """The next bytes; none at the end of the stream, on `stop`, or past the deadline."""
        idle = False
        while not self._stopping and time.monotonic() <= deadline:
            if idle and not self._poller.poll(_IDLE_POLL_MS):
                continue
            try:
                chunk = self._client.recv(size, flags)
            except BlockingIOError:
                idle = True
            else:
                self.last_data = time.monotonic()
                return chunk
        return b""
