"""Forwarding this machine's Arm NN clients, through an agent, to any server's TCP port."""

import asyncio
import logging
import socket
from contextlib import suppress

from gatord_py.address import TcpAddress, UnixAddress
from gatord_py.errors import ExitStatus
from gatord_py.launch.board.agent import Agent
from gatord_py.launch.board.clients import BoardClient, listen_for_armnn
from gatord_py.launch.board.link import Link
from gatord_py.launch.board.ring_relay import relay_ring
from gatord_py.launch.lifetime import on_signals, until
from gatord_py.native import agent_path
from gatord_py.wire.agent_frames import GREETING, Kind, Manner

log = logging.getLogger("gatord_py")

_CONNECTING_SECONDS = 5.0
_RETRY_SECONDS = 0.25
_STOPPING_SECONDS = 10.0


async def relay(server: TcpAddress, address: UnixAddress, most_held_bytes: int) -> ExitStatus:
    """Until a signal. It fails if anything was dropped."""
    link = Link([str(agent_path())])
    link.read_through(GREETING)
    forwarding: dict[BoardClient, asyncio.Task[None]] = {}
    dropped = count = 0

    async def serve(client: BoardClient, name: str) -> None:
        nonlocal dropped
        try:
            await _forward(client, name, server)
        finally:
            client.abandon()
            del forwarding[client]
            dropped += client.dropped
            if client.received:
                log.info("%s: forwarded %d bytes, dropped %d", name, client.received - client.dropped, client.dropped)

    def accepted(client: BoardClient) -> None:
        nonlocal count
        count += 1
        forwarding[client] = asyncio.create_task(serve(client, f"client {count}"))

    # The link is a socket on this machine, which cannot die unnoticed, so a suspended relay is waited for.
    async with Agent("this machine", link, patience_seconds=0) as agent:
        stop = asyncio.Event()
        with on_signals(lambda _: stop.set()):
            listeners = await listen_for_armnn(agent, address, accepted, most_held_bytes)
            log.info("listening on %s, forwarding to %s", address, server)
            await agent.until(stop)
            agent.check()
            for channel in (*listeners, *forwarding):
                channel.close()
            await agent.do(Kind.COLLECT)
            for client in forwarding:
                client.close()
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(asyncio.gather(*forwarding.values()), _STOPPING_SECONDS)
    return ExitStatus.FAILED if dropped else ExitStatus.OK


async def _forward(client: BoardClient, name: str, server: TcpAddress) -> None:
    await client.has_spoken.wait()
    if client.received and (connection := await _connect(client, name, server)):
        await (relay_ring(client, connection) if client.manner is Manner.RINGS else client.join(connection))
        await client.parted.wait()
        if not client.ended.is_set():
            log.warning("%s: the server is gone, so it is no longer profiled", name)
            await client.ended.wait()


async def _connect(client: BoardClient, name: str, server: TcpAddress) -> socket.socket | None:
    complained = False
    while not (complained and client.ended.is_set()):
        try:
            connection = await asyncio.to_thread(server.connect, _CONNECTING_SECONDS)
        except OSError as error:
            if not complained:
                log.warning("%s: cannot reach the server (%s); trying again while the client stays", name, error)
            complained = True
            await until(client.ended, _RETRY_SECONDS)
        else:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            return connection
    return None
