"""The thread that reads one process's ring.

A ring holds a second or more of even a busy application, so it is read once a beat, in one large chunk. The process
rings the doorbell if much gathers sooner.
"""

import logging
import os
import select
import socket
import stat
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress

from gatord_py.beat import BEAT_SECONDS, until_beat
from gatord_py.errors import ProtocolError
from gatord_py.server.intake.backlog import END
from gatord_py.server.intake.listeners import Peer
from gatord_py.server.intake.reading_thread import ReadingThread
from gatord_py.server.intake.ring import AT_LAST_READ, WHEN_ENDED, WHEN_STUCK, Ring
from gatord_py.server.process_wide import close_in_forked_children
from gatord_py.wire import LITTLE, Command, Order

log = logging.getLogger("gatord_py")

# After the opening, and after a command, an answer is likely. The pause starts here and grows.
_SHORTEST_PAUSE_MS = 20
_MOST_WAITING_COMMANDS = 1024


class RingReader(ReadingThread):
    full_reads = None  # a ring counts what it drops

    def __init__(
        self, connection: socket.socket, peer: Peer, greeting: tuple[Command, ...], chunk_bytes: Callable[[], int]
    ) -> None:
        super().__init__()
        self.greeting = greeting
        self.order: Order | None = None  # once the ring has been handed over
        self.ended: float | None = None  # Unix time
        self._connection, self._peer, self._chunk_bytes = connection, peer, chunk_bytes
        self._ring: Ring | None = None
        self._commands = deque([b"".join(command.build(LITTLE) for command in greeting)])
        self._is_handed_over = False
        self._held = ExitStack()
        self._held.enter_context(connection)

    @property
    def hung_up(self) -> bool:
        """Whether the process has ended, or may have. Whoever asks is waiting, so the thread is then woken."""
        if self._ring is None:
            # The thread sets the flag before it closes the connection, so one of the two is always seen.
            return bool(_poller(self._connection.fileno()).poll(0)) or self._is_handed_over
        if has_ended := self._ring.ended:
            os.eventfd_write(self._wake, 1)
        return has_ended

    def send(self, commands: bytes) -> int:
        """The thread writes them, so that nothing that the client does to its memory can hold up the caller."""
        if len(self._commands) > _MOST_WAITING_COMMANDS:
            raise BlockingIOError
        self._commands.append(commands)
        os.eventfd_write(self._wake, 1)
        return len(commands)

    def close(self) -> None:
        """Stop, and let the process go."""
        super().close()
        self._held.close()

    def run(self, deliver: Callable[[bytes], None], wait_for_room: Callable[[], None]) -> None:
        try:
            if handed_over := self._receive():
                self._read(*handed_over, deliver, wait_for_room)
        except (OSError, ProtocolError) as error:
            log.error("the ring of %s cannot be read: %s", self._peer.name, getattr(error, "strerror", None) or error)
        self.ended = time.time()
        deliver(END)

    def _receive(self) -> tuple[Ring, socket.socket] | None:
        """The ring and its doorbell. None if the client left without a word, as a health check does."""
        poller = _poller(self._connection.fileno(), self._wake)
        while not self._stopping and self._connection.fileno() not in dict(poller.poll()):
            os.eventfd_read(self._wake)
        self._is_handed_over = True
        with self._connection as connection, ExitStack() as sent:
            connection.setblocking(False)
            try:
                word, descriptors, _, _ = socket.recv_fds(connection, 1, 2)
            except BlockingIOError:
                return None
            for each in descriptors:
                sent.callback(os.close, each)
            if not word:
                return None
            if len(descriptors) != 2:
                raise ProtocolError("it did not send its memory and its doorbell")
            if not stat.S_ISSOCK(os.fstat(descriptors[1]).st_mode):
                raise ProtocolError("its doorbell is not a socket")
            doorbell = self._held.enter_context(socket.fromfd(descriptors[1], socket.AF_UNIX, socket.SOCK_DGRAM))
            if doorbell.getsockopt(socket.SOL_SOCKET, socket.SO_DOMAIN) != socket.AF_UNIX:
                doorbell.close()
                raise ProtocolError("its doorbell is not a Unix socket")
            close_in_forked_children(doorbell)
            ring = Ring(descriptors[0])
            self._held.callback(ring.close)
        self._ring, self.order = ring, LITTLE
        return ring, doorbell

    def _read(
        self, ring: Ring, doorbell: socket.socket, deliver: Callable[[bytes], None], wait_for_room: Callable[[], None]
    ) -> None:
        poller, pause_ms, rang = _poller(doorbell.fileno(), self._wake), _SHORTEST_PAUSE_MS, False
        delivered_at = 0.0
        while True:
            if self._write_commands(ring):
                pause_ms = _SHORTEST_PAUSE_MS
            due = WHEN_ENDED if ring.ended else AT_LAST_READ if self._stopping else WHEN_STUCK
            was_empty = True
            for chunk in ring.read(self._chunk_bytes(), due):
                was_empty, delivered_at = False, time.monotonic()
                deliver(chunk)
                wait_for_room()
            if due != WHEN_STUCK:
                return
            if was_empty and time.monotonic() - delivered_at > BEAT_SECONDS * 3 / 4:
                self.on_quiet()
            if rang and was_empty:  # a doorbell that rings for nothing must not keep this thread busy
                _poller(self._wake).poll(_SHORTEST_PAUSE_MS)
            ready = dict(poller.poll(min(pause_ms, 1000 * until_beat())))
            pause_ms = min(4 * pause_ms, round(2000 * BEAT_SECONDS))
            if rang := doorbell.fileno() in ready:
                with suppress(BlockingIOError):
                    doorbell.recv(1, socket.MSG_DONTWAIT)
            if self._wake in ready:
                os.eventfd_read(self._wake)

    def _write_commands(self, ring: Ring) -> bool:
        """Whether any were written. An idle process takes none, and the rest then wait here."""
        wrote = False
        while self._commands and (size := ring.write_commands(self._commands[0])):
            wrote = True
            if rest := self._commands.popleft()[size:]:
                self._commands.appendleft(rest)
        return wrote


def _poller(*descriptors: int) -> "select.poll":
    poller = select.poll()
    for each in descriptors:
        if each >= 0:
            poller.register(each, select.POLLIN)
    return poller
