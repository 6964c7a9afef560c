"""The thread that accepts clients. It is off the event loop, so that no handler and no flood can delay a start-up."""

import logging
import os
import resource
import select
import socket
import threading
from collections.abc import Callable

from gatord_py import limits
from gatord_py.server.intake.listeners import Listener, Peer
from gatord_py.server.process_wide import close_in_forked_children
from gatord_py.server.unprotected.socket_holder import SocketHolder
from gatord_py.threads import SupervisedThread

log = logging.getLogger("gatord_py")

_SPARE_DESCRIPTORS = 32
_DESCRIPTORS_A_CLIENT = 4  # its socket or its ring's two, its capture file, and the one that wakes its reading thread
_RETRY_MS = 20


class Acceptor:
    """Calls `accepted` with each client, and whether it brings a ring, for as many at once as there is room for."""

    def __init__(
        self, listeners: list[Listener], holder: SocketHolder, accepted: Callable[[socket.socket, Peer, bool], None]
    ) -> None:
        self._of_rings = [listener.rings for listener in listeners if listener.rings]
        self._listeners, self._holder, self._accepted = [*listeners, *self._of_rings], holder, accepted
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARE_DESCRIPTORS
        self._capacity = max(min(limits.CONNECTIONS, descriptors // _DESCRIPTORS_A_CLIENT), 1)
        self._places = threading.Semaphore(self._capacity)
        # Held from taking a client off the kernel's queue until `accepted` has returned, so that
        # whoever gets the lock finds each client in one place or the other.
        self._accepting = threading.Lock()
        self._stopping = self._said_full = False
        for listener in self._listeners:
            listener.socket.setblocking(False)
        for listener in listeners:
            holder.add_listener(listener.socket)
        self._wake = os.eventfd(0)
        try:
            self._thread = SupervisedThread("accepting", self._run)
        except RuntimeError:
            os.close(self._wake)
            raise

    def client_left(self) -> None:
        self._places.release()

    def accept_queued(self) -> None:
        """From any thread: accept those who have connected by now, as far as there is room."""
        for listener in self._listeners:
            for _ in range(self._capacity):
                if not self._accept(listener):
                    break

    def adopt(self, client: socket.socket, peer: Peer) -> None:
        """From any thread: take one who came by another way. It is closed if there is no room."""
        with self._accepting:
            if self._places.acquire(blocking=False):
                close_in_forked_children(client)
                self._accepted(client, peer, False)
            else:
                self._say_full(f"the limit of {self._capacity} clients is reached")
                client.close()

    def stop(self) -> None:
        """Accept no one who connects after this. Those for whom there is no room are left to the socket holder."""
        self._stopping = True
        os.eventfd_write(self._wake, 1)
        self._thread.join()
        os.close(self._wake)
        self.accept_queued()

    def _run(self) -> None:
        by_descriptor = {listener.socket.fileno(): listener for listener in self._listeners}
        poller, pause = select.poll(), select.poll()
        pause.register(self._wake, select.POLLIN)
        for descriptor in (self._wake, *by_descriptor):
            poller.register(descriptor, select.POLLIN)
        while not self._stopping:
            ready = [by_descriptor[descriptor] for descriptor, _ in poller.poll() if descriptor != self._wake]
            if sum(self._accept(listener) for listener in ready) == 0:
                pause.poll(_RETRY_MS)

    def _accept(self, listener: Listener) -> bool:
        """False if nobody was waiting, or there is no room. A client that is left queued runs on unharmed."""
        with self._accepting:
            if not self._places.acquire(blocking=False):
                self._say_full(f"the limit of {self._capacity} clients is reached")
                return False
            try:
                client, address = listener.socket.accept()
            except OSError as error:
                self.client_left()
                if not isinstance(error, BlockingIOError | ConnectionError):
                    self._say_full(str(error.strerror))
                return False
            close_in_forked_children(client)
            try:
                self._accepted(client, Peer.of(client, address), listener in self._of_rings)
            except Exception:
                self.client_left()
                with client:
                    self._holder.drain(client)
                raise
        return True

    def _say_full(self, cause: str) -> None:
        if not self._said_full:
            log.warning("%s; further clients are not served until one leaves", cause)
        self._said_full = True
