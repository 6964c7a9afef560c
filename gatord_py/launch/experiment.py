"""Recording any number of sides on a target, each into a capture of its own."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import field, replace
from pathlib import Path
from typing import TypeVar

from gatord_py.capture.writing.folder import delete_capture, fresh_path
from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.launch.job import Job
from gatord_py.launch.outcome import Outcome
from gatord_py.launch.targets.target import LaunchOptions, Target
from gatord_py.text import printable

T = TypeVar("T")

_SHOWN_OUTPUT_BYTES = 2000


def in_turn(sides: Sequence[T], round_number: int) -> Iterator[T]:
    """A B, then B A: a machine's drift hits all alike, and none always runs on a machine that another has warmed."""
    return reversed(sides) if round_number % 2 else iter(sides)


@frozen
class Side:
    job: Job
    folder: Path | None  # for its capture; by default a fresh name
    tags: Mapping[str, str] = field(default_factory=dict)


class Recording:
    """One side's capture, and how its last run ended."""

    def __init__(self, side: Side, target: Target, replace: bool) -> None:
        self.job = side.job
        self._folder_was_there = side.folder is not None and side.folder.exists()
        manifest = target.manifest(side.tags, side.job.typed)
        self.writer = CaptureWriter(side.folder or fresh_path(), manifest, if_exists="replace" if replace else "refuse")
        self.outcome = Outcome(self.writer.run)
        self.last_words: list[str] = []  # of a quiet run that failed

    def discard(self) -> None:
        """Once the experiment is over."""
        delete_capture(self.writer.path)
        if not self._folder_was_there:
            with suppress(OSError):  # the command has put a file there
                self.writer.path.rmdir()


class Experiment:
    """A context manager. With `quiet`, what the commands print is kept back, unless one fails."""

    def __init__(
        self, target: Target, sides: Sequence[Side], options: LaunchOptions, replace: bool = False, quiet: bool = False
    ) -> None:
        self._target, self._options, self._quiet = target, options, quiet
        self.rounds = 0
        for side in sides:
            target.check_runnable(side.job.command)
        with ExitStack() as stack:
            self._recorder = stack.enter_context(target.recorder(options))
            self.recordings: list[Recording] = []
            for side in sides:
                self.recordings.append(Recording(side, target, replace))
                stack.enter_context(self.recordings[-1].writer)
            self._stack = stack.pop_all()

    def __enter__(self) -> "Experiment":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def record(self, rounds: int, advance: Callable[[int], None] = lambda _: None) -> Recording | None:
        """Run each side so many more times, by turns. Stops at a run that fails or is interrupted, and returns it."""
        for _ in range(rounds):
            for recording in in_turn(self.recordings, self.rounds):
                self._record_once(recording)
                if recording.outcome.status or recording.outcome.interrupted:
                    return recording
                advance(1)
            self.rounds += 1
        return None

    def record_all(self, rounds: int, advance: Callable[[int], None] = lambda _: None) -> None:
        """As `record`, but a run that fails is an error. The captures can be read afterwards."""
        if stopped := self.record(rounds, advance):
            if stopped.outcome.interrupted:
                raise KeyboardInterrupt
            lines = [f"`{stopped.job.title}` {stopped.outcome.ending}", *stopped.last_words]
            raise UsageError("\n".join(map(printable, lines)))
        for recording in self.recordings:
            recording.writer.sync()

    def _record_once(self, recording: Recording) -> None:
        job, writer = recording.job, recording.writer
        command = job.command
        if self._options.no_kernels:
            command = replace(command, environment={**command.environment, "GATORD_PY_PRELOAD_KERNELS": "0"})
        with tempfile.TemporaryFile() as output, job.recording(self._target, writer):
            recording.outcome = self._recorder.record(command, writer, output=output if self._quiet else None)
            output.seek(max(output.seek(0, os.SEEK_END) - _SHOWN_OUTPUT_BYTES, 0))
            recording.last_words = output.read().decode(errors="replace").splitlines()
