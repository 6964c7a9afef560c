"""Where a server listens and a client connects."""

import os
import socket

from gatord_py.errors import UsageError
from gatord_py.frozen import frozen

ARMNN_SOCKET = "@gatord_namespace"
RING_SOCKET = "@gatord-py-ring-1"  # where the preloaded library hands its ring over
# Of gatord's annotation library, which does not pad them: one for each thread's messages, and one for each process.
ANNOTATION_SOCKETS = (b"\0streamline-annotate", b"\0streamline-annotate-parent")
LOOPBACK = "127.0.0.1"
_SUN_PATH_BYTES = 108


@frozen
class UnixAddress:
    """`@name` for an abstract socket, or a file path."""

    name: str = ARMNN_SOCKET

    def __post_init__(self) -> None:
        if not 0 < len(os.fsencode(self.name.removeprefix("@"))) < _SUN_PATH_BYTES:
            raise UsageError(f"a socket's name takes 1 to {_SUN_PATH_BYTES - 1} bytes: {self.name!r}")

    def __str__(self) -> str:
        return self.name

    @property
    def abstract(self) -> bool:
        return self.name.startswith("@")

    @property
    def sockaddr(self) -> bytes:
        raw = os.fsencode(self.name)
        # Arm NN passes the whole of sun_path, so the padding is part of an abstract name.
        return (b"\0" + raw[1:]).ljust(_SUN_PATH_BYTES, b"\0") if self.abstract else raw

    def connect(self, timeout: float | None = None) -> socket.socket:
        client = socket.socket(socket.AF_UNIX)
        try:
            client.settimeout(timeout)
            client.connect(self.sockaddr)
        except OSError:
            client.close()
            raise
        return client


@frozen
class TcpAddress:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "TcpAddress":
        """`[HOST:]PORT`, on loopback unless a host is given."""
        host, _, port = text.strip().rpartition(":")
        if not (port.isdecimal() and len(port) <= 5 and int(port) <= 0xFFFF):
            raise UsageError(f"{text!r} is not [HOST:]PORT with a port from 0 to 65535")
        return cls(host.strip("[]") or LOOPBACK, int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def connect(self, timeout: float | None = None) -> socket.socket:
        return socket.create_connection((self.host, self.port), timeout)


Address = UnixAddress | TcpAddress
