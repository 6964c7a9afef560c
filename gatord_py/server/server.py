"""The server that the commands use, and that a program can embed."""

import asyncio
import logging
import os
import socket
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import AsyncExitStack, ExitStack
from typing import Any, TypeVar

from gatord_py.address import ARMNN_SOCKET, Address, TcpAddress, UnixAddress
from gatord_py.capture.writer import CaptureWriter
from gatord_py.errors import UsageError, WaitTimeoutError
from gatord_py.model import LIVE, Model, Retention
from gatord_py.server.backlog import Spool
from gatord_py.server.command_file import Step
from gatord_py.server.connection import Connection
from gatord_py.server.events import Sent
from gatord_py.server.handlers import Policy
from gatord_py.server.listeners import Acceptor, Listener, Peer
from gatord_py.server.session import Sessions
from gatord_py.server.subscribers import Subscribers
from gatord_py.units import parse_duration
from gatord_py.wire import ActivateTimeline, Command, DeactivateTimeline

log = logging.getLogger("gatord_py")

T = TypeVar("T")
_ALL_CHUNKS_BYTES = 8 << 20
_CHUNK_BYTES = 128 << 10, 2 << 20
# A reading thread waits this long at most for the interpreter; Python's 5 ms would fill a client's socket.
_SWITCH_SECONDS = 0.0003


class Server:
    """`async with Server(...) as server:` listens until the block ends. docs/python.md lists the options."""

    def __init__(
        self,
        *,
        socket: str | os.PathLike[str] | Iterable[str] = (),
        tcp: str | int | Iterable[str] = (),
        output: str | os.PathLike[str] | CaptureWriter | None = None,
        counters: Sequence[str | int] | None = None,
        period: str = "10ms",
        timeline: bool | None = None,
        commands: Sequence[Step] | None = None,
        retention: Retention = LIVE,
        admit: Callable[[Peer], bool] | None = None,
        listeners: Sequence[Listener] = (),
    ) -> None:
        sockets = [socket] if isinstance(socket, str | os.PathLike) else list(socket)
        ports = [tcp] if isinstance(tcp, str | int) else list(tcp)
        self._wanted: list[Address] = [UnixAddress(os.fspath(name)) for name in sockets]
        self._wanted += [TcpAddress.parse(str(port)) for port in ports]
        if not self._wanted and not listeners:
            self._wanted.append(UnixAddress(ARMNN_SOCKET))
        period_us = -(-parse_duration(period) // 1000)
        if period_us >> 32:
            raise UsageError(f"the period {period!r} is over the protocol's limit of 71 minutes")
        self.model = Model(retention)
        self.capture: CaptureWriter | None = None
        self.subscribers = Subscribers()
        self._policy = Policy([counters] if isinstance(counters, str) else counters, period_us, timeline, commands)
        self._output, self._admit, self._listeners = output, admit, list(listeners)
        self.clients: set[Connection] = set()  # everyone accepted, even if silent or not admitted
        self._tasks: set[asyncio.Task[None]] = set()
        self.sessions = Sessions(self.model, self.subscribers, self._policy)

    @property
    def addresses(self) -> list[Address]:
        """Where it listens. A TCP port of 0 has become a real one."""
        return [listener.address for listener in self._listeners]

    @property
    def connections(self) -> list[Connection]:
        """The clients that are connected and have sent something."""
        return list(self.sessions.connections)

    def on(self, kind: type[T], handler: Callable[[Connection, T], Awaitable[None]]) -> None:
        """Call an async handler with each packet or event of this class, after the model has it."""
        self.subscribers.add(kind, handler)

    async def wait_for(self, condition: Callable[[Model], T], timeout: float | None = 10.0) -> T:
        """Wait until `condition(model)` is true, and return its value."""

        async def watch() -> T:
            while not (result := condition(self.model)):
                await self.sessions.changed()
            return result

        try:
            return await asyncio.wait_for(watch(), timeout)
        except asyncio.TimeoutError:
            raise WaitTimeoutError(f"still false after {timeout:g} s. What arrived:\n{self.model.summary()}") from None

    async def __aenter__(self) -> "Server":
        self._loop = asyncio.get_running_loop()
        async with AsyncExitStack() as stack:
            with ExitStack() as unbind:
                for address in dict.fromkeys(self._wanted):
                    self._listeners.append(Listener.bind(address))
                    unbind.callback(self._listeners[-1].close)
                if isinstance(self._output, str | os.PathLike):
                    self._output = stack.enter_context(CaptureWriter(self._output, if_exists="append"))
                unbind.pop_all()
            self.capture = self._output
            if self.capture:
                self.capture.manifest.options = self._options()
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(min(_SWITCH_SECONDS, sys.getswitchinterval()))
            self._spool = Spool(self.capture)
            stack.callback(self._spool.close)
            stack.push_async_callback(self.subscribers.close)
            self._acceptor = Acceptor(self._listeners, self._accepted)
            stack.push_async_callback(self._part_with_all)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def _options(self) -> dict[str, Any]:
        policy = self._policy
        return {
            "addresses": list(map(str, self.addresses)),
            "counters": policy.counters and list(policy.counters),
            "period_us": policy.period_us,
            "timeline": policy.timeline,
        }

    def _accepted(self, client: socket.socket, peer: Peer) -> None:
        """On the accepting thread."""
        admitted = self._admit is None or self._admit(peer)
        switch: dict[bool | None, list[Command]] = {True: [ActivateTimeline()], False: [DeactivateTimeline()], None: []}
        connection = Connection(
            client,
            peer,
            run=self.capture.run if self.capture else 1,
            greeting=switch[self._policy.timeline if admitted else None],
            spool=self._spool,
            chunk_bytes=self._chunk_bytes,
            on_sent=self._sent,
            loop=self._loop,
        )
        connection.intake.discarding = not admitted
        self.clients.add(connection)
        connection.intake.start()
        self._loop.call_soon_threadsafe(self._spawn, self._serve(connection))

    def _chunk_bytes(self) -> int:
        least, most = _CHUNK_BYTES
        return min(max(_ALL_CHUNKS_BYTES // max(len(self.clients), 1), least), most)

    def _sent(self, connection: Connection, command: Command) -> None:
        if self.capture:
            self.capture.touch()
        if connection in self.sessions.connections:
            self.subscribers.publish(connection, Sent(command))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, connection: Connection) -> None:
        try:
            await self.sessions.run(connection)
        finally:
            self.clients.discard(connection)
            self._acceptor.release()

    async def _part_with_all(self) -> None:
        await asyncio.to_thread(self._acceptor.stop)
        await asyncio.gather(*(connection.part(gently=True) for connection in list(self.clients)))
        await asyncio.gather(*self._tasks)
