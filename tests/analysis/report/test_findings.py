import numpy as np
import pytest

import gatord_py
from gatord_py.units import format_duration
from tests.analysis.report.support import Program, ran
from tests.support import DATA


def kinds(times, names=None, backends=(), **options):
    return {each.kind: each for each in ran(times, names, backends).report(**options).networks[0].findings}


def recorded_kinds(name):
    return {each.kind: each for each in gatord_py.open(DATA / name).report().workloads[0].findings}


def steady(count=600, seed=0):
    """Eight layers of 100 µs, with noise that neighbouring inferences share."""
    random, wander = np.random.default_rng(seed), np.zeros(count)
    for at in range(1, count):
        wander[at] = 0.8 * wander[at - 1] + random.normal(0, 0.01)
    return 100_000 * (1 + wander[:, None] + random.normal(0, 0.02, (count, 8)))


@pytest.mark.parametrize("seed", range(20))
def test_steady_data_has_no_findings(seed):
    assert kinds(steady(count=[60, 150, 600][seed % 3], seed=seed)) == {}


def test_hotspots():
    times = steady(20)
    times[:, [2, 5]] *= 5
    assert {each["name"] for each in kinds(times)["hotspots"].evidence["layers"]} == {"l2", "l5"}


def test_warm_up_is_measured():
    times = steady()
    times[:7] *= 2
    finding = kinds(times)["warmup"]
    assert finding.evidence["inferences"] == 7 and "--warmup 7" in finding.text
    assert set(kinds(times)) == {"warmup"}


def test_a_step_has_its_start_and_its_layer():
    times = steady()
    times[400:, 3] *= 4
    found = kinds(times)
    assert set(found) == {"step"}
    assert found["step"].evidence["inference"] == 401
    assert [each["name"] for each in found["step"].evidence["layers"]] == ["l3"]


def test_a_drift_has_its_start_and_its_layer():
    times = steady()
    times[200:, 6] *= np.linspace(1, 5, 400)
    evidence = kinds(times)["drift"].evidence
    assert 150 < evidence["inference"] < 250 and evidence["layers"][0]["name"] == "l6"


def test_the_tail_is_explained():
    times = steady()
    times[50::70, 1] += 900_000
    found = kinds(times)
    assert set(found) == {"tail"}
    assert found["tail"].evidence["layers"] == [{"name": "l1", "change_ns": pytest.approx(900_000, rel=0.02)}]


@pytest.mark.parametrize(("count", "at"), [(100, 4), (1000, 10), (1000, 30), (1000, 60), (20_000, 200), (1000, 980)])
def test_a_step_near_either_end_is_found(count, at):
    times = steady(count)
    times[at:] *= 3
    found = kinds(times)
    assert set(found) == {"step"}
    assert found["step"].evidence["inference"] == at + 1
    assert found["step"].evidence["change"] == pytest.approx(2, abs=0.2)


def test_each_of_two_steps_is_told_with_the_levels_next_to_it():
    times = steady(1000)
    times[300:] *= 2
    times[600:] *= 2
    step = kinds(times)["step"]
    assert (step.evidence["before_ns"], step.evidence["after_ns"]) == pytest.approx((1.6e6, 3.2e6), rel=0.02)
    assert step.evidence["inference"] == 601 and step.text.endswith("at inference 301.")


@pytest.mark.parametrize("seed", range(5))
def test_any_pattern_gets_findings_whose_figures_it_has(seed):
    random = np.random.default_rng(seed)
    for _ in range(40):
        stretches = random.integers(1, 6)
        levels = random.choice([0, 1, 1000, 1300, 10**9], stretches)
        times = np.repeat(levels, random.choice([1, 3, 20, 150], stretches))
        for finding in kinds(times[:, None], warmup=int(random.integers(3))).values():
            latencies = {key for key in finding.evidence if key.endswith("_ns")} - {"at_ns", "at_stake_ns"}
            figures = [finding.evidence[key] for key in latencies]
            assert 0 <= finding.at_stake_ns <= times.max(), finding
            assert all(times.min() <= value <= times.max() for value in figures), finding


def test_one_slow_stretch_is_placed():
    times = steady(1000)
    times[400:600] *= 3
    assert "one stretch, from inference 401 to 600" in kinds(times)["two_speeds"].text
    times[800:900] *= 3
    assert "one stretch" not in kinds(times)["two_speeds"].text


@pytest.mark.parametrize("lasting", [40, 120])
def test_a_long_slow_start_is_a_step_and_not_a_warm_up(lasting):
    times = steady()
    times[:lasting] *= 2
    found = kinds(times)
    assert set(found) == {"step"} and found["step"].evidence["inference"] == lasting + 1


