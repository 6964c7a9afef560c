"""The server that the commands use, and that a program can embed."""

import asyncio
import logging
import os
import socket
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, ExitStack, suppress
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

from gatord_py.address import Address, TcpAddress, UnixAddress
from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.errors import UsageError, WaitTimeoutError
from gatord_py.model import LIVE, Model, Retention, Stream, StreamInfo
from gatord_py.server.annotations import sockets as annotation_sockets
from gatord_py.server.annotations.service import AnnotationService
from gatord_py.server.client import Client
from gatord_py.server.commands.command_file import Step
from gatord_py.server.commands.counter_choice import Wanted, patterns_of
from gatord_py.server.connection import Connection
from gatord_py.server.intake.acceptor import Acceptor
from gatord_py.server.intake.backlog import LARGEST_BATCH_BYTES, Backlog
from gatord_py.server.intake.listeners import Listener, Peer
from gatord_py.server.intake.recorder import Recorder, Recording
from gatord_py.server.intake.ring_reader import RingReader
from gatord_py.server.intake.socket_reader import SocketReader
from gatord_py.server.policy import Policy, period_in_microseconds
from gatord_py.server.session import Session
from gatord_py.server.shared import Shared
from gatord_py.server.states import State
from gatord_py.server.storing import keep_storing
from gatord_py.server.unprotected.socket_holder import SocketHolder
from gatord_py.sources.armnn import ArmnnSource
from gatord_py.sources.host import HostSource
from gatord_py.sources.host.clocks import AXIS
from gatord_py.threads import SupervisedThread
from gatord_py.wire import Acknowledge, DeactivateTimeline

log = logging.getLogger("gatord_py")

T = TypeVar("T")
_ALL_CHUNKS_BYTES = 4 << 20
_SMALLEST_CHUNK_BYTES = 64 << 10
_CATCHING_UP_SECONDS = 0.25


class Traffic(NamedTuple):
    bytes_taken: int  # for decoding
    bytes_waiting: int  # read, but not yet taken
    faults: int  # streams that ended in one
    stalls: int  # times that a read waited for memory


