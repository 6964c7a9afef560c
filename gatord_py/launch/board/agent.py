"""A running agent, as the event loop sees it: requests with their answers, and channels that frames are passed to."""

import asyncio
import itertools
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, cast

from gatord_py.errors import ProtocolError
from gatord_py.launch.board.link import Link, LinkLostError
from gatord_py.sources.host.system import ReportedSystem
from gatord_py.wire import agent_frames as frames
from gatord_py.wire.agent_frames import Kind
from gatord_py.wire.fields import parsing

PATIENCE_SECONDS = 30  # each end takes the other for dead after this long a silence
_PING_SECONDS = 5.0
_LEAVING_SECONDS = 8.0  # for the agent to end what it started
_ANSWERS = (Kind.HELLO, Kind.DONE, Kind.CLOCKS, Kind.FILES)


class Channel:
    """Takes the frames that have one number. A subclass overrides the methods for those that it can get."""

    def __init__(self, agent: "Agent", number: int | None = None) -> None:
        self.agent, self.number = agent, number or agent.new_number()
        self.ended = asyncio.Event()
        agent.channels[self.number] = self

    def on_data(self, data: bytes) -> None: ...

    def on_dropped(self, count: int) -> None: ...

    def on_opened(self, number: int, pid: int) -> None: ...

    def on_exited(self, exited: Any) -> None: ...

    def on_files(self, body: bytes) -> None: ...

    def on_end(self) -> None:
        """The agent has closed it, or the link is lost."""

    def end(self) -> None:
        if self.agent.channels.pop(self.number, None):
            self.ended.set()
            self.on_end()

    def pause(self, paused: bool) -> None:
        self.agent.send(Kind.PAUSE, self.number, frames.PAUSE.build(paused))

    def close(self) -> None:
        """Ask the agent to let go of it. What is on its way still arrives."""
        if not self.ended.is_set():
            self.agent.send(Kind.CLOSE, self.number)


