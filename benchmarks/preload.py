"""python -m benchmarks.preload [--size SHARE] [NAME...]: what the preloaded library prevents, and what it costs."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.inputs import application
from benchmarks.measure import server, show, workplace
from gatord_py.native import library_path
from tests.launch.support import counted, own_count
from tests.native.support import compiled
from tests.support import GATORD

PRELOADED = {"LD_PRELOAD": str(library_path())}
RUNS_A_CAPTURE = 10


@contextmanager
def _rivals():
    with ExitStack() as rivals:
        for _ in os.sched_getaffinity(0):
            rival = rivals.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            rivals.callback(rival.kill)
        yield


def busy(size):
    """An unmodified program at full rate, with a rival on every core."""
    for layers, inferences, runs in ((50, 3000, 100), (1000, 120, 20)):
        runs, finished, recorded = max(round(runs * size), 1), 0, 0
        program = [application(), "profile=0", f"layers={layers}", f"runs={inferences}"]
        for done in range(0, runs, RUNS_A_CAPTURE):
            shutil.rmtree("out", ignore_errors=True)
            command = [GATORD, "run", "-o", "out", "--repeat", str(min(RUNS_A_CAPTURE, runs - done)), *program]
            with _rivals():
                output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
            finished += own_count(output)
            recorded += counted("out")
        failed, lost = runs * inferences - finished, finished - recorded
        work = f"{runs} runs of {layers:,} layers × {inferences:,} inferences, every core busy"
        show(work, f"{failed} inferences failed, {lost} lost", "none", not (failed or lost))


def _cost(environment, *settings):
    """The wall time, the CPU time of all threads, and what the application said."""
    command = [application(), *settings]
    began = time.perf_counter()
    with subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE) as app:
        output = app.stdout.read()
        usage = os.wait4(app.pid, 0)[2]
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, json.loads(output)


def added_time(size):
    """From start to exit, for a program that does little."""
    with server("serve"):
        added = [_cost(PRELOADED, "profile=0")[0] - _cost({}, "profile=0")[0] for _ in range(max(round(20 * size), 3))]
    measured = f"{median(added) * 1e3:.0f} ms; at most {max(added) * 1e3:.0f} ms"
    show("what profiling adds to a process", measured, "≤ 150 ms", max(added) <= 0.15)


def _layer_costs(kind, environment, switch):
    """In µs for each layer: the CPU of all the application's threads, and the time within an inference."""
    layers, inferences = 50, 2000
    # No counters are sampled, since that could abort plain Arm NN.
    with server(*kind):
        _, seconds, said = _cost(environment, switch, f"layers={layers}", f"runs={inferences}", "pause_us=200")
    # An inference that plain Arm NN fails is work not done, which can only flatter it.
    return seconds * 1e6 / layers / inferences, said["median_ns"] / 1e3 / layers


def layer_cost(size):
    """By turns, so that drift hits all alike. EARLIER_LIBRARY names the library of 0.2.0, to compare with."""
    drain, serve = ("drain", "--no-counters"), ("serve", "--no-host", "--counters", "none")
    kinds = {
        "off": (drain, {}, "profile=0"),
        "ours": (serve, PRELOADED, "profile=0"),
        "Arm NN's own profiling": (drain, {}, "profile=1"),
    }
    if earlier := os.environ.get("EARLIER_LIBRARY"):
        kinds["the library of 0.2.0"] = (drain, {"LD_PRELOAD": earlier}, "profile=0")
    costs = {kind: [] for kind in kinds}
    for number in range(max(round(16 * size), 3)):
        for kind in list(kinds)[:: -1 if number % 2 else 1]:
            costs[kind].append(_layer_costs(*kinds[kind]))
    for place, name in enumerate(("CPU of all its threads", "within the inference")):
        medians = {kind: median(each[place] for each in costs[kind]) for kind in kinds}
        added = {kind: cost - medians["off"] for kind, cost in medians.items()}
        for other in list(kinds)[2:]:
            ratio = added["ours"] / added[other]
            measured = f"{added['ours']:.2f} µs, against {added[other]:.2f} µs with {other}: {ratio:.2f}"
            is_judged = place == 0 and other.endswith("0.2.0")
            target = ("≤ 0.4", ratio <= 0.4) if is_judged else ()
            show(f"what the library costs the application for each layer, {name}", measured, *target)


def _longest_inference(program, environment, then=lambda: None):
    """In µs, among 6,000 that fill the ring and overflow it, and that last through several looks for a server."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([program, "obey", "50"], env=os.environ | environment, **pipes) as app:

        def infer(times):
            print(times, file=app.stdin, flush=True)
            time.sleep(0.01)
            return int(app.stdout.readline().split()[1])

        infer(10)
        then()
        longest = max(infer(60) for _ in range(100))
        app.communicate()
    return longest


def stalled(size):
    """The least of several tries, since the machine's own hiccups are as long as what is looked for."""
    program, tries = compiled("habits.cpp", Path("habits").resolve(), "-O2"), range(max(round(10 * size), 3))
    alone = min(_longest_inference(program, {}) for _ in tries)
    for state, number in (("suspended", signal.SIGSTOP), ("killed", signal.SIGKILL)):
        longest = []
        for _ in tries:
            with server("serve", "--no-host") as daemon:
                longest.append(_longest_inference(program, PRELOADED, partial(daemon.process.send_signal, number)))
                daemon.process.send_signal(signal.SIGCONT)
        measured = f"{min(longest)} µs, against {alone} µs alone"
        show(f"the longest inference with the server {state}", measured, "< 1 ms more", min(longest) - alone < 1000)


ALL = {each.__name__: each for each in (added_time, layer_cost, stalled, busy)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=float, default=1.0, help="the share of the full number of runs")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(ALL))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(ALL):
        parser.error(f"there is no benchmark {min(unknown)}")
    with workplace():
        for name in arguments.names or ALL:
            ALL[name](arguments.size)


if __name__ == "__main__":
    main()
