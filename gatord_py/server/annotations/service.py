"""A server's annotating programs, from their first connection until their streams are stored."""

import asyncio
import logging
import socket
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from gatord_py import limits
from gatord_py.model import Stream
from gatord_py.server.annotations.sockets import AnnotationSockets
from gatord_py.server.intake.backlog import Backlog, MemoryBudget
from gatord_py.server.intake.listeners import Peer
from gatord_py.server.intake.recorder import Recorder
from gatord_py.server.shared import Shared

if TYPE_CHECKING:
    from gatord_py.server.annotations.gatherer import Gatherer
    from gatord_py.server.annotations.session import AnnotationSession

log = logging.getLogger("gatord_py")


class AnnotationService:
    def __init__(self, shared: Shared, admit: Callable[[Peer], bool] | None) -> None:
        self.on_departure: Callable[[Stream], None] = lambda _: None
        self._shared, self._admit = shared, admit
        self._budget = MemoryBudget()  # its own, so that a flood of annotations never holds up Arm NN's clients
        self._sockets: AnnotationSockets | None = None
        self._arrivals: deque[AnnotationSession] = deque()  # on their way from the thread to the loop
        self._sessions: dict[AnnotationSession, asyncio.Task[None]] = {}

    def start(self, listeners: list[socket.socket], recorder: Recorder | None) -> None:
        self._loop, self._recorder = asyncio.get_running_loop(), recorder
        if listeners:
            self._sockets = AnnotationSockets(listeners, self._new_gatherer)

    def adopt(self, connection: socket.socket, peer: Peer, pid: int) -> None:
        """Take a connection that an agent carries here, from the process that has this pid on its board."""
        self._sockets = self._sockets or AnnotationSockets([], self._new_gatherer)
        self._sockets.adopt(connection, peer, pid)

    async def settle(self) -> None:
        """Wait until all that was sent by the programs that have left is recorded and decoded."""
        if self._sockets:
            self._sockets.collect()
        self._begin_sessions()
        if ending := [task for session, task in self._sessions.items() if session.info.ended]:
            await asyncio.wait(ending)

    async def let_all_go(self) -> None:
        self._stop_reading()
        await asyncio.gather(*self._sessions.values(), return_exceptions=True)

    def close(self) -> None:
        """Any session that is left was cancelled."""
        self._stop_reading()
        for session, task in list(self._sessions.items()):
            task.cancel()
            self._close_session(session)

    def _stop_reading(self) -> None:
        if self._sockets:
            self._sockets.stop()
            self._sockets = None
        self._begin_sessions()

    def _new_gatherer(self, peer: Peer) -> "Gatherer":
        from gatord_py.server.annotations.gatherer import Gatherer  # most servers never need the decoder

        return Gatherer(peer, self._new_session)

    def _new_session(self, peer: Peer) -> "AnnotationSession | None":
        """On the reading thread."""
        from gatord_py.server.annotations.session import AnnotationSession

        if len(self._sessions) + len(self._arrivals) >= limits.CONNECTIONS:
            log.warning("the annotations of %s are not recorded: %d programs wait", peer.name, limits.CONNECTIONS)
            return None
        if self._admit and not self._admit(peer):
            return None
        session = AnnotationSession(peer, self._shared, Backlog(self._budget, self._loop), self._recorder)
        self._arrivals.append(session)
        self._loop.call_soon_threadsafe(self._begin_sessions)
        return session

    def _begin_sessions(self) -> None:
        while self._arrivals:
            session = self._arrivals.popleft()
            self._sessions[session] = self._loop.create_task(self._serve(session))

    async def _serve(self, session: "AnnotationSession") -> None:
        await session.run()
        self._close_session(session)

    def _close_session(self, session: "AnnotationSession") -> None:
        del self._sessions[session]
        if stream := session.close():
            self.on_departure(stream)
        self._shared.announce_change()
