"""The application's threads, and the finding that one of them limits the rate."""

import numpy as np
import pytest

from gatord_py.analysis.report.application.threads import thread_reports
from gatord_py.model import series
from gatord_py.model.window.cut import Selection, cut
from tests.host_support import BOOT, MS, START, THREAD, Run

OTHER = 42


def camera(cycle, inferring=3, own_work=0, other=0.0, waiting=0.0, perf=False):
    """Times are ms of each frame. `other` and `waiting` are shares of another thread: on a core, and waiting."""
    run = Run().with_perf() if perf else Run()
    for _ in range(40):
        if own_work:
            run.work(own_work * MS, function="convert" if perf else None)
        run.infer(*[inferring * MS // 3] * 3)
        run.sleep((cycle - inferring - own_work) * MS)
    times = np.arange(START, run.now, 25 * MS)
    for key, share in ((series.CPU_TIME, 1), (series.CPU_TIME.of(OTHER), other), (series.WAITING.of(OTHER), waiting)):
        run.process.series.add(key, BOOT + times, (times - START) * share / 1000)
    if perf and other:
        run.sample_stack(["start", "resize"], START, run.now - START, OTHER)
    run.process.host.threads = {THREAD: "infer", OTHER: "preprocess"}
    return run


def test_a_saturated_thread_is_the_first_finding_and_the_first_thread():
    report = camera(45, other=1, perf=True).report()
    first = report.networks[0].findings[0]
    assert (first.kind, first.evidence["name"], first.evidence["function"]) == (
        "limiting_thread",
        "preprocess",
        "resize",
    )
    assert first.evidence["cpu_ns"] == pytest.approx(45 * MS, rel=0.01) and "only 7% of the time" in first.text
    assert [(each.name, each.runs_inferences) for each in report.threads] == [("preprocess", False), ("infer", True)]
    assert [each.cpu_ns for each in report.threads] == pytest.approx([40 * 45 * MS, 40 * 3 * MS], rel=0.03)


def test_a_thread_that_waits_for_a_core_is_saturated_too():
    assert camera(90, other=0.5, waiting=0.5).findings()["limiting_thread"].evidence["cpu_ns"] == pytest.approx(
        45 * MS, rel=0.01
    )


def test_the_inference_thread_s_own_other_work_can_be_the_limit():
    evidence = camera(33, own_work=30, other=1, perf=True).findings()["limiting_thread"].evidence
    assert (evidence["name"], evidence["function"]) == ("infer", "convert")
    assert evidence["cpu_ns"] == pytest.approx(30 * MS, rel=0.02)


@pytest.mark.parametrize(
    "made",
    [
        {"cycle": 33, "other": 0.6},  # the camera sets the pace
        {"cycle": 33, "inferring": 30, "other": 1},
        {"cycle": 33, "inferring": 21, "own_work": 12, "other": 1},
        {"cycle": 33, "own_work": 15},
    ],
)
def test_no_thread_is_blamed_unless_it_is_saturated_and_inference_is_not(made):
    assert "limiting_thread" not in camera(**made).findings()


def test_a_window_has_only_its_own_cpu():
    run = camera(45, other=0.5)
    own = START + 500 * MS, START + 1100 * MS
    part = cut(
        run.model, Selection({run.stream: own}, {run.stream: START}, {run.stream: (BOOT + own[0], BOOT + own[1])})
    )
    busiest = thread_reports(part.streams)[0]
    assert (busiest.cpu_ns, busiest.share) == pytest.approx((300 * MS, 0.5))


def test_cpu_from_before_a_server_began_is_left_out_and_a_new_thread_s_is_not():
    run = camera(45)
    run.process.host.started -= 3600 * 10**9
    run.process.series.add(series.CPU_TIME.of(50), [BOOT + START, BOOT + START + 900 * MS], [60e6, 60.2e6])
    run.process.series.add(series.CPU_TIME.of(51), [BOOT + START + 500 * MS, BOOT + START + 900 * MS], [20e3, 400e3])
    assert [(each.name, each.cpu_ns) for each in run.report().threads[:2]] == [
        ("thread 51", 400 * MS),
        ("thread 50", 200 * MS),
    ]
