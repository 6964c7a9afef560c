"""One run of a command on a board, made to feel as if it ran here."""

import asyncio
import logging
import os
import signal
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import IO

from gatord_py import native
from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.errors import CaptureError
from gatord_py.launch.board import family, perf
from gatord_py.launch.board.agent import PATIENCE_SECONDS
from gatord_py.launch.board.board import Board, Program
from gatord_py.launch.board.intake import BoardIntake
from gatord_py.launch.board.link import LinkLostError
from gatord_py.launch.board.processes import (
    PassedOutput,
    Process,
    all_have_ended,
    end_everything,
    environment_of,
    shell_of,
    signal_everything,
)
from gatord_py.launch.lifetime import STOP_SIGNALS
from gatord_py.launch.outcome import Outcome
from gatord_py.launch.process_tree import DAEMON_POLL_SECONDS
from gatord_py.launch.targets.target import Command, LaunchOptions
from gatord_py.server import Server
from gatord_py.wire.agent_frames import Scope, StartFlags

log = logging.getLogger("gatord_py")

_FROM_A_TERMINAL = (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)  # which gives them to a whole job
_RING_SIZE, _LARGER_RINGS, _RING_SHARE = "GATORD_PY_PRELOAD_RING_MB", (256, 128), 1 / 8
FORWARDED = (*STOP_SIGNALS, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGTSTP)


async def with_library(
    board: Board, program: Program, command: Command, timeline: bool | None, counters: Iterable[str]
) -> Command | None:
    """None if there is no library for this board."""
    if not (library := await board.library_for(program)):
        return None
    environment = environment_of(board.agent, command)
    added = native.library_variables(environment, library, timeline, counters)
    if _RING_SIZE not in environment and (megabytes := ring_megabytes(await board.spare_megabytes(), library)):
        added[_RING_SIZE] = str(megabytes)
    return replace(command, environment={**command.environment, **added})


def ring_megabytes(spare_megabytes: int, library: str) -> int | None:
    """A tiny model outruns any link, so a board with memory to spare gets a larger ring. Only a backlog touches it."""
    if library.endswith("armv7.so"):  # a 32-bit program is short of addresses
        return None
    return next((size for size in _LARGER_RINGS if size <= _RING_SHARE * spare_megabytes), None)


