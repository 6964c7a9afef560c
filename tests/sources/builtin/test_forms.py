"""The built-in profiler's output, in each form that people have it."""

import json
import re
from pathlib import Path

import pytest

from gatord_py.errors import CaptureError
from gatord_py.model import UNATTRIBUTED
from tests.sources.builtin.printed import kernel_runs, model, on_gpu, plain_reading, printed
from tests.support import DATA

RECORDED = sorted((DATA / "builtin").glob("*.json"))
KWS = (DATA / "builtin" / "kws-cpuacc-arm64-20.08.json").read_bytes()


def figures(text):
    (network,) = model(text).networks
    kernels = kernel_runs(network)
    return (
        network.inferences["duration"].tolist(),
        network.executions["duration"].tolist(),
        [
            (row, network.spans.texts[name], ns)
            for row, name, ns in zip(*(kernels[c].tolist() for c in ("execution", "name", "duration")), strict=True)
        ],
    )


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
def test_times_equal_a_plain_reading(path):
    workloads = plain_reading(path.read_bytes())
    latencies, durations, kernels = figures(path.read_bytes())
    order = [(inference, each) for inference in range(len(latencies)) for each in workloads]
    assert durations == [wall[inference] for inference, (_, wall, _) in order]
    assert kernels == [
        (row, name, times[inference])
        for row, (inference, (_, _, of_workload)) in enumerate(order)
        for name, times in of_workload
        if times[inference]
    ]


@pytest.mark.parametrize(
    "changed",
    [
        b'Info: ArmNN v25.0.0 {"x"}\n' + b"0.5 " * 50_000 + b"\n" + KWS + b"output: 0.1 }\nInfo: Shutdown time: 3 ms\n",
        KWS.replace(b'\t\t\t"Execute_#4"', b'Warning: a line from another thread {\n\t\t\t"Execute_#4"'),
        b"\xef\xbb\xbf" + KWS.replace(b"\n", b"\r\n"),
        json.dumps(json.loads(KWS), separators=(",", ":"), sort_keys=True).encode(),
        KWS.replace(b'"unit": "us"', b'"unit": "us", "vendor-core": 2'),
        KWS + KWS,
        KWS.rstrip(b"}\n\t"),
    ],
    ids=[
        "log around",
        "log within",
        "windows",
        "minified and sorted",
        "a vendor's keys",
        "printed twice",
        "last braces lost",
    ],
)
def test_the_same_figures_however_it_was_saved(changed):
    expected = figures(KWS)
    assert figures(changed)[0] == expected[0] and sorted(figures(changed)[2]) == sorted(expected[2])
    assert figures(changed)[1][:23] == expected[1][:23]


def test_a_name_may_hold_anything():
    text = printed([("NAME_NeonSoftmaxWorkload_Execute", [9.0], {"NeonKernelTimer/0: KERNEL": [7.0]})])
    (network,) = model(text.replace(b"NAME", b'a "b" \\ {c}').replace(b"KERNEL", b'\x90"}\n\xffU')).networks
    assert (network.layers[0].name, network.layers[0].backend) == ('a "b" \\ {c}', "CpuAcc")
    assert network.spans.texts == ['\ufffd"}\n\ufffdU'] and network.spans.table["duration"].tolist() == [7000]


def test_2019_repeats_its_keys_and_has_no_starts():
    def event(label, values, *children):
        return f'"{label}": {{\n"raw": [\n{values}\n],\n"unit": "us"{"".join(f",{each}" for each in children)}\n}}'

    def conv(values, kernel):
        return event("NeonConvolution2dWorkload_Execute", values, event("NeonKernelTimer/0: NEIm2ColKernel", kernel))

    layers = event("layer_measurements", "95, 65", conv("30, 20", "3, 2"), conv("60, 40", "6, 4"))
    text = ('{"ArmNN": {' + event("inference_measurements", "100, 70", layers) + "}}").encode()
    kernels = [(row, "NEIm2ColKernel", ns) for row, ns in enumerate([3000, 6000, 2000, 4000])]
    assert figures(text) == ([100_000, 70_000], [30_000, 60_000, 20_000, 40_000], kernels)
    assert model(text).networks[0].executions["start"].tolist() == [0, 30_000, 100_000, 120_000]


def test_negative_starts():
    text = printed([("RefAdditionWorkload_Execute", [10.0, 20.0], {})], starts=[-9e9, -9e9 + 500])
    assert model(text).networks[0].inferences["start"].tolist() == [0, 500_000]


def test_a_32_bit_clock_that_wraps():
    """The application measured a median of 2,659.489 ms. The file gives the first inference -1,665.519 ms."""
    (network,) = model(Path(__file__).with_name("kws-armhf-20.08.json").read_bytes()).networks
    assert sorted(network.inferences["duration"].tolist())[1] == pytest.approx(2_659_489_000, rel=1e-4)
    assert network.inferences["duration"][0] == 2**32 - 1_665_519_311
    ends = network.executions["start"] + network.executions["duration"]
    assert (network.executions["start"][1:] >= ends[:-1]).all()


