"""No finding is made that the machine, the warm-up or chance could explain, and the one worth most comes first."""

from pathlib import Path

import numpy as np
import pytest

import gatord_py
from gatord_py.analysis.report.figures.groups import groups_of
from gatord_py.analysis.report.machine.waits import waits
from gatord_py.analysis.report.query import Query
from tests.analysis.report.support import ran
from tests.measured import MeasuredClient
from tests.support import DATA, cli, opened, words

CASES = DATA / "cases"
MS = 10**6


def findings(capture, **options):
    return {finding.kind: finding for finding in capture.report(**options).workloads[0].findings}


def of_case(name, **options):
    return findings(gatord_py.open(CASES / name), **options)


def test_a_layer_beside_a_busy_loop_is_not_inefficient():
    assert list(of_case("busy-a.zip")) == ["preempted", "hotspots", "reference_backend"]


def test_the_waits_of_other_threads_do_not_hide_a_step():
    capture = gatord_py.open(CASES / "wait-a.zip")
    found = findings(capture)
    assert "preempted" not in found
    assert [layer["name"] for layer in found["step"].evidence["layers"]] == ["Conv2D:0:0"]
    (load,) = groups_of(capture.streams, Query())[0].loads
    assert waits(load).sum() / load.inferences("duration").sum() == pytest.approx(0.02, abs=0.015)


def test_a_lone_inference_is_called_a_warm_up_and_gets_no_advice():
    assert list(of_case("once-a.zip")) == ["only_warmup"]
    assert not {"only_warmup", "big", "inefficient"} & set(of_case("once-a.zip", warmup=0))


def test_one_long_pause_is_not_given_as_the_typical_share():
    text = of_case("share-a.json")["outside"].text
    assert "usually 20.0 µs, which is 1% of a frame" in text and "40.0 ms" in text and "refused" not in text


def test_a_layer_that_left_the_npu_is_a_fallback():
    first, *_ = of_case("npu-a.json").values()
    assert first.kind == "fallback" and "from EthosNAcc to CpuAcc, and takes 64%" in first.text


@pytest.mark.parametrize(
    ("switches", "faults", "cause"),
    [((0, 3), (0, 0), "preempted"), ((1, 0), (0, 0), None), ((0, 0), (20_000, 0), "page_faults")],
)
def test_a_slow_inference_has_its_own_cause_with_no_sample_of_the_machine(switches, faults, cause):
    client = MeasuredClient()
    loaded = client.load(["a", "b"])
    for number in range(200):
        if number in (70, 150):
            client.measure(loaded, [MS, 61 * MS], cpu=(62 if any(faults) else 2) * MS, switches=switches, faults=faults)
        else:
            client.measure(loaded, [MS, MS])
    found = findings(opened(bytes(client)))
    assert found["tail"].evidence.get("cause") == cause
    assert ("preempted" in found) == (cause == "preempted")


@pytest.mark.parametrize(("cpu", "place"), [("Arm part 0xd08", 0), (None, 0), ("AMD EPYC", -1)])
def test_advice_to_leave_the_reference_backend_leads_only_where_it_can_be_followed(cpu, place):
    program = ran([[900, 50, 50]] * 10, backends=["CpuRef"] * 3)
    program.stream.process.machine.cpu_model = cpu
    kinds = list(findings(program))
    assert len(kinds) == 2 and kinds[place] == "reference_backend"


def test_findings_are_in_order_of_the_time_at_stake():
    times = np.tile([600_000, 100_000, 100_000, 200_000], (100, 1))
    times[50:, 1] += 200_000
    found = findings(ran(times, backends=["CpuAcc", "CpuAcc", "CpuAcc", "CpuRef"]))
    assert list(found) == ["hotspots", "fallback", "step"]
    assert found["step"].at_stake_ns == pytest.approx(100_000, rel=0.02)


@pytest.mark.parametrize(
    ("factors", "blamed"),
    [
        ([1.5, 1.5, 1.5, 1.5], []),
        ([0.6, 0.55, 0.65, 1], []),
        ([1.15, 1.06, 1.15, 1.17], []),  # as measured on a virtual machine whose core changed speed
        ([1.3, 1.3, 1.5, 1.3], []),
        ([1.5, 1, 1, 1], [0]),
        ([1.5, 1.5, 1, 1], [0, 1]),
        ([1.2, 1.2, 4, 1.2], [2, 0, 1]),
    ],
)
def test_the_largest_layers_are_not_blamed_when_all_change_alike(factors, blamed):
    times = np.tile([700_000.0, 180_000, 100_000, 20_000], (100, 1))
    times[50:] *= factors
    step = findings(ran(times.astype(int)))["step"]
    assert list(step.layers) == blamed
    assert ("No layer is to blame" in step.text) == (not blamed)


def test_a_long_list_of_layers_is_no_finding():
    assert "hotspots" not in findings(ran([[40] * 16 + [10] * 51] * 10))


def test_the_rest_are_one_option_away():
    few, every = (words(cli("report", CASES / "busy-a.zip", "--findings", count).stdout) for count in (1, 0))
    assert "preempted" in few and "CpuRef. That is" not in few and "--findings 0 to see 2 more" in few
    assert "CpuRef. That is" in every and "--findings" not in every


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.log", (CASES / "nojson-a.log").read_bytes(), "gatord-py run -- PROGRAM"),
        ("a.txt", b"INFO: Inference timings in us: Init: 812, First inference: 90", "gatord-py run MODEL.tflite"),
        ("model.armnn", bytes(range(64)), "serialised Arm NN model"),
        ("a.json", (CASES / "npu-a.json").read_bytes()[400:], "only a part"),
    ],
    ids=["log", "benchmark_model", "armnn", "part"],
)
def test_input_that_is_not_read_gets_a_sentence_on_what_to_do(name, content, advice):
    Path(name).write_bytes(content)
    with pytest.raises(gatord_py.GatordError, match=advice):
        gatord_py.open(name)
