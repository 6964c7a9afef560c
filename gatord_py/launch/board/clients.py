"""Listening on a board, and joining each client there to a socket here."""

import asyncio
import errno
import logging
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import cast

from gatord_py import wire
from gatord_py.address import UnixAddress
from gatord_py.errors import ListenError, ProtocolError
from gatord_py.launch.board.agent import Agent, Channel
from gatord_py.server.unprotected.socket_holder import is_plain_armnn
from gatord_py.wire import agent_frames as frames
from gatord_py.wire.agent_frames import Kind, Manner
from gatord_py.wire.framing import OPENING_BYTES, detect_order

log = logging.getLogger("gatord_py")

RING_SOCKET = "@gatord-py-ring-1"
MOST_HELD_BYTES = 32 << 20
_OPENING_READ_BYTES = 4096
_SWITCH_OFF = wire.DeactivateTimeline().build() + wire.PeriodicSelection().build()


class BoardClient(Channel, asyncio.Protocol):
    """Its bytes are held until it is joined to a socket. When too many are held here, the agent takes over."""

    def __init__(self, listener: "BoardListener", number: int, pid: int) -> None:
        super().__init__(listener.agent, number)
        self.manner, self.pid = listener.manner, pid  # the pid is 0 if it is in a container that the agent cannot see
        self.received = self.dropped = 0  # bytes
        self.dropped_there = 0  # of those, by the agent
        self.cut_off = False  # by the loss of the link
        self.has_spoken = asyncio.Event()  # or has ended
        self.parted = asyncio.Event()  # from its socket here
        self._most_held = listener.most_held_bytes
        self._held: list[bytes] = []
        self._held_bytes = 0
        self._opening = b""
        self._commands: wire.Framer | None = None
        self._transport: asyncio.Transport | None = None

    @property
    def unsent(self) -> int:
        return self._held_bytes + (self._transport.get_write_buffer_size() if self._transport else 0)

    async def join(self, near_end: socket.socket) -> None:
        await asyncio.get_running_loop().create_connection(lambda: self, sock=near_end)

    def abandon(self) -> None:
        """Let the client go unharmed, and drop whatever else it sends."""
        if not self.parted.is_set():
            self.dropped += self.unsent
            self._held, self._held_bytes = [], 0
            self.parted.set()
            self.close()
            if self._transport:
                self._transport.abort()

    def on_data(self, data: bytes) -> None:
        self.received += len(data)
        self.has_spoken.set()
        if self.manner is not Manner.BYTES and len(self._opening) < _OPENING_READ_BYTES:
            self._read_opening(data)
        if self.parted.is_set() or (self._transport and self._transport.is_closing()):
            self.dropped += len(data)
        elif self._transport:
            self._transport.write(data)
        else:
            self._held.append(data)
            self._held_bytes += len(data)
            if self._held_bytes - len(data) <= self._most_held < self._held_bytes:
                self.pause(True)

    def on_dropped(self, count: int) -> None:
        self.received += count
        self.dropped_there += count
        self.dropped += count

    def on_end(self) -> None:
        self.cut_off = bool(self.agent.why_lost)
        self.has_spoken.set()
        if self._transport and not self._transport.is_closing():
            self._transport.write_eof()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._transport.set_write_buffer_limits(self._most_held)
        held, self._held, self._held_bytes = b"".join(self._held), [], 0
        if len(held) > self._most_held:
            self.pause(False)
        self._transport.write(held)
        if self.ended.is_set():
            self._transport.write_eof()

    def pause_writing(self) -> None:
        self.pause(True)

    def resume_writing(self) -> None:
        self.pause(False)

    def data_received(self, data: bytes) -> None:
        # Arm NN reads a command's header and then its body, with one call each, so a command must arrive whole.
        if self._commands:
            try:
                data = b"".join(frame.raw for frame in self._commands.feed(data))
            except ProtocolError:
                return self.abandon()
        for at in range(0, len(data), frames.LARGEST_BODY):
            self.agent.send(Kind.DATA, self.number, data[at : at + frames.LARGEST_BODY])
        return None

    def eof_received(self) -> None:
        self.abandon()

    def connection_lost(self, exc: Exception | None) -> None:
        self.abandon()

    def _read_opening(self, data: bytes) -> None:
        self._opening += data[:_OPENING_READ_BYTES]
        with suppress(ProtocolError):
            if not self._commands and len(self._opening) >= OPENING_BYTES:
                self._commands = wire.Framer(detect_order(self._opening))
            metadata = next(wire.Decoder().feed(self._opening), None)
            if isinstance(metadata, wire.StreamMetadata):
                self._opening = bytes(_OPENING_READ_BYTES)
                if not is_plain_armnn(metadata):
                    self.agent.send(Kind.RELEASE, self.number)


class BoardListener(Channel):
    """An abstract socket on the board. `accepted` is called with each client."""

    def __init__(
        self, agent: Agent, manner: Manner, accepted: Callable[[BoardClient], None], most_held: int = MOST_HELD_BYTES
    ) -> None:
        super().__init__(agent)
        self.manner, self.most_held_bytes, self._accepted = manner, most_held, accepted

    async def listen(self, name: bytes) -> None:
        """`name` is the whole of the address, with its first NUL and any padding."""
        farewell = _SWITCH_OFF if self.manner is Manner.PACKETS else b""
        request = {
            "manner": self.manner,
            "name_length": len(name),
            "name": name.ljust(108, b"\0"),
            "farewell": farewell,
        }
        try:
            await self.agent.do(Kind.LISTEN, frames.LISTEN.build(request), self.number)
        except OSError as error:
            self.end()
            taken = "another profiler there has the socket" if error.errno == errno.EADDRINUSE else error.strerror
            shown = name.strip(b"\0").decode(errors="replace")
            raise ListenError(f"cannot listen on @{shown} on {self.agent.name}: {taken}") from error

    def on_opened(self, number: int, pid: int) -> None:
        self._accepted(BoardClient(self, number, pid))

    def on_dropped(self, count: int) -> None:
        log.warning("%s has more clients than its agent can carry; further ones wait", self.agent.name)


async def listen_for_armnn(
    agent: Agent, address: UnixAddress, accepted: Callable[[BoardClient], None], most_held: int = MOST_HELD_BYTES
) -> list[BoardListener]:
    """On Arm NN's socket, and with its usual name on the library's too."""
    sockets = {address: Manner.PACKETS} | ({UnixAddress(RING_SOCKET): Manner.RINGS} if address == UnixAddress() else {})
    return await listen_on_all_or_none(
        (each.sockaddr, BoardListener(agent, manner, accepted, most_held)) for each, manner in sockets.items()
    )


async def listen_on_all_or_none(named: Iterable[tuple[bytes, BoardListener]]) -> list[BoardListener]:
    listeners = []
    try:
        for name, listener in named:
            listeners.append(listener)
            await listener.listen(name)
    except ListenError:
        for listener in listeners:
            listener.close()
        raise
    return listeners
