"""Clients, stages, kernels and the host's samples on one axis, as Perfetto's parser and DuckDB read them."""

import asyncio
import os
from pathlib import Path

import construct
import duckdb
import numpy as np
import pytest

import gatord_py
from gatord_py.device import ProfilingService
from gatord_py.model import Entity, series
from gatord_py.model.spans import SpanName, Spans
from gatord_py.sources.host.perf import perf_problem
from gatord_py.views.export import formats
from gatord_py.wire.pipeline_names import DEVICE_SOFTWARE
from gatord_py.wire.well_known import END, START
from tests import host_support
from tests.host_support import BOOT, MS, THREAD, Run
from tests.support import DATA, ROOT, cli, report
from tests.tiny_model import small_cnn
from tests.views.host_trace_support import perfetto_sql

both_traces = pytest.mark.parametrize("form", ["perfetto", "chrome"])
FAULTS = "select name from stats where value > 0 and severity != 'info'"
NESTING = """select p.name as parent, s.name, count(*) from slice s left join slice p on s.parent_id = p.id
             where s.category != 'scheduler' group by 1, 2 order by 1, 2"""


def export(form, streams):
    for path, write in formats.files(form, Path(f"out.{form}"), [formats.Part(streams, {})]).items():
        write(path, lambda _: None)
    return f"out.{form}"


def pipeline_around_armnn():
    """Frames of 80 ms, in which Arm NN, whose clock is 330 ms ahead, runs for 30 ms."""
    armnn = Run(("conv",), software="Armnn 22.0", ahead=330 * MS).with_perf()
    python = Run(("grab", "detect"), "Python", armnn.model, DEVICE_SOFTWARE)
    armnn.levels[series.TEMPERATURE.of("soc")] = 61
    for _ in range(4):
        python.infer(lambda: python.sleep(45 * MS), lambda: python.work(35 * MS))
        armnn.sleep(47 * MS)
        armnn.infer(lambda: (armnn.work(20 * MS), armnn.wait(10 * MS)))
        armnn.work(3 * MS)
    python.process.series.clear()
    return armnn


def test_the_report_says_where_the_rest_of_a_frame_goes():
    (pipeline,) = pipeline_around_armnn().report().pipelines
    assert (pipeline.network, pipeline.frame_ns, pipeline.inference_ns) == (2, 80 * MS, 30 * MS)
    assert [(each.name, each.own_ns / MS, each.inference_ns / MS) for each in pipeline.stages[:2]] == [
        ("grab", 45, 0),
        ("detect", 5, 30),
    ]


@both_traces
def test_all_is_on_one_axis_and_one_thread_is_one_track(form):
    run = pipeline_around_armnn()
    run.stream.entities = [Entity(7, "DMA")]
    run.stream.entity_events.class_names = {1: START, 2: END}
    stamps = BOOT + host_support.START + np.array([50, 60]) * MS  # on the wall clock
    run.stream.entity_events.table.append(entity=[7, 7], event_class=[1, 2], time=stamps, thread=0)
    faults, nesting, threads, firsts, counters = perfetto_sql(
        export(form, run.model.streams),
        FAULTS,
        NESTING,
        "select distinct tid from slice join thread_track t on track_id = t.id join thread using (utid) "
        "where category = 'layer'",
        "select name, min(ts), dur from slice where name in ('conv', 'DMA', 'preempted') group by 1 order by 1",
        "select t.name, min(ts), max(value) from counter join counter_track t on track_id = t.id group by 1",
    )
    assert (faults, threads) == ([], [(THREAD,)])
    assert {("inference", "detect", 4), ("detect", "inference", 4), ("inference", "conv", 4)} <= set(nesting)
    assert firsts == [("DMA", 50 * MS, 10 * MS), ("conv", 47 * MS, 30 * MS), ("preempted", 67 * MS, 10 * MS)]
    found = {name.removesuffix(" value"): rest for name, *rest in counters}
    assert (found["Resident memory (MB)"], found["Temperature, soc (°C)"]) == ([0, 50], [0, 61])
    assert 5 < found[f"Waiting for a core, thread {THREAD} (%)"][1] < 25


def test_tables_have_unix_time_preempted_time_and_the_samples():
    export("csv", pipeline_around_armnn().model.streams)
    first = duckdb.sql("select min(unix_ns), sum(preempted_ns) from 'out.csv' where layer = 'conv'").fetchall()
    assert first == [(BOOT + host_support.START + 47 * MS, 40 * MS)]
    samples = duckdb.sql("select series, pid, max(value) from 'out.host.csv' group by all").fetchall()
    assert {("temperature", 0, 61), ("resident memory", host_support.PID, 50e6)} <= set(samples)


def test_a_client_that_cannot_be_aligned_is_said_to_be():
    streams = pipeline_around_armnn().model.streams
    assert formats.warnings("chrome", streams) == []
    streams[1].clock.exact = False
    assert "Stream 2 was not on this machine's clock" in formats.warnings("chrome", streams)[0]
    assert "its place in time is an estimate" in Path(export("chrome", streams)).read_text()


