"""python -m benchmarks.host [--runs N] [NAME...]: whether real causes are named, and what sampling and perf cost."""

import argparse
import json
import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import mean, median, stdev

import gatord_py
from benchmarks.measure import show, workplace
from gatord_py.sources.host import HostSource
from gatord_py.threads import SupervisedThread
from tests.host_support import MACHINE_KINDS
from tests.support import GATORD

SOURCE = Path(__file__).with_name("host_app.cpp").absolute()
APP = "./host_app"


def _record(runs, *command, options=()):
    """The findings of each run by kind, and what the application said of each."""
    arguments = [GATORD, "run", "-o", "out", "--force", "--repeat", str(runs), *options, "--", *command]
    output = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    networks = [stream.networks[0] for stream in gatord_py.open("out").report().streams]
    said = [json.loads(line) for line in output.splitlines() if line.startswith('{"')]
    return [{each.kind: each for each in network.findings} for network in networks], said


def causes(runs):
    """Each cause on real Arm NN, and none."""
    core = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    with ExitStack() as stack:
        rival = stack.enter_context(subprocess.Popen([*core, "sh", "-c", "while :; do :; done"]))
        stack.callback(rival.kill)
        found = {"preempted": _record(runs, *core, APP, "none", "60")[0]}
    for cause, kind in (("leak", "memory_growth"), ("pause", "stalls"), ("faults", "page_faults")):
        found[kind] = _record(runs, APP, cause, "300" if cause == "leak" else "120")[0]  # a leak needs a second
    for kind, results in found.items():
        named = sum(kind in each for each in results)
        show(f"runs in which `{kind}` is named", f"{named} of {runs}", "18 of 20", named >= 0.9 * runs)
    share = median([each["preempted"].evidence["share"] for each in found["preempted"] if "preempted" in each] or [0])
    show("the preempted share, with one rival", f"{share:.0%}", "40% to 60%", 0.4 <= share <= 0.6)
    claims = [sorted(MACHINE_KINDS & set(each)) for each in _record(runs, APP, "none", "120")[0]]
    wrong = [", ".join(each) for each in claims if each]
    measured = f"{len(wrong)} of {runs} {sorted(set(wrong)) or ''}"
    show("quiet runs of which a cause is claimed", measured, "1 of 20", len(wrong) <= runs / 20)


def sampling(runs):
    """The sampling thread's CPU time, from before a process is watched until after."""
    for seconds in (0.1, 0.5, 3.0):
        shares = []
        for _ in range(max(round(runs / 10 / seconds), 1)):
            source, used = HostSource(), []

            def work(source=source, used=used):
                began = time.thread_time()
                source.run()
                used.append(time.thread_time() - began)

            thread = SupervisedThread("sampling", work)
            with subprocess.Popen([APP, "none", "1000000"]) as app:
                time.sleep(0.05)
                began, watch = time.monotonic(), source.watch(app.pid, local=True)
                time.sleep(seconds)
                watch.close(None)
                source.stop()
                thread.join()
                shares.append(used[0] / (time.monotonic() - began))
                app.kill()
        show(f"sampling a run of {seconds} s", f"{median(shares):.2%} of a core", "1%", median(shares) < 0.01)


def perf(runs):
    """By turns, so that the machine's drift hits both alike."""
    ratios = []
    for turn in range(runs):
        said = {}
        for options in [(), ("--cpu",)][:: 1 if turn % 2 else -1]:
            said[options] = _record(1, APP, "none", "120", options=options)[1][0]["elapsed_ns"]
        ratios.append(said["--cpu",] / said[()] - 1)
    error = stdev(ratios) / len(ratios) ** 0.5 if runs > 1 else 0
    measured = f"{median(ratios):+.1%} (mean {mean(ratios):+.1%} ± {error:.1%})"
    show("what `--cpu` adds to the application's inferences", measured, "3%", median(ratios) < 0.03)


ALL = {each.__name__: each for each in (causes, sampling, perf)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("names", nargs="*", metavar="NAME", help=" ".join(ALL))
    chosen = parser.parse_args()
    with workplace():
        subprocess.run(["g++", "-O1", "-w", "-std=c++17", SOURCE, "-o", APP, "-larmnn", "-pthread"], check=True)
        for name in chosen.names or ALL:
            ALL[name](chosen.runs)
