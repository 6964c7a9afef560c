"""Telling whether a read found a client's socket full, which is when Arm NN drops packets without a trace.

A reader can ask how many bytes are waiting. But the kernel charges each packet for the memory that
it takes, so a socket is full after some 44 packets of 4 kB, or after some 278 small ones. So the
waiting bytes are cut into packets, and this kernel is asked what a packet of each size costs.
"""

import fcntl
import socket
import sys
import termios
from collections import deque
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

from gatord_py.errors import ProtocolError
from gatord_py.wire import Framer, Order, PacketType
from gatord_py.wire.framing import build_packet

_FEWEST_BYTES = 4096  # less cannot fill a socket, however small the packets
_LARGEST_PACKET_BYTES = 8192  # Arm NN's are half of this
_MOST_OVERHEAD_BYTES = 1280  # no packet costs more than twice its size and this


def bytes_waiting(own: socket.socket) -> int:
    return _ask(own, termios.FIONREAD)


class FullReads:
    """The reading thread notes what was waiting at each read. The event loop counts the reads that found it full."""

    def __init__(self, own: socket.socket) -> None:
        # Arm NN leaves its end of the socket at the system's default size, as this end is.
        self._capacity = own.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
        self._count = 0
        self._last_read_was_cut = False
        self._candidates: deque[list[int]] = deque(maxlen=1000)

    def note(self, chunk: bytes, waiting: int, asked_for: int, order: Order) -> None:
        """The first `waiting` bytes of the chunk were in the socket before the read began."""
        if waiting >= _FEWEST_BYTES:
            sizes = _packet_sizes(chunk[:waiting], order, starts_inside_packet=self._last_read_was_cut)
            if 2 * waiting + _MOST_OVERHEAD_BYTES * len(sizes) >= self._capacity:
                self._candidates.append(sizes)
        self._last_read_was_cut = len(chunk) == asked_for > waiting

    def count(self) -> int:
        with suppress(OSError):  # with no descriptor to spare, they are judged next time
            while self._candidates:
                sizes = self._candidates[0]
                if sum(_cost(min(size, _LARGEST_PACKET_BYTES)) for size in sizes) >= self._capacity:
                    self._count += 1
                self._candidates.popleft()
        return self._count


def _packet_sizes(data: bytes, order: Order, *, starts_inside_packet: bool) -> list[int]:
    start = 0
    if starts_inside_packet:
        start = max(data.find(build_packet(PacketType.TIMELINE_MESSAGES, b"", order)[:4]), 0)
    with suppress(ProtocolError):
        for frames in Framer(order).split(data[start:]):
            # Arm NN writes whole packets, so any other end means that the start was wrong.
            if start + frames.bounds[-1] == len(data):
                sizes = [int(end - begin) for begin, end in pairwise(frames.bounds)]
                return [start, *sizes] if start else sizes
    return []


@lru_cache(maxsize=_LARGEST_PACKET_BYTES)
def _cost(size: int) -> int:
    sender, receiver = socket.socketpair()
    with sender, receiver:
        sender.send(bytes(size), socket.MSG_DONTWAIT)
        return _ask(sender, termios.TIOCOUTQ)


def _ask(own: socket.socket, question: int) -> int:
    return int.from_bytes(fcntl.ioctl(own, question, bytes(4)), sys.byteorder)