class Agent(asyncio.Protocol):
    """`async with Agent(name, link):`, once the link has given the agent's greeting. It closes the link."""

    pid: int
    environment: dict[str, str]
    system: ReportedSystem

    def __init__(self, name: str, link: Link, patience_seconds: int = PATIENCE_SECONDS) -> None:
        self.name, self.patience_seconds = name, patience_seconds
        self.channels: dict[int, Channel] = {}
        self.lost = asyncio.Event()
        self.why_lost = ""  # stays empty if it was we who left
        self._link = link
        self._reader = frames.FrameReader()
        self._numbers = itertools.count(1, 3)  # a process takes three in a row
        self._waiting: dict[int, asyncio.Future[bytes]] = {}
        self._transport: asyncio.Transport | None = None
        self._writable = asyncio.Event()
        self._silent_seconds = 0.0
        self._watchdog: asyncio.Task[None] | None = None

    async def __aenter__(self) -> "Agent":
        loop = asyncio.get_running_loop()
        greeted = self._waiting[0] = loop.create_future()
        try:
            await loop.create_unix_connection(lambda: self, sock=self._link.socket.dup())
            self._watchdog = loop.create_task(self._keep_in_touch())
            hello = frames.HELLO.parse(await greeted)
            self.pid = hello.pid
            self.environment = dict(os.fsdecode(each).partition("=")[::2] for each in hello.environment)
            self.system = ReportedSystem(10**9 // hello.ticks_a_second, hello.page_bytes)
            await self.ping()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._watchdog:
            self._watchdog.cancel()
        was_lost = self.lost.is_set()
        self._lose("")
        await asyncio.sleep(0)  # for the transport to close its copy of the socket
        await asyncio.to_thread(self._link.close, 0 if was_lost else _LEAVING_SECONDS)

    def new_number(self) -> int:
        return next(self._numbers)

    def send(self, kind: Kind, channel: int, body: bytes = b"") -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.write(frames.build_frame(kind, channel, body))

    async def drain(self) -> None:
        """Wait until the link has taken most of what was sent."""
        await self._writable.wait()
        self.check()

    def check(self) -> None:
        if self.lost.is_set():
            raise LinkLostError(self.why_lost or f"the link to {self.name} is closed")

    async def until(self, *events: asyncio.Event, seconds: float | None = None) -> None:
        """Wait for one of the events, the loss of the link or the time, whichever is first."""
        waits = [asyncio.create_task(each.wait()) for each in (*events, self.lost)]
        try:
            await asyncio.wait(waits, timeout=seconds or None, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()

    async def ask(self, kind: Kind, body: bytes = b"", channel: int | None = None) -> bytes:
        self.check()
        channel = channel or self.new_number()
        self._waiting[channel] = asyncio.get_running_loop().create_future()
        self.send(kind, channel, body)
        return await self._waiting[channel]

    async def do(self, kind: Kind, body: bytes = b"", channel: int | None = None) -> int:
        """The result of a request. Raises `OSError` if the board's kernel refused it."""
        result: int = frames.DONE.parse(await self.ask(kind, body, channel))
        if result < 0:
            raise OSError(-result, os.strerror(-result))
        return result

    async def read(self, patterns: Iterable[str], only_programs: bool = False) -> dict[str, bytes]:
        """The first 16 kB of each file that exists, in the order of the patterns."""
        return files_in(await self.ask(Kind.READ, read_request(patterns, only_programs=only_programs)))[1]

    async def ping(self) -> None:
        asked_at = time.monotonic_ns()
        clocks = frames.CLOCKS.parse(await self.ask(Kind.PING, frames.PING.build(self.patience_seconds)))
        self.system.clocks.update(asked_at, clocks.monotonic, clocks.raw, clocks.boot)

    async def _keep_in_touch(self) -> None:
        pings: set[asyncio.Task[None]] = set()

        async def ping() -> None:
            with suppress(LinkLostError):
                await self.ping()

        # Silence is counted in turns of this loop, so the time for which we were suspended does not count.
        while not self.patience_seconds or self._silent_seconds <= self.patience_seconds:
            await asyncio.sleep(_PING_SECONDS)
            self._silent_seconds += _PING_SECONDS
            pings.add(task := asyncio.create_task(ping()))
            task.add_done_callback(pings.discard)
        self._lose(f"the link to {self.name} was lost: nothing came for {self.patience_seconds} s")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._writable.set()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._silent_seconds = 0
        self._writable.set()

    def data_received(self, data: bytes) -> None:
        self._silent_seconds = 0
        try:
            with parsing("a frame"):
                for frame in self._reader.feed(data):
                    self._take(*frame)
        except ProtocolError as error:
            self._lose(f"the link to {self.name} was given up: {error}")

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.lost.is_set():
            self._lose(f"the link to {self.name} was lost: {self._link.last_words() or 'it closed'}")

    def _take(self, kind: Kind, number: int, body: bytes) -> None:
        if kind in _ANSWERS and (answer := self._waiting.pop(number, None)):
            if not answer.done():
                answer.set_result(body)
        elif kind is Kind.OPENED:
            opened = frames.OPENED.parse(body)
            if listener := self.channels.get(opened.listener):
                listener.on_opened(number, opened.pid)
        elif channel := self.channels.get(number):
            match kind:
                case Kind.DATA:
                    channel.on_data(body)
                case Kind.FILES:
                    channel.on_files(body)
                case Kind.DROPPED:
                    channel.on_dropped(frames.DROPPED.parse(body))
                case Kind.EXITED:
                    channel.on_exited(frames.EXITED.parse(body))
                case Kind.CLOSE:
                    channel.end()

    def _lose(self, why: str) -> None:
        if self.lost.is_set():
            return
        self.why_lost = why
        self.lost.set()
        self._writable.set()
        if self._transport:
            self._transport.abort()
        while self._waiting:
            if not (answer := self._waiting.popitem()[1]).done():
                answer.set_exception(LinkLostError(why))
        for channel in list(self.channels.values()):
            channel.end()


def read_request(
    patterns: Iterable[str], period_ms: int = 0, rest_factor: int = 0, only_programs: bool = False
) -> bytes:
    request = {"period_ms": period_ms, "rest_factor": rest_factor, "only_programs": only_programs}
    body: bytes = frames.READ.build(request | {"patterns": list(map(os.fsencode, patterns))})
    return body


def files_in(body: bytes) -> tuple[int, dict[str, bytes]]:
    read_at, files = frames.parse_files(body)
    return read_at, {os.fsdecode(path): contents for path, contents in files.items()}
