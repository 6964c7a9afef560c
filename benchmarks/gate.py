"""How often `compare --exec` is wrong on real Arm NN, at its default settings.

Usage: python -m benchmarks.gate MODEL.tflite...
"""

import json
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support import EXAMPLES, cli, report

TRIALS = 40
INFERENCES = 10


def command_for(model):
    return shlex.join(["/usr/bin/python3", str(EXAMPLES / "run_tflite.py"), str(model), "--runs", str(INFERENCES)])


def large_convolutions(model, folder):
    """(place among the convolutions, name) of each that holds a tenth of the time."""
    cli("run", "--isolate", "-o", folder, "--force", "sh", "-c", command_for(model))
    convolutions = [layer for layer in report(folder)["networks"][0]["layers"] if layer["op"] == "Conv2D"]
    return [(place, layer["name"]) for place, layer in enumerate(convolutions) if layer["share"] >= 0.1]


def compare(base, new):
    result = cli("compare", "--exec", "--isolate", "--format", "json", base, new, status=None)
    return result.returncode, json.loads(result.stdout)["networks"][0]


def main(models):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "slow_layer.so")
        subprocess.run(
            ["g++", "-O2", "-shared", "-fPIC", Path(__file__).with_name("slow_layer.cpp"), "-o", library], check=True
        )
        victims = [(model, *each) for model in models for each in large_convolutions(model, Path(folder, "c"))]
        statuses, named, runs = Counter(), 0, Counter()
        for trial in range(TRIALS):
            same = command_for(models[trial % len(models)])
            status, network = compare(same, same)
            statuses[status] += 1
            runs[network["new_runs"]] += 1

            model, place, name = victims[trial % len(victims)]
            slowed = f"LD_PRELOAD={library} SLOW_CONVOLUTION={place} {command_for(model)}"
            status, network = compare(command_for(model), slowed)
            named += status == 1 and any(
                (each["name"], each["verdict"]) == (name, "slower") for each in network["layers"]
            )
            runs[network["new_runs"]] += 1
            print(f"trial {trial + 1}: statuses so far {dict(statuses)}, named {named}", file=sys.stderr)
    print(
        f"compared with itself: {statuses[1]} of {TRIALS} slower, {statuses[3]} cannot tell (target: at most 2 in all)"
    )
    print(
        f"a large layer made 25% slower: named in {named} of {TRIALS} (target: at least 36), of {len(victims)} layers"
    )
    print("runs a side:", ", ".join(f"{count} times {each}" for each, count in sorted(runs.items())))


if __name__ == "__main__":
    main([Path(each).resolve() for each in sys.argv[1:]] or sys.exit(__doc__))