@both_traces
def test_kernels_nest_under_their_layers_which_have_their_facts(form):
    (stream,) = gatord_py.open(path := DATA / "builtin" / "kws-cpuacc-details-arm64-23.08.json").streams
    faults, kernels, macs = perfetto_sql(
        export(form, [stream]),
        FAULTS,
        """select count(*), sum(s.dur) from slice s join slice p on s.parent_id = p.id
           where s.category = 'kernel' and p.category = 'layer'""",
        "select sum(int_value) from slice join args using (arg_set_id) where key like '%.macs'",
    )
    table = stream.networks[0].spans.table
    assert (faults, kernels) == ([], [(len(table), table["duration"].sum())])
    cli("export", path, "--to", "parquet", "-o", "t.parquet")
    assert duckdb.sql("select count(*), sum(duration_ns) from 't.kernels.parquet'").fetchall() == kernels
    assert duckdb.sql("select sum(macs) from 't.parquet'").fetchall() == macs == [(2_656_768 * stream.inference_count,)]


@both_traces
def test_a_gpu_s_kernels_that_outlast_the_enqueue_stay_under_their_own_layer(form):
    run = Run(("gpu", "cpu"))
    run.infer(MS, MS)
    run.network.executions["duration"][0] = 5 * MS
    spans, (start, thread) = (
        Spans([SpanName("kernel", "gemm")]),
        (run.network.executions[c][0] for c in ("start", "thread")),
    )
    spans.add(name=0, start=start + np.array([0, MS // 2]), duration=[MS // 2, 3 * MS], thread=thread)
    run.network.replace_spans(spans, np.array([0, 0]))
    faults, nesting = perfetto_sql(export(form, run.model.streams), FAULTS, NESTING)
    assert faults == [] and ("gpu", "gemm", 2) in nesting and ("gpu", "cpu", 1) not in nesting


@both_traces
@pytest.mark.gatord(counters=["none"], armnn=False)
async def test_stages_are_drawn_at_their_full_length_and_tasks_that_cross_keep_theirs(gatord, form):
    async def visit(turns):
        with fetch:
            for _ in range(turns):
                await asyncio.sleep(0)

    with ProfilingService(gatord.address) as service:
        network = service.network()
        batch, fetch, last = map(network.layer, ("batch", "fetch", "last"))
        with network.inference(), batch:
            await asyncio.gather(visit(1), visit(2))
            with last:
                pass
    capture = gatord.capture()
    faults, nesting, fetched = perfetto_sql(
        export(form, capture.streams), FAULTS, NESTING, "select sum(dur) from slice where name = 'fetch'"
    )
    assert (faults, fetched) == ([], [(capture.report().networks[0].layers[1].total_ns,)])
    assert nesting == [
        (None, "fetch", 1),
        (None, "inference", 1),
        ("batch", "fetch", 1),
        ("batch", "last", 1),
        ("inference", "batch", 1),
    ]


PIPELINE = """
import time, numpy as np, pyarmnn as ann
from gatord_py.device import ProfilingService

parser, runtime = ann.ITfLiteParser(), ann.IRuntime(ann.CreationOptions())
graph = parser.CreateNetworkFromBinaryFile("model.tflite")
optimised, _ = ann.Optimize(graph, [ann.BackendId("CpuRef")], runtime.GetDeviceSpec(), ann.OptimizerOptions())
network, _ = runtime.LoadNetwork(optimised)
source = parser.GetNetworkInputBindingInfo(0, parser.GetSubgraphInputTensorNames(0)[0])
inputs = ann.make_input_tensors([source], [np.zeros(source[1].GetNumElements(), np.float32)])
outputs = ann.make_output_tensors([parser.GetNetworkOutputBindingInfo(0, parser.GetSubgraphOutputTensorNames(0)[0])])
with ProfilingService() as service:
    service.wait_until_active(60)
    pipeline = service.network()
    detect = pipeline.layer("detect")
    for _ in range(20):
        with pipeline.inference(), detect:
            time.sleep(0.005)
            runtime.EnqueueWorkload(network, inputs, outputs)
            time.sleep(0.005)
"""


def test_real_armnn_inside_a_python_stage_with_perf(network):
    if not Path("/usr/lib/python3/dist-packages/pyarmnn").exists() or perf_problem():
        pytest.skip("needs python3-pyarmnn and perf")
    small_cnn(Path("model.tflite"), channels=32)
    Path("construct").symlink_to(Path(construct.__file__).parent)
    command = ["env", f"PYTHONPATH={ROOT}:{Path.cwd()}", "/usr/bin/python3", "-B", "-c", PIPELINE]
    cli("run", "--cpu", "-o", "c", "--", *command, prefix=network.prefix)
    cli("export", "c", "--to", "archive", "-o", "c.zip")
    result = report("c.zip")
    (armnn,) = [each for each in result["networks"] if len(each["layers"]) > 1]
    assert result["pipelines"][0]["inference_ns"] == pytest.approx(armnn["inferences"]["total_ns"] / 20)
    slowest = max(armnn["layers"], key=lambda row: row["on_core_ns"])
    assert any("armnn::" in each["name"] for each in slowest["functions"])
    assert slowest["on_core_ns"] + slowest["preempted_ns"] == pytest.approx(slowest["total_ns"], rel=0.2)
    (process,) = result["machine"]["processes"]
    assert process["peak_memory_bytes"] > 20e6 and process["cores_available"] == len(os.sched_getaffinity(0))
    cli("export", "c.zip", "--to", "perfetto", "-o", "trace")
    assert ("detect", "inference", 20) in perfetto_sql("trace", NESTING)[0]