def test_values_filed_by_position_after_a_kernel_that_ran_once():
    kernels = {"NeonKernelTimer/0: once": [1.0], "NeonKernelTimer/1: always": [2.0]}
    document = json.loads(printed([("NeonConvolution2dWorkload_Execute", [9.0, 8.0], kernels)], starts=[100.0, 200.0]))
    event = document["ArmNN"]["inference_measurements_#1"]["Execute_#2"]["NeonConvolution2dWorkload_Execute_#3"]
    lists = [each["raw"] for each in event.values() if each != "Event"]
    for values, later in zip(lists, [[3.0], [8.0], [200.0], [208.0], []], strict=True):
        values[1:] = later
    _, durations, found = figures(json.dumps(document).encode())
    assert (durations, found) == ([9000, 8000], [(0, "once", 1000), (0, "always", 2000), (1, "always", 3000)])


def test_a_file_cut_anywhere_keeps_its_latencies_and_whole_workloads():
    latencies, durations, _ = figures(KWS)
    for size in range(KWS.index(b"PrepareInputs"), KWS.index(b"NeonSoftmax"), 1013):
        (stream,) = model(KWS[:size]).streams
        (network,) = stream.networks
        kept = len(network.layers)
        assert "cut short" in stream.error and network.inferences["duration"].tolist() == latencies
        assert network.executions["duration"][:kept].tolist() == durations[:kept]
        assert network.executions["layer"][kept] == UNATTRIBUTED and network.inferences["unattributed"].all()


def test_a_vendors_workloads_and_a_profile_for_each_network():
    npu = printed([("VsiNpuWorkload_Execute", [50.0, 40.0], {})], starts=[0.0, 200.0])
    tail = printed([("NeonSoftmaxWorkload_Execute", [5.0, 4.0], {})], starts=[100.0, 300.0])
    later_run = printed([("VsiNpuWorkload_Execute", [51.0, 41.0], {})], starts=[9000.0, 9200.0])
    streams = model(npu + tail + later_run).streams
    names = [[network.layers[0].name for network in stream.networks] for stream in streams]
    assert names == [["VsiNpuWorkload#0", "NeonSoftmaxWorkload#0"], ["VsiNpuWorkload#0"]]


def test_set_up_times_come_from_the_log_or_the_tree():
    log = (
        b"Info: Network parsing time: 75.82 ms\nInfo: Optimization time: 6.14 ms\nInfo: Network loading time: 67.5 ms\n"
    )
    assert model(log + KWS).networks[0].builtin.setup_ns == {
        "parse": 75_820_000,
        "optimise": 6_140_000,
        "load": 67_500_000,
    }
    (network,) = model((DATA / "builtin" / "mixed-fallback-arm64-23.08.json").read_bytes()).networks
    assert network.builtin.setup_ns == {"optimise": 820_766_510, "load": 624_568_469}


def test_details_give_facts_with_no_model():
    (network,) = model((DATA / "builtin" / "kws-cpuacc-details-arm64-23.08.json").read_bytes()).networks
    facts = [layer.facts for layer in network.layers if layer.facts]
    assert sum(each.macs or 0 for each in facts) == 2_656_768
    first = facts[0]
    assert (first.input_shapes, first.kernel, first.stride, first.dtype) == ([[1, 49, 10, 1]], [10, 4], [2, 2], "int8")


def test_gpu_layers_last_as_long_as_their_kernels_and_the_wait_is_not_counted_again():
    (network,) = model(on_gpu()).networks
    assert network.executions["duration"].tolist() == [20_000, 4_000_000, 6_000_000, 50_000]
    assert (network.executions["start"] - network.inferences["start"][0]).tolist() == [0, 20_000, 4_020_000, 10_020_000]
    kernels = kernel_runs(network)
    assert network.inferences["between"].tolist() == [5000]
    assert (kernels["start"] - network.executions["start"][kernels["execution"]]).tolist() == [0, 3_000_000, 0]
    assert [layer.timed_by_kernels for layer in network.layers] == [False, True, True, False]
    assert network.spans.texts == ["gemm0", "gemm1", "pool0"]
    assert [layer.name for layer in network.layers[::3]] == ["Input#0", "Output#3"]


def test_gpu_timers_that_are_off_leave_the_enqueues():
    (network,) = model(on_gpu([0.0], [0.0])).networks
    assert network.builtin.gpu_timers_off and not any(layer.timed_by_kernels for layer in network.layers)
    assert network.executions["duration"].tolist() == [20_000, 100_000, 100_000, 50_000]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (b"nan", "no time"),
        (b"1e300", "no time"),
        (b"x", "not all numbers"),
        (b"1e12", "the limit"),
        (b"1, 2", "7 times for 6"),
    ],
)
def test_values_that_are_no_times_are_named(value, message):
    with pytest.raises(CaptureError, match=message):
        model(re.sub(rb"10678\.344000", value, KWS))
