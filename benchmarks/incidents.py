"""python -m benchmarks.incidents [--times N]: whether each kind of incident is named, and whether any is invented.

Real Arm NN programs go wrong at times that they print. They sleep most of the time, and all run at once, each kind in
a network namespace with a server of its own. It takes about two and a half minutes.
"""

import argparse
import json
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

from benchmarks.measure import show, workplace
from tests.incidents.support import build_night_app
from tests.launch.support import preloaded
from tests.support import GATORD, Daemon, Network, cli

HISTORY, HANGING = 62, 20  # seconds


def faults(seconds):
    """By title: the kind, its layer, the step that makes it, and the program's runs. A number is a wait between two."""
    steady = f"work={HISTORY + seconds / 3}"
    return {
        "a crash in a layer": ("died", "squash", "crash", [f"work={seconds} crash"]),
        "a freeze": ("frozen", None, "freeze", [f"work={seconds} freeze={seconds / 2} work=1"]),
        "a hang": ("frozen", "squash", "freeze", [f"work={seconds} freeze=9999"]),
        "a silence": ("silent", None, "pause", [f"{steady} pause={seconds} work=2"]),
        "downtime": ("down", None, "kill", [f"{steady} kill", seconds, "work=2"]),
    }


def calm(number, seconds):
    bursts = " ".join(f"work={random.uniform(0.5, 4):.1f} pause={random.uniform(2, 9):.1f}" for _ in range(14))
    return [
        [f"work={HISTORY + seconds}"],
        [f"{bursts} pause=20"],
        [f"work={HISTORY}", seconds, f"work={HISTORY}"],  # as cron repeats it
        [f"work={HISTORY} pause={seconds}"],  # it tidies up before it ends
        ["work=3", seconds, "work=3 pause=20 work=3", seconds, "work=3 exit=1"],
    ][number % 5]


def perform(network, program, runs):
    """When each step first began. A program that hangs is left running."""
    began = {}
    for run in runs:
        if not isinstance(run, str):
            time.sleep(run)
            continue
        process = network.start(program, *run.split(), env=preloaded())
        for step in run.split():
            began.setdefault(step.partition("=")[0], int(process.stdout.readline().split()[1]))
        if run.endswith("=9999"):
            time.sleep(HANGING)
            return began, process
        process.communicate()
    return began, None


def listed(capture):
    return json.loads(cli("report", capture, "--incidents", "--format", "json").stdout)["incidents"]


def served(name, scripts):
    """For each script, its steps' times, its incidents in the capture, and the server's lines about them."""
    programs = [f"./{name}-{number}" for number in range(len(scripts))]  # a name of its own makes it another program
    for program in programs:
        os.link("night_app", program)
    with closing(Network()) as network, ThreadPoolExecutor(len(scripts)) as threads:
        daemon = Daemon("-o", name, "--log-format", "json", prefix=network.prefix)
        daemon.wait_for_log("listening on")
        results = list(threads.map(lambda *each: perform(network, *each), programs, scripts))
        daemon.stop()
        for process in filter(None, (process for _, process in results)):
            process.kill()
            process.communicate()
    found, lines = listed(name), [json.loads(line) for line in daemon.log.splitlines()]
    logged = [line for line in lines if "incident" in line and line["level"] == "warning"]
    return [
        (
            began,
            [each for each in found if each["program"] == program[2:]],
            [line for line in logged if line["incident"]["program"] == program[2:]],
        )
        for program, (began, _) in zip(programs, results, strict=True)
    ]


def under_run(name, times, *arguments):
    """One after another."""
    results = []
    with closing(Network()) as network:
        for _ in range(times):
            command = [*network.prefix, GATORD, "run", "-o", name, "--force", *arguments]
            lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
            began = {step: int(at) for step, at in (line.split() for line in lines[:2])}
            results.append((began, listed(name), None))
    return results


def show_named(title, results, kind, layer, step):
    def error(incident, began):
        return abs(incident["start_unix_ns"] - began[step]) / 1e9

    def is_right(incidents, began):
        return [(each["kind"], each["layer"]) for each in incidents] == [(kind, layer)] and error(
            incidents[0], began
        ) < 1

    errors = [error(found[0], began) for began, found, _ in results if is_right(found, began)]
    measured = f"{len(errors)} of {len(results)}, out by {max(errors, default=0):.3f} s at most"
    show(f"{title}, named `{kind}`", measured, "19 in 20, within 1 s", len(errors) >= 0.95 * len(results))
    if results[0][2] is not None:
        delays = [
            datetime.fromisoformat(lines[0]["time"]).timestamp() - began[step] / 1e9
            for began, _, lines in results
            if [line["incident"]["kind"] for line in lines] == [kind]
        ]
        measured = f"{len(delays)} of {len(results)}, {max(delays, default=0):.0f} s after it began at most"
        show("the same, in the server's log", measured, "19 in 20", len(delays) >= 0.95 * len(results))


def incidents(times=20):
    build_night_app(".")
    random.seed(0)
    lengths = [round(random.uniform(6, 12), 2) for _ in range(times)]
    with ThreadPoolExecutor(8) as threads:
        made = {
            title: threads.submit(served, f"fault{place}", [faults(each)[title][-1] for each in lengths])
            for place, title in enumerate(faults(0))
        }
        quiet = threads.submit(served, "calm", [calm(*each) for each in enumerate(lengths)])
        killed = threads.submit(under_run, "killed", times, "--", "./night_app", "work=1", "kill")
        repeated = threads.submit(
            under_run, "repeated", 1, "--repeat", "2", "--", "./night_app", f"work={HISTORY}", "exit"
        )
    for title, results in made.items():
        show_named(title, results.result(), *faults(0)[title][:3])
    show_named("a signal, under `run`", killed.result(), "died", None, "kill")
    runs = quiet.result() + repeated.result()
    invented = [each["text"] for _, found, _ in runs for each in found]
    logged = [line["message"] for *_, lines in runs for line in lines or ()]
    measured = f"{len(invented)} incidents in reports, and {len(logged)} in the log"
    show(f"{len(runs)} calm runs", measured, "none", not (invented or logged))
    print("", *invented, *logged, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=20, help="that each kind is made")
    times = parser.parse_args().times
    with workplace():
        incidents(times)
