"""Which networks are taken together."""

import numpy as np
import pytest

import gatord_py
from gatord_py.model import Counter
from gatord_py.model.facts import SourceModel
from gatord_py.naming.releases import release_name
from tests.analysis.report.support import Program
from tests.support import DATA


def loads(program):
    return [network.loads for network in program.report().networks]


def one_after_another(count):
    program = Program()
    for _ in range(count):
        program.infer(program.load(["a"]), [[10]] * 3)
    return program


def test_networks_loaded_side_by_side_stay_apart_even_if_they_run_one_after_another():
    program = Program()
    for time, network in enumerate([program.load(["a"]) for _ in range(6)], 1):
        program.infer(network, [[time]] * 3)
    assert [network.inferences.median_ns for network in program.report().networks] == [1, 2, 3, 4, 5, 6]


def test_a_network_that_runs_again_was_not_replaced():
    program = one_after_another(2)
    program.infer(program.stream.networks[0], [10])
    assert loads(program) == [1, 1]


@pytest.mark.parametrize(("name", "count"), [("reloads-23.08.bin", 3), ("arm/reloads-mixed-arm64-23.08.bin", 4)])
def test_real_reloads_are_taken_together(name, count):
    report = gatord_py.open(DATA / name).report()
    assert [network.loads for network in report.networks] == [count] == [len(report.streams[0].networks)]


def test_a_pair_that_is_reloaded_stays_a_pair():
    program = Program()
    for _ in range(3):
        for time, network in enumerate([program.load(["a"]), program.load(["a"])], 1):
            program.infer(network, [[time]] * 3)
    assert [(each.loads, each.inferences.max_ns) for each in program.report().networks] == [(3, 1), (3, 2)]


@pytest.mark.parametrize(("unloads", "expected"), [(0, [1, 1, 1]), (2, [3])])
def test_the_count_of_unloads_must_agree(unloads, expected):
    program = one_after_another(3)
    program.stream.counters.by_uid[1] = Counter(1, "Network unloads")
    program.stream.counters.add_samples(np.array([program.now]), np.array([1]), np.array([unloads]))
    assert loads(program) == expected


def test_with_no_time_of_loading_nothing_is_taken_for_a_reload():
    program = one_after_another(2)
    program.stream.networks[1].loaded_at = None
    assert loads(program) == [1, 1]


def test_different_models_with_the_same_names_stay_apart():
    program = one_after_another(2)
    for network, digest in zip(program.stream.networks, "01", strict=True):
        network.source_model = SourceModel("m.tflite", digest)
    assert loads(program) == [1, 1]


@pytest.mark.parametrize(
    ("software", "shown"),
    [("Armnn 22.0", "Arm NN 20.08"), ("Armnn 99.1", "Arm NN with ABI 99.1"), ("mine 1.0", "mine 1.0")],
)
def test_releases_have_the_names_that_users_know(software, shown):
    assert release_name(software) == shown
