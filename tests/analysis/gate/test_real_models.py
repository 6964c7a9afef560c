"""`compare` on what real Arm builds and the real TFLite delegate sent."""

import pytest

import gatord_py
from gatord_py.views.documents.verdicts import comparison_document, headline
from tests.support import DATA

KWS = [
    "kws-23.08.bin",
    "delegate/kws.bin",
    "arm/kws-cpuref-arm64-23.08.bin",
    "arm/kws-cpuacc-arm64-23.08.bin",
    "arm/kws-cpuacc-arm64-20.08.bin",
]


def compared(base, new):
    return gatord_py.open(DATA / base).compare(gatord_py.open(DATA / new))


def operator_number(name):
    """The last number in any front end's name for a layer."""
    return [part for part in name.replace("-", ":").split(":") if part.isdigit()][-1]


@pytest.mark.parametrize("new", KWS)
@pytest.mark.parametrize("base", KWS)
def test_one_model_matches_itself_operator_by_operator(base, new):
    (network,) = compared(base, new).networks
    convolutions = [layer for layer in network.layers if "Conv" in layer.name and ":RELU" not in layer.name[-5:]]
    assert sorted(int(operator_number(layer.name)) for layer in convolutions) == list(range(9))
    for layer in convolutions:
        assert {operator_number(name) for name in (*layer.base_parts, *layer.parts)} == {operator_number(layer.name)}
        assert layer.base_parts and layer.parts


def test_a_fused_layer_is_set_against_the_sum_of_its_parts():
    base = "arm/kws-cpuref-arm64-23.08.bin"
    comparison = compared(base, "arm/kws-cpuacc-arm64-23.08.bin")
    (layer,) = [each for each in comparison.networks[0].layers if each.label == "Conv2D:0:4 +RELU"]
    medians = {row.name: row.median_ns for row in gatord_py.open(DATA / base).report().networks[0].layers}
    assert layer.base_ns == medians["Conv2D:0:4"] + medians["Conv2D:0:4:RELU"]
    moves = [each.text for each in comparison_document(comparison) if "moved from" in getattr(each, "text", "")]
    assert len(moves) == 1 and moves[0].endswith("layers moved from CpuRef to CpuAcc.")


@pytest.mark.parametrize("step", [1, -1])
def test_a_reduction_that_was_split_is_still_one_operator(step):
    (network,) = compared(*["arm/mixed-cpuref-arm64-23.08.bin", "arm/mixed-fallback-arm64-23.08.bin"][::step]).networks
    parts = [[each.base_parts, each.parts][::step] for each in network.layers]
    assert [["Reduce:0:10"], ["reduce_layer_0", "reduce_layer_1"]] in parts
    assert all(each.label.startswith("copy") for each in network.layers if each.verdict in ("added", "removed"))


def test_different_models_are_compared_by_latency_alone():
    comparison = compared("kws-23.08.bin", "resnet-20.08.bin")
    assert (comparison.status, comparison.networks[0].layers) == (1, [])
    assert any("different models" in getattr(each, "text", "") for each in comparison_document(comparison))


@pytest.mark.parametrize(("new", "figure"), [("split", "inference"), ("tail", "cycle")])
def test_work_that_left_arm_nn_fails_for_that_reason(new, figure):
    comparison = compared("delegate/whole-x5", f"delegate/{new}-x5")
    assert comparison.status == 1 and "outside Arm NN" in headline(comparison)
    change = getattr(comparison.networks[0], figure)
    invokes = [float(line.split("ms=")[1]) * 1e6 for line in (DATA / f"delegate/{new}-x5.txt").read_text().splitlines()]
    assert change.fails and min(invokes) < change.new_ns < max(invokes)


@pytest.mark.parametrize("base", ["split", "tail"])
def test_work_that_came_back_is_faster(base):
    assert compared(f"delegate/{base}-x5", "delegate/whole-x5").verdict == "faster"


@pytest.mark.parametrize("new", ["split", "tail"])
def test_one_run_a_side_is_enough_to_see_work_leave(new):
    assert compared("delegate/whole-x5/stream-0001.bin", f"delegate/{new}.bin").status == 1


def test_noisy_runs_of_one_program_never_fail_against_each_other():
    lone = [f"delegate/whole-x5/stream-000{number}.bin" for number in range(1, 6)]
    assert 1 not in [compared(base, new).status for base in lone for new in lone]


@pytest.mark.parametrize(("base", "new"), [("split", "tail"), ("tail", "split")])
def test_slow_work_that_only_changed_places_is_neither_faster_nor_slower(base, new):
    assert compared(f"delegate/{base}-x5", f"delegate/{new}-x5").verdict == "cannot tell"
