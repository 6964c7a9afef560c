"""Running Linux perf beside a command."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from gatord_py.errors import CaptureError, UsageError
from gatord_py.model.cpu_profile import HARDWARE_EVENTS, CpuProfile
from gatord_py.sources.host import perf_file, perf_script
from gatord_py.sources.host.clocks import AXIS
from gatord_py.sources.host.kernel_files import read
from gatord_py.text import printable

PERIOD_NS = 1_003_000  # not a round number, so that it does not keep step with the application
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
_MOST_PARANOID = 2
_OLDEST = (5, 5)  # the first with --max-size
_MOST_BYTES = 1 << 30
_RECORD = [
    *("perf", "record", "--clockid=CLOCK_MONOTONIC", "--switch-events", f"--max-size={_MOST_BYTES}B"),
    # Only user code is sampled and unwound, since the kernel's needs privilege.
    *(f"--event=cpu-clock/period={PERIOD_NS}/u", "--call-graph=fp", "--user-callchains"),
    # These would each cost up to a second as perf ends, for nothing that we read.
    *("--no-buildid", "--no-buildid-cache", "--no-bpf-event"),
]
TRIAL = [*_RECORD, "--output=-", "--", "true"]
# Virtual machines have no hardware counters, and some boards cannot sample theirs.
COUNTER_CHOICES = ([f"--event={name}/freq=499,call-graph=no/u" for name in HARDWARE_EVENTS], list[str]())
_SCRIPT = ["--ns", "--no-inline", "--show-switch-events", "--show-lost-events", f"--fields={perf_script.FIELDS}"]


def perf_problem(paranoid_file: str = PARANOID) -> str | None:
    """What stops this user from running perf, and what to do about it."""
    if not shutil.which("perf"):
        return (
            "perf is not installed. On Debian: sudo apt install linux-perf. "
            "On Ubuntu: sudo apt install linux-tools-$(uname -r)"
        )
    trial = subprocess.run(TRIAL, capture_output=True, check=False)
    if not trial.returncode:
        return None
    version = subprocess.run(["perf", "--version"], capture_output=True, check=False).stdout
    return why_perf_failed(trial.stderr, version, read(paranoid_file))


def why_perf_failed(complaint: bytes, version: bytes, paranoid: bytes) -> str:
    if (release := re.search(rb"(\d+)\.(\d+)", version)) and (int(release[1]), int(release[2])) < _OLDEST:
        return f"perf {release[0].decode()} is too old: it takes perf {_OLDEST[0]}.{_OLDEST[1]} or later"
    if (level := int(paranoid or 0)) > _MOST_PARANOID:
        return (
            f"kernel.perf_event_paranoid is {level}, which keeps perf from this user. "
            f"Lower it with: sudo sysctl kernel.perf_event_paranoid={_MOST_PARANOID}"
        )
    return f"perf does not work here (a container needs --cap-add PERFMON). It said: {first_words(complaint)}"


def first_words(output: bytes) -> str:
    return printable(" ".join(output.decode(errors="replace").split())[:300])


def record_command(counters: Sequence[str], data: object, pid: int) -> list[str]:
    """perf starts `cat` once it is recording, and ends when `cat` does, as it will even if we are killed."""
    return [*_RECORD, *counters, f"--output={data}", f"--pid={pid}", "--", "cat"]


def script_command(data: object) -> list[str]:
    return ["perf", "script", f"--input={data}", *_SCRIPT]


def read_profiles(lines: Iterable[str], pids: Collection[int | None], offset: int) -> dict[int, CpuProfile]:
    return perf_script.parse(lines, pids, PERIOD_NS, offset)


def profile_file(profiles: dict[int, CpuProfile], recorded_bytes: int, run: int, released: int) -> tuple[str, bytes]:
    """A file for the capture: its name and bytes."""
    for profile in profiles.values():
        profile.incomplete |= recorded_bytes >= _MOST_BYTES
    return perf_file.file_name(run), perf_file.encode(profiles, run, released)


class PerfRecording:
    """One run. perf attaches to the command instead of starting it, so that signals and the status are untouched."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._perf: subprocess.Popen[bytes] | None = None
        self._released = 0

    def __enter__(self) -> "PerfRecording":
        folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="gatord-py-perf-")))
        self._data, self._log, self._gate = folder / "perf.data", folder / "log", folder / "gate"
        os.mkfifo(self._gate)
        self._gate_file = self._stack.enter_context(self._gate.open("r+b", buffering=0))
        self._stack.callback(self._stop)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def held(self, command: Sequence[str]) -> list[str]:
        """The command, made to wait for `attach`."""
        return ["/bin/sh", "-c", 'read gatord_py_gate < "$0" && exec "$@"', str(self._gate), *command]

    def attach(self, pid: int) -> None:
        """Start perf on the held command, and let that go."""
        if not any(self._start(pid, counters) for counters in COUNTER_CHOICES):
            raise UsageError(f"perf could not record the command. It said: {first_words(self._log.read_bytes())}")
        self._released = AXIS.now()
        self._gate_file.write(b"\n")

    def _start(self, pid: int, counters: list[str]) -> bool:
        with self._log.open("wb") as log:
            self._perf = subprocess.Popen(
                record_command(counters, self._data, pid),
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        assert self._perf.stdin and self._perf.stdout
        with suppress(BrokenPipeError):
            self._perf.stdin.write(b"\n")
            if self._perf.stdout.read(1):
                return True
        self._stop()
        return False

    def _stop(self) -> None:
        if self._perf:
            self._perf.communicate()
            self._perf = None

    def finish(self, run: int, pids: Collection[int | None]) -> tuple[str, bytes]:
        """Stop perf and name the functions of these processes. Returns a file for the capture: its name and bytes."""
        self._stop()
        command = script_command(self._data)
        with (
            self._log.open("wb") as log,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, errors="replace") as script,
        ):
            profiles = read_profiles(script.stdout or (), pids, AXIS.offset())
        if script.returncode:
            raise CaptureError(f"perf could not read its recording. It said: {first_words(self._log.read_bytes())}")
        return profile_file(profiles, self._data.stat().st_size, run, self._released)
