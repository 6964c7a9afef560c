"""`--deadline`, in a report, in budgets and in the metrics."""

import numpy as np
import pytest

from gatord_py.analysis.monitor.running_totals import RunningTotals
from gatord_py.api import Capture
from gatord_py.capture.format.manifest import Manifest
from gatord_py.errors import UsageError
from tests.analysis.report.support import Program, ran
from tests.host_support import MS, Run
from tests.support import DATA, cli, words

LATE = [10, 40, 41, 42, 77]  # counted from 0, and the first inference is the warm-up


def with_late_ones():
    times = np.full((101, 2), 10 * MS)
    times[LATE, 1] += 20 * MS
    return ran(times, ["steady", "spiky"])


def test_misses_are_counted_with_their_streak_and_their_layer():
    (network,) = with_late_ones().report(deadline="33ms").networks
    assert vars(network.deadline) == {"deadline_ns": 33 * MS, "missed": 5, "share": 0.05, "longest_streak": 3}
    assert words(network.findings[0].text) == (
        "5 of 100 inferences (5%) missed the deadline of 33.0 ms. The longest streak was 3, from inference 41. "
        "The difference is greatest in spiky (+20.0 ms)."
    )


def test_an_inference_that_froze_is_a_miss_too():
    (network,) = ran([[MS]] * 50 + [[25_000 * MS]] + [[MS]] * 50).report(deadline="33ms").networks
    assert words(network.findings[0].text) == "1 of 100 inferences (1%) missed the deadline of 33.0 ms."


def test_misses_that_waited_for_a_core_blame_no_layer():
    run = Run()
    for number in range(60):
        run.infer(MS, MS, (lambda: run.wait(40 * MS)) if number % 20 == 10 else MS)
    first = run.report(deadline="33ms").networks[0].findings[0]
    assert (first.evidence["missed"], first.evidence["cause"]) == (3, "preempted")


def test_a_deadline_that_is_always_missed_says_how_much_there_is_to_lose():
    assert "has 5.00 ms to lose" in with_late_ones().report(deadline="15ms").networks[0].findings[0].text


def test_the_command_says_when_none_missed_and_refuses_a_bare_number():
    assert (
        "No inference missed the deadline of 10.0 s"
        in cli("report", DATA / "kws-23.08.bin", "--deadline", "10s").stdout
    )
    assert "a time with a unit" in cli("report", DATA / "kws-23.08.bin", "--deadline", "33", status=2).stderr


@pytest.mark.parametrize(
    ("rule", "broken"),
    [
        ({"deadline": "33ms"}, ["missed"]),
        ({"deadline": "40ms"}, []),
        ({"deadline": "33ms", "missed": "5%", "missed_streak": 2}, ["missed_streak"]),
        ({"deadline": "33ms", "missed": "4%", "missed_streak": 3}, ["missed"]),
    ],
)
def test_budgets(rule, broken):
    check = Capture(with_late_ones().model, Manifest()).check({"network": [rule]})
    assert [result.statistic for result in check.broken] == broken


def test_a_limit_on_misses_needs_a_deadline():
    with pytest.raises(UsageError, match="needs a deadline"):
        Capture(with_late_ones().model, Manifest()).check({"network": [{"missed": "1%"}]})


def test_the_running_count_outlives_the_rows():
    program, totals = Program(), RunningTotals(33 * MS)
    network = program.load(["a"])
    for _ in range(5):
        program.infer(network, [[40 * MS]] * 3 + [[MS]] * 20)
        totals.count_misses(program.stream)
        network.keep_about(4)
    totals.update(program.stream)
    totals.update(program.stream)
    assert [each.missed for each in totals.networks.values()] == [15]
