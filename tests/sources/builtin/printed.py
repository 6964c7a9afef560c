"""Text as Arm NN's built-in profiler prints it, for the forms of which there is no recording."""

import itertools
import json

from gatord_py.analysis.report.figures.groups import Load
from gatord_py.sources.builtin.profile import read_profiles
from gatord_py.sources.builtin.streams import model_of


def model(text):
    return model_of([("profile.json", profile) for profile in read_profiles(text)])


def printed(workloads, starts=(1000.0,), slack=5.0):
    """`workloads` are (label, wall clock times, {kernel: times}), in µs. They run back to back."""
    numbers = itertools.count(1)

    def event(label, start, wall, kernels=(), children=lambda: {}):
        number = next(numbers)
        stop = [a + b for a, b in zip(start, wall, strict=True)]
        times = dict(kernels) | {
            "Wall clock time": wall,
            "Wall clock time (Start)": start,
            "Wall clock time (Stop)": stop,
        }
        own = {
            f"{key}_#{number}": {"type": "Measurement", "raw": list(raw), "unit": "us"} for key, raw in times.items()
        }
        return {f"{label}_#{number}": {"type": "Event"} | own | children()}

    def each_workload():
        events, start = {}, starts
        for label, wall, kernels in workloads:
            events |= event(label, start, wall, kernels)
            start = [a + b for a, b in zip(start, wall, strict=True)]
        return events

    total = [sum(each) + slack for each in zip(*(wall for _, wall, _ in workloads), strict=True)]
    inference = event(
        "inference_measurements", starts, total, (), lambda: event("Execute", starts, total, (), each_workload)
    )
    return json.dumps({"ArmNN": inference}, indent="\t").encode()


def on_gpu(first=(3000.0, 1000.0), second=(6000.0,), inferences=1):
    """Two layers that take 100 µs to enqueue, and a copy that waits for their kernels and then works for 50 µs."""

    def kernels(name, times):
        return {f"OpenClKernelTimer/{n}: {name}{n} GWS[8,16,{n}]": [each] * inferences for n, each in enumerate(times)}

    wait = max(sum(first) + sum(second) - 200, 0)
    return printed(
        [
            ("CopyMemGeneric_Execute", [20.0] * inferences, {}),
            ("ClConvolution2dWorkload_Execute", [100.0] * inferences, kernels("gemm", first)),
            ("ClPooling2dWorkload_Execute", [100.0] * inferences, kernels("pool", second)),
            ("CopyMemGeneric_Execute", [wait + 50] * inferences, {}),
        ],
        [100_000.0 * (n + 1) for n in range(inferences)],
    )


def plain_reading(text):
    """Each workload's label, wall clock times and kernels, in ns, by way of the json module."""

    def part(tree, prefix):
        return next(value for key, value in tree.items() if key.startswith(prefix))

    def ns(measurement):
        return [round(value * 1000) for value in measurement["raw"]]

    execute = part(part(json.loads(text)["ArmNN"], "inference_measurements"), "Execute_")
    return [
        (
            label,
            ns(part(event, "Wall clock time_")),
            [(key.split(": ")[1].split("_#")[0], ns(each)) for key, each in event.items() if "KernelTimer" in key],
        )
        for label, event in execute.items()
        if "_Execute_#" in label
    ]


def kernel_runs(network):
    """The columns of all its kernels, with `execution` as a row of its executions."""
    return Load(None, network, 0, len(network.inferences)).spans("kernel")
