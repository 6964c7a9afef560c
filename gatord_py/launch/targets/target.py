"""What an experiment needs of the machine that it runs on.

A path on the target is a `str`, and a path on this machine is a `Path`. A target need have no Python.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import field
from datetime import timedelta
from pathlib import Path
from typing import IO, TYPE_CHECKING, Protocol, TypeVar

from gatord_py.frozen import frozen

if TYPE_CHECKING:
    from gatord_py.capture.format.manifest import Manifest
    from gatord_py.capture.writing.writer import CaptureWriter
    from gatord_py.launch.outcome import Outcome

T = TypeVar("T")


@frozen
class Command:
    words: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)  # added to the target's own
    folder: str | None = None
    cores: Sequence[int] = ()  # those that it may run on; any, if empty


@frozen
class Finished:
    """How a command that was not recorded ended."""

    returncode: int  # or minus the signal that killed it
    output: str  # its standard output and error
    timed_out: bool = False
    peak_memory_bytes: int | None = None
    cpu_ns: int | None = None  # of all its threads
    duration_ns: int | None = None


@frozen
class LaunchOptions:
    """How a command is recorded."""

    counters: Sequence[str] | None = None
    period: timedelta = timedelta(milliseconds=10)
    timeline: bool = True
    preload: bool = True
    no_kernels: bool = False
    host: bool = True  # sample the process and the machine
    cpu: bool = False  # run perf beside the command
    any_client: bool = False
    isolate: bool = False
    max_duration: float | None = None  # in seconds
    detached: bool = False  # as under gatord: the command has its own session, and a stop signal ends the capture
    stop_on_exit: bool = True


@frozen
class BoardOptions:
    """Which board is the target, and how it is made ready."""

    address: str  # [USER@]HOST, adb or adb:SERIAL
    place: str | None = None  # the folder there in which to keep the agent and the library
    folder: str | None = None  # in which commands run
    environment: Mapping[str, str] = field(default_factory=dict)  # added to the login's
    uploads: Sequence[Path] = ()  # to be put in the commands' folder


class Recorder(Protocol):
    def record(self, command: Command, capture: "CaptureWriter", *, output: IO[bytes] | None = None) -> "Outcome":
        """Record one run, and add one to `capture.run`. The command has our terminal, unless `output` is given."""


class Target(ABC):
    """A context manager. On leaving it, nothing of ours is running there, and the scratch files are gone."""

    name: str  # as in "... is not installed on NAME"

    def __init__(self) -> None:
        self._cleanup = ExitStack()

    def __enter__(self) -> "Target":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def until_exit(self, context: AbstractContextManager[T]) -> T:
        """Enter a context, and leave it when this target is left."""
        return self._cleanup.enter_context(context)

    def pythons(self) -> list[str]:
        """Those that might hold a runner for bare models."""
        return [path for name in ("python3", "python3.[0-9]", "python3.[0-9][0-9]") for path in self.programs(name)]

    @abstractmethod
    def manifest(self, tags: Mapping[str, str], command: Sequence[str]) -> "Manifest":
        """For a capture made there now."""

    @abstractmethod
    def check_runnable(self, command: Command) -> None:
        """Raises `UsageError` with the reason that it could not start."""

    @abstractmethod
    def recorder(self, options: LaunchOptions) -> AbstractContextManager[Recorder]:
        """It holds what recording needs, from before the first run to after the last."""

    @abstractmethod
    def execute(self, command: Command, timeout: float) -> Finished:
        """Run it with no profiling and no input. After `timeout` seconds, or on Ctrl-C, kill it and its children."""

    @abstractmethod
    def programs(self, pattern: str) -> list[str]:
        """The paths of the programs on its PATH whose names match a shell pattern, in the PATH's order."""

    @abstractmethod
    def put(self, file: Path) -> str:
        """The absolute path at which the target can read this file. It keeps its name."""

    @abstractmethod
    def scratch(self, name: str) -> str:
        """A new absolute path that ends in `name`, for a command to write to."""

    @abstractmethod
    def fetch(self, path: str) -> Path | None:
        """A file here that holds what that one holds now; None if there is no such file."""
