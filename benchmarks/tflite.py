"""python -m benchmarks.tflite [MODEL...]: what timing TFLite's nodes costs, and how well invokes are timed."""

import shutil
import sys
from pathlib import Path
from statistics import median

import gatord_py
from benchmarks.measure import REPEATS, show, workplace
from tests.delegate.support import ARMNN, ONE_LINE, alone, own_results, record
from tests.tiny_model import Graph

RUNS = 300
WAYS = {
    "Arm NN's delegate": ("tflite", ARMNN, []),
    "LiteRT": ("litert", [], ONE_LINE),
    "LiteRT with XNNPACK": ("litert", ["--xnnpack"], ONE_LINE),
}


def chain():
    graph = Graph([1, 256])
    for _ in range(100):
        graph.dense(256)
    return graph.save("100-dense-layers.tflite")


def times(results):
    return [took for took, _ in results[0][1:]]


def measure(model, way):
    on, how, line = WAYS[way]
    arguments, plain, recorded, missed, allowed = (model, "--runs", RUNS, *how), [], [], [], []
    for _ in range(REPEATS):
        plain.append(median(times(alone(*arguments, on=on))))
        shutil.rmtree("capture", ignore_errors=True)
        record(*arguments, *line, on=on)
        own = times(own_results())
        recorded.append(median(own))
        subgraphs = [network for network in gatord_py.open("capture").networks if network.subgraph]
        invokes = max((each.inferences["duration"] for each in subgraphs), key=sum)[1:].tolist()
        missed += [took - timed for took, timed in zip(own, invokes, strict=True)]
        allowed += [max(0.02 * took, 20_000) for took in own]
    work, added = f"{model.name}, {way}", median(recorded) - median(plain)
    show(f"{work}: an invoke, against that alone", f"{median(recorded) / median(plain):.3f} ({added / 1000:+.0f} µs)")
    within = sum(each <= most for each, most in zip(missed, allowed, strict=True)) / len(missed)
    measured = f"{median(missed) / 1000:.1f} µs; {within:.0%} within the target"
    show(f"{work}: the stopwatch less the rows", measured, "2% or 20 µs", median(missed) <= median(allowed))


if __name__ == "__main__":
    models = [Path(each).resolve() for each in sys.argv[1:]]
    with workplace():
        for each in models or [chain()]:
            for name in WAYS:
                measure(each, name)
