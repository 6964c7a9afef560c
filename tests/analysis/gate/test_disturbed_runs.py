"""What the gate makes of the samples of the host."""

import pytest

from gatord_py import Capture
from gatord_py.capture.format.manifest import Manifest
from gatord_py.model import Model
from tests.host_support import MS, Run


def side(quiet, disturbed=0, layer_ns=10 * MS):
    """In a disturbed run, a rival has the core for half of the time."""
    model = Model()
    for number in range(quiet + disturbed):
        run = Run(model=model)
        run.process.host.peak_memory = 64_000_000

        def layer(run=run, number=number):
            run.work(layer_ns + 1000 * number)
            if number >= quiet:
                run.wait(layer_ns)

        for _ in range(20):
            run.infer(layer, layer, layer)
    return Capture(model, Manifest())


def test_disturbed_runs_are_named_replaced_and_left_out():
    first = side(5).compare(side(2, disturbed=3))
    assert "disturbed 3 of the 5 new runs" in first.notes[0]
    assert (first.verdict, first.further_runs(5)) == ("cannot tell", 3)
    again = side(8).compare(side(5, disturbed=3))
    assert (again.verdict, again.networks[0].new_runs, again.further_runs(8)) == ("same", 5, 0)


def test_a_program_that_disturbs_itself_in_every_run_is_slower():
    comparison = side(10).compare(side(0, disturbed=10))
    assert (comparison.status, comparison.further_runs(10)) == (1, 0)


def test_one_disturbed_run_proves_nothing_against_a_quiet_one():
    assert side(1).compare(side(0, disturbed=1)).status == 3
    assert side(0, disturbed=1).compare(side(0, disturbed=1, layer_ns=20 * MS)).status == 1


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        ({"peak_memory": "65MB"}, 0),
        ({"peak_memory": "60MB"}, 1),
        ({"first_result": "240ms"}, 0),
        ({"first_result": "220ms"}, 1),
    ],
)
def test_memory_and_the_first_result_can_have_budgets(limits, status):
    # The process starts 200 ms before its first inference, which takes 30 ms.
    assert side(3).check({"process": limits}).status == status
