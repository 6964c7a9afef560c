"""One socket or ring, from its greeting until it is let go unharmed. `states.py` has the table that this follows."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict

from gatord_py import limits
from gatord_py.model import StreamInfo
from gatord_py.server.commands.outbox import Outbox
from gatord_py.server.intake.backlog import END, Backlog
from gatord_py.server.intake.listeners import Peer
from gatord_py.server.intake.recorder import Recording
from gatord_py.server.intake.ring_reader import RingReader
from gatord_py.server.intake.socket_reader import GATHER_SECONDS, SocketReader
from gatord_py.server.states import Event, State, next_state
from gatord_py.server.unprotected.socket_holder import SocketHolder, is_own_socket, is_plain_armnn
from gatord_py.wire import Command, DeactivateTimeline, PeriodicSelection, StreamMetadata

log = logging.getLogger("gatord_py")

_QUIET_SECONDS = 0.2
_STOPPING_SECONDS = 3.0
_THREAD_RETRY_SECONDS = 0.1
_LISTED_COMMANDS = 1000


class Client:
    """It is made on the accepting thread, and from then on is used by the event loop alone."""

    def __init__(
        self,
        reader: SocketReader | RingReader,
        peer: Peer,
        info: StreamInfo,
        backlog: Backlog,
        recording: Recording | None,
        holder: SocketHolder,
    ) -> None:
        self.state = State.OPENING
        self.reader, self.peer, self.info, self.backlog, self.recording = reader, peer, info, backlog, recording
        self.outbox = Outbox(reader.send)
        self.on_sent: Callable[[Command], None] = lambda _: None
        self._holder = holder
        self._must_stay_open = peer.pid is not None  # until its metadata says otherwise, it may be Arm NN
        self._period_seconds = 0.0  # the longest between counter samples that it has been asked for
        self._longest_silence: float | None = 0.0
        self._deadline: asyncio.TimerHandle | None = None
        self._quiet_timer: asyncio.TimerHandle | None = None
        reader.on_quiet = backlog.hurry_soon  # it may be stuck, and its last bytes say where
        self._start_reader()

    async def begin(self) -> None:
        """The first thing to do on the loop."""
        if self.state is State.OPENING:
            self._set_deadline(limits.HANDSHAKE_SECONDS)
        while not self.reader.started:
            await asyncio.sleep(_THREAD_RETRY_SECONDS)
            if self.state is State.RELEASED:
                # Having been stopped, it reads once and does not wait.
                self.reader.run(self._deliver, self.backlog.wait_for_room)
                return
            self._start_reader(quietly=True)

    def handle(self, event: Event) -> None:
        """Change state as the table says, and do what the new state begins with."""
        before, self.state = self.state, next_state(self.state, event)
        if self.state is before:
            return
        self.backlog.hurry()
        if event is Event.ACKNOWLEDGED:
            self._set_deadline(None)
            self._note_sent(self.reader.greeting)
        if self.state is State.SWITCHED_OFF or (before, self.state) == (State.STREAMING, State.RELEASED):
            self._switch_off()
        if self.state in (State.OPENING_LATE, State.SWITCHED_OFF):
            self._set_deadline(_STOPPING_SECONDS)
            self._wait_for_quiet()
        elif self.state is State.RELEASED:
            self.reader.stop()

    def server_stops(self) -> None:
        self.handle(Event.DISMISSED if isinstance(self.reader, RingReader) else Event.SERVER_STOPS)

    def post(self, commands: Sequence[Command]) -> None:
        """Send commands in one write, without waiting. They are dropped if the client has gone or is being let go."""
        if self.state is State.STREAMING:
            self._write(commands)

    def identify(self, metadata: StreamMetadata) -> None:
        """A relay, a replay, the Python device and the preloaded library survive a closed socket, and a full one."""
        if isinstance(self.reader, RingReader):
            return
        if not (is_plain_armnn(metadata) and is_own_socket(self.peer, metadata)):
            self._must_stay_open = False
            self._holder.forget(self.reader.socket)
            self.reader.full_reads = None

    def caught_up(self, longest_silence: float | None) -> None:
        """A batch has been decoded. More can follow a silence of this many seconds, or of any length if None."""
        self._longest_silence = longest_silence
        if self.state in (State.OPENING_LATE, State.SWITCHED_OFF):
            self._wait_for_quiet()

    def close(self) -> None:
        """It blocks only if the stream has not ended, and then until what was read is in the capture."""
        self.state = State.CLOSED
        for timer in (self._deadline, self._quiet_timer):
            if timer:
                timer.cancel()
        self.outbox.close()
        self.backlog.abandon()
        self.reader.close()
        if self.reader.ended is None:  # it never had a thread
            self._deliver(END)
        if self.recording:
            self.recording.finished.wait()
        self.backlog.clear()
        if isinstance(self.reader, SocketReader):
            self._close_socket(self.reader)
        self.on_sent = lambda _: None  # it refers to the stream, whose data a cycle would keep in memory

    def _close_socket(self, reader: SocketReader) -> None:
        with reader.socket as own:
            if self._must_stay_open and not reader.hung_up and not reader.refused:
                self._holder.drain(own)
            else:
                with suppress(OSError):
                    own.shutdown(socket.SHUT_RDWR)  # for the holder's copy too

    def _start_reader(self, quietly: bool = False) -> None:
        try:
            self.reader.start(self._deliver, self.backlog.wait_for_room)
        except RuntimeError as error:
            if not quietly:
                log.error("%s has to wait until there is a thread to read it: %s", self.peer.name, error)

    def _deliver(self, chunk: bytes) -> None:
        """On the reading thread."""
        if chunk == END:
            self.info.ended = self.reader.ended or time.time()
        else:
            self.backlog.count(len(chunk))
        (self.recording or self.backlog).put(chunk)

    def _set_deadline(self, seconds: float | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        if seconds is not None:
            self._deadline = asyncio.get_running_loop().call_later(seconds, self._timed_out)

    def _timed_out(self) -> None:
        if self.state is State.OPENING:
            if self.reader.order:  # it is the loop that is late
                return
            log.warning("%s was dropped: no stream metadata within %g s", self.peer.name, limits.HANDSHAKE_SECONDS)
        # One that will not go quiet is not closed on, even if it is not Arm NN: it may be forwarding for one.
        self._must_stay_open = self.reader.order is not None
        self.handle(Event.TIMED_OUT)

    def _wait_for_quiet(self) -> None:
        if self._quiet_timer:
            self._quiet_timer.cancel()
        if self._longest_silence is not None:
            seconds = _QUIET_SECONDS + GATHER_SECONDS + self._period_seconds + self._longest_silence
            self._quiet_timer = asyncio.get_running_loop().call_later(seconds, self._went_quiet)

    def _went_quiet(self) -> None:
        if not self.backlog.size:  # otherwise `caught_up` starts the timer again
            self.handle(Event.WENT_QUIET)

    def _switch_off(self) -> None:
        if isinstance(self.reader, SocketReader) and not self.reader.hung_up:
            self._write([DeactivateTimeline(), PeriodicSelection()])

    def _write(self, commands: Sequence[Command]) -> None:
        if commands and self.reader.order and not self.outbox.closed:
            self.outbox.put(b"".join(command.build(self.reader.order) for command in commands))
            self._note_sent(commands)

    def _note_sent(self, commands: Sequence[Command]) -> None:
        for command in commands:
            if isinstance(command, PeriodicSelection):
                self._period_seconds = max(self._period_seconds, command.period_us / 1e6)
            listed = self.info.commands or []
            # Past the limit the list still shows that the timeline was switched off, which loss is judged by.
            is_first_past_limit = len(listed) == _LISTED_COMMANDS and isinstance(command, DeactivateTimeline)
            if len(listed) < _LISTED_COMMANDS or is_first_past_limit:
                # A new list, since the capture's thread may be writing the old one out.
                entry = {"time": time.time(), "command": command.type.name.lower(), **asdict(command)}
                self.info.commands = [*listed, entry]
            self.on_sent(command)
