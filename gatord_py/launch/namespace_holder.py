"""Runs inside a new network namespace: hands out its listening sockets, and a new socket whenever it is asked."""

import fcntl
import socket
import struct
import sys

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def main() -> None:
    # Loopback starts down, and a command may well use it.
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    parent = socket.socket(fileno=0)
    listeners = [socket.socket(socket.AF_UNIX) for _ in sys.argv[1:]]
    for listener, name in zip(listeners, sys.argv[1:], strict=True):
        listener.bind(bytes.fromhex(name))
        listener.listen(socket.SOMAXCONN)
    socket.send_fds(parent, [b"!"], [listener.fileno() for listener in listeners])
    for listener in listeners:
        listener.close()
    while parent.recv(1):
        with socket.socket(socket.AF_UNIX) as unbound:
            socket.send_fds(parent, [b"!"], [unbound.fileno()])


if __name__ == "__main__":
    main()
