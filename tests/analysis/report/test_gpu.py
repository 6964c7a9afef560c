"""Real GpuAcc streams, of a model with 9 layers that compute, 7 constants, an input `t0` and an output `t19`."""

import json

import pytest

import gatord_py
from tests.measured import GPU_KERNEL, MeasuredClient
from tests.support import DATA

GPU = DATA / "gpu"


def reported(name, kernels=False):
    capture = gatord_py.open(GPU / f"{name}.bin")
    if kernels:
        capture.join(kernels=GPU / f"{name}.json")
    (network,) = capture.report().networks
    return network, {finding.kind: finding for finding in network.findings}


def test_without_kernels_the_wait_is_ranked_and_only_working_layers_are_counted():
    network, findings = reported("whole-plain")
    assert [row.name for row in network.rows[:2]] == ["t19", "t0"]
    assert findings["gpu_enqueue"].text.startswith("9 layers ran on GpuAcc")
    assert "69% that is spent waiting for it: t19 (57%)" in findings["gpu_enqueue"].text
    assert "hotspots" not in findings


def test_with_kernels_the_queue_is_not_called_instrumentation():
    network, findings = reported("whole-timers", kernels=True)
    assert "gpu_enqueue" not in findings and not any(row.enqueue_only for row in network.rows)
    assert "--kernels" not in json.dumps([finding.text for finding in network.findings])
    assert [layer["name"] for layer in findings["gpu_waits"].evidence["layers"]] == ["t0", "t19"]
    assert findings["gpu_waits"].evidence["kernels_share"] == pytest.approx(0.12, abs=0.01)
    assert "GPU's queue" in network.notes[0] and "instrumentation" not in network.notes[0]


def test_a_profile_without_timers_is_not_asked_for_again():
    _, findings = reported("whole-no-timers", kernels=True)
    assert "--kernels" not in findings["gpu_enqueue"].text and "gpu_timers_off" in findings


def test_inferences_that_ended_before_the_gpu_did_are_counted(tmp_path):
    client = MeasuredClient()
    loaded = client.load(["in", "Conv2D:0:0", "out"], ["GpuAcc"] * 3)
    for number in range(10):
        client.measure(loaded, [100, 30, 5000], [] if number in (4, 7) else [(GPU_KERNEL, 1, "gemm", 150, 4800)])
    (tmp_path / "stream.bin").write_bytes(bytes(client))
    (network,) = gatord_py.open(tmp_path / "stream.bin").report().networks
    assert [each.evidence for each in network.findings if each.kind == "gpu_untimed"] == [{"inferences": 2}]
