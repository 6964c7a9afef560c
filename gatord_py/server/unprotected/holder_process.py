"""The socket holder's own program. `socket_holder.py` starts it, and says why there is one.

Its standard input is a socket on which the server sends requests, each one byte with a descriptor.
It uses the standard library alone, so that it is small and starts quickly.
"""

import os
import select
import socket
from contextlib import suppress

LISTENER = b"L"  # when the server stops listening or has gone, accept whoever is queued here
CLOSE_LISTENERS = b"C"  # the server has stopped listening; this request has no descriptor
HOLD = b"H"  # keep this client open, and drain it when the server has gone
FORGET = b"F"  # this client survives a closed socket
DRAIN = b"D"  # drain this client from now on
STILL_DRAINING = b"S"  # the holder's only answer, given once it has closed the listeners

_QUEUED = b"Q"  # a client that the server never saw: drain it only if it turns out to be Arm NN
_READ_BYTES = 1 << 18
_HANG_UP_ONLY = 0


class _Holder:
    def __init__(self) -> None:
        self._server = socket.socket(fileno=0)
        self._listeners: list[socket.socket] = []
        self._clients: dict[int, tuple[socket.socket, bytes]] = {}  # by inode, which all copies of a socket share
        self._poller = select.poll()
        self._poller.register(self._server, select.POLLIN)

    def run(self) -> None:
        while self._server.fileno() >= 0 or self._clients:
            # The server's descriptor comes last, since its request can close another that is in the list.
            for descriptor, _ in sorted(self._poller.poll(), reverse=True):
                if descriptor == self._server.fileno():
                    self._take_request()
                else:
                    self._attend_to(*self._clients[_inode(descriptor)])

    def _take_request(self) -> None:
        request, descriptors, _, _ = socket.recv_fds(self._server, 1, 1)
        if not request:
            self._take_over()
        elif request == CLOSE_LISTENERS:
            self._close_listeners()
        for descriptor in descriptors:
            sent = socket.socket(fileno=descriptor)
            self._forget(sent)
            if request == LISTENER:
                self._listeners.append(sent)
            elif request == FORGET:
                sent.close()
            else:
                self._keep(sent, request)

    def _take_over(self) -> None:
        for client, _ in list(self._clients.values()):
            self._keep(client, DRAIN)
        self._close_listeners()
        self._poller.unregister(self._server)
        with self._server, suppress(OSError):
            if self._clients:
                self._server.send(STILL_DRAINING)

    def _close_listeners(self) -> None:
        for listener in self._listeners:
            # The listener is non-blocking, so this ends when its queue is empty.
            with listener, suppress(OSError):
                while True:
                    self._keep(listener.accept()[0], _QUEUED)
        self._listeners.clear()

    def _attend_to(self, client: socket.socket, duty: bytes) -> None:
        data = b""
        if duty != HOLD:  # a held client has hung up, and its last bytes are the server's
            with suppress(OSError):
                data = client.recv(_READ_BYTES)
        if not data or (duty == _QUEUED and b"Armnn" not in data):
            self._forget(client)
        elif duty == _QUEUED:
            self._keep(client, DRAIN)

    def _keep(self, client: socket.socket, duty: bytes) -> None:
        self._clients[_inode(client.fileno())] = client, duty
        self._poller.register(client, _HANG_UP_ONLY if duty == HOLD else select.POLLIN)

    def _forget(self, client: socket.socket) -> None:
        if kept := self._clients.pop(_inode(client.fileno()), None):
            self._poller.unregister(kept[0])
            kept[0].close()


def _inode(descriptor: int) -> int:
    return os.fstat(descriptor).st_ino


if __name__ == "__main__":
    _Holder().run()
