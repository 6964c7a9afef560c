"""Running a command on this machine without recording it."""

import os
import sys
from pathlib import Path

import psutil

from gatord_py.launch.targets.local import ThisMachine
from gatord_py.launch.targets.target import Command
from tests.support import eventually


def test_a_command_gets_its_environment_folder_and_cores():
    Path("there").mkdir()
    core, before = max(os.sched_getaffinity(0)), os.sched_getaffinity(0)
    line = 'echo "$WORD"; basename "$PWD"; grep Cpus_allowed_list /proc/self/status >&2; exit 7'
    done = ThisMachine().execute(Command(["sh", "-c", line], {"WORD": "hello"}, "there", [core]), 60)
    assert (done.returncode, done.output.split()) == (7, ["hello", "there", "Cpus_allowed_list:", str(core)])
    assert os.sched_getaffinity(0) == before


def test_peak_memory_is_the_commands_own():
    small = ThisMachine().execute(Command(["true"]), 60)
    large = ThisMachine().execute(Command([sys.executable, "-c", "b'x' * 100_000_000"]), 60)
    assert small.peak_memory_bytes < 20e6 and 100e6 < large.peak_memory_bytes < 130e6


def test_a_command_that_hangs_is_killed_with_its_children():
    done = ThisMachine().execute(Command(["sh", "-c", "sleep 600 & echo $!; wait"]), 2)
    pid = int(done.output)
    assert done.timed_out
    eventually(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)
