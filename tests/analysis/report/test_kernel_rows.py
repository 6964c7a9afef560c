from collections import Counter
from pathlib import Path

import pytest

import gatord_py
from tests.sources.builtin.printed import on_gpu, plain_reading
from tests.support import DATA

NAME = "mixed-fallback-arm64-23.08"
PROFILE = DATA / "builtin" / f"{NAME}.json"


@pytest.fixture(params=["alone", "joined"])
def capture(request):
    if request.param == "alone":
        return gatord_py.open(PROFILE)
    return gatord_py.open(DATA / "arm" / f"{NAME}.bin").join(kernels=PROFILE)


def test_each_layer_has_its_kernels(capture):
    layers = capture.report(warmup=0).to_dict()["networks"][0]["layers"]
    found = [{each["name"]: (each["count"], each["total_ns"]) for each in layer["kernels"]} for layer in layers]
    assert found == [
        {name: (sum(map(bool, times)), sum(times)) for name, times in kernels}
        for _, _, kernels in plain_reading(PROFILE.read_bytes())
    ]


def test_kernels_are_ranked_and_nothing_is_counted_twice(capture):
    totals = Counter()
    for _, _, kernels in plain_reading(PROFILE.read_bytes()):
        for name, times in kernels:
            totals[name] += sum(times[1:])
    (network,) = capture.report(by="kernel", top=0).networks
    assert [(row.name, row.total_ns) for row in network.rows if row.name[0] != "("] == (+totals).most_common()
    assert sum(row.total_ns for row in network.rows) == network.inferences.total_ns
    assert (
        sum(row.total_ns for row in capture.report(by="kernel", top=2).networks[0].rows) == network.inferences.total_ns
    )


def test_only_the_chosen_layers_kernels(capture):
    (network,) = capture.report(by="kernel", layer="Softmax*").networks
    assert [row.name for row in network.rows if row.name[0] != "("] == ["CpuSoftmaxKernel/neon_fp32_softmax"]


def kinds(report):
    return {finding.kind: finding.text for finding in report.networks[0].findings}


def test_what_the_profiler_cost_is_said_only_where_a_stream_shows_it(capture):
    assert ("builtin_profiler" in kinds(capture.report())) == (capture.streams[0].metadata is not None)


def test_a_capture_with_no_kernels_says_how_to_get_them():
    capture = gatord_py.open(DATA / "arm" / f"{NAME}.bin")
    assert "--kernels" in kinds(capture.report(by="kernel"))["no_kernels"] and "no_kernels" not in kinds(
        capture.report()
    )


def test_a_profile_of_cpuacc_with_no_kernels_does_not_blame_the_backend():
    found = kinds(gatord_py.open(DATA / "cases/npu-a.json").report())["no_kernels"]
    assert "no kernel under any layer" in found and "Only the backends" not in found


def test_a_gpus_kernels_make_the_shares():
    Path("gpu.log").write_bytes(on_gpu(inferences=3))
    report = gatord_py.open("gpu.log").report()
    top = report.networks[0].rows[0]
    assert (top.name, top.enqueue_only, top.share) == ("ClPooling2dWorkload#2", False, pytest.approx(6000 / 10_075))
    assert "gpu_enqueue" not in kinds(report)


def test_gpu_timers_that_are_off_name_the_switch():
    Path("gpu.log").write_bytes(on_gpu([0.0], [0.0]))
    assert "m_EnableGpuProfiling" in kinds(gatord_py.open("gpu.log").report())["gpu_timers_off"]


def test_the_gate_blames_the_gpu_layer_and_not_the_copy_that_waits():
    for side, first in (("base", 3000.0), ("new", 9000.0)):
        Path(side).mkdir()
        for run in range(5):
            Path(side, f"{run}.log").write_bytes(on_gpu([first + 10 * run], [6000.0], inferences=6))
    comparison = gatord_py.open("base").compare(gatord_py.open("new")).to_dict()
    slower = [each["name"] for each in comparison["networks"][0]["layers"] if each["verdict"] == "slower"]
    assert slower == ["ClConvolution2dWorkload#1"]


@pytest.mark.parametrize("by", ["layer", "kernel"])
def test_a_network_with_inferences_and_no_known_layer(by):
    text = PROFILE.read_bytes()
    Path("cut.json").write_bytes(text[: text.index(b"PrepareInputs")])
    (network,) = gatord_py.open("cut.json").report(by=by).networks
    assert network.layers == [] and network.unattributed.share == 1


def test_the_delegate_s_printing_is_not_blamed_on_a_refused_operator():
    """Without the built-in profiler a frame takes 129 µs, and the refused operator 11 µs."""
    (frame,) = gatord_py.open(DATA / "delegate/printing.zip").report().frames
    findings = {finding.kind: finding for finding in frame.findings}
    assert findings["profiler_printing"].evidence["share"] > 0.99 and "outside" not in findings
    assert "at_stake_ns" not in findings["left_to_tflite"].evidence
