"""python -m benchmarks.preload [--size SHARE] [NAME...]: what the preloaded library prevents, and what it costs."""

import argparse
import json
import os
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import mean, median, stdev

from benchmarks.inputs import application
from benchmarks.measure import server, show, workplace
from gatord_py.native import library_path
from tests.launch.packets import timeline_bytes
from tests.support import GATORD

PRELOADED = {"LD_PRELOAD": str(library_path())}
RUNS_A_CAPTURE = 10


def _results(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith('{"inferences"')]


def _record(repeat, *settings):
    """What the application said of each run that it finished, and the size of each stream's timeline."""
    shutil.rmtree("out", ignore_errors=True)
    command = [GATORD, "run", "-o", "out", "--repeat", str(repeat), application(), "profile=0", *settings]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return _results(output), [timeline_bytes(path.read_bytes()) for path in Path("out").glob("stream-*.bin")]


def busy(size):
    """An unmodified program at full rate, with a rival on every core."""
    for layers, inferences, runs in ((50, 3000, 100), (1000, 120, 20)):
        settings, runs = [f"layers={layers}", f"runs={inferences}"], max(round(runs * size), 1)
        # Each run sends the same number of bytes, and Arm NN's own copy of one says how many.
        _record(1, *settings, "copy=own.bin")
        whole_size, results, sizes = timeline_bytes(Path("own.bin").read_bytes()), [], []
        with ExitStack() as rivals:
            for _ in os.sched_getaffinity(0):
                rival = rivals.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
                rivals.callback(rival.kill)
            for done in range(0, runs, RUNS_A_CAPTURE):
                more_results, more_sizes = _record(min(RUNS_A_CAPTURE, runs - done), *settings)
                results += more_results
                sizes += more_sizes
        unfinished, failed = runs - len(results), sum(each["failures"] for each in results)
        lost = runs * whole_size - sum(sizes)
        measured = f"{unfinished} aborted, {failed} failed inferences, {lost} bytes lost"
        work = f"{runs} runs of {layers:,} layers × {inferences:,} inferences, every core busy"
        show(work, measured, "none", not (unfinished or failed or lost))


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


def layer_cost(size):
    """By turns, so that drift hits all alike. No counters are sampled, since that could abort plain Arm NN."""
    layers, inferences, rounds = 50, 2000, max(round(16 * size), 3)
    common = [f"layers={layers}", f"runs={inferences}", "pause_us=200"]
    kinds = {"off": ({}, "profile=0"), "with": (PRELOADED, "profile=0"), "without": ({}, "profile=1")}
    cpu, latency = {kind: [] for kind in kinds}, {kind: [] for kind in kinds}
    with server("drain", "--no-counters"):
        for number in range(rounds):
            for kind in list(kinds)[:: -1 if number % 2 else 1]:
                environment, switch = kinds[kind]
                _, seconds, said = _cost(environment, switch, *common)
                Path("out/stream-0001.bin").unlink(missing_ok=True)
                # An inference that plain Arm NN fails is work not done, which can only flatter it.
                cpu[kind].append(seconds * 1e6 / layers / inferences)
                latency[kind].append(said["median_ns"] / 1e3 / layers)
    for name, costs in (("CPU of all its threads", cpu), ("within the inference", latency)):
        with_it, without = ([each - mean(costs["off"]) for each in costs[kind]] for kind in ("with", "without"))
        ratios = [first / second for first, second in zip(with_it, without, strict=True)]
        margin = 2 * stdev(ratios) / len(ratios) ** 0.5
        measured = f"{mean(with_it):.2f} µs with the library, {mean(without):.2f} µs without"
        measured += f": {mean(ratios):.2f} ± {margin:.2f}"
        show(
            f"what profiling costs the application for each layer, {name}", measured, "≤ 1", mean(ratios) + margin <= 1
        )


ALL = {each.__name__: each for each in (added_time, layer_cost, busy)}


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
