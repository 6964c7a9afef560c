"""Running a process and reading what it cost."""

import argparse
import compileall
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from tests.support import GATORD, ROOT, Daemon, connect

ARMNN = "@gatord_namespace"
REPEATS = 3


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def show(work, measured, target="", met=None):
    verdict = "" if met is None else "met" if met else "**missed**"
    print(f"| {work} | {measured} | {target} | {verdict} |", flush=True)


@contextmanager
def workplace():
    """A scratch folder, in a network namespace of its own since Arm NN's socket name is fixed."""
    if "BENCHMARK_NAMESPACE" not in os.environ:
        unshare = ["unshare", "--net", "--map-root-user"] if os.geteuid() else ["unshare", "--net"]
        os.execvpe("unshare", [*unshare, *sys.orig_argv], os.environ | {"BENCHMARK_NAMESPACE": "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # As an installation does; otherwise each start would pay for compiling.
    compileall.compile_dir(ROOT / "gatord_py", quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print("| work | measured | target | |\n|---|---|---|---|")
        yield


def parts_parser(about, parts):
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"only these: {' '.join(each.__name__ for each in parts)}"
    )
    return parser


def run_parts(parser, parts):
    """Each part is a function that is given the options."""
    options, by_name = parser.parse_args(), {each.__name__: each for each in parts}
    if unknown := set(options.parts) - set(by_name):
        parser.error(f"there is no part {min(unknown)}")
    with workplace():
        for name in options.parts or by_name:
            by_name[name](options)


@cache
def yardstick(path):
    """Z: the CPU time of zlib.compress(stream, 1)."""
    data, times = Path(path).read_bytes(), []
    for _ in range(REPEATS):
        began = time.process_time()
        zlib.compress(data, 1)
        times.append(time.process_time() - began)
    return median(times)


def cost_of(*command, repeats=REPEATS):
    """The medians over several runs of a whole process."""
    # The kernel counts a child's memory from its parent's size, so a small process starts it.
    starter = "import os,sys; print(*os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)[2][:3], file=sys.stderr)"
    costs = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = subprocess.run(
            [sys.executable, "-IS", "-c", starter, *map(str, command)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            check=True,
        )
        assert not any(word in result.stderr for word in ("Traceback", "Usage", "error:")), result.stderr
        user, system, kilobytes = map(float, result.stderr.splitlines()[-1].split())
        costs.append(Cost(user + system, time.perf_counter() - began, kilobytes * 1024 / 1e6))
    return Cost(*map(median, zip(*costs, strict=True)))


def _processes(daemon):
    own = psutil.Process(daemon.process.pid)
    return [own, *own.children(recursive=True)]


def cpu_so_far(daemon):
    """Of all its processes, with their threads that have ended."""
    return sum(time.clock_gettime((~each.pid << 3) | 2) for each in _processes(daemon))


def _status_number(folder, name):
    return int(Path(folder, "status").read_text().split(f"\n{name}:")[1].split()[0])


def wake_ups(daemon):
    """How often its threads have gone to sleep."""
    threads = [thread for each in _processes(daemon) for thread in Path(f"/proc/{each.pid}/task").iterdir()]
    return sum(_status_number(thread, "voluntary_ctxt_switches") for thread in threads)


def peak_megabytes(daemon):
    """The sum of its processes' peaks. They map the same program, which is counted once."""
    folders = [f"/proc/{each.pid}" for each in _processes(daemon)]
    shared = sum(_status_number(each, "RssFile") for each in folders[1:])
    return (sum(_status_number(each, "VmHWM") for each in folders) - shared) * 1024 / 1e6


def resident_megabytes(daemon):
    return int(Path(f"/proc/{daemon.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


@contextmanager
def server(kind, *options):
    """`serve -o out`, or the drain. Either way the bytes go to out/stream-0001.bin."""
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    os.sync()
    if kind == "drain":
        daemon = Daemon("out/stream-0001.bin", *options, command=(sys.executable, Path(__file__).with_name("drain.py")))
    else:
        daemon = Daemon("-o", "out", *options, command=(GATORD, "serve"))
    daemon.wait_for_log("listening on")
    try:
        yield daemon
    finally:
        daemon.stop()


def send(writes):
    """Seconds until the server had taken it all."""
    with connect(ARMNN) as client:
        client.settimeout(None)
        client.sendall(writes[0])
        client.recv(100)
        began = time.perf_counter()
        for each in writes[1:]:
            client.sendall(each)
        seconds = time.perf_counter() - began
        # A client that closes with commands unread ends gatord's capture.
        client.shutdown(socket.SHUT_WR)
        while client.recv(4096):
            pass
        return seconds
