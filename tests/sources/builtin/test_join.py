"""The built-in profiler's output beside the stream of the same process."""

import json

import numpy as np
import pytest

import gatord_py
from gatord_py.model import Network
from gatord_py.sources.builtin.join import join
from gatord_py.sources.builtin.profile import read_profiles
from tests.sources.builtin.printed import kernel_runs, model, on_gpu, plain_reading
from tests.support import DATA

TWINS = [
    "kws-cpuacc-arm64-20.08",
    "kws-cpuacc-arm64-23.08",
    "kws-cpuacc-details-arm64-23.08",
    "mixed-fallback-arm64-23.08",
]


def text_of(name):
    return (DATA / "builtin" / f"{name}.json").read_bytes()


def network_of(name):
    return gatord_py.open(DATA / "arm" / f"{name}.bin").networks[0]


def kernel_totals(network):
    table = kernel_runs(network)
    totals = np.bincount(table["execution"], table["duration"], len(network.executions))
    return totals.reshape(len(network.inferences), -1).astype(int).tolist()


def expected_totals(name, inferences):
    workloads = plain_reading(text_of(name))
    return [[sum(times[each] for _, times in kernels) for _, _, kernels in workloads] for each in inferences]


@pytest.mark.parametrize("name", TWINS)
def test_kernels_go_under_their_executions_and_change_no_time(name):
    network = network_of(name)
    before = network.executions["duration"].copy()
    assert join([network_of(TWINS[TWINS.index(name) - 1]), network], *read_profiles(text_of(name)))
    assert kernel_totals(network) == expected_totals(name, range(len(network.inferences)))
    assert (network.executions["duration"] == before).all()
    assert 0 < network.builtin.overhead_ns < np.median(network.inferences["duration"])


def test_another_run_of_the_same_model_is_refused():
    network = network_of("kws-cpuacc-arm64-23.08")
    assert not join([network], *read_profiles(text_of("kws-cpuacc-details-arm64-23.08")))
    assert network.builtin is None


@pytest.mark.parametrize("kept", [[2, 3, 4], [0, 1, 4, 5], [5]])
def test_a_stream_that_lost_inferences(kept):
    whole, part = network_of(TWINS[0]), Network(1)
    rows = np.arange(len(whole.executions)).reshape(6, -1)[kept].ravel()
    part.layers = whole.layers
    part.add_inferences(
        {name: whole.inferences[name][kept] for name in ("start", "duration", "thread", "executions")},
        {name: whole.executions[name][rows] for name in ("layer", "start", "duration", "thread")},
    )
    assert join([part], *read_profiles(text_of(TWINS[0])))
    assert kernel_totals(part) == expected_totals(TWINS[0], kept)


def test_a_profiler_that_was_switched_on_late():
    late = json.loads(
        text_of(TWINS[1]), object_hook=lambda node: node | {"raw": node["raw"][2:]} if "raw" in node else node
    )
    network = network_of(TWINS[1])
    assert join([network], *read_profiles(json.dumps(late).encode()))
    assert kernel_totals(network) == [[0] * 34] * 2 + expected_totals(TWINS[1], range(2, 6))


def test_a_streams_gpu_layers_get_their_real_times():
    (network,) = model(on_gpu(inferences=3).replace(b"OpenClKernelTimer", b"unseen")).networks
    assert network.executions["duration"][:4].tolist() == [20_000, 100_000, 100_000, 9_850_000]
    assert join([network], *read_profiles(on_gpu(inferences=3)))
    assert network.executions["duration"].tolist() == [20_000, 4_000_000, 6_000_000, 50_000] * 3
