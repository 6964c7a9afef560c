"""Joining the connections of a process's threads into one stream. All of this is for the reading thread."""

import logging
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from gatord_py.errors import ProtocolError
from gatord_py.server.intake.backlog import END
from gatord_py.server.intake.listeners import Peer
from gatord_py.wire.annotations.schemas import OPENING, Kind, message
from gatord_py.wire.annotations.splitter import Opening, Splitter

if TYPE_CHECKING:
    from gatord_py.server.annotations.session import AnnotationSession

log = logging.getLogger("gatord_py")

# Decoding has a fixed cost, so messages wait until there are this many bytes of them, or for this long.
_BATCH_BYTES, _BATCH_SECONDS = 256 << 10, 1.0
MOST_UNDECODED_BYTES = 32 << 20  # in memory, of all programs together


class _Joined:
    """One stream in the making."""

    def __init__(self, session: "AnnotationSession", opening: Opening) -> None:
        self.session, self.size = session, 0
        self._parts: list[bytes] = []
        self._messages = self._dropped = 0
        self._thread: int | None = None
        session.put(OPENING.build(opening._asdict()))

    def add(self, thread: int, data: bytes, messages: int) -> None:
        if thread != self._thread:
            self._parts.append(message(Kind.THREAD, id=thread))
        self._parts.append(data)
        self._thread, self._messages, self.size = thread, self._messages + messages, self.size + len(data)

    def pass_on(self, last: bool = False) -> None:
        has_room = self.session.backlog.budget.used < MOST_UNDECODED_BYTES
        if not has_room:
            self._dropped, self._parts = self._dropped + self._messages, []
        if self._dropped and (has_room or last):
            self._parts.insert(0, message(Kind.DROPPED, messages=self._dropped))
            self._dropped = 0
        if self._parts:
            self.session.put(b"".join(self._parts))
        self._parts, self._messages, self.size, self._thread = [], 0, 0, None


class Gatherer:
    """All the connections of one peer. That is one process, unless the kernel cannot tell us their pids."""

    def __init__(self, peer: Peer, new_session: Callable[[Peer], "AnnotationSession | None"]) -> None:
        """`new_session` gives None for a peer that is not to be recorded."""
        self.connections: dict[int, Splitter] = {}  # by descriptor
        self.due: float | None = None  # when what waits must be passed on
        self._peer, self._new_session = peer, new_session
        self._streams: dict[int, _Joined] = {}  # by the pid that it gives
        self._turned_away = False

    def open(self, descriptor: int) -> None:
        self.connections[descriptor] = Splitter()

    def add(self, descriptor: int, chunk: bytes) -> bool:
        """False if this connection does not speak the protocol."""
        if self._turned_away:
            return True
        splitter = self.connections[descriptor]
        try:
            data, starts = splitter.feed(chunk)
        except ProtocolError as error:
            log.warning("the annotations of %s are not recorded: %s", self._peer.name, error.cause)
            return False
        if (opening := splitter.opening) and (joined := self._stream_of(opening)) and starts:
            joined.add(opening.thread, data, len(starts))
            if joined.size >= _BATCH_BYTES:
                joined.pass_on()
            self.due = self.due or time.monotonic() + _BATCH_SECONDS
        return True

    def pass_on(self) -> None:
        self.due = None
        for joined in self._streams.values():
            joined.pass_on()

    def fall_short(self, cause: str) -> None:
        for joined in self._streams.values():
            joined.session.cut_short = cause

    def end(self) -> None:
        for joined in self._streams.values():
            joined.pass_on(last=True)
            joined.session.put(END)

    def _stream_of(self, opening: Opening) -> _Joined | None:
        # A process that we can tell from others gets one stream, whatever pids it gives.
        key = 0 if self._peer.pid else opening.pid
        if key not in self._streams:
            if not (session := self._new_session(self._peer)):
                self._turned_away = True
                return None
            self._streams[key] = _Joined(session, opening)
        return self._streams[key]
