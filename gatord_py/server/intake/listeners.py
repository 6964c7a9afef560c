"""Listening sockets, and who connects to them."""

import errno
import os
import re
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gatord_py.address import ARMNN_SOCKET, RING_SOCKET, Address, TcpAddress, UnixAddress
from gatord_py.errors import ListenError
from gatord_py.frozen import frozen
from gatord_py.server.intake.far_client import FarClient
from gatord_py.server.intake.socket_lookup import listener_of
from gatord_py.server.process_wide import close_in_forked_children

_BACKLOG = 1024
_JOB_IN_NAME = re.compile(rb"\0gatord-py-client-\w+-\w+-(.*)")
_CREDENTIALS = struct.Struct("3i")


@frozen
class Peer:
    """Who connected. `pid` is the kernel's word, where the client's own may be a container's."""

    name: str
    pid: int | None = None
    far: FarClient | None = None  # if it is on a board
    job: str | None = None  # GATORD_PY_JOB in its environment, which the library tells, even if it is empty

    @classmethod
    def of(cls, client: socket.socket, address: object) -> "Peer":
        if isinstance(address, tuple):
            return cls(address[0])
        pid, _, _ = _CREDENTIALS.unpack(client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
        job = _JOB_IN_NAME.match(address) if isinstance(address, bytes) else None
        return cls(f"local:{pid}", pid, job=os.fsdecode(job[1]) if job else None)


_NewSocket = Callable[[], socket.socket]
_new_socket = partial(socket.socket, socket.AF_UNIX)


@dataclass
class Listener:
    address: Address
    socket: socket.socket
    rings: "Listener | None" = None  # whoever listens on Arm NN's socket takes the preloaded library's rings too
    new_socket: _NewSocket = _new_socket  # makes another in the same network namespace

    def __post_init__(self) -> None:
        close_in_forked_children(self.socket)

    def duplicate(self) -> "Listener":
        return Listener(self.address, self.socket.dup(), self.rings and self.rings.duplicate(), self.new_socket)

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
            rings = cls.bind(UnixAddress(RING_SOCKET)) if address.name == ARMNN_SOCKET else None
        except (OSError, ListenError):
            listening.close()
            raise
        return cls(address, listening, rings)

    def __enter__(self) -> "Listener":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.socket.fileno() >= 0 and isinstance(self.address, UnixAddress) and not self.address.abstract:
            with suppress(OSError):
                Path(self.address.name).unlink()
        if self.rings:
            self.rings.close()
        self.socket.close()
