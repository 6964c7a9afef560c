"""A board whose agent is running: what it is, and its files and programs."""

import asyncio
import hashlib
import os
import posixpath
import re
import socket
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from gatord_py import native
from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.launch.board.agent import Agent
from gatord_py.launch.board.link import BoardError, Link
from gatord_py.launch.board.login import Login, log_in, why_not_written
from gatord_py.launch.board.processes import environment_of, run_script, search_path, shell_of
from gatord_py.launch.board.routes import Route
from gatord_py.launch.targets.target import Command
from gatord_py.model import Machine
from gatord_py.sources.host import machine_facts
from gatord_py.sources.host.sensors import SENSOR_NAME_FILES
from gatord_py.text import printable
from gatord_py.wire.agent_frames import ANY_ENDING

_UNCHANGING_FILES = 0  # a group of the reported system's
_PIECE_BYTES = 1 << 20
# A running program may have the last file mapped, so that is replaced and never written over.
_WRITE = (
    'umask 022; mkdir -p "${1%/*}/" && cat >"$1.draft-$$" && chmod "$2" "$1.draft-$$" && mv -f "$1.draft-$$" "$1" || '
    '{ rm -f "$1.draft-$$" 2>/dev/null; exit 1; }'
)
# A 64-bit Arm kernel also runs 32-bit programs.
_ALSO_RUNS = {"aarch64": "armv7"}


@frozen
class Program:
    path: str
    start: bytes  # of its file; empty if it may be run but not read

    @property
    def is_static(self) -> bool:
        """A dynamic program names its loader near its start."""
        return self.start.startswith(b"\x7fELF") and b"/ld-" not in self.start and b"/linker" not in self.start


class Board:
    def __init__(self, agent: Agent, login: Login) -> None:
        self.name, self.agent, self.login = agent.name, agent, login
        self.machine = Machine(self.name, login.host_name, login.architecture)
        self.machine.learn(machine_facts.described(agent.system))
        self._libraries: dict[str, str] = {}
        self._scratch_folders = 0
        self._folders = {agent.environment.get("PWD", ".")}  # known to exist

    @property
    def title(self) -> str:
        """As a report names it. Two boards may have one host name, but not one address."""
        host_name = printable(self.login.host_name)
        return f"board {self.name}" if self.name.rpartition("@")[2] == host_name else f"board {host_name} ({self.name})"

    async def new_folder(self) -> str:
        """Only this user can enter it, and it goes when the agent ends."""
        self._scratch_folders += 1
        folder = f"{self.login.scratch}/{self._scratch_folders}"
        if complaint := await run_script(self.agent, 'umask 077; mkdir -p "$1"', [folder]):
            raise BoardError(self._not_written(folder, complaint))
        return folder

    async def upload(self, file: Path, path: str) -> None:
        with file.open("rb") as source:
            mode = os.fstat(source.fileno()).st_mode & 0o755
            pieces = iter(lambda: source.read(_PIECE_BYTES), b"")
            if complaint := await run_script(self.agent, _WRITE, [path, f"{mode:o}"], pieces):
                raise BoardError(self._not_written(path, complaint))

    async def download(self, path: str, file: Path) -> bool:
        """False if there is no such file."""
        with file.open("wb") as copy:
            return not await run_script(self.agent, '[ -f "$1" ] && exec cat <"$1"', [path], take=copy.write)

    async def _is_folder(self, path: str) -> bool:
        if path not in self._folders and not await run_script(self.agent, '[ -d "$1" ]', [path]):
            self._folders.add(path)
        return path in self._folders

    async def find_program(self, command: Command) -> Program:
        """Raises `UsageError` with the reason that the command could not start."""
        name, folder = command.words[0], command.folder or self.agent.environment.get("PWD", ".")
        if not await self._is_folder(folder):
            raise UsageError(printable(f"cannot run {name} on {self.name}: there is no folder {folder}"))
        folders = ["."] if "/" in name else search_path(environment_of(self.agent, command))
        paths = [posixpath.join(folder, each, name) for each in folders]
        for path, start in (await self.agent.read(paths, only_programs=True)).items():
            return Program(path, start)
        beside = posixpath.join(folder, name)
        if await self.agent.read([beside]):
            cause = (
                "it is not executable, or is on a file system that is mounted noexec"
                if "/" in name
                else f"there is no such command; did you mean ./{name}?"
            )
        else:
            cause = f"there is no {posixpath.normpath(beside)}" if "/" in name else "there is no such command"
            cause += f". To send the one that is here, pass --upload {name}" if os.path.lexists(name) else ""
        raise UsageError(printable(f"cannot run {name} on {self.name}: {cause}"))

    async def library_for(self, program: Program | None) -> str | None:
        """The preloaded library's path there, once it is uploaded. None if there is none for this board."""
        if self.login.is_android:
            return None
        shell = await shell_of(self.agent)
        starts = [program.start if program else b"", (await self.agent.read([shell])).get(shell, b"")]
        kernel = self.login.architecture
        runnable = (each for each in map(native.architecture_in, starts) if each in (kernel, _ALSO_RUNS.get(kernel)))
        architecture = next(filter(None, runnable), kernel)
        if architecture not in self._libraries:
            self._libraries[architecture] = await self._install(native.library_path(architecture))
        return self._libraries[architecture]

    async def spare_megabytes(self) -> int:
        """Of its memory; 0 if it does not say."""
        found = re.search(rb"MemAvailable:\s*(\d+)", b"".join((await self.agent.read(["/proc/meminfo"])).values()))
        return int(found[1]) >> 10 if found else 0

    async def _install(self, library: Path) -> str:
        """Its path is the same in every release, so that a service can name it."""
        data, path = library.read_bytes(), f"{self.login.folder}/{library.name}"
        if {" ", ":"} & set(path):
            raise BoardError(f"LD_PRELOAD cannot name {path}: give --board-folder one with no space or colon")
        stamp, digest = f"{path}.sha256", hashlib.sha256(data).hexdigest().encode()
        there = await self.agent.read([path, stamp])
        if there.get(stamp) != digest or not there.get(path) or not data.startswith(there[path]):
            for name, contents in ((stamp, b""), (path, data), (stamp, digest)):
                if complaint := await run_script(self.agent, _WRITE, [name, "644"], [contents]):
                    raise BoardError(f"{self._not_written(path, complaint)}. Name another folder with --board-folder")
        return path

    def _not_written(self, path: str, complaint: str) -> str:
        return printable(f"cannot write {path} on {self.name}: {why_not_written(complaint)}")


@asynccontextmanager
async def connected(route: Route, place: str | None = None, link: Link | None = None) -> AsyncIterator[Board]:
    """Log in, by `link` if one is open already, and start the agent. On leaving, nothing of ours is running there."""
    link = link or route.open_shell()
    with ExitStack() as on_failure:
        on_failure.callback(link.abandon)
        on_failure.callback(link.socket.shutdown, socket.SHUT_RDWR)  # which wakes the thread, if this is cancelled
        login = await asyncio.to_thread(log_in, route, link, place)
        on_failure.pop_all()
    async with Agent(route.name, link) as agent:
        patterns = [each.replace("*", ANY_ENDING) for each in (*machine_facts.FILES, *SENSOR_NAME_FILES)]
        agent.system.update(_UNCHANGING_FILES, 0, await agent.read(patterns))
        yield Board(agent, login)
