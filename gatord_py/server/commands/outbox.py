"""Sending commands to one client: each in one write, and never blocking on a client that does not read."""

import asyncio
from collections import deque
from collections.abc import Callable

_MOST_BYTES = 1 << 20
_RETRY_SECONDS = 0.05


class Outbox:
    """Used on the event loop alone."""

    def __init__(self, send: Callable[[bytes], int]) -> None:
        """`send` returns how many bytes it took, or raises `BlockingIOError`."""
        self.closed = False  # the client has gone, or has stopped reading
        self.empty = asyncio.Event()
        self.empty.set()
        self._send = send
        self._waiting: deque[bytes] = deque()
        self._size = 0

    def put(self, packets: bytes) -> None:
        if self._size > _MOST_BYTES:
            self.close()
        if not self.closed:
            self._waiting.append(packets)
            self._size += len(packets)
            if len(self._waiting) == 1:
                self._flush()

    def close(self) -> None:
        self.closed = True
        self._waiting.clear()
        self.empty.set()

    def _flush(self) -> None:
        try:
            while self._waiting:
                sent = self._send(self._waiting[0])
                self._size -= sent
                if rest := self._waiting.popleft()[sent:]:
                    self._waiting.appendleft(rest)
            self.empty.set()
        except BlockingIOError:
            self.empty.clear()
            # Not `add_writer`: uvloop would make the socket non-blocking under the reading thread.
            asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._flush)
        except OSError:
            self.close()
