"""Running the board's own perf beside a command, as `sources/host/perf.py` does here."""

import asyncio
import tempfile
from collections.abc import Collection
from dataclasses import replace

from gatord_py.errors import CaptureError, UsageError
from gatord_py.launch.board.board import Board
from gatord_py.launch.board.processes import Output, Process, run_script
from gatord_py.launch.targets.target import Command
from gatord_py.sources.host import perf
from gatord_py.sources.host.clocks import AXIS
from gatord_py.wire.agent_frames import StartFlags


async def perf_problem(board: Board) -> str | None:
    """What stops this user from running perf there, and what to do about it."""
    agent, version = board.agent, bytearray()
    if await run_script(agent, "command -v perf"):
        return f"perf is not installed on {board.name}"
    if not (complaint := await run_script(agent, '"$@" >/dev/null', perf.TRIAL)):
        return None
    await run_script(agent, "perf --version", take=version.extend)
    paranoid = b"".join((await agent.read([perf.PARANOID])).values())
    return f"on {board.name}, {perf.why_perf_failed(complaint.encode(), bytes(version), paranoid)}"


def held(command: Command) -> Command:
    """The command, made to wait for a line of input."""
    return replace(command, words=["sh", "-c", 'read -r gatord_py_gate && exec "$@" </dev/null', "sh", *command.words])


class BoardPerf:
    """One run."""

    def __init__(self, board: Board) -> None:
        self._board, self._agent = board, board.agent
        self._perf: Process | None = None
        self._data, self._released = "", 0

    async def attach(self, process: Process) -> None:
        """Start perf on the held command, and let that go."""
        self._data, complaint = f"{await self._board.new_folder()}/perf.data", bytearray()
        for counters in perf.COUNTER_CHOICES:
            complaint.clear()
            if await self._start(Command(perf.record_command(counters, self._data, process.pid)), complaint):
                self._released = AXIS.now()
                await process.feed([b"\n"])
                return process.close()
        raise UsageError(f"perf could not record the command. It said: {perf.first_words(bytes(complaint))}")

    async def _start(self, command: Command, complaint: bytearray) -> bool:
        self._perf, answered = Process(self._agent), asyncio.Event()
        Output(self._agent, self._perf.output_number, lambda _: answered.set())
        errors = Output(self._agent, self._perf.errors_number, complaint.extend)
        await self._perf.start((await self._board.find_program(command)).path, command, StartFlags.WITH_INPUT)
        await self._perf.feed([b"\n"])
        await self._agent.until(answered, errors.ended)
        if not answered.is_set():
            await self.stop()
        return answered.is_set()

    async def stop(self) -> None:
        if self._perf:
            self._perf.close()
            await self._perf.ended.wait()

    async def finish(self, run: int, pids: Collection[int | None]) -> tuple[str, bytes]:
        """After `stop`. The board names the functions, since it has the programs. Returns a file for the capture."""
        size = bytearray()
        await run_script(self._agent, 'ls -ln "$1"', [self._data], take=size.extend)
        with tempfile.TemporaryFile("w+", errors="replace") as text:
            script = 'data=$1; shift; "$@"; status=$?; rm -f "$data"; exit $status'
            arguments = [self._data, *perf.script_command(self._data)]
            if complaint := await run_script(self._agent, script, arguments, take=text.buffer.write):
                raise CaptureError(
                    f"perf could not read its recording. It said: {perf.first_words(complaint.encode())}"
                )
            text.seek(0)
            profiles = await asyncio.to_thread(perf.read_profiles, text, pids, self._agent.system.clocks.offset())
        return perf.profile_file(profiles, int(size.split()[4]), run, self._released)
