"""Keeping clients' sockets open after the server has let go of them, or has been killed.

Arm NN 20.08 aborts when its socket is closed, however quiet it has been, and every release dies of
SIGPIPE if it writes to a closed one. So a small second process, the holder, gets a copy of each
listening socket and of each client's. It sleeps until the server has gone. Then it accepts whoever
was still queued, stops listening, and drains the clients until they leave.
"""

import logging
import socket
import subprocess
import sys
from contextlib import suppress

from gatord_py.server.intake.listeners import Peer
from gatord_py.server.process_wide import close_in_forked_children
from gatord_py.server.unprotected import holder_process
from gatord_py.sources.host.process_sampler import own_id
from gatord_py.threads import SupervisedThread
from gatord_py.wire import StreamMetadata

log = logging.getLogger("gatord_py")

_ANSWER_SECONDS = 5.0


def is_plain_armnn(metadata: StreamMetadata) -> bool:
    """Whether a stream comes from Arm NN without the preloaded library, which a server can harm."""
    return metadata.software.startswith("Armnn") and not metadata.preloaded


def is_own_socket(peer: Peer, metadata: StreamMetadata) -> bool:
    """Whether the process that made the stream is the one that connected, and not a relay or a replay."""
    # A process whose own idea of its pid cannot be read may be in another container.
    return peer.pid is not None and own_id(f"/proc/{peer.pid}") in (None, metadata.pid)


class SocketHolder:
    """The server's side of the holder. Any thread may make a request, and none of them waits."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._reaper: SupervisedThread | None = None
        self._warned = False
        self._requests, holders_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._requests.setblocking(False)
        # Requests wait here while the holder starts. The kernel grants as much of this as it allows.
        self._requests.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        close_in_forked_children(self._requests)
        with holders_end:
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", holder_process.__file__],
                    stdin=holders_end.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    start_new_session=True,
                )
            except OSError as error:
                self._warn(error)

    def add_listener(self, listener: socket.socket) -> None:
        self._request(holder_process.LISTENER, listener)

    def close_listeners(self) -> None:
        self._request(holder_process.CLOSE_LISTENERS)

    def hold(self, client: socket.socket) -> None:
        self._request(holder_process.HOLD, client)

    def forget(self, client: socket.socket) -> None:
        self._request(holder_process.FORGET, client)

    def drain(self, client: socket.socket) -> None:
        self._request(holder_process.DRAIN, client)

    def close(self) -> None:
        """Hand over. When this returns, the holder no longer keeps any address bound."""
        answer = holder_process.STILL_DRAINING  # one that does not answer is not waited for
        with self._requests, suppress(OSError):
            self._requests.shutdown(socket.SHUT_WR)
            self._requests.settimeout(_ANSWER_SECONDS)
            answer = self._requests.recv(1)
        if self._process and answer:
            with suppress(RuntimeError):  # with no thread to spare, it is reaped when this process ends
                self._reaper = SupervisedThread("reaping", self._process.wait)
        elif self._process:
            self._process.wait()

    def wait_for_clients(self, timeout: float | None = None) -> bool:
        """After `close`: wait until the clients that were let go have left. False if the time ran out first."""
        return self._reaper is None or self._reaper.join(timeout)

    def _request(self, request: bytes, *about: socket.socket) -> None:
        try:
            socket.send_fds(self._requests, [request], [each.fileno() for each in about])
        except OSError as error:
            self._warn(error)

    def _warn(self, error: OSError) -> None:
        if not self._warned:
            log.warning("Arm NN may not survive the server's stopping, since the socket holder failed: %s", error)
        self._warned = True
