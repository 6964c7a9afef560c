"""What perf saw, joined to the layers."""

from pathlib import Path

import numpy as np
import pytest

from gatord_py.errors import UsageError
from gatord_py.views.export import formats
from tests.host_support import BOOT, MS, THREAD, Run


def profiled():
    run = Run(("conv;1", "pool"), ahead=330 * MS).with_perf()

    def convolve():
        run.work(6 * MS, function="Convolve")
        run.process.cpu.counts.append(time=[BOOT + run.now] * 3, thread=THREAD, event=[0, 1, 2], count=[100, 250, 7])
        run.wait(13 * MS)
        run.work(4 * MS, function="Decode")

    def pool():
        run.work(2 * MS, function="Decode")
        run.sleep(MS)

    for _ in range(10):
        run.infer(convolve, pool)
        run.work(3 * MS, function="read_frame")
        run.wait(2 * MS)
    return run


def test_each_layer_s_time_on_a_core_preempted_and_in_functions():
    result = profiled().report(warmup=0)
    conv, pool = result.to_dict()["networks"][0]["layers"]
    assert [(row["on_core_ns"], row["preempted_ns"]) for row in (conv, pool)] == [(100 * MS, 130 * MS), (20 * MS, 0)]
    assert conv["functions"] == [{"name": "Convolve", "share": 0.6}, {"name": "Decode", "share": 0.4}]
    assert (conv["cycles"], conv["instructions_per_cycle"], conv["cache_misses"]) == (1000, 2.5, 70)
    assert [each.evidence["cost_ns"] for each in result.networks[0].findings if each.kind == "preempted"] == [130 * MS]
    assert ([each.name for each in result.machine.between_inferences], result.machine.between_inferences_ns) == (
        ["read_frame"],
        27 * MS,
    )


def test_by_function_accounts_for_all_the_time():
    rows = profiled().report(warmup=0, by="function").networks[0].rows
    assert {row.name: row.total_ns // MS for row in rows if row.total_ns} == {
        "(waiting for a core)": 130,
        "Convolve": 60,
        "Decode": 60,
        "(asleep)": 10,
    }
    assert rows[-1].cumulative_share == pytest.approx(1)


def test_folded_stacks_stand_under_their_layers():
    (write,) = formats.files("folded", Path("out"), [formats.Part(profiled().model.streams, {})]).values()
    write(Path("out"), lambda _: None)
    assert Path("out").read_text().splitlines() == [
        "(between inferences);main;read_frame 27",
        "network 1;conv,1;main;Convolve 60",
        "network 1;conv,1;main;Decode 40",
        "network 1;pool;main;Decode 20",
        "thread 41 (thread);main;read_frame 3",  # after the last inference
    ]


def test_without_perf_the_way_to_get_functions_is_named():
    run = Run()
    run.infer(MS, MS, MS)
    assert run.report().networks[0].layers[0].preempted_ns is None
    for ask in (lambda: run.report(by="function"), lambda: formats.files("folded", Path(), [formats.Part([], {})])):
        with pytest.raises(UsageError, match="run --cpu"):
            ask()


@pytest.mark.parametrize("alone", [True, False])
def test_workers_count_only_while_one_inference_is_in_flight(alone):
    run = Run(("conv",), backend="CpuAcc").with_perf()

    def convolve():
        run.sample_stack(["arm_compute::Thread::worker_thread", "gemm"], run.now, 10 * MS, THREAD + 1)
        run.sample_stack(["decode_video"], run.now, 10 * MS, THREAD + 2)
        run.work(10 * MS, function="gemm")

    for _ in range(5):
        run.infer(convolve)
        run.sleep(MS)
    if not alone:
        other = Run(("other",), model=run.model)
        other.infer(lambda: other.work(100 * MS))
        other.network.inferences["thread"][:] = np.uint64(THREAD + 3)
        run.stream.networks.append(other.stream.networks.pop())
    (row,) = run.report(warmup=0).networks[0].layers
    assert (row.on_core_ns, [each.name for each in row.functions]) == ((100 if alone else 50) * MS, ["gemm"])
