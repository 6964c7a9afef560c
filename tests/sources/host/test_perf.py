"""Driving perf, reading what it prints, and the file that keeps it."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gatord_py.errors import CaptureError, UsageError
from gatord_py.model import Model, StreamInfo
from gatord_py.sources.host import perf_file, perf_script
from gatord_py.sources.host.perf import PerfRecording, perf_problem
from tests.support import need

SCRIPT = """\
   12/14     7.000000100: PERF_RECORD_SWITCH IN
   12/14     7.000001000:    1003000 cpu-clock/period=1003000/u:
\t           6f878 armnn::Run<void (*)(int)> (/usr/lib/libarmnn.so.22.0)
\t            1234 [unknown] (/opt/my app (new)/libm.so.6)
\t    55f80ddd1b20 [unknown] ([unknown])
\t           7e9f0 garbage (/usr/lib/libarmnn.so.22.0)

   99/99     7.000001500:    1003000 cpu-clock/period=1003000/u:
\t              10 secret (/usr/bin/other)

   12/14     7.000002000: PERF_RECORD_SWITCH OUT preempt
   12/15     7.000002500:       9000 armv8_cortex_a53/cycles/u:      7faa0ea68b70 f (/lib/a.so)
   12/15     7.000002600:         40 cache-misses/freq=499,call-graph=no/u:      7faa0ea68b70 f (/lib/a.so)
   12/15     7.000002700: PERF_RECORD_SWITCH OUT
   12/15     7.000003000: PERF_RECORD_SWITCH IN
   12/14     7.000009000: PERF_RECORD_SWITCH IN
"""


def attached(files, pid=12):
    model = Model()
    for run in (1, 2):
        model.open_stream(StreamInfo(run=run, pid=pid))
    try:
        perf_file.attach(model, files)
    except CaptureError as error:
        return [stream.process.cpu for stream in model.streams], str(error)
    return [stream.process.cpu for stream in model.streams], None


def parsed(text=SCRIPT):
    return perf_script.parse(text.splitlines(keepends=True), {12}, 1000, offset=-7 * 10**9)


def rows(table, *names):
    return list(zip(*(table[name].tolist() for name in names), strict=True))


def test_what_perf_prints_is_kept_of_clients_only_and_for_the_right_run():
    profiles = parsed()
    assert list(profiles) == [12]
    (other_run, profile), _ = attached({"cpu-2.npz": perf_file.encode(profiles, 2, 0)})
    assert other_run is None and not profile.incomplete
    assert profile.stacks == [["[libm.so.6]", "armnn::Run<void (*)(int)>"]]
    assert rows(profile.samples, "time", "thread") == [(1000, 14)]
    assert rows(profile.off_core, "time", "thread", "duration", "preempted") == [
        (2000, 14, 7000, True),
        (2700, 15, 300, False),
    ]
    assert rows(profile.counts, "event", "count") == [(0, 9000), (2, 40)]
    assert parsed(SCRIPT + "   12/14     7.000010000: PERF_RECORD_LOST lost 30\n")[12].incomplete


def test_a_damaged_file_costs_only_itself():
    good, bad = (perf_file.encode(parsed(), run, 0) for run in (2, 1))
    broken = parsed()
    broken[12].stacks = []
    for damaged in (b"", b"text", bad[:300], bad[:150] + bytes(50) + bad[200:], perf_file.encode(broken, 1, 0)):
        (first, second), error = attached({"cpu-1.npz": damaged, "cpu-2.npz": good})
        assert first is None and second and "cpu-1.npz is damaged" in error


@pytest.fixture
def refusing_perf(monkeypatch):
    Path("perf").write_text("#!/bin/sh\necho 'Error: Access is limited.' >&2\nexit 255\n")
    Path("perf").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")


def test_with_no_perf_it_says_what_to_install(monkeypatch):
    monkeypatch.setenv("PATH", str(Path.cwd()))
    assert "apt install linux-perf" in perf_problem()


@pytest.mark.parametrize(("level", "advice"), [(3, "sysctl kernel.perf_event_paranoid=2"), (2, "Access is limited")])
def test_a_perf_that_refuses(refusing_perf, level, advice):
    Path("paranoid").write_text(f"{level}\n")
    assert advice in perf_problem("paranoid")


@pytest.mark.parametrize("version", ["4.9.253", "5.4.g1234"])
def test_too_old_a_perf_is_named_as_the_cause(refusing_perf, version):
    Path("perf").write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo perf version {version} || exit 129\n')
    Path("paranoid").write_text("3\n")
    assert f"perf {version[:3]} is too old: it takes perf 5.5" in perf_problem("paranoid")


def test_the_command_never_runs_if_perf_cannot_record_it(refusing_perf):
    with PerfRecording() as perf:
        command = subprocess.Popen(perf.held(["touch", "ran"]))
        with pytest.raises(UsageError, match="Access is limited"):
            perf.attach(command.pid)
    assert command.wait(60) and not Path("ran").exists()


def test_what_is_asked_of_perf_needs_no_privilege(monkeypatch):
    need("perf", "setpriv")
    if problem := perf_problem():
        pytest.skip(problem)
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2 and not os.geteuid():
        Path("perf").write_text(f'#!/bin/sh\ncd /\nexec setpriv --reuid 65534 {shutil.which("perf")} "$@"\n')
        Path("perf").chmod(0o755)
        monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
        monkeypatch.setenv("HOME", "/")
    assert perf_problem() is None


BUSY = """
import os, signal, threading, time, zlib
def work():
    print(threading.get_native_id(), time.time_ns(), flush=True)
    while time.thread_time() < 0.2:
        zlib.compress(bytes(1_000_000))
    time.sleep(0.05)
(thread := threading.Thread(target=work)).start()
thread.join()
os.kill(os.getpid(), signal.SIGUSR1)
"""


def test_real_perf_sees_new_threads_and_leaves_the_status_alone():
    if problem := perf_problem():
        pytest.skip(problem)
    with PerfRecording() as perf:
        command = subprocess.Popen(perf.held([sys.executable, "-Sc", BUSY]), stdout=subprocess.PIPE)
        perf.attach(command.pid)
        thread, began = map(int, command.communicate()[0].split())
        name, data = perf.finish(1, {command.pid})
    (profile, _), _ = attached({name: data}, command.pid)
    own = profile.samples["thread"] == thread
    assert command.returncode == -signal.SIGUSR1
    assert own.sum() > 50 and -(10**8) < profile.samples["time"][own][0] - began < 30 * 10**9
    asleep = (profile.off_core["thread"] == thread) & ~profile.off_core["preempted"]
    assert profile.off_core["duration"][asleep].max() > 40_000_000
