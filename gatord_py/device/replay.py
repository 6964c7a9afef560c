"""Playing a recorded stream to a server, as its client did."""

import select
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise

from gatord_py.address import Address
from gatord_py.errors import ListenError, ProtocolError
from gatord_py.wire import Decoder, Framer, PacketType, PeriodicCaptures, TimelineMessages

_PATIENCE_SECONDS = 10.0
_ACKNOWLEDGEMENT_SECONDS = 3.0
_PACE_NS = 2_000_000
_MOST_UNPACED = 256


def replay_together(
    streams: list[Iterable[bytes]], address: Address, speed: float | None
) -> list[ProtocolError | None]:
    """Play streams at the same time. Returns, for each, the fault that it stopped at."""
    stop = threading.Event()
    with ThreadPoolExecutor(len(streams)) as pool:
        try:
            return list(pool.map(lambda chunks: _replay(chunks, address, speed, stop), streams))
        finally:
            stop.set()


def _replay(
    chunks: Iterable[bytes], address: Address, speed: float | None, stop: threading.Event
) -> ProtocolError | None:
    framer = Framer()
    packets = _packets(chunks, framer)
    try:
        with address.connect(_PATIENCE_SECONDS) as server:
            try:
                for count, packet in enumerate(_paced(packets, speed, stop) if speed else packets):
                    server.sendall(packet, socket.MSG_NOSIGNAL)
                    if count == 0:
                        _await_acknowledgement(server, Framer(framer.order), address)
                    elif count % _MOST_UNPACED == 0:
                        _commands(server, 0)  # a recording cannot obey them, but they must not pile up
                    if stop.is_set():
                        break
            except ProtocolError as fault:
                return fault
            finally:
                # Closing with commands unread would reset the connection, and lose what is in flight.
                with suppress(OSError):
                    server.shutdown(socket.SHUT_WR)
                    while _commands(server, _ACKNOWLEDGEMENT_SECONDS):
                        pass
    except OSError as error:
        raise ListenError(f"cannot play to {address}: {error.strerror or error}") from error
    return None


def _packets(chunks: Iterable[bytes], framer: Framer) -> Iterator[bytes]:
    for chunk in chunks:
        for frames in framer.split(chunk):
            yield from (frames.data[start:end] for start, end in pairwise(frames.bounds))
    framer.close()


def _commands(server: socket.socket, seconds: float) -> bytes:
    poller = select.poll()
    poller.register(server, select.POLLIN)
    return server.recv(1 << 18) if poller.poll(1000 * seconds) else b""


def _await_acknowledgement(server: socket.socket, framer: Framer, address: Address) -> None:
    while received := _commands(server, _ACKNOWLEDGEMENT_SECONDS):
        if any(frame.type == PacketType.ACKNOWLEDGE for frame in framer.feed(received)):
            return
    raise ListenError(f"{address} sent no acknowledgement within {_ACKNOWLEDGEMENT_SECONDS:g} s")


def _paced(packets: Iterator[bytes], speed: float, stop: threading.Event) -> Iterator[bytes]:
    """Each packet when its newest time is due. Packets close in time are decoded, and sent, in groups."""
    decoder, origin, latest, size = Decoder(), None, 0, 1
    group: list[bytes] = []
    try:
        for packet in packets:
            group.append(packet)
            if len(group) < size and origin:
                continue
            if newest := _newest_time(decoder, b"".join(group)):
                origin = origin or (newest, time.monotonic())
                stop.wait(min(max(origin[1] + (newest - origin[0]) / 1e9 / speed - time.monotonic(), 0), 86_400))
                size = min(2 * size, _MOST_UNPACED) if newest - latest < _PACE_NS * speed else max(size // 2, 1)
                latest = max(latest, newest)
            yield from group
            group = []
    except ProtocolError:
        yield from group
        raise
    yield from group


def _newest_time(decoder: Decoder, data: bytes) -> int:
    newest = 0
    for packet in decoder.feed(data):
        if isinstance(packet, TimelineMessages):
            newest = max(newest, int(packet.events["time"].max(initial=0)))
        elif isinstance(packet, PeriodicCaptures):
            # Ethos-N's stamp is a period, not a time.
            newest = max(newest, int(packet.time[packet.time >> 32 > 0].max(initial=0)))
    return newest