@pytest.mark.parametrize(
    "is_slow",
    [
        np.random.default_rng(1).random(600) < 0.4,
        np.arange(600) % 20 == 10,
        np.arange(600) % 2 == 0,
        np.arange(600) // 8 % 3 == 0,
        np.arange(600) // 100 % 2 == 0,
        np.arange(600) // 200 == 1,
    ],
    ids=["at random", "one in twenty", "by turns", "short bursts", "long bursts", "one stretch"],
)
def test_two_speeds_are_neither_a_tail_nor_a_warm_up(is_slow):
    times = steady()
    times[is_slow, 4] += 800_000
    found = kinds(times)
    assert set(found) - {"hotspots"} == {"two_speeds"}
    evidence = found["two_speeds"].evidence
    assert (evidence["fast_ns"], evidence["slow_ns"]) == pytest.approx((800_000, 1_600_000), rel=0.03)
    assert evidence["slow_share"] == pytest.approx(is_slow[1:].mean())
    assert list(found["two_speeds"].layers) == [4]


@pytest.mark.parametrize("seed", range(10))
def test_wide_scatter_is_not_two_speeds_or_a_step(seed):
    random = np.random.default_rng(seed)
    for times in (random.lognormal(12, 0.3, (400, 1)), 10**6 + 50_000 * random.pareto(1.5, (1000, 1))):
        assert not {"two_speeds", "step", "drift"} & set(kinds(times))


def test_findings_use_the_figures_that_stand_above_them():
    program, times = Program(), steady()
    times[0] *= 5
    times[50::70, 1] += 900_000
    program.infer(program.load([f"l{index}" for index in range(8)]), times)
    (network,) = program.report().networks
    found = {each.kind: each for each in network.findings}
    assert found["warmup"].evidence["steady_ns"] == found["tail"].evidence["median_ns"] == network.inferences.median_ns
    assert f"to {format_duration(network.inferences.max_ns)}. Their mean is" in found["tail"].text

    for first in (10**6, 10**5):
        again = Program(program.model)
        again.infer(again.load([f"l{index}" for index in range(8)]), np.vstack([[first] * 8, times[1:]]))
    (network,) = program.report().networks
    assert network.first_inference_ns == pytest.approx(times[0].sum(), abs=8)
    assert [each.evidence["first_ns"] for each in network.findings if each.kind == "warmup"] == [
        network.first_inference_ns
    ]


def test_one_long_wait_makes_no_hotspot():
    times = steady(20)
    times[10, 3] += 10**8
    assert kinds(times, ["Add:0:0", "Add:0:1", "Mul:0:2", "Mul:0:3", *(f"Conv2D:0:{n}" for n in range(4, 8))]) == {}


def test_where_no_layer_stands_out_a_kind_of_layer_may():
    names = [f"Conv2D:0:{index}" for index in range(6)] + ["Add:0:6", "Softmax:0:7"]
    (finding,) = kinds([[100] * 8] * 3, names).values()
    assert finding.text == (
        "No one layer stands out. Most of the time goes to 6 Conv2D layers (75%), "
        "so only a change to them all, such as a smaller input, gains much."
    )


def test_a_real_fallback_and_its_copies():
    found = recorded_kinds("arm/mixed-fallback-arm64-23.08.bin")
    assert [each["name"] for each in found["fallback"].evidence["layers"]] == ["Ceil:0:2"]
    assert len(found["copies"].layers) == 2 and "reference_backend" not in found


@pytest.mark.parametrize("accelerator", ["GpuAcc", "EthosNAcc"])
def test_a_fall_from_an_accelerator_to_cpuacc_is_a_fallback(accelerator):
    found = kinds([[60, 40]] * 3, ["pre-compiled", "Softmax:0:9"], [accelerator, "CpuAcc"])
    assert found["fallback"].evidence["layers"] == [{"name": "Softmax:0:9", "share": 0.4}]
    assert f"from {accelerator} to CpuAcc" in found["fallback"].text


def test_a_constant_does_not_fall_back():
    assert "fallback" not in kinds([[1, 40]] * 3, ["Constant:w", "Conv2D:0:0"], ["CpuRef", "CpuAcc"])


@pytest.mark.parametrize(
    ("name", "advised"),
    [("arm/kws-cpuref-arm64-23.08.bin", True), ("delegate/split.bin", True), ("arm/kws-cpuacc-arm64-23.08.bin", False)],
)
def test_running_wholly_on_the_reference_backend_gets_advice(name, advised):
    assert ("reference_backend" in recorded_kinds(name)) == advised


def test_gpu_layers_are_not_ranked():
    (network,) = ran([[5, 900, 1]] * 3, ["g1", "g2", "Constant:c"], ["GpuAcc", "GpuAcc", "CpuAcc"]).report().networks
    assert [row.name for row in network.rows[:3]] == ["Constant:c", "g1", "g2"]
    assert [finding.kind for finding in network.findings] == ["gpu_enqueue"]
