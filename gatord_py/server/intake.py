"""Draining one client's socket.

Arm NN drops a packet whenever its socket is full, which takes a few milliseconds at full rate. So a
thread waits in `recv(MSG_WAITALL)`: the kernel empties the socket into one large buffer as packets
come, with no Python run for each, and whatever the event loop is doing.
"""

import logging
import select
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from gatord_py import limits
from gatord_py.errors import ProtocolError
from gatord_py.wire import Order
from gatord_py.wire.framing import OPENING_BYTES, detect_order

log = logging.getLogger("gatord_py")

GATHER_SECONDS = 0.1
_TIMEVAL = struct.pack("ll", 0, int(GATHER_SECONDS * 1e6))
# The first reads return at once, so that the counter directory is answered without delay.
_PROMPT_READS = 6
_PROMPT_BYTES = 64 << 10
_IDLE_POLL_MS = 500
# A shell gives a background job no input unless it is told to.
_DRAIN = "exec 3<&0; cat <&3 >/dev/null 2>&1 &"


class Intake:
    def __init__(
        self,
        client: socket.socket,
        name: str,
        *,
        greet: Callable[[Order], None],
        deliver: Callable[[bytes], None],
        chunk_bytes: Callable[[], int],
    ) -> None:
        self.last_data = time.monotonic()
        self.ended: float | None = None  # Unix time
        self.discarding = False
        self._client, self._name = client, name
        self._greet, self._deliver, self._chunk_bytes = greet, deliver, chunk_bytes
        self._stopping = self._hand_over = False
        self._poller = select.poll()
        self._poller.register(client, select.POLLIN)

    def start(self) -> None:
        threading.Thread(target=self._run, name="gatord-read", daemon=True).start()

    def stop(self, hang_up: bool) -> None:
        """Stop reading. Without `hang_up`, a `cat` takes over the socket until the client leaves."""
        self._hand_over, self._stopping = not hang_up, True
        if hang_up:
            with suppress(OSError):
                self._client.shutdown(socket.SHUT_RDWR)

    def _run(self) -> None:
        try:
            with suppress(OSError):  # a reset ends the stream as a close does
                self._client.setblocking(True)
                self._client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _TIMEVAL)
                if self._handshake():
                    self._drain()
                if self._hand_over:
                    self._client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, bytes(len(_TIMEVAL)))
                    subprocess.run(
                        ["sh", "-c", _DRAIN], stdin=self._client.fileno(), cwd="/", start_new_session=True, check=False
                    )
        finally:
            self.ended = time.time()
            self._deliver(b"")

    def _handshake(self) -> bool:
        opening, deadline = b"", time.monotonic() + limits.HANDSHAKE_SECONDS
        try:
            while len(opening) < OPENING_BYTES:
                if not (chunk := self._read(_PROMPT_BYTES, 0, deadline)):
                    if time.monotonic() > deadline:
                        log.warning(
                            "%s was dropped: no stream metadata within %g s", self._name, limits.HANDSHAKE_SECONDS
                        )
                    return False
                opening += chunk
            self._greet(detect_order(opening))
        except ProtocolError:
            return False  # the decoder says why
        finally:
            if opening and not self.discarding:
                self._deliver(opening)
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
