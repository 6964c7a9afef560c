"""Processes that the agent starts on a board, and their output."""

import asyncio
import errno
import os
import queue
import signal
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from gatord_py.errors import UsageError
from gatord_py.launch.board.agent import Agent, Channel
from gatord_py.launch.process_tree import GRACE_SECONDS, POLL_SECONDS
from gatord_py.launch.targets.target import Command
from gatord_py.threads import SupervisedThread
from gatord_py.wire import agent_frames as frames
from gatord_py.wire.agent_frames import Kind, Scope, StartFlags

_MOST_UNWRITTEN_BYTES = 1 << 20
_INPUT_PIECE_BYTES = 64 << 10
_USUAL_PATH = "/usr/local/bin:/usr/bin:/bin"


class Output(Channel):
    """A process's output, passed to a function as it comes."""

    def __init__(self, agent: Agent, number: int, take: Callable[[bytes], object]) -> None:
        super().__init__(agent, number)
        self._take = take

    def on_data(self, data: bytes) -> None:
        self._take(data)


class PassedOutput(Channel):
    """A process's output, written to one of our files. A slow reader holds up the process, as it would here."""

    def __init__(self, agent: Agent, number: int, file: int) -> None:
        super().__init__(agent, number)
        self._file, self._loop = file, asyncio.get_running_loop()
        self._pieces: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._unwritten_bytes, self._paused = 0, False
        self._thread = SupervisedThread("output", self._write_all)

    def on_data(self, data: bytes) -> None:
        if data:
            self._count(len(data))
            self._pieces.put(data)

    def on_end(self) -> None:
        self._pieces.put(b"")

    async def written(self) -> None:
        await self.ended.wait()
        await asyncio.to_thread(self._thread.join)

    def _count(self, change: int) -> None:
        self._unwritten_bytes += change
        if (is_behind := self._unwritten_bytes > _MOST_UNWRITTEN_BYTES) != self._paused:
            self._paused = is_behind
            self.pause(is_behind)

    def _write_all(self) -> None:
        while piece := self._pieces.get():
            try:
                rest = memoryview(piece)
                while rest:
                    rest = rest[os.write(self._file, rest) :]
            except OSError:  # the process then finds its own pipe broken
                self._loop.call_soon_threadsafe(self.close)
            self._loop.call_soon_threadsafe(self._count, -len(piece))


