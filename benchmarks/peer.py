"""What the server costs, by turns with gatord.

CPU is that of all of a server's processes, without start-up: each server first has a client for a second. It is counted
from before the application starts until the server has stored all of it, and has printed its table.
"""

import json
import os
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import gatord_py
from benchmarks import inputs
from benchmarks.gatord import gatord
from benchmarks.measure import (
    REPEATS,
    cpu_so_far,
    parts_parser,
    peak_megabytes,
    run_parts,
    send,
    server,
    show,
    wake_ups,
)
from gatord_py.beat import UNSTORED_SECONDS
from gatord_py.device import Backend, CounterValues, ProfilingService
from gatord_py.native import library_path
from tests import synthetic
from tests.capture.recording import folder_size
from tests.native.support import compiled

MOST_MEGABYTES = 120
_PRELOADED = {"LD_PRELOAD": str(library_path())}
_SETTLING_SECONDS = 1.5  # for the last segment, the departed client's table, and the last sync
_STEADY_SECONDS = (4.5, 18.0)
_LEAST_BYTES_A_LAYER = 200
_FIRST_CLIENT = ("layers=113", "runs=500", "pause_us=1500")
# This one fills over half of the limit, as half a day at a camera's rate fills half of the default.
_FILLING_CLIENT, _SMALL_LIMIT_MEGABYTES = ("layers=113", "runs=50000", "pause_us=100"), 100


class Cost(NamedTuple):
    server: float  # CPU seconds
    application: float
    megabytes: float
    steady: float = 0.0  # the server's share of a core, in the middle of a run that is long enough


