"""The thread's own figures, in an unmodified ExecuteNetwork."""

import os
import resource
import subprocess

import pytest

import gatord_py
from tests.execute_network.commands import execute_network
from tests.support import cli
from tests.tiny_model import Graph


@pytest.fixture
def shared_core():
    """A core that a busy loop also wants."""
    core = max(os.sched_getaffinity(0))
    loop = ["taskset", "-c", str(core), "sh", "-c", "while :; do :; done"]
    # Linux may share a core out by session, and then ours has other work to spend its share on.
    with subprocess.Popen(loop, start_new_session=True) as rival:
        yield core
        rival.kill()


def slow_model():
    """An inference takes many time slices, so the rival's turns cannot all fall between inferences."""
    graph = Graph([1, 64, 64, 16])
    graph.conv(32)
    graph.conv(32)
    return graph.save("slow.tflite")


def test_beside_a_rival_the_time_off_a_core_is_told_from_the_work(shared_core):
    program = "taskset", "-c", shared_core, execute_network("amd64"), "-m", slow_model(), "-c", "CpuRef", "-I", 8, "-N"
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    cli("run", "--isolate", "-o", "capture", "--", *program)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    (network,) = gatord_py.open("capture").model.networks
    inferences, executions = network.inferences, network.executions
    cpu, off_core = inferences["cpu"], inferences["duration"] - inferences["cpu"]
    assert {*inferences["first_core"].tolist(), *inferences["last_core"].tolist()} == {shared_core}
    assert 0 < cpu.sum() < 1e9 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    assert (inferences["involuntary_switches"] > 0).all() and off_core.sum() > 0.15 * inferences["duration"].sum()
    # A wait that begins between two layers is in neither, and the scheduler decides how many do.
    in_layers = (off_core - inferences["between"]).clip(0).sum()
    assert 0.8 * in_layers < executions["off_core"].sum() < 1.01 * off_core.sum()
    assert inferences["minor_faults"][0] > inferences["minor_faults"][1:].mean()
