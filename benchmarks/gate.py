"""How often `compare` is wrong on real Arm NN at its default settings, and how its cost grows.

Usage: python -m benchmarks.gate [--trials N] [--only exec|lone|growth] MODEL.tflite...
"""

import argparse
import json
import shlex
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import gatord_py
from benchmarks import slow_layer
from benchmarks.measure import cost_of, show
from gatord_py.launch.model_jobs import model_jobs
from gatord_py.launch.runners.request import Feed, ModelRequest
from gatord_py.launch.runners.settings import Settings
from gatord_py.launch.targets.local import ThisMachine
from tests.support import GATORD, cli, report
from tests.synthetic import Client

INFERENCES = 10


MACHINE = ThisMachine()


@cache
def command_for(model):
    [job] = model_jobs(MACHINE, [ModelRequest(model, Settings(backends=("CpuRef",)), Feed(runs=INFERENCES))])
    return shlex.join(job.command.words)


def slowed(model, folder, percent, place="all"):
    return f"{slow_layer.variables(folder, percent, place)} {command_for(model)}"


def recorded(line, folder):
    cli("run", "--isolate", "-o", folder / "c", "--force", "sh", "-c", line)
    return folder / "c"


def large_convolutions(model, folder):
    """(place among the convolutions, name) of each that holds a tenth of the time."""
    layers = report(recorded(command_for(model), folder))["networks"][0]["layers"]
    convolutions = [layer for layer in layers if layer["op"] in ("Conv2D", "DepthwiseConv2D")]
    return [(place, layer["name"]) for place, layer in enumerate(convolutions) if layer["share"] >= 0.1]


def compare(base, new):
    result = cli("compare", "--exec", "--isolate", "--format", "json", base, new, status=None)
    return result.returncode, json.loads(result.stdout)["networks"][0]


def by_turns(models, trials, folder):
    victims = [(model, *each) for model in models for each in large_convolutions(model, folder)]
    statuses, named, runs = Counter(), 0, Counter()
    for trial in range(trials):
        same = command_for(models[trial % len(models)])
        status, network = compare(same, same)
        statuses[status] += 1
        runs[network["new_runs"]] += 1

        model, place, name = victims[trial % len(victims)]
        status, network = compare(command_for(model), slowed(model, folder, 25, place))
        named += status == 1 and any(each["name"] == name and each["fails"] for each in network["layers"])
        runs[network["new_runs"]] += 1
        print(f"trial {trial + 1}: statuses so far {dict(statuses)}, named {named}", file=sys.stderr)
    wrong = f"{statuses[1]} of {trials} slower, {statuses[3]} cannot tell"
    show("--exec, a program against itself", wrong, "2 in 40", 20 * (statuses[1] + statuses[3]) <= trials)
    show("--exec, a large layer 25% slower", f"named in {named} of {trials}", "36 in 40", named >= 0.9 * trials)
    show("runs a side that counted", ", ".join(f"{each} in {count} trials" for each, count in sorted(runs.items())))


def lone_runs(models, trials, folder):
    same, doubled = Counter(), Counter()
    for trial in range(trials):
        model = models[trial % len(models)]
        lines = command_for(model), command_for(model), slowed(model, folder, 110)
        base, again, slow = (gatord_py.open(recorded(line, folder)) for line in lines)
        same[base.compare(again).status] += 1
        doubled[again.compare(slow).status] += 1
    outcome = "{} of {} slower, {} cannot tell".format
    show(
        "one run a side, a program against itself", outcome(same[1], trials, same[3]), "2 in 40", 20 * same[1] <= trials
    )
    show("one run a side, every convolution 110% slower", outcome(doubled[1], trials, doubled[3]))


def growth(_models, _trials, folder):
    """Each network has changed, so none pairs by its names alone."""
    for count in (400, 4000):
        for side in ("base", "new"):
            client = Client()
            for number in range(count):
                loaded = client.load(["in", f"a{number}", f"b{number}", side, "out"])
                for _ in range(3):
                    client.infer(loaded, [1000] * 5)
            (folder / side).write_bytes(bytes(client))
        cost = cost_of(GATORD, "compare", folder / "base", folder / "new", repeats=1)
        show(f"compare of {count:,} networks", f"{cost.cpu:.2f} s of CPU, {cost.megabytes:.0f} MB")


def main():
    parts = {"growth": growth, "lone": lone_runs, "exec": by_turns}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("models", nargs="+", type=lambda text: Path(text).resolve())
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    with MACHINE, tempfile.TemporaryDirectory() as folder:
        slow_layer.build(folder)
        for name in [options.only] if options.only else parts:
            parts[name](options.models, options.trials, Path(folder))


if __name__ == "__main__":
    main()