class Server:
    """`async with Server(...) as server:` listens until the block ends. docs/reference/python.md lists the options."""

    holder: SocketHolder

    def __init__(
        self,
        *,
        socket: str | os.PathLike[str] | Iterable[str] = (),
        tcp: str | int | Iterable[str] = (),
        output: str | os.PathLike[str] | CaptureWriter | None = None,
        counters: Wanted | None = None,
        period: str | timedelta = "10ms",
        timeline: bool | None = None,
        host: bool = True,
        commands: Sequence[Step] | None = None,
        retention: Retention = LIVE,
        admit: Callable[[Peer], bool] | None = None,
        listeners: Sequence[Listener] | None = None,
        unhurried: bool = False,
    ) -> None:
        sockets = [socket] if isinstance(socket, str | os.PathLike) else list(socket)
        ports = [tcp] if isinstance(tcp, str | int) else list(tcp)
        self._to_bind: list[Address] = [UnixAddress(os.fspath(name)) for name in sockets]
        self._to_bind += [TcpAddress.parse(str(port)) for port in ports]
        if not self._to_bind and listeners is None:
            self._to_bind.append(UnixAddress())
        patterns = None if counters is None else patterns_of(counters)
        self.model = Model(retention)
        policy = Policy(patterns, period_in_microseconds(period), timeline, commands)
        host_source = HostSource(sampling=host, seldom=unhurried)
        self._shared = Shared(self.model, policy, ArmnnSource(self.model), host_source, unhurried)
        self._output, self._admit, self._listeners = output, admit, list(listeners or ())
        self.annotations = AnnotationService(self._shared, admit)
        self._recorder: Recorder | None = None
        self._arrivals: deque[Session] = deque()  # accepted, and on their way from that thread to the loop
        self._sessions: dict[Session, asyncio.Task[None]] = {}
        self._stack: AsyncExitStack | None = None

    @property
    def addresses(self) -> list[Address]:
        """Where it listens. A TCP port of 0 has become a real one."""
        return [listener.address for listener in self._listeners]

    @property
    def capture(self) -> CaptureWriter | None:
        return self._shared.capture

    @property
    def connections(self) -> list[Connection]:
        """The clients that are connected and have sent something."""
        return [session.connection for session in self._sessions if session.connection]

    @property
    def traffic(self) -> Traffic:
        waiting = sum(session.client.backlog.size for session in self._sessions)
        return Traffic(self._shared.bytes_taken, waiting, self._shared.faults, self._shared.budget.stalls)

    @property
    def after_change(self) -> list[Callable[[Stream], None]]:
        """Each is called on the loop with a stream that has had a batch decoded, or has ended. It must be quick."""
        return self._shared.after_change

    def now(self) -> int:
        """On the axis that the model's times share: Unix time in ns, which never runs backwards."""
        return AXIS.now()

    def on(self, kind: type[T], handler: Callable[[Connection, T], Awaitable[None]]) -> None:
        """Call an async handler with each packet or event of this class, after the model has it."""
        self._shared.subscribers.add(kind, handler)

    def adopt(self, client: socket.socket, peer: Peer) -> None:
        """Serve a client whose stream reaches this socket by another way than a listener, as a board's does."""
        self._acceptor.adopt(client, peer)

    async def wait_for(self, condition: Callable[[Model], T], timeout: float | None = 10.0) -> T:
        """Wait until `condition(model)` is true, and return its value."""

        async def watch() -> T:
            while not (result := condition(self.model)):
                await self._shared.changed.wait()
            return result

        try:
            return await asyncio.wait_for(watch(), timeout)
        except asyncio.TimeoutError:
            raise WaitTimeoutError(f"still false after {timeout:g} s. What arrived:\n{self.model.summary()}") from None

    async def catch_up(self) -> None:
        """Have an unhurried server decode what it has read. In a flood this waits only a moment."""
        backlogs = [
            session.client.backlog for session in self._sessions if self._shared.unhurried and session.connection
        ]
        for backlog in backlogs:
            backlog.hurry()
        if any(backlog.is_ready for backlog in backlogs):
            with suppress(WaitTimeoutError):
                await self.wait_for(lambda _: not any(each.is_ready for each in backlogs), _CATCHING_UP_SECONDS)

    async def settle(self) -> None:
        """Wait until all that was sent by the clients that have left is recorded and decoded."""
        await self.annotations.settle()
        while True:
            self._acceptor.accept_queued()
            self._begin_sessions()
            if not any(session.client.reader.hung_up for session in self._sessions):
                return
            await self._shared.changed.wait()

    async def __aenter__(self) -> "Server":
        if self._stack:
            raise UsageError("a Server runs only once; make a new one")
        self._loop = asyncio.get_running_loop()
        async with AsyncExitStack() as stack:
            self._bind_and_open_capture(stack)
            if self.capture:
                self._recorder = Recorder(self.capture, self._shared.should_yield)
                stack.callback(self._recorder.close)
                stack.push_async_callback(
                    _cancel, self._loop.create_task(keep_storing(self.capture.store, self._shared, self._sessions))
                )
                await asyncio.sleep(0)  # a task that has not begun would not store when it is cancelled
            if self._shared.host.sensors:
                stack.callback(SupervisedThread("sampling", self._shared.host.run).join)
                stack.callback(self._shared.host.stop)
            stack.push_async_callback(self._shared.subscribers.close)
            usual = [each for each in self._listeners if each.address == UnixAddress()]
            self.annotations.start(annotation_sockets.listen(usual[0].new_socket) if usual else [], self._recorder)
            stack.callback(self.annotations.close)
            stack.push_async_callback(self.annotations.let_all_go)
            self.holder = SocketHolder()
            stack.callback(self.holder.close)
            self._acceptor = Acceptor(self._listeners, self.holder, self._accepted)
            stack.callback(self._close_sessions)
            stack.push_async_callback(self._let_clients_go)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        """If this is cancelled it stops at once, and still leaves the clients unharmed and the capture whole."""
        if self._stack:
            await self._stack.aclose()

    def _bind_and_open_capture(self, stack: AsyncExitStack) -> None:
        with ExitStack() as on_failure:
            bound = [on_failure.enter_context(Listener.bind(address)) for address in dict.fromkeys(self._to_bind)]
            if isinstance(self._output, str | os.PathLike):
                self._shared.capture = stack.enter_context(CaptureWriter(self._output, if_exists="append"))
            else:
                self._shared.capture = self._output
            on_failure.pop_all()
        self._listeners += bound
        stack.callback(self._close_listeners)
        if self.capture:
            self.capture.manifest.options = self._options()

    def _options(self) -> dict[str, Any]:
        policy = self._shared.policy
        return {
            "addresses": list(map(str, self.addresses)),
            "counters": policy.counters,
            "period_us": policy.period_us,
            "timeline": policy.timeline,
        }

    def _accepted(self, accepted: socket.socket, peer: Peer, brings_ring: bool) -> None:
        """On the accepting thread."""
        admitted = self._admit is None or peer.far is not None or self._admit(peer)
        greeting = self._shared.policy.greeting
        reader: RingReader | SocketReader
        if brings_ring:
            reader = RingReader(accepted, peer, greeting if admitted else (DeactivateTimeline(),), self._chunk_bytes)
        else:
            reader = SocketReader(accepted, greeting if admitted else (Acknowledge(),), self._chunk_bytes)
            reader.greet_early(1)
            self.holder.hold(accepted)
        info = StreamInfo(peer.name, self.capture.run if self.capture else 1, started=time.time(), commands=[])
        backlog = Backlog(self._shared.budget, self._loop)
        recorder = self._recorder if admitted else None
        recording = Recording(recorder, info, backlog, may_wait=brings_ring) if recorder else None
        client = Client(reader, peer, info, backlog, recording, self.holder)
        self._arrivals.append(Session(client, self._shared, admitted=admitted))
        self._loop.call_soon_threadsafe(self._begin_sessions)

    def _chunk_bytes(self) -> int:
        """On the reading threads. The more clients there are, the less each one gathers."""
        share = _ALL_CHUNKS_BYTES // max(len(self._sessions) + len(self._arrivals), 1)
        return min(max(share, _SMALLEST_CHUNK_BYTES), LARGEST_BATCH_BYTES)

    def _begin_sessions(self) -> None:
        while self._arrivals:
            session = self._arrivals.popleft()
            self._sessions[session] = self._loop.create_task(self._serve(session))

    async def _serve(self, session: Session) -> None:
        try:
            await session.run()
        except Exception:
            log.exception("%s met a bug in gatord-py, and is let go", session.client.peer.name)
        self._close_session(session)

    def _close_session(self, session: Session) -> None:
        del self._sessions[session]
        try:
            session.close(decoded_all=session.client.state is State.CLOSED)
        except Exception:
            log.exception("%s met a bug in gatord-py as it left", session.client.peer.name)
        self._acceptor.client_left()
        self._shared.announce_change()

    async def _let_clients_go(self) -> None:
        self._acceptor.stop()
        self._close_listeners()
        self.holder.close_listeners()
        self._begin_sessions()
        for session in self._sessions:
            session.client.server_stops()
        # Cancelling this cancels the sessions, and waits for them.
        await asyncio.gather(*self._sessions.values(), return_exceptions=True)

    def _close_listeners(self) -> None:
        for listener in self._listeners:
            listener.close()

    def _close_sessions(self) -> None:
        """Any that are left were cancelled."""
        for session in self._sessions:
            session.client.reader.stop()
        for session in list(self._sessions):
            self._close_session(session)


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
