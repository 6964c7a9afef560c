"""python -m benchmarks.findings [--runs N]: how many findings name a cause that is not the one that was made.

Ten models run on real Arm NN's CpuRef, alone and then beside a busy loop on the same core. The models are made so that
only their sizes make a layer slow, and the loop is the only disturbance.
"""

import argparse
import os
import subprocess
from contextlib import ExitStack

import gatord_py
from benchmarks.measure import show, workplace
from tests.support import GATORD
from tests.tiny_model import Graph

INFERENCES = 100  # the fewest in which a tail is looked for
ON_ONE_CORE = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]


def chain(size, *channels, kernel=(3, 3)):
    """Convolutions; None is a depthwise one."""
    graph = Graph([1, size, size, 4])
    for each in channels:
        graph.conv(each, kernel, activation="RELU")
    return graph


def dense(*units):
    graph = Graph([1, 64])
    for each in units:
        graph.dense(each)
    return graph


def classifier():
    graph = chain(12, 8, 8)
    graph.classifier(10, "weights")
    return graph


def models():
    return [
        chain(8, 4, 4, 4, 4, 4, 4), chain(8, 4, 4, 32, 32, 4), chain(24, 4, 8), chain(4, *[4] * 30),
        chain(16, 16, None, 16, None), chain(16, 16, 64, 4, kernel=(1, 1)), dense(64, 1024, 512, 10),
        dense(*[128] * 8), classifier(), chain(8, 8, 8, kernel=(5, 5)),
    ]  # fmt: skip


def is_true(finding, network, beside_rival):
    if finding.kind in ("reference_backend", "warmup"):
        return True
    if finding.kind in ("hotspots", "hot_operators", "big"):
        macs = {row.index: (row.facts and row.facts.macs) or 0 for row in network.layers}
        return sum(macs[index] for index in finding.layers) >= max(macs.values())
    return beside_rival and "preempted" in (finding.kind, finding.evidence.get("cause"))


def measure(runs, beside_rival):
    """The number of findings, and the wrong ones."""
    count, wrong = 0, []
    for number, graph in enumerate(models()):
        model = graph.save(f"model-{number}.tflite")
        options = ["-o", "out", "--force", "--repeat", str(runs), "--runs", str(INFERENCES), "--runner", "pyarmnn"]
        subprocess.run([GATORD, "run", *options, "--cores", ON_ONE_CORE[-1], model], capture_output=True, check=True)
        for (network,) in (stream.networks for stream in gatord_py.open("out").report().streams):
            count += len(network.findings)
            wrong += [f"{model}: {each.text}" for each in network.findings if not is_true(each, network, beside_rival)]
    return count, wrong


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2, help="of each model")
    runs = parser.parse_args().runs
    with workplace(), ExitStack() as stack:
        count, quiet = measure(runs, beside_rival=False)
        show("wrong findings, quiet", f"{len(quiet)} of {count}", "0", not quiet)
        rival = stack.enter_context(subprocess.Popen([*ON_ONE_CORE, "sh", "-c", "while :; do :; done"]))
        stack.callback(rival.kill)
        count, busy = measure(runs, beside_rival=True)
        show("wrong findings, beside a rival", f"{len(busy)} of {count}", "1 in 50", len(busy) <= count / 50)
    print("", *quiet, *busy, sep="\n")
