"""Listening sockets, and the thread that accepts on them."""

import errno
import logging
import os
import resource
import select
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gatord_py import limits
from gatord_py.address import Address, TcpAddress, UnixAddress
from gatord_py.errors import ListenError
from gatord_py.server.owner import listener_of

log = logging.getLogger("gatord_py")

_BACKLOG = 1024
_CREDENTIALS = struct.Struct("3i")
_SPARE_DESCRIPTORS = 32
_RETRY_MS = 20


@dataclass(frozen=True)
class Peer:
    """Who connected. `pid` is the kernel's word, where the client's own may be a container's."""

    name: str
    pid: int | None = None

    @classmethod
    def of(cls, client: socket.socket, address: object) -> "Peer":
        if isinstance(address, tuple):
            return cls(address[0])
        pid, _, _ = _CREDENTIALS.unpack(client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
        return cls(f"local:{pid}", pid)


@dataclass
class Listener:
    address: Address
    socket: socket.socket

    @classmethod
    def bind(cls, address: Address) -> "Listener":
        try:
            return cls._bind_tcp(address) if isinstance(address, TcpAddress) else cls._bind_unix(address)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            if isinstance(address, UnixAddress) and getattr(error, "errno", None) == errno.EADDRINUSE:
                cause = f"the socket is taken by {listener_of(address) or 'another process'}"
            raise ListenError(f"cannot listen on {address}: {cause}") from error

    @classmethod
    def _bind_tcp(cls, address: TcpAddress) -> "Listener":
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        listening = socket.create_server((address.host, address.port), family=family, backlog=_BACKLOG)
        return cls(TcpAddress(address.host, listening.getsockname()[1]), listening)

    @classmethod
    def _bind_unix(cls, address: UnixAddress) -> "Listener":
        path = Path(address.name)
        if not address.abstract and os.path.lexists(path):
            if not path.is_socket():
                raise ListenError(f"cannot listen on {address}: it exists and is not a socket")
            try:
                address.connect(timeout=1).close()
            except ConnectionRefusedError:
                path.unlink()
        listening = socket.socket(socket.AF_UNIX)
        try:
            listening.bind(address.sockaddr)
            listening.listen(_BACKLOG)
        except OSError:
            listening.close()
            raise
        return cls(address, listening)

    def __enter__(self) -> "Listener":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.socket.fileno() >= 0 and isinstance(self.address, UnixAddress) and not self.address.abstract:
            with suppress(OSError):
                Path(self.address.name).unlink()
        self.socket.close()


class Acceptor:
    """Accepts off the event loop, so that no handler and no flood can delay a client's start-up."""

    def __init__(self, listeners: list[Listener], accepted: Callable[[socket.socket, Peer], None]) -> None:
        self._listeners = listeners
        self._accepted = accepted
        # A client takes a socket, a capture file and its keeper's pipe.
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self.capacity = max(min(limits.CONNECTIONS, (descriptors - _SPARE_DESCRIPTORS) // 3), 1)
        self._places = threading.Semaphore(self.capacity)
        self._wake = os.eventfd(0)
        self._stopping = False
        self._said_full = False
        self._thread = threading.Thread(target=self._run, name="gatord-accept", daemon=True)
        for listener in listeners:
            listener.socket.setblocking(False)
        self._thread.start()

    def release(self) -> None:
        """A client has gone."""
        self._places.release()

    def stop(self) -> None:
        """Accept whoever is still queued, since closing on them could kill them, then stop listening."""
        self._stopping = True
        os.eventfd_write(self._wake, 1)
        self._thread.join()
        os.close(self._wake)
        for listener in self._listeners:
            with suppress(OSError):
                for _ in range(_BACKLOG):
                    self._accept(listener)
            listener.close()

    def _accept(self, listener: Listener) -> None:
        client, address = listener.socket.accept()
        self._accepted(client, Peer.of(client, address))

    def _run(self) -> None:
        by_descriptor = {listener.socket.fileno(): listener for listener in self._listeners}
        poller = select.poll()
        for descriptor in (self._wake, *by_descriptor):
            poller.register(descriptor, select.POLLIN)
        while not self._stopping:
            for descriptor, _ in poller.poll():
                if descriptor in by_descriptor:
                    self._admit(by_descriptor[descriptor])

    def _admit(self, listener: Listener) -> None:
        # Past the limit a client is left in the kernel's queue: Arm NN then runs on unharmed.
        if not self._places.acquire(timeout=_RETRY_MS / 1000):
            self._say_full(f"the limit of {self.capacity} clients is reached")
            return
        try:
            self._accept(listener)
        except OSError as error:
            self.release()
            if not isinstance(error, BlockingIOError | ConnectionError):
                self._say_full(str(error.strerror))
                select.poll().poll(_RETRY_MS)

    def _say_full(self, cause: str) -> None:
        if not self._said_full:
            log.warning("%s; further clients are not served until one leaves", cause)
        self._said_full = True
