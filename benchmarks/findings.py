"""python -m benchmarks.findings [--runs N]: how many findings name a cause that is not the one that was made.

Ten models run on real Arm NN's CpuRef, alone and then beside a busy loop on the same core. The models are made so that
only their sizes make a layer slow. Then all is done again with one convolution made slower from half-way through.

A core can also change speed by itself, as a virtual one often does. So the program times a fixed loop before each
inference. A run is quiet if that loop kept its speed, and in any run a finding of a change that blames no layer is true
only if the loop changed with it.
"""

import argparse
import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gatord_py
from benchmarks import slow_layer
from benchmarks.measure import show, workplace
from tests.support import GATORD
from tests.tiny_model import Graph

HERE = Path(__file__).absolute().parent
INFERENCES = 100  # the fewest in which a tail is looked for
ON_ONE_CORE = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
STEADY = 1.1  # the loop's slowest stretch over its quickest. No smaller step is reported
SLOWING = slow_layer.variables(".", percent=200, place=1, after=INFERENCES // 2)
CHANGES = ("step", "drift", "two_speeds")


class Run(NamedTuple):
    findings: int
    wrong: list[str]
    is_steady: bool
    slowed_share: float  # of an inference, before the layer was slowed
    names_slowed: bool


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


def loop_changed_too(finding, inferences, loop_ns):
    """Whether the fixed loop was slower just where the finding's slower inferences were, by a third as much or more."""
    evidence = finding.evidence
    low, high = sorted(evidence[key] for key in ("before_ns", "after_ns", "fast_ns", "slow_ns") if key in evidence)
    latencies = inferences["cpu" if evidence.get("without_waits") else "duration"][:]
    at_low, at_high = (np.median(loop_ns[abs(latencies - level) < (high - low) / 2]) for level in (low, high))
    return at_high / at_low >= (high / low) ** (1 / 3)


def is_true(finding, network, inferences, loop_ns, slowed, beside_rival):
    if finding.kind in ("reference_backend", "warmup"):
        return True
    if finding.kind in ("hotspots", "hot_operators", "big"):
        macs = {row.index: (row.facts and row.facts.macs) or 0 for row in network.layers}
        assert any(macs.values()), "the model's file was not read"
        return sum(macs[index] for index in finding.layers) >= max(macs.values()) or slowed in finding.layers
    if finding.layers:
        return list(finding.layers) == [slowed]
    cause = finding.evidence.get("cause")
    if finding.kind in CHANGES and not cause and not finding.evidence["layers"]:
        return loop_changed_too(finding, inferences, loop_ns)
    # The rival is there from the start, so it makes no lasting change.
    return beside_rival and "preempted" in (finding.kind, cause) and finding.kind not in ("step", "drift")


def judged(model, stream, report, loop_ns, with_slowing, beside_rival):
    (network,), inferences = report.networks, stream.networks[0].inferences
    convolutions = sorted(row.index for row in network.layers if "Conv" in row.name and "RELU" not in row.name)
    slowed = convolutions[1] if with_slowing and convolutions else None
    executions = stream.networks[0].executions
    early = {name: executions[name][: len(executions) // 2] for name in ("layer", "duration")}
    stretches = np.median(loop_ns.reshape(-1, 5), axis=1)
    return Run(
        findings=len(network.findings),
        wrong=[
            f"{model}: {each.text}"
            for each in network.findings
            if not is_true(each, network, inferences, loop_ns, slowed, beside_rival)
        ],
        is_steady=stretches.max() <= STEADY * stretches.min(),
        slowed_share=early["duration"][early["layer"] == slowed].sum() / early["duration"].sum(),
        names_slowed=any(each.kind in CHANGES and slowed in each.layers for each in network.findings),
    )


def measure(runs, with_slowing, beside_rival):
    for number, graph in enumerate(models()):
        model = graph.save(f"model-{number}.tflite")
        line = f"{SLOWING if with_slowing else ''} exec /usr/bin/python3 {HERE}/findings_app.py {model} {INFERENCES}"
        command = [GATORD, "run", "-o", "out", "--force", "--repeat", str(runs), "--", *ON_ONE_CORE, "sh", "-c", line]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        loops = [np.array(json.loads(each)["loop_ns"]) for each in output.splitlines() if each.startswith('{"')]
        capture = gatord_py.open("out")
        for stream, report, loop_ns in zip(capture.streams, capture.report().streams, loops, strict=True):
            yield judged(model, stream, report, loop_ns, with_slowing, beside_rival)


def show_wrong(what, runs, one_in=None):
    """With no `one_in`, none may be wrong."""
    count, wrong = sum(each.findings for each in runs), sum(len(each.wrong) for each in runs)
    met = bool(count) and wrong <= (count / one_in if one_in else 0)
    show(f"wrong findings, {what}", f"{wrong} of {count}, in {len(runs)} runs", f"1 in {one_in}" if one_in else 0, met)


def show_named(what, runs):
    named = [each.names_slowed for each in runs if each.slowed_share >= 0.1]
    show(f"a slowed layer that had a tenth of the time is named, {what}", f"{sum(named)} of {len(named)} runs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=6, help="of each model in each setting")
    runs = parser.parse_args().runs
    with workplace(), ExitStack() as stack:
        slow_layer.build(".")
        alone, alone_slowed = (list(measure(runs, slowing, beside_rival=False)) for slowing in (False, True))
        show_wrong("quiet", [each for each in alone + alone_slowed if each.is_steady])
        show_wrong("alone on an unsteady core", [each for each in alone + alone_slowed if not each.is_steady], 50)
        show_named("alone", alone_slowed)
        rival = stack.enter_context(subprocess.Popen([*ON_ONE_CORE, "sh", "-c", "while :; do :; done"]))
        stack.callback(rival.kill)
        busy, busy_slowed = (list(measure(runs, slowing, beside_rival=True)) for slowing in (False, True))
        show_wrong("beside a rival", busy + busy_slowed, 50)
        show_named("beside a rival", busy_slowed)
    print("", *(text for each in alone + alone_slowed + busy + busy_slowed for text in each.wrong), sep="\n")
