"""Relaying a ring to a server that may know only Arm NN's own packets.

gatord hangs up on any other packet. So the library's own packets go only to a server that asks for them, as gatord-py
does, by sending an empty packet of measurements. Any other server gets each repeat made whole, and no measurements.
"""

import asyncio
import socket
from collections.abc import Iterable
from contextlib import suppress

from gatord_py.errors import ProtocolError
from gatord_py.launch.board.clients import BoardClient
from gatord_py.launch.lifetime import until
from gatord_py.wire import LITTLE, Framer, PacketType
from gatord_py.wire.expander import Expander
from gatord_py.wire.framing import Frames
from gatord_py.wire.measurements import ASKING_SECONDS

_READ_BYTES = 1 << 20


async def relay_ring(client: BoardClient, server: socket.socket) -> None:
    """Until the server closes its end, as it does after the ring's."""
    near_end, ours = socket.socketpair()
    await client.join(near_end)
    from_ring, to_ring = await asyncio.open_connection(sock=ours)
    from_server, to_server = await asyncio.open_connection(sock=server)
    asked = asyncio.Event()
    sending = asyncio.create_task(_pass_packets(from_ring, to_server, asked))
    try:
        with suppress(OSError, ProtocolError):
            framer = Framer(LITTLE)
            while data := await from_server.read(_READ_BYTES):
                for command in framer.feed(data):
                    if command.type == PacketType.MEASUREMENTS:
                        asked.set()
                    else:
                        to_ring.write(command.raw)
    finally:
        sending.cancel()
        to_server.close()
        to_ring.close()


async def _pass_packets(ring: asyncio.StreamReader, server: asyncio.StreamWriter, asked: asyncio.Event) -> None:
    framer, expander = Framer(LITTLE), Expander(LITTLE)
    has_asked: bool | None = None  # it is settled at the first of the library's own packets
    with suppress(OSError):
        with suppress(ProtocolError):
            while data := await ring.read(_READ_BYTES):
                for frames in framer.split(data):
                    packets = frames.packets
                    if has_asked is None and (is_own := frames.types >= PacketType.MEASUREMENTS.value).any():
                        first_own = frames.bounds[is_own.argmax()]
                        server.write(packets[:first_own])
                        await until(asked, ASKING_SECONDS)
                        has_asked, packets = asked.is_set(), packets[first_own:]
                    if has_asked is False:
                        await _pass_as_armnn(expander.feed(packets), server)
                    else:
                        server.write(packets)
                await server.drain()
        server.write_eof()


async def _pass_as_armnn(pieces: Iterable[Frames], server: asyncio.StreamWriter) -> None:
    for frames in pieces:
        server.write(b"".join(each.raw for each in frames if each.type != PacketType.MEASUREMENTS))
        await server.drain()
