"""The `gatord` fixture, with its commands on a board."""

import os
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gatord_py.errors import ListenError, UsageError, WaitTimeoutError
from gatord_py.launch.board.intake import BoardIntake
from gatord_py.launch.board.processes import execute
from gatord_py.launch.board.running import with_library
from gatord_py.launch.harness import Harness, PathLike
from gatord_py.launch.targets.board import BoardTarget
from gatord_py.launch.targets.target import BoardOptions, Command

_TURN_SECONDS, _RETRY_SECONDS = 600.0, 0.2


class BoardHarness(Harness):
    def __init__(
        self, path: Path, address: str, *, isolate: bool = False, preload: bool = True, **options: Any
    ) -> None:
        """A board has one socket for Arm NN, so with `isolate` a test waits for its turn."""
        self._target = BoardTarget(BoardOptions(address, os.environ.get("GATORD_PY_BOARD_FOLDER")))
        self._takes_turns, self._wants_library, self._sampling = isolate, preload, options.get("host", True)
        super().__init__(path, **options | {"armnn": False})

    def _start(self, stack: ExitStack) -> None:
        self._loop = stack.enter_context(self._target).loop
        self._writer.manifest.take_machine(self._target.board.machine)
        stack.enter_context(self._loop.entered(self.server))
        self._intake = BoardIntake(self._target.board, self._sampling, only_own=True)
        deadline = time.monotonic() + (_TURN_SECONDS if self._takes_turns else 0)
        while not self._intake.server:
            try:
                stack.enter_context(self._loop.entered(self._intake))
                self._intake.server = self.server
            except ListenError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_RETRY_SECONDS)

    def upload(self, file: PathLike) -> str:
        return self._target.put(Path(file))

    def run(
        self, command: Sequence[PathLike], *, timeout: float = 120, check: bool = True, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Of `subprocess.run`'s options it takes `cwd`, `capture_output`, and `env`, which adds to the board's."""
        if others := options.keys() - {"cwd", "env", "capture_output"}:
            raise UsageError(f"a command on a board cannot be given {', '.join(sorted(others))}")
        words, folder = [os.fspath(word) for word in command], options.get("cwd")
        there = self._target.as_set_up(Command(words, options.get("env") or {}, folder and os.fspath(folder)))
        result = self._call(self._run(there, timeout))
        if not options.get("capture_output"):
            os.write(2, result.stderr.encode())
        self._settle()
        self._writer.run += 1
        if check:
            result.check_returncode()
        return result

    async def _run(self, command: Command, timeout: float) -> subprocess.CompletedProcess[str]:
        board, output, errors = self._target.board, bytearray(), bytearray()
        program = await board.find_program(command)
        if self._wants_library:
            command = await with_library(board, program, command, self._timeline, self._counters) or command
        process = await execute(board.agent, program.path, command, timeout, output.extend, errors.extend)
        if process.timed_out:
            arrived = self.model.summary()
            raise WaitTimeoutError(
                f"{command.words[0]} was still running after {timeout:g} s. What arrived:\n{arrived}"
            )
        printed = (each.decode(errors="replace") for each in (output, errors))
        return subprocess.CompletedProcess(command.words, process.returncode, *printed)

    def _settle(self) -> None:
        self._call(self._intake.settle())
        super()._settle()
