"""The annotation sockets, and the one thread that reads all their connections.

A program blocks once its library's ring is full, so this thread never waits for the decoder or the disk. The library
makes a connection for each thread that annotates, and a silent one that lasts as long as the process.
"""

import logging
import os
import resource
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from gatord_py import limits
from gatord_py.address import ANNOTATION_SOCKETS
from gatord_py.server.intake.listeners import Peer
from gatord_py.server.process_wide import close_in_forked_children
from gatord_py.threads import SupervisedThread

if TYPE_CHECKING:
    from gatord_py.server.annotations.gatherer import Gatherer

log = logging.getLogger("gatord_py")

_READ_BYTES = 256 << 10
_SHARE_OF_DESCRIPTORS = 5  # a fifth; Arm NN's clients have the rest
_LAST_PASSES = 8  # enough to empty a full socket, and no more, since a program may go on sending
_RETRY_SECONDS = 0.02


def listen(new_socket: Callable[[], socket.socket]) -> list[socket.socket]:
    """Both sockets, or neither if another server has one."""
    with ExitStack() as on_failure:
        listeners = [on_failure.enter_context(new_socket()) for _ in ANNOTATION_SOCKETS]
        try:
            for listener, name in zip(listeners, ANNOTATION_SOCKETS, strict=True):
                listener.bind(name)
                listener.listen(socket.SOMAXCONN)
        except OSError as error:
            log.warning("annotations are not recorded: cannot listen on their sockets (%s)", error.strerror)
            return []
        on_failure.pop_all()
    return listeners


class AnnotationSockets:
    """`new_gatherer` is called on the reading thread, with each process's first connection."""

    def __init__(self, listeners: list[socket.socket], new_gatherer: Callable[[Peer], "Gatherer"]) -> None:
        self._new_gatherer = new_gatherer
        self._capacity = min(
            limits.ANNOTATING_THREADS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // _SHARE_OF_DESCRIPTORS
        )
        # Guards all below, and the gatherers. It is held while reading, which never waits.
        self._lock = threading.Lock()
        self._listeners = {listener.fileno(): listener for listener in listeners}
        self._connections: dict[int, tuple[socket.socket, Peer, Gatherer]] = {}
        self._gatherers: dict[tuple[str, int], Gatherer] = {}  # by the peer's name, and its pid if on a board
        self._stopping = self._said_full = False
        self._poller, self._wake = select.epoll(), os.eventfd(0)
        self._poller.register(self._wake, select.EPOLLIN)
        for listener in listeners:
            self._watch(listener)
        self._thread = SupervisedThread("annotations", self._run)

    def adopt(self, connection: socket.socket, peer: Peer, pid: int) -> None:
        with self._lock:
            self._add(connection, peer, pid)

    def collect(self) -> None:
        """From any thread: pass on all that has been sent by now."""
        with self._lock:
            for _ in range(_LAST_PASSES):
                self._read_ready()
            self._pass_on(everything=True)

    def stop(self) -> None:
        """A program whose connections close drops its annotations, and tries again each second."""
        if self._stopping:
            return
        self._stopping = True
        os.eventfd_write(self._wake, 1)
        self._thread.join()
        self.collect()
        for listener in self._listeners.values():
            listener.close()
        for descriptor in list(self._connections):
            self._close(descriptor)
        self._pass_on(everything=True)
        self._poller.close()
        os.close(self._wake)

    def _run(self) -> None:
        timeout = None
        while not self._stopping:
            self._poller.poll(timeout, 1)
            with self._lock:
                self._read_ready()
                timeout = self._pass_on(everything=False)

    def _read_ready(self) -> None:
        for listener in self._read_connections():
            self._accept(listener)

    def _read_connections(self) -> list[socket.socket]:
        """Returns the listeners at which someone waits."""
        ready = [descriptor for descriptor, _ in self._poller.poll(0)]
        for descriptor in filter(self._connections.__contains__, ready):
            self._read(descriptor)
        return [self._listeners[descriptor] for descriptor in ready if descriptor in self._listeners]

    def _read(self, descriptor: int) -> None:
        connection, _, gatherer = self._connections[descriptor]
        chunk = b""
        with suppress(ConnectionError):
            chunk = connection.recv(_READ_BYTES)
        if not (chunk and gatherer.add(descriptor, chunk)):
            self._close(descriptor)

    def _pass_on(self, everything: bool) -> float | None:
        """Returns the seconds until more is due."""
        if not self._stopping and not all(each.connections for each in self._gatherers.values()):
            for listener in self._listeners.values():  # a process that has ended may have a connection in the queue
                self._accept(listener)
        for key, gatherer in list(self._gatherers.items()):
            if not gatherer.connections:
                self._gatherers.pop(key).end()
            elif gatherer.due and (everything or gatherer.due <= time.monotonic()):
                gatherer.pass_on()
        soonest = min((each.due for each in self._gatherers.values() if each.due), default=None)
        return soonest and max(soonest - time.monotonic(), 0)

    def _accept(self, listener: socket.socket) -> None:
        for _ in range(self._capacity):
            try:
                connection, address = listener.accept()
            except OSError as error:
                if not isinstance(error, BlockingIOError | ConnectionError):
                    time.sleep(_RETRY_SECONDS)  # there is no descriptor to spare
                return
            self._add(connection, Peer.of(connection, address))

    def _add(self, connection: socket.socket, peer: Peer, far_pid: int = 0) -> None:
        key = peer.name, far_pid
        for _ in range(_LAST_PASSES if len(self._connections) >= self._capacity else 0):
            self._read_connections()  # those of threads that have ended make room
        if len(self._connections) >= self._capacity:
            connection.close()  # left in the queue, it would block its program
            if not self._said_full:
                log.warning("over %d threads annotate at once; %s is no longer recorded", self._capacity, peer.name)
            if gatherer := self._gatherers.get(key):
                gatherer.fall_short(f"more than {self._capacity:,} threads annotated at once")
            self._said_full = True
            return
        if key not in self._gatherers:
            self._gatherers[key] = self._new_gatherer(peer)
        self._gatherers[key].open(connection.fileno())
        self._connections[connection.fileno()] = connection, peer, self._gatherers[key]
        self._watch(connection)

    def _watch(self, own: socket.socket) -> None:
        own.setblocking(False)
        close_in_forked_children(own)
        self._poller.register(own, select.EPOLLIN)

    def _close(self, descriptor: int) -> None:
        connection, peer, gatherer = self._connections.pop(descriptor)
        if cause := peer.far and peer.far.why_short():
            gatherer.fall_short(cause)
        self._poller.unregister(descriptor)
        connection.close()
        del gatherer.connections[descriptor]
