"""The command being profiled."""

import asyncio
import os
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from gatord_py.errors import UsageError
from gatord_py.launch.targets.target import Command


def program_path(command: Sequence[str], cwd: str | None) -> str:
    """The command's program as seen from here; a bare name if it is to be found on the PATH."""
    return os.path.join(cwd or "", command[0]) if "/" in command[0] else command[0]  # noqa: PTH118 - keeps "./"


def check_runnable(command: Command) -> None:
    if not command.words:
        raise UsageError("there is no command to run")
    name, program = command.words[0], program_path(command.words, command.folder)
    if not shutil.which(program):
        cause = "it is not executable" if "/" in program and Path(program).exists() else "there is no such command"
        is_here = "/" not in program and Path(command.folder or "", program).is_file()
        raise UsageError(f"cannot run {name}: {cause}{f'; did you mean ./{name}?' if is_here else ''}")


@contextmanager
def on_cores(cores: Sequence[int]) -> Iterator[None]:
    """Pins this thread for a moment, so that a process that it starts is pinned from its first instruction."""
    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores or usual)
    try:
        yield
    finally:
        os.sched_setaffinity(0, usual)


class Child:
    """It has our terminal and open files, as if it had been run directly, unless `output` is given."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        *,
        cwd: str | None = None,
        cores: Sequence[int] = (),
        own_session: bool = False,
        output: IO[bytes] | None = None,
    ) -> None:
        self.exited = asyncio.Event()
        self.on_exit: Callable[[], None] | None = None
        try:
            with on_cores(cores):
                self._process = subprocess.Popen(
                    command,
                    env=environment,
                    cwd=cwd,
                    close_fds=False,
                    start_new_session=own_session,
                    stdin=output and subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                )
        except OSError as error:
            raise UsageError(f"cannot run {command[0]}: {error.strerror}") from error
        self.pid = self._process.pid
        self.session = self.pid if own_session else os.getsid(0)
        threading.Thread(target=self._wait, args=(asyncio.get_running_loop(),), daemon=True).start()

    @property
    def returncode(self) -> int:
        """The exit status, or minus the signal that killed it."""
        return self._process.returncode

    def _wait(self, loop: asyncio.AbstractEventLoop) -> None:
        self._process.wait()
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(self._exited)

    def _exited(self) -> None:
        self.exited.set()
        if self.on_exit:
            self.on_exit()
