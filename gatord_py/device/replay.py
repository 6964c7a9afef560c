"""Playing a recorded stream to a server, as its client did."""

import select
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from itertools import pairwise

from gatord_py.address import Address
from gatord_py.errors import ListenError, ProtocolError
from gatord_py.wire import LITTLE, Decoder, Framer, PacketType, PeriodicCaptures, TimelineMessages, build_packet
from gatord_py.wire.expander import Expander
from gatord_py.wire.measurements import ASKING_SECONDS

_PATIENCE_SECONDS = 10.0
_ACKNOWLEDGEMENT_SECONDS = 3.0
_PACE_NS = 2_000_000
_MOST_UNPACED = 256
_MEASUREMENTS = build_packet(PacketType.MEASUREMENTS, b"")[:4]  # how each such packet begins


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
    expander = Expander()
    packets = _packets(chunks, expander)
    try:
        with address.connect(_PATIENCE_SECONDS) as server:
            try:
                commands = _Commands(server)
                for count, packet in enumerate(_paced(packets, speed, stop) if speed else packets):
                    if not packet.startswith(_MEASUREMENTS) or commands.asks_for_measurements:
                        server.sendall(packet, socket.MSG_NOSIGNAL)
                    if count == 0:
                        commands.framer.order = expander.framer.order
                        if not commands.wait_for(PacketType.ACKNOWLEDGE, _ACKNOWLEDGEMENT_SECONDS):
                            raise ListenError(
                                f"{address} sent no acknowledgement within {_ACKNOWLEDGEMENT_SECONDS:g} s"
                            )
                    elif count % _MOST_UNPACED == 0:
                        commands.read(0)  # a recording cannot obey them, but they must not pile up
                    if stop.is_set():
                        break
            except ProtocolError as fault:
                return fault
            finally:
                # Closing with commands unread would reset the connection, and lose what is in flight.
                with suppress(OSError):
                    server.shutdown(socket.SHUT_WR)
                    while _receive(server, _ACKNOWLEDGEMENT_SECONDS):
                        pass
    except OSError as error:
        raise ListenError(f"cannot play to {address}: {error.strerror or error}") from error
    return None


def _packets(chunks: Iterable[bytes], expander: Expander) -> Iterator[bytes]:
    for chunk in chunks:
        for frames in expander.feed(chunk):
            yield from (frames.data[start:end] for start, end in pairwise(frames.bounds))
    expander.framer.close()


def _receive(server: socket.socket, seconds: float) -> bytes:
    poller = select.poll()
    poller.register(server, select.POLLIN)
    return server.recv(1 << 18) if poller.poll(1000 * seconds) else b""


class _Commands:
    """Which types of packet the server has sent."""

    def __init__(self, server: socket.socket) -> None:
        self.framer, self._server, self._seen = Framer(LITTLE), server, set[int]()

    @cached_property
    def asks_for_measurements(self) -> bool:
        """gatord hangs up on a packet that is not Arm NN's."""
        return self.wait_for(PacketType.MEASUREMENTS, ASKING_SECONDS)

    def wait_for(self, kind: PacketType, seconds: float) -> bool:
        ends = time.monotonic() + seconds
        while kind not in self._seen and (left := ends - time.monotonic()) > 0 and self.read(left):
            pass
        return kind in self._seen

    def read(self, seconds: float) -> bool:
        """Whether anything came."""
        received = _receive(self._server, seconds)
        with suppress(ProtocolError):
            self._seen.update(frame.type for frame in self.framer.feed(received))
        return bool(received)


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