class Process(Channel):
    """Make it, give `output_number` and `errors_number` their channels, and then `start` it."""

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self.output_number, self.errors_number = self.number + 1, self.number + 2
        self.pid, self.timed_out = 0, False
        self.account: Any = None  # as `frames.EXITED`; None unless it is known to have ended

    @property
    def returncode(self) -> int:
        return os.waitstatus_to_exitcode(self.account.wait_status)

    async def start(
        self,
        program: str,
        command: Command,
        flags: StartFlags = StartFlags.ERRORS_JOIN_OUTPUT,
        terminal: tuple[int, int] = (0, 0),
    ) -> None:
        environment = environment_of(self.agent, command)
        strings = [command.folder or "", program, *command.words, *map("=".join, environment.items())]
        body = frames.START.build(
            {"flags": flags, "argument_count": len(command.words), "columns": terminal[0], "rows": terminal[1]}
            | {"cores": sum(1 << core for core in set(command.cores)), "strings": list(map(os.fsencode, strings))}
        )
        try:
            if len(body) > frames.LARGEST_BODY:
                raise OSError(errno.E2BIG, os.strerror(errno.E2BIG))
            self.pid = await self.agent.do(Kind.START, body, self.number)
        except OSError as error:
            for number in (self.number, self.output_number, self.errors_number):
                if channel := self.agent.channels.get(number):
                    channel.end()
            causes = {
                errno.ENOEXEC: "it is not a program for this board",
                errno.ENOENT: "its loader or interpreter is missing, so it may be built for another system",
            }
            cause = causes.get(error.errno or 0, error.strerror)
            raise UsageError(f"cannot run {command.words[0]} on {self.agent.name}: {cause}") from error

    def on_exited(self, exited: Any) -> None:
        self.account = exited
        self.close()
        super().end()

    def end(self) -> None:
        """The agent closes this channel when the process's input ends, but the process goes on."""
        if self.agent.lost.is_set() or not self.pid:
            super().end()

    async def feed(self, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            for at in range(0, len(piece), _INPUT_PIECE_BYTES):
                if not self.ended.is_set():
                    self.agent.send(Kind.DATA, self.number, piece[at : at + _INPUT_PIECE_BYTES])
                    await self.agent.drain()

    def signal(self, number: int, scope: Scope) -> None:
        self.agent.send(Kind.SIGNAL, self.agent.new_number(), _signal_request(self.number, number, scope))


def _signal_request(process: int, number: int, scope: Scope) -> bytes:
    body: bytes = frames.SIGNAL.build({"process": process, "number": number, "scope": scope})
    return body


def environment_of(agent: Agent, command: Command) -> dict[str, str]:
    return {**agent.environment, **({"PWD": command.folder} if command.folder else {}), **command.environment}


def search_path(environment: Mapping[str, str]) -> list[str]:
    return [folder or "." for folder in environment.get("PATH", _USUAL_PATH).split(":")]


async def signal_everything(agent: Agent, number: int) -> int:
    """Returns how many of the processes that it started, or adopted from those, were still there."""
    return await agent.do(Kind.SIGNAL, _signal_request(0, number, Scope.EVERYTHING))


async def all_have_ended(agent: Agent, signal_meanwhile: int = 0) -> bool:
    """Waits a few seconds for that."""
    deadline = asyncio.get_running_loop().time() + GRACE_SECONDS
    while await signal_everything(agent, signal_meanwhile):
        if asyncio.get_running_loop().time() > deadline:
            return False
        await asyncio.sleep(POLL_SECONDS)
    return True


async def end_everything(agent: Agent) -> None:
    if await signal_everything(agent, signal.SIGTERM) and not await all_have_ended(agent):
        await all_have_ended(agent, signal.SIGKILL)


async def execute(
    agent: Agent,
    program: str,
    command: Command,
    timeout: float,
    take: Callable[[bytes], object],
    take_errors: Callable[[bytes], object] | None = None,
) -> Process:
    """Run a command to its end, or for so long. Then kill whatever is left of it."""
    process = Process(agent)
    outputs = [Output(agent, process.output_number, take)]
    outputs += [Output(agent, process.errors_number, take_errors)] if take_errors else []
    await process.start(program, command, StartFlags(0) if take_errors else StartFlags.ERRORS_JOIN_OUTPUT)
    try:
        await agent.until(process.ended, seconds=timeout)
        process.timed_out = not process.account
    finally:
        await all_have_ended(agent, signal.SIGKILL)
    for output in outputs:
        await agent.until(output.ended)
    return process


async def run_script(
    agent: Agent,
    script: str,
    arguments: Sequence[str] = (),
    given: Iterable[bytes] | None = None,
    take: Callable[[bytes], object] = lambda _: None,
) -> str | None:
    """Run a shell script with this input, and pass its output to `take`. Returns None, or why it failed."""
    process, errors = Process(agent), bytearray()
    outputs = Output(agent, process.output_number, take), Output(agent, process.errors_number, errors.extend)
    command = Command(["sh", "-c", script, "sh", *arguments], {"LC_ALL": "C"})
    await process.start(await shell_of(agent), command, StartFlags(0) if given is None else StartFlags.WITH_INPUT)
    await process.feed(given or ())
    process.close()
    for channel in (process, *outputs):
        await channel.ended.wait()
    agent.check()
    return (errors.decode(errors="replace").strip() or f"status {process.returncode}") if process.returncode else None


async def shell_of(agent: Agent) -> str:
    shells = ["/bin/sh", *(f"{folder}/sh" for folder in search_path(agent.environment))]
    return next(iter(await agent.read(shells, only_programs=True)), "/bin/sh")
