"""Each cause is named with its cost, and none is claimed without it."""

import numpy as np
import pytest

from gatord_py.analysis.report.figures.groups import groups_of
from gatord_py.analysis.report.machine.summary import disturbance, peak_memory, time_to_first_result
from gatord_py.analysis.report.query import Query
from gatord_py.model import Loss, series
from gatord_py.views.documents.machine import machine_lines
from tests.host_support import BOOT, MS, START, THREAD, Run
from tests.support import opened, recorded


def steady(run, times, each=MS, pause=0):
    for _ in range(times):
        run.infer(each, each, each)
        run.sleep(pause)
    return run


def disturbed(run):
    return disturbance(groups_of(run.model.streams, Query())[0])


@pytest.mark.parametrize(("each", "pause"), [(MS // 20, 0), (MS, 0), (MS, 30 * MS), (40 * MS, MS)])
def test_nothing_is_claimed_of_a_quiet_machine(each, pause):
    run = Run(ahead=330 * MS)
    run.process.host.capacities = [1024, 400]
    run.levels |= {series.CPU_FREQUENCY.of("0 1"): 1800, series.TEMPERATURE.of("soc"): 80}
    steady(run, 300, each, pause)
    assert run.causes() == set() and disturbed(run) is None


@pytest.mark.parametrize("layer_ns", [MS // 10, MS, 20 * MS])
@pytest.mark.parametrize("outside_ns", [0, 1_370_000])
def test_one_rival_takes_half(layer_ns, outside_ns):
    """The thread has the core for 4 ms and then waits for 4 ms, wherever it is."""
    run, left, waited = Run(ahead=330 * MS), [4 * MS], []

    def share_core(ns, inside=True):
        while ns > left[0]:
            run.work(left[0])
            run.wait(4 * MS)
            waited.append(4 * MS * inside)
            ns, left[0] = ns - left[0], 4 * MS
        run.work(ns)
        left[0] -= ns

    while run.now < START + 2000 * MS:
        run.infer(*[lambda: share_core(layer_ns)] * 3)
        share_core(outside_ns, inside=False)
    truth = sum(waited) / run.network.inferences["duration"].sum()
    assert truth == pytest.approx(0.5, abs=0.06)
    assert run.findings()["preempted"].evidence["share"] == pytest.approx(truth, abs=0.05)
    assert run.causes() == {"preempted"} and "waited for a core" in disturbed(run)


def test_waiting_to_be_woken_between_inferences_is_not_preemption_of_them():
    run = Run()
    for _ in range(300):
        run.sleep(2 * MS)
        run.wait(3 * MS)
        run.infer(MS, MS, MS)
    assert run.causes() == set()


def test_sleeping_on_an_accelerator_is_not_preemption():
    run = Run(backend="GpuAcc")
    for _ in range(100):
        run.infer(MS, MS, lambda: run.sleep(20 * MS))
    assert run.causes() == set()


@pytest.mark.parametrize("perf", [False, True])
def test_a_preempted_worker_holds_up_the_thread_that_sleeps_on_it(perf):
    run = Run(backend="CpuAcc").with_perf() if perf else Run(backend="CpuAcc")
    for _ in range(50):
        run.infer(5 * MS, 5 * MS, lambda: run.sleep(10 * MS))
    assert run.causes() == set()
    for kind in (series.CPU_TIME, series.WAITING):
        run.process.series.add(kind.of(THREAD + 1), [BOOT + START, BOOT + run.now], [0, (run.now - START) / 2000])
    assert run.findings()["preempted"].evidence["share"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("spike", "cause"),
    [
        (lambda run: run.wait(60 * MS), "preempted"),
        (lambda run: run.work(60 * MS, faults=20_000), "page_faults"),
        (lambda run: run.work(60 * MS), None),
    ],
)
def test_a_spike_is_blamed_on_a_layer_only_if_the_machine_does_not_explain_it(spike, cause):
    run = Run()
    for _ in range(3):
        steady(run, 100).infer(MS, lambda: spike(run), MS)
    found = steady(run, 50).findings()
    blamed = [layer["name"] for layer in found["tail"].evidence["layers"]]
    assert (found["tail"].evidence.get("cause"), blamed) == (cause, [] if cause else ["b"])
    assert run.causes() == {cause} - {None}
    if cause:
        assert found[cause].evidence["cost_ns"] == pytest.approx(180 * MS, rel=0.15)


def test_faults_in_every_inference_and_faults_between_them():
    inside, outside = Run(), Run()
    for _ in range(200):
        inside.infer(MS, lambda: inside.work(2 * MS, faults=1000), MS)
        outside.infer(MS, MS, MS)
        outside.work(2 * MS, faults=1000)
    assert inside.findings()["page_faults"].evidence["cost_ns"] == pytest.approx(400 * MS, rel=0.1)
    assert outside.causes() == set()


@pytest.mark.parametrize(
    ("before", "after", "kind", "words"),
    [
        ({series.CORE.of(THREAD): 1}, {series.CORE.of(THREAD): 2}, "little_core", "capacity 400 of 1024"),
        (
            {
                series.CPU_FREQUENCY.of("0 1"): 1800,
                series.TEMPERATURE.of("soc"): 60,
                series.THROTTLING.of("cpufreq"): 0,
            },
            {series.CPU_FREQUENCY.of("0 1"): 900, series.TEMPERATURE.of("soc"): 85, series.THROTTLING.of("cpufreq"): 2},
            "clock",
            "CPU's clock was down from 1,800 to 900 MHz, at 85 °C",
        ),
        ({series.GPU_FREQUENCY.of("mali"): 800}, {series.GPU_FREQUENCY.of("mali"): 400}, "clock", "GPU's clock"),
        ({series.THROTTLING.of("firmware"): 0}, {series.THROTTLING.of("firmware"): 4}, "clock", "throttled"),
        ({series.TEMPERATURE.of("soc"): 60}, {series.TEMPERATURE.of("soc"): 85}, "clock", "85 °C"),
    ],
)
@pytest.mark.parametrize("slowed", [True, False])
def test_a_step_in_latency_that_came_with_a_change_in_the_machine(before, after, kind, words, slowed):
    run = Run(backend="GpuAcc")
    run.process.host.capacities = [1024, 1024, 400]
    run.levels |= before
    steady(run, 200)
    run.levels |= after
    found = steady(run, 100, 2 * MS if slowed else MS).findings()
    assert run.causes() == ({kind} if slowed else set())
    if slowed:
        assert words in found[kind].text and words in found["step"].text and not found["step"].layers
        assert found[kind].evidence["cost_ns"] == pytest.approx(300 * MS, rel=0.1)
        assert disturbed(run)


def test_the_clock_of_other_cores_explains_nothing():
    run = Run()
    for megahertz, each in ((1800, MS), (600, 2 * MS)):
        run.levels[series.CPU_FREQUENCY.of("4 5")] = megahertz
        steady(run, 150, each)
    assert run.causes() == set() and "cause" not in run.findings()["step"].evidence


@pytest.mark.parametrize(("allowed", "causes"), [([0, 1], {"little_core"}), ([0], set())])
def test_a_whole_run_on_a_little_core_is_told_unless_it_was_pinned_there(allowed, causes):
    run = Run()
    run.process.host.capacities, run.process.host.cores = [400, 1024], allowed
    assert steady(run, 50).causes() == causes


@pytest.mark.parametrize(
    ("growth", "leak"),
    [(lambda _: 100_000, True), (lambda n: 100_000 * (n < 100), False), (lambda n: 30e6 * (n == 150), False)],
)
def test_memory_that_grows_throughout_is_a_leak_but_a_cache_that_fills_is_not(growth, leak):
    run = Run()
    for number in range(300):
        run.levels[series.RESIDENT] += growth(number)
        steady(run, 1)
    run.levels[series.RESIDENT] = 10e6  # freed at exit
    run.sleep(30 * MS)
    assert run.causes() == ({"memory_growth"} if leak else set())
    if leak:
        assert run.findings()["memory_growth"].evidence["bytes_per_inference"] == pytest.approx(100_000, rel=0.05)


def test_a_leak_is_found_in_a_short_run_with_a_gap_in_its_samples():
    run = steady(Run(), 100)
    times = np.array([7, 65, 112, 140, 215, 290]) * MS
    del run.process.series[series.RESIDENT]
    run.process.series.add(series.RESIDENT, BOOT + START + times, 50e6 + 100_000 * times / (3 * MS))
    assert run.findings()["memory_growth"].evidence["bytes_per_inference"] == pytest.approx(100_000, rel=0.05)


def test_memory_that_the_preloaded_library_s_queue_could_hold_is_no_leak():
    run = Run()
    for _ in range(300):
        run.levels[series.RESIDENT] += 20_000
        run.stream.bytes += 27_000
        steady(run, 1)
    assert run.causes() == set()


@pytest.mark.parametrize(("how", "cause"), [("sleep", "asleep"), ("work", "busy"), ("wait", "preempted")])
def test_stalls_between_inferences(how, cause):
    run = Run()
    for length in (40, 120, 60):
        getattr(steady(run, 50, pause=MS), how)(length * MS)
    evidence = steady(run, 50, pause=MS).findings()["stalls"].evidence
    assert [evidence[key] for key in ("count", "cost_ns", "inference", "cause")] == [3, 220 * MS, 101, cause]
    assert run.causes() == {"stalls"}
    run.stream.loss = Loss(detected=True)
    assert run.causes() == set()


@pytest.mark.parametrize("name", ["reactivated-20.08", "dropped-20.08"])
def test_inferences_that_are_missing_from_a_real_stream_are_no_stall(name):
    (network,) = opened(recorded(name)).report().networks
    assert "stalls" not in {finding.kind for finding in network.findings}


@pytest.mark.parametrize(
    ("backend", "name", "busy", "cores"),
    [
        ("CpuRef", "app", 0.2, 1),  # which has no workers
        ("CpuAcc", "preprocess", 0.2, 1),
        ("CpuAcc", "app", 0.6, 1),  # it runs for far longer than the inferences do
        ("CpuAcc", "app", 0.2, 2),
    ],
)
def test_only_workers_add_to_the_cores_that_inference_used(backend, name, busy, cores):
    run = Run(backend=backend)
    for _ in range(80):
        run.infer(2 * MS, 2 * MS, MS)
        run.sleep(20 * MS)
    times = run.process.series[series.CPU_TIME.of(THREAD)]["time"]
    run.process.series.add(series.CPU_TIME.of(THREAD + 1), times, (times - times[0]) * busy / 1000)
    run.process.host.threads = {THREAD: "app", THREAD + 1: name}
    assert run.report().machine.processes[0].cores_used == pytest.approx(cores, abs=0.1)


def test_the_lines_on_the_machine():
    run = Run(ahead=330 * MS)
    run.process.host.peak_memory, run.network.loaded_at = 64_000_000, START + (330 + 70) * MS
    run.levels |= {series.CPU_FREQUENCY.of("0 1"): 1800}
    run.work(100 * MS)
    run.infer(*[lambda: run.work(10 * MS)] * 3)
    steady(run, 40, 5 * MS, pause=30 * MS)
    assert [each.text for each in machine_lines(run.report().machine)][1:] == [
        "Cores used during inference: 1.0 of 2. Peak memory: 64.0 MB. CPU: 1,800 MHz.",
        "The first result came 330 ms after the process started: 200 ms to connect, 70.0 ms to prepare the network, "
        "30.0 ms to load and begin, and 30.0 ms for the inference.",
    ]
    run.process.host.started = BOOT + START
    assert "started: 70.0 ms to prepare" in machine_lines(run.report().machine)[-1].text
    run.process.host.started -= 200 * MS
    assert (peak_memory(run.stream), time_to_first_result(run.stream)) == (64_000_000, 330 * MS)
    run.network.earlier_inferences = 5  # as in a window
    assert "Peak memory since the process started" in machine_lines(run.report().machine)[-1].text
