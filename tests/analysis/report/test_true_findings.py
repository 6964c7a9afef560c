"""No finding is made that the machine, the warm-up or chance could explain, and the one worth most comes first."""

from pathlib import Path

import numpy as np
import pytest

import gatord_py
from gatord_py.analysis.report.figures.groups import groups_of
from gatord_py.analysis.report.machine.waits import waits
from gatord_py.analysis.report.query import Query
from tests.analysis.report.support import ran
from tests.measured import OFF_CORE, MeasuredClient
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
        ([1.2, 1.2, 4, 1.2], [2]),
        ([1.04, 1.04, 3.09, 1.04], [2]),
        ([0.5, 0.5, 0.1, 0.5], [2]),
        ([5, 1.8, 1.8, 1.8], [0]),
    ],
)
def test_the_largest_layers_are_not_blamed_when_all_change_alike(factors, blamed):
    times = np.tile([700_000.0, 180_000, 100_000, 20_000], (100, 1))
    times[50:] *= factors
    step = findings(ran(times.astype(int)))["step"]
    assert list(step.layers) == blamed
    assert ("No layer is to blame" in step.text) == (not blamed)


@pytest.mark.parametrize(
    ("slower", "factor", "reason"),
    [
        (slice(None), 1.4, "No layer is to blame: all changed"),
        (slice(0, 25), 2, "spread over many layers"),
        (slice(0, 1), 12, "greatest in l0 (+1.10 ms)."),
    ],
)
def test_a_change_in_a_model_of_many_small_layers(slower, factor, reason):
    times = np.full((100, 50), 100_000.0)
    times[50:, slower] *= factor
    assert reason in findings(ran(times.astype(int)))["step"].text


def test_a_layer_that_slowed_while_the_core_did_is_told_apart_from_it():
    times = np.full((100, 10), 100_000.0)
    times[50:] *= [1.25] * 9 + [4]
    assert "l9 (+300 µs). The other layers changed by about +25%" in findings(ran(times.astype(int)))["step"].text


def beside_a_rival(work, rival_from=0):
    """Each row of `work` is the layers' times on a core. From that inference, a rival gets every other 3 ms."""
    client, ran_for = MeasuredClient(), 0
    loaded = client.load(["a", "b", "c"])
    for number, row in enumerate(work):
        waited = []
        for time in row:
            turns, ran_for = divmod(ran_for + time, 3 * MS)
            waited.append(turns * 3 * MS * (number >= rival_from))
        parts = [(OFF_CORE, place, None, 0, wait) for place, wait in enumerate(waited) if wait]
        client.measure(loaded, np.add(row, waited).tolist(), parts, switches=(0, len(parts)))
    return findings(opened(bytes(client)))


@pytest.mark.parametrize("size", [230_000, 4 * MS], ids=["the waits scatter it", "the waits stretch it"])
def test_a_layer_that_slows_beside_a_steady_rival_is_named(size):
    found = beside_a_rival([[size, size, 2 * size]] * 50 + [[size, 3 * size, 2 * size]] * 50)
    assert found["step"].evidence["inference"] == 51
    assert found["step"].evidence["layers"] == [{"name": "b", "change_ns": 2 * size}]
    assert "No layer" not in found["step"].text and found["preempted"].evidence["share"] == pytest.approx(0.5, abs=0.02)


def test_a_core_that_slows_beside_a_steady_rival_blames_neither_the_rival_nor_a_layer():
    step = beside_a_rival([[2 * MS, 4 * MS, 14 * MS]] * 50 + [[3 * MS, 6 * MS, 21 * MS]] * 50)["step"]
    assert "cause" not in step.evidence and "all changed in about the same proportion" in step.text
    assert "Waiting for a core makes 50% of the difference" in step.text


def test_a_layer_that_grows_past_its_turn_on_the_core_is_named():
    client = MeasuredClient()
    loaded = client.load(["a", "b"])
    for _ in range(50):
        client.measure(loaded, [MS, MS])
    for _ in range(50):
        client.measure(loaded, [MS, 11 * MS], [(OFF_CORE, 1, None, 0, 6 * MS)], switches=(0, 2))
    step = findings(opened(bytes(client)))["step"]
    assert "greatest in b (+4.00 ms). Waiting for a core makes 60% of the difference" in step.text


def test_a_median_that_jumps_only_as_the_waits_fall_differently_is_not_a_step():
    client = MeasuredClient()
    loaded = client.load(["a"])
    for milliseconds in [0, 0.1, 0.3, 1.5, 6] * 10 + [0, 0.6, 2, 2.5, 3.5] * 10:  # the mean wait hardly changes
        wait = int(milliseconds * MS)
        client.measure(loaded, [MS + wait], [(OFF_CORE, 0, None, 0, wait)], switches=(0, 1))
    found = findings(opened(bytes(client)))
    assert "preempted" in found and "step" not in found


def test_a_rival_that_arrives_is_the_cause_of_its_step():
    assert beside_a_rival([[4 * MS] * 3] * 100, rival_from=50)["step"].evidence["cause"] == "preempted"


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
