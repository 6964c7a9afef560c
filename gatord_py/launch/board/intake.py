"""A board's clients, handed to a server here as if they had connected to it."""

import asyncio
import logging
import socket
from contextlib import suppress

from gatord_py import wire
from gatord_py.address import ANNOTATION_SOCKETS, UnixAddress
from gatord_py.errors import ListenError
from gatord_py.launch.board.board import Board
from gatord_py.launch.board.clients import BoardClient, BoardListener, listen_for_armnn, listen_on_all_or_none
from gatord_py.launch.board.family import as_stranger
from gatord_py.launch.board.link import LinkLostError
from gatord_py.launch.board.sampling import BoardSampler
from gatord_py.server import Peer, Server
from gatord_py.server.intake.far_client import FarClient
from gatord_py.sources.host import Watch
from gatord_py.units import format_size
from gatord_py.wire.agent_frames import Kind, Manner

log = logging.getLogger("gatord_py")

_LARGE_COLLECTION_BYTES = 16 << 20  # the agent's queue may have been too small for all that there was


class BoardIntake:
    """`async with` holds the board's sockets. Clients are let go at once while there is no `server`."""

    def __init__(self, board: Board, sampling: bool, only_own: bool) -> None:
        """With `only_own`, it takes only the processes that the agent started, and theirs."""
        self.server: Server | None = None
        self.strangers: list[str] = []  # clients that were turned away
        self._board, self._agent, self._only_own = board, board.agent, only_own
        self._sampler = BoardSampler(board.agent, sampling)
        self._clients: dict[BoardClient, asyncio.Task[None]] = {}
        self._listeners: list[BoardListener] = []

    async def __aenter__(self) -> "BoardIntake":
        self._sampler.start()
        self._listeners = await listen_for_armnn(self._agent, UnixAddress(), self._accepted)
        self._listeners += await self._listen_for_annotations()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._sampler.stop()
        for listener in self._listeners:
            listener.close()
        for client in self._clients:
            client.abandon()
        await asyncio.gather(*self._clients.values())

    @property
    def connected_pids(self) -> list[int]:
        return [each.pid for each in self._clients if not each.ended.is_set() and not each.parted.is_set()]

    async def settle(self) -> None:
        """Wait until all that was sent by the clients that have left is recorded and decoded."""
        with suppress(LinkLostError):
            while await self._collect() > _LARGE_COLLECTION_BYTES:
                pass
        await asyncio.gather(*(task for client, task in self._clients.items() if client.ended.is_set()))

    async def let_all_go(self) -> None:
        """Before the server stops, so that what the agent still holds is recorded. They run on unharmed."""
        await self.settle()
        self.server = None
        for client in self._clients:
            client.close()
        await self.settle()

    async def _listen_for_annotations(self) -> list[BoardListener]:
        listeners = (
            BoardListener(self._agent, Manner.BYTES, each) for each in (self._accepted, self._accepted_process)
        )
        try:
            return await listen_on_all_or_none(zip(ANNOTATION_SOCKETS, listeners, strict=True))
        except ListenError as error:
            log.warning("annotations are not recorded: %s", error)
            return []

    async def _collect(self) -> int:
        before = {client: client.received for client in self._clients}
        await self._agent.do(Kind.COLLECT)
        return sum(client.received - before.get(client, 0) for client in self._clients)

    def _accepted_process(self, client: BoardClient) -> None:
        """If this one were closed on, a stranger's annotation library would connect again ten times a second."""
        self._accepted(client, kept_if_stranger=True)

    def _accepted(self, client: BoardClient, kept_if_stranger: bool = False) -> None:
        stat, watch = self._agent.system.read(f"/proc/{client.pid}/stat"), self._sampler.watch(client.pid)
        task = asyncio.create_task(self._serve(client, self.server, watch, stat, kept_if_stranger))
        self._clients[client] = task
        task.add_done_callback(lambda _: self._clients.pop(client))

    async def _serve(
        self, client: BoardClient, server: Server | None, watch: Watch, stat: bytes, kept_if_stranger: bool
    ) -> None:
        annotates = client.manner is Manner.BYTES
        if annotates:  # its process is watched once, for all its threads' connections
            watch.close(None)
        try:
            if server and await self._admits(client, stat):
                near_end, servers_end = socket.socketpair()
                far = FarClient(self._board.machine, watch, lambda: self._why_short(client))
                if annotates:
                    server.annotations.adopt(servers_end, Peer(self._board.title, far=far), client.pid)
                else:
                    server.adopt(servers_end, Peer(self._board.title, far=far))
                await client.join(near_end)
                await client.parted.wait()
            elif server and kept_if_stranger:
                await self._agent.until(client.ended, client.parted)
            elif client.manner is Manner.PACKETS:  # Arm NN would wait three seconds for this
                self._agent.send(Kind.DATA, client.number, wire.Acknowledge().build())
        finally:
            watch.close(None)
            client.abandon()

    def _why_short(self, client: BoardClient) -> str | None:
        if client.cut_off:
            return self._agent.why_lost
        if client.dropped_there:
            return (
                f"the agent on {self._board.name} dropped {format_size(client.dropped_there)}, as its link was too slow"
            )
        return None

    async def _admits(self, client: BoardClient, stat: bytes) -> bool:
        stranger = None
        with suppress(LinkLostError):
            stranger = await as_stranger(self._agent, client.pid, stat) if self._only_own else None
        if stranger and stranger not in self.strangers:
            self.strangers.append(stranger)
            log.warning("not recording %s, which the command did not start; --any-client would", stranger)
        return not stranger
