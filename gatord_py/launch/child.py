"""The command being profiled."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from gatord_py.errors import UsageError

_GRACE_SECONDS = 5.0


def check_runnable(command: Sequence[str], cwd: Path | None = None) -> None:
    if not command:
        raise UsageError("there is no command to run")
    program = os.path.join(cwd or "", command[0]) if "/" in command[0] else command[0]  # noqa: PTH118 - keeps "./"
    if not shutil.which(program):
        cause = "it is not executable" if "/" in program and Path(program).exists() else "there is no such command"
        hint = f"; did you mean ./{command[0]}?" if "/" not in program and Path(cwd or "", program).is_file() else ""
        raise UsageError(f"cannot run {command[0]}: {cause}{hint}")


class Child:
    """It has our terminal and open files, as if it had been run directly, unless `output` is given."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        *,
        cwd: Path | None = None,
        own_group: bool = False,
        output: IO[bytes] | None = None,
    ) -> None:
        self.exited = asyncio.Event()
        self.on_exit: Callable[[], None] | None = None
        self._own_group = own_group
        try:
            self._process = subprocess.Popen(
                command,
                env={**os.environ, **environment},
                cwd=cwd,
                close_fds=False,
                start_new_session=own_group,
                stdin=output and subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        except OSError as error:
            raise UsageError(f"cannot run {command[0]}: {error.strerror}") from error
        threading.Thread(target=self._wait, args=(asyncio.get_running_loop(),), daemon=True).start()

    @property
    def status(self) -> int:
        """As a shell gives it."""
        code = self._process.returncode
        return 128 - code if code < 0 else code

    def forward(self, number: int) -> None:
        # The terminal has already sent these to the whole foreground group, and twice would mean something else.
        if self._own_group or number not in (signal.SIGINT, signal.SIGQUIT) or not _in_foreground():
            self._send(number)

    async def terminate(self) -> None:
        self._send(signal.SIGTERM)
        try:
            await asyncio.wait_for(self.exited.wait(), _GRACE_SECONDS)
        except asyncio.TimeoutError:
            self._send(signal.SIGKILL)
            await self.exited.wait()

    def _send(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if self._process.returncode is None:
                (os.killpg if self._own_group else os.kill)(self._process.pid, number)

    def _wait(self, loop: asyncio.AbstractEventLoop) -> None:
        self._process.wait()
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(self._exited)

    def _exited(self) -> None:
        self.exited.set()
        if self.on_exit:
            self.on_exit()


def _in_foreground() -> bool:
    for stream in (sys.stdin, sys.stderr):
        with suppress(OSError, ValueError):
            return os.tcgetpgrp(stream.fileno()) == os.getpgrp()
    return False