class BoardRun:
    def __init__(self, board: Board, intake: BoardIntake, options: LaunchOptions, capture: CaptureWriter) -> None:
        self._board, self._agent, self._intake = board, board.agent, intake
        self._options, self._capture = options, capture
        self._process = Process(board.agent)
        self._outputs: list[PassedOutput] = []
        self._perf = perf.BoardPerf(board) if options.cpu else None
        self._early_signals: list[int] = []
        self._had_sigint = False
        self._suspension: asyncio.Task[None] | None = None
        self.outcome = Outcome(capture.run, strangers=intake.strangers, library_declined=not options.preload)

    async def record(self, command: Command, output: IO[bytes] | None) -> Outcome:
        options = self._options
        server = Server(
            listeners=[],
            output=self._capture,
            counters=options.counters,
            period=options.period,
            timeline=options.timeline,
            host=False,
        )
        try:
            async with server:
                self._intake.server = server
                try:
                    await self._start(command, output)
                    await self._wait()
                finally:
                    await self._intake.let_all_go()
            await self._finish(server)
        except LinkLostError:
            self.outcome.link_lost = self._capture.manifest.short = self._agent.why_lost
            self._capture.touch()
        for each in self._outputs:
            await each.written()
        return self.outcome

    def signalled(self, number: int) -> None:
        self.outcome.interrupted |= number in STOP_SIGNALS
        self._had_sigint |= number == signal.SIGINT and not self._process.account
        if number == signal.SIGTSTP:
            self._suspension = asyncio.create_task(self._suspend())
        elif self._process.pid:
            self._process.signal(number, Scope.GROUP if number in _FROM_A_TERMINAL else Scope.PROCESS)
        else:
            self._early_signals.append(number)

    async def _suspend(self) -> None:
        """The command stops with us, and its agent waits for as long as that lasts."""
        with suppress(LinkLostError):
            self._process.signal(signal.SIGSTOP, Scope.GROUP)
            self._agent.patience_seconds = 0
            await self._agent.ping()
            signal.raise_signal(signal.SIGSTOP)  # sent to the process, it could let this thread run on first
            self._agent.patience_seconds = PATIENCE_SECONDS
            self._process.signal(signal.SIGCONT, Scope.GROUP)

    async def _start(self, command: Command, output: IO[bytes] | None) -> None:
        program = await self._board.find_program(command)
        path = program.path
        if self._options.preload:
            counters = self._options.counters or ()
            preloading = await with_library(self._board, program, command, self._options.timeline, counters)
            self.outcome.preloaded, command = preloading is not None, preloading or command
            if not preloading:
                self.outcome.out_of_reach = "there is no preloaded library for Android"
            elif program.is_static:
                self.outcome.out_of_reach = f"the preloaded library cannot reach {command.words[0]}, a static program"
        flags, terminal = self._pass_output(output)
        if self._perf:
            command, path, flags = perf.held(command), await shell_of(self._agent), flags | StartFlags.WITH_INPUT
        await self._process.start(path, command, flags, terminal)
        if self._perf:
            await self._perf.attach(self._process)
        for number in self._early_signals:
            self.signalled(number)

    def _pass_output(self, output: IO[bytes] | None) -> tuple[StartFlags, tuple[int, int]]:
        """The command gets a terminal where we have one, and one stream where our two go to the same place."""
        files = [output.fileno()] if output else [1] if os.path.sameopenfile(1, 2) else [1, 2]
        flags, size = StartFlags.ERRORS_JOIN_OUTPUT if len(files) == 1 else StartFlags(0), (0, 0)
        numbers = self._process.output_number, self._process.errors_number
        terminals = StartFlags.OUTPUT_IS_TERMINAL, StartFlags.ERRORS_ARE_TERMINAL
        for file, number, is_terminal in zip(files, numbers, terminals, strict=False):
            self._outputs.append(PassedOutput(self._agent, number, file))
            if os.isatty(file):
                flags, size = flags | is_terminal, os.get_terminal_size(file)
        return flags, size

    async def _outlast_command(self) -> None:
        await self._agent.until(self._process.ended)
        self._agent.check()
        if self.outcome.preloaded and await signal_everything(self._agent, 0):
            while not self.outcome.interrupted and (daemon := await family.forked_with_armnn(self._agent)):
                log.info("the command left pid %d running; Ctrl-C stops recording", daemon)
                while not self.outcome.interrupted and await family.is_running(self._agent, daemon):
                    await asyncio.sleep(DAEMON_POLL_SECONDS)

    async def _wait(self) -> None:
        try:
            await asyncio.wait_for(self._outlast_command(), self._options.max_duration or None)
        except asyncio.TimeoutError:
            self.outcome.timed_out = True
        if self._perf:
            await self._perf.stop()
        if self._process.account:
            self.outcome.returncode = self._process.returncode
        if self.outcome.timed_out:
            return
        if self._had_sigint:  # a shell ends at once on Ctrl-C, while the application may still be finishing
            await all_have_ended(self._agent)
        await self._intake.settle()
        if not self.outcome.interrupted and await signal_everything(self._agent, 0):
            pids = {pid: f"pid {pid}" for pid in self._intake.connected_pids}
            self.outcome.left_running = pids or {0: "a process that it started"}

    async def _finish(self, server: Server) -> None:
        self.outcome.tell(server.model.streams, self._process.pid)
        await end_everything(self._agent)
        for each in self._outputs:
            await self._agent.until(each.ended)
        if self._perf:
            pids = {stream.pid for stream in server.model.streams}
            try:
                self._capture.attach(*await self._perf.finish(self.outcome.run, pids))
            except CaptureError as error:
                log.warning("the capture has no CPU profile: %s", error)
