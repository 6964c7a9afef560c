"""Relaying a ring to a server that may know only Arm NN's own packets.

gatord hangs up on any other packet. So the library's measurements go only to a server that asks for them, as
gatord-py does, by sending an empty packet of that type.
"""

import asyncio
import socket
from contextlib import suppress

from gatord_py.errors import ProtocolError
from gatord_py.launch.board.clients import BoardClient
from gatord_py.launch.lifetime import until
from gatord_py.wire import LITTLE, Framer, PacketType

_ASKING_SECONDS = 2.0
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
    framer, has_waited = Framer(LITTLE), False
    with suppress(OSError):
        with suppress(ProtocolError):
            while data := await ring.read(_READ_BYTES):
                for frames in framer.split(data):
                    if asked.is_set():
                        server.write(frames.data[: frames.bounds[-1]])
                        continue
                    for frame in frames:
                        if frame.type == PacketType.MEASUREMENTS and not has_waited:
                            await until(asked, _ASKING_SECONDS)
                            has_waited = True
                        if frame.type != PacketType.MEASUREMENTS or asked.is_set():
                            server.write(frame.raw)
                await server.drain()
        server.write_eof()
