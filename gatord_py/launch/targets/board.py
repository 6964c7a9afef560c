"""A board, reached by ssh or adb, as a target. One login serves all that is done there."""

import itertools
import os
import posixpath
import re
import signal
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import IO

from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.errors import UsageError
from gatord_py.launch.board.board import Board, connected
from gatord_py.launch.board.intake import BoardIntake
from gatord_py.launch.board.link import Link
from gatord_py.launch.board.perf import perf_problem
from gatord_py.launch.board.processes import execute, search_path
from gatord_py.launch.board.routes import route_to
from gatord_py.launch.board.running import FORWARDED, BoardRun
from gatord_py.launch.loop_thread import LoopThread
from gatord_py.launch.outcome import Outcome
from gatord_py.launch.targets.target import BoardOptions, Command, Finished, LaunchOptions, Target
from gatord_py.wire.agent_frames import ANY_ENDING


class BoardTarget(Target):
    def __init__(self, options: BoardOptions, link: Link | None = None) -> None:
        """`link` is to its shell, if that has been opened already."""
        super().__init__()
        self._link = link
        self.name, self._route, self._options = options.address, route_to(options.address), options
        self._put: dict[Path, str] = {}
        self._fetched: dict[str, Path] = {}
        self._copies = itertools.count()

    def __enter__(self) -> "BoardTarget":
        with ExitStack() as stack:
            self.loop = stack.enter_context(LoopThread("board"))
            self.board = stack.enter_context(self.loop.entered(connected(self._route, self._options.place, self._link)))
            self._here = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gatord-py-")))
            self._folder = self._prepare_folder()
            self._cleanup.push(stack.pop_all())
        return self

    def manifest(self, tags: Mapping[str, str], command: Sequence[str]) -> Manifest:
        return Manifest.of(self.board.machine, dict(tags), list(command))

    def _prepare_folder(self) -> str:
        options = self._options
        folder = posixpath.join(self.board.agent.environment.get("PWD", "/"), options.folder or "").rstrip("/") or "/"
        if options.uploads and not options.folder:
            folder = self.loop.call(self.board.new_folder())
        for name, file in _names_there(options.uploads).items():
            self.loop.call(self.board.upload(file, f"{folder}/{name}"))
        return folder

    def as_set_up(self, command: Command) -> Command:
        """With the folder and the variables that the user chose, under its own."""
        folder = posixpath.normpath(posixpath.join(self._folder, command.folder or ""))
        return replace(command, folder=folder, environment={**self._options.environment, **command.environment})

    def check_runnable(self, command: Command) -> None:
        if not command.words:
            raise UsageError("there is no command to run")
        self.loop.call(self.board.find_program(self.as_set_up(command)))

    @contextmanager
    def recorder(self, options: LaunchOptions) -> Iterator["_Recorder"]:
        if options.isolate:
            raise UsageError("--isolate works only on this machine, so it cannot be used with --on")
        if options.cpu and (problem := self.loop.call(perf_problem(self.board))):
            raise UsageError(f"--cpu cannot be used: {problem}")
        with self.loop.entered(BoardIntake(self.board, options.host, only_own=not options.any_client)) as intake:
            yield _Recorder(self, intake, options)

    def execute(self, command: Command, timeout: float) -> Finished:
        return self.loop.call(_execute(self.board, self.as_set_up(command), timeout))

    def programs(self, pattern: str) -> list[str]:
        beginning, *rest = re.split(r"[*?[]", pattern, maxsplit=1)
        wanted = [
            f"{folder}/{beginning}{ANY_ENDING if rest else ''}"
            for folder in search_path({**self.board.agent.environment, **self._options.environment})
        ]
        found = (sorted(self.loop.call(self.board.agent.read([each], only_programs=True))) for each in wanted)
        return [path for paths in found for path in paths if fnmatchcase(posixpath.basename(path), pattern)]

    def put(self, file: Path) -> str:
        if (file := file.absolute()) not in self._put:
            path = self.scratch(file.name)
            self.loop.call(self.board.upload(file, path))
            self._put[file] = path
        return self._put[file]

    def scratch(self, name: str) -> str:
        return f"{self.loop.call(self.board.new_folder())}/{name}"

    def fetch(self, path: str) -> Path | None:
        path = posixpath.join(self._folder, path)
        copy = self._here / str(next(self._copies)) / posixpath.basename(path)
        copy.parent.mkdir()
        try:
            if self.board.agent.lost.is_set() or not self.loop.call(self.board.download(path, copy)):
                return None
        except OSError:  # such as a name that is too long
            return None
        # While it has not changed it is the same file here, with the same time.
        if (earlier := self._fetched.get(path)) and earlier.read_bytes() == copy.read_bytes():
            copy.unlink()
            return earlier
        self._fetched[path] = copy
        return copy


class _Recorder:
    def __init__(self, target: BoardTarget, intake: BoardIntake, options: LaunchOptions) -> None:
        self._target, self._intake, self._options = target, intake, options

    def record(self, command: Command, capture: CaptureWriter, *, output: IO[bytes] | None = None) -> Outcome:
        loop, run = self._target.loop, BoardRun(self._target.board, self._intake, self._options, capture)
        with ExitStack() as handlers:
            for number in FORWARDED:
                # Under nohup a hang-up is meant to be ignored.
                if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                    before = signal.signal(number, lambda got, _: loop.call_soon(partial(run.signalled, got)))
                    handlers.callback(signal.signal, number, before)
            outcome = loop.call(run.record(self._target.as_set_up(command), output))
        capture.run += 1
        return outcome


async def _execute(board: Board, command: Command, timeout: float) -> Finished:
    output = bytearray()
    process = await execute(board.agent, (await board.find_program(command)).path, command, timeout, output.extend)
    printed = output.decode(errors="replace")
    if process.timed_out:
        return Finished(-signal.SIGKILL, printed, timed_out=True)
    account = process.account
    memory, cpu_ns = account.peak_kilobytes << 10, account.cpu_us * 1000
    return Finished(process.returncode, printed, False, memory, cpu_ns, account.duration_ns)


def _names_there(uploads: Sequence[Path]) -> dict[str, Path]:
    """By their paths from the command's folder. What lies under our folder keeps its path, and all else its name."""
    names: dict[str, Path] = {}
    for upload in uploads:
        is_below = not upload.is_absolute() and ".." not in upload.parts
        top = upload if is_below else Path(Path(os.path.abspath(upload)).name)  # noqa: PTH100 - it keeps a link's name
        for file in sorted(filter(Path.is_file, upload.rglob("*"))) if upload.is_dir() else [upload]:
            name = str(top / file.relative_to(upload))
            if names.setdefault(name, file) != file:
                raise UsageError(f"cannot upload both {names[name]} and {file}: each would be {name} there")
    return names
