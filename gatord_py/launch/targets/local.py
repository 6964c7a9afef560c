"""This machine as a target."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gatord_py.capture.format.manifest import Manifest
from gatord_py.launch.child import check_runnable, on_cores
from gatord_py.launch.launcher import Launcher
from gatord_py.launch.targets.target import Command, Finished, LaunchOptions, Target

_ACCOUNTANT = Path(__file__).with_name("accountant.py")


class ThisMachine(Target):
    name = "this machine"

    def manifest(self, tags: Mapping[str, str], command: Sequence[str]) -> Manifest:
        return Manifest.here(dict(tags), list(command))

    def check_runnable(self, command: Command) -> None:
        check_runnable(command)

    def recorder(self, options: LaunchOptions) -> Launcher:
        return Launcher(options)

    def execute(self, command: Command, timeout: float) -> Finished:
        with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as account:
            with on_cores(command.cores):
                process = subprocess.Popen(
                    [sys.executable, "-I", "-S", _ACCOUNTANT, account.name, *command.words],
                    env={**os.environ, **command.environment},
                    cwd=command.folder,
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            timed_out = False
            try:
                process.wait(timeout)
            except subprocess.TimeoutExpired:
                timed_out = True
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.communicate()
            output.seek(0)
            printed = output.read().decode(errors="replace")
            if not (figures := account.read().split()):
                return Finished(process.returncode, printed, timed_out)
            returncode, memory, cpu, duration = map(int, figures)
            return Finished(returncode, printed, False, memory, cpu, duration)

    def programs(self, pattern: str) -> list[str]:
        found = (path for folder in os.get_exec_path() for path in sorted(Path(folder).absolute().glob(pattern)))
        return [str(path) for path in dict.fromkeys(found) if os.access(path, os.X_OK) and path.is_file()]

    def pythons(self) -> list[str]:
        # Debian's pyarmnn belongs to the system's Python, whatever PATH says.
        return list(dict.fromkeys([sys.executable, "/usr/bin/python3", *super().pythons()]))

    def put(self, file: Path) -> str:
        return str(file.absolute())

    def scratch(self, name: str) -> str:
        return str(Path(self.until_exit(tempfile.TemporaryDirectory(prefix="gatord-py-")), name))

    def fetch(self, path: str) -> Path | None:
        with suppress(OSError):  # such as a name that is too long
            return Path(path) if Path(path).is_file() else None
        return None