def _application(*settings, environment=None):
    """Its CPU seconds. With no environment it switches Arm NN's own profiling on, as it must for gatord."""
    command = [inputs.application(), f"profile={int(environment is None)}", *settings]
    with subprocess.Popen(command, env=os.environ | (environment or {}), stdout=subprocess.PIPE) as application:
        json.load(application.stdout)
        usage = os.wait4(application.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime


def _cost(daemon, work):
    before, marks = cpu_so_far(daemon), []
    timers = [threading.Timer(each, lambda: marks.append(cpu_so_far(daemon))) for each in _STEADY_SECONDS]
    for timer in timers:
        timer.start()
    application = work()
    for timer in timers:
        timer.cancel()
    steady = (marks[1] - marks[0]) / (_STEADY_SECONDS[1] - _STEADY_SECONDS[0]) if marks[1:] else 0.0
    time.sleep(_SETTLING_SECONDS)
    return Cost(cpu_so_far(daemon) - before, application or 0.0, peak_megabytes(daemon), steady)


@contextmanager
def _started(*options, first_client=_FIRST_CLIENT):
    with server("serve", *options) as daemon:
        _application(*first_client, environment=_PRELOADED)
        daemon.wait_for_log("left after")
        time.sleep(_SETTLING_SECONDS)
        yield daemon


def _ours(work, inferences, *options):
    with _started(*options) as daemon:
        cost = _cost(daemon, work)
        assert daemon.log.count("left after") == 2, daemon.log
    recorded = gatord_py.open("out").streams[-1].inference_count
    assert recorded == inferences, f"{recorded:,} of {inferences:,} inferences were recorded"
    return cost


def _ours_near_its_limit(work):
    with _started("--max-size", f"{_SMALL_LIMIT_MEGABYTES}MB", "--rotate", first_client=_FILLING_CLIENT) as daemon:
        assert folder_size("out") > _SMALL_LIMIT_MEGABYTES * 1e6 / 2, "the first client did not fill the capture"
        return _cost(daemon, work)


def _theirs(program, work, at_least_bytes):
    with gatord(program, at_least_bytes) as daemon:
        _application(*_FIRST_CLIENT)
        time.sleep(0.5)
        return _cost(daemon, work)


def _by_turns(options, **trials):
    """The median cost of each. gatord's is None if there is no gatord."""
    if not options.gatord:
        del trials["gatord"]
    costs = {name: [] for name in trials}
    for turn in range(REPEATS if options.size >= 1 else 1):
        for name in list(trials)[:: -1 if turn % 2 else 1]:
            costs[name].append(trials[name]())
    return {"gatord": None} | {name: Cost(*map(median, zip(*each, strict=True))) for name, each in costs.items()}


def _show_ratio(work, ours, theirs, target):
    if theirs is None:
        show(work, f"{ours:.3f} s", f"≤ {target} of gatord")
    else:
        show(
            work,
            f"{ours / theirs:.2f} of gatord ({ours:.3f} s and {theirs:.3f} s)",
            f"≤ {target}",
            ours <= target * theirs,
        )


def _show_memory(megabytes, theirs=None):
    beside = f" (gatord: {theirs.megabytes:.0f} MB)" if theirs else ""
    show("the same: peak memory", f"{megabytes:.0f} MB{beside}", f"< {MOST_MEGABYTES} MB", megabytes < MOST_MEGABYTES)


def camera(options):
    runs = round(600 * options.size)
    settings = ("layers=113", f"runs={runs}", "pause_us=33000")  # 115 layers, with its input and output

    def work():
        return _application(*settings, environment=_PRELOADED)

    costs = _by_turns(
        options,
        gatord=lambda: _theirs(options.gatord, lambda: _application(*settings), runs * 113 * _LEAST_BYTES_A_LAYER),
        bare=lambda: _ours(work, runs, "--no-host"),
        sampling=lambda: _ours(work, runs),
        full=lambda: _ours_near_its_limit(work),
    )
    theirs = costs["gatord"]
    title = f"`serve -o --no-host`, 115 layers at 30 a second, for {runs / 30:.0f} s"
    _show_ratio(title, costs["bare"].server, theirs and theirs.server, 0.5)
    _show_ratio("the same with the default sampling", costs["sampling"].server, theirs and theirs.server, 1)
    _show_memory(costs["sampling"].megabytes, theirs)
    _show_ratio("the same, past half of its size limit", costs["full"].server, theirs and theirs.server, 1)
    if costs["full"].steady:
        names = {"bare": "`--no-host`", "sampling": "default", "full": "past half its limit", "gatord": "gatord"}
        shares = "; ".join(f"{name} {costs[key].steady:.2%}" for key, name in names.items() if costs[key])
        show("the same: share of a core, with no client arriving or leaving", shares)


def together(options):
    """The application's part is what profiling adds to its own CPU."""
    runs = round(8000 * options.size)
    settings = ("layers=50", f"runs={runs}", "pause_us=400")
    # Arm NN's own profiling fails some inferences at this rate. That is work not done, and can only flatter gatord.
    costs = _by_turns(
        options,
        gatord=lambda: _theirs(options.gatord, lambda: _application(*settings), runs * 25 * _LEAST_BYTES_A_LAYER),
        alone=lambda: Cost(0, _application(*settings, environment={}), 0),
        ours=lambda: _ours(lambda: _application(*settings, environment=_PRELOADED), runs),
    )
    ours, theirs, alone = costs["ours"], costs["gatord"], costs["alone"].application
    title = f"the server and the application together, 52 layers, 400 µs apart, {runs:,} times"
    _show_ratio(
        title, ours.server + ours.application - alone, theirs and theirs.server + theirs.application - alone, 0.25
    )
    parts = [f"{each.server:.3f} s and {each.application - alone:.3f} s" for each in (ours, theirs) if each]
    show("the same: the server's part, and the application's", "; gatord: ".join(parts))
    _show_memory(ours.megabytes, theirs)


def replay(options):
    path = inputs.usual(211)
    packets, size = synthetic.split(path.read_bytes()), path.stat().st_size
    inferences = gatord_py.open(path).model.inference_count

    def work():
        send(packets)

    costs = _by_turns(
        options, gatord=lambda: _theirs(options.gatord, work, 0.95 * size), ours=lambda: _ours(work, inferences)
    )
    ours, theirs = costs["ours"], costs["gatord"]
    _show_ratio(
        f"{size / 1e6:.0f} MB replayed over the socket, a packet a write", ours.server, theirs and theirs.server, 0.5
    )
    _show_memory(ours.megabytes, theirs)


class _ManyCounters(Backend):
    """Each counter's value is new in each sample."""

    def register_counters(self, registry):
        registry.register_category("many")
        for number in range(1000):
            registry.register_counter(number, "many", f"counter {number}")

    def report_counter_values(self):
        now = time.monotonic_ns()
        return [CounterValues(now, {number: (now >> 20) * number % 251 for number in range(1000)})]


def _show_steady_share(work, daemon, seconds, target):
    time.sleep(3)
    before, woken = cpu_so_far(daemon), wake_ups(daemon)
    time.sleep(seconds)
    share, rate = (cpu_so_far(daemon) - before) / seconds, (wake_ups(daemon) - woken) / seconds
    show(work, f"{share:.2%} of a core, and {rate:.1f} wake-ups a second", f"≤ {target:.1%}", share <= target)
    _show_memory(peak_megabytes(daemon))


def counters(options):
    with _started() as daemon, ProfilingService(backends={"many": _ManyCounters()}):
        _show_steady_share("1,000 counters every 10 ms", daemon, 18 * options.size, 0.02)
    samples = len(gatord_py.open("out").streams[-1].counters.samples)
    assert samples >= 0.9 * 100_000 * 18 * options.size, f"only {samples:,} samples were recorded"


def idle(options):
    """A program that has run some inferences, and now waits for its input."""
    command = [compiled("habits.cpp", Path("habits").resolve(), "-O0"), "obey", "50"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with _started() as daemon, subprocess.Popen(command, env=os.environ | _PRELOADED, **pipes) as application:
        print(100, file=application.stdin, flush=True)
        daemon.wait_for_log("connected", 2)
        time.sleep(UNSTORED_SECONDS * min(options.size, 1))  # storing those is not the cost of idling
        _show_steady_share("a connected application that is idle", daemon, 30 * options.size, 0.001)
        application.communicate()


if __name__ == "__main__":
    parser = parts_parser(__doc__, parts := (camera, together, replay, counters, idle))
    parser.add_argument("--gatord", type=lambda text: Path(text).absolute(), help="your build of gatord; it needs root")
    parser.add_argument("--size", type=float, default=1.0, help="below 1: one turn, of this share of the full length")
    run_parts(parser, parts)
