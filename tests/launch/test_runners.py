"""Each runner, with the settings and inputs that it is given.

The runners are the real ones. The stand-ins for an old ExecuteNetwork and an old delegate take what the source of
those releases takes.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import gatord_py
from gatord_py.analysis.tuning.agreement import Tolerance, agreement
from gatord_py.errors import UsageError
from gatord_py.launch.model_jobs import model_jobs
from gatord_py.launch.runners.bare_model import BareModel
from gatord_py.launch.runners.choice import find_runner, first_that_runs
from gatord_py.launch.runners.request import ModelRequest
from gatord_py.launch.runners.settings import Settings
from tests.delegate import support as delegate
from tests.execute_network.commands import execute_network
from tests.launch.runner_support import program, scaling
from tests.support import cli
from tests.tiny_model import Graph, kws

OLD_EXECUTE_NETWORK = """
import argparse, sys
parser = argparse.ArgumentParser(allow_abbrev=False)
for name in "model-path model-format input-name output-name".split():
    parser.add_argument("--" + name, required=True)
for name in "input-type output-type".split():
    parser.add_argument("--" + name, help="Accepted values (float, int or qasymm8)")
for name in "input-tensor-data write-outputs-to-file iterations".split():
    parser.add_argument("--" + name)
parser.add_argument("--compute", action="append")
given = parser.parse_args()
if lacking := [name for name in given.compute if name != "CpuRef"]:
    sys.exit("Fatal: Armnn Error: Some backend IDs are invalid: " + ", ".join(lacking))
values = [str(6 * float(word)) for word in open(given.input_tensor_data).read().split()]
if given.write_outputs_to_file:
    open(given.write_outputs_to_file, "w").write(f"{given.output_name}: {' '.join(values)} ")
print("Info: \\nInference time: 1.25 ms\\n" * int(given.iterations))
"""
DELEGATING_TFLITE = """
import json, os
def load_delegate(library, options):
    for key in set(options) & set(os.environ["LACKS"].split()):
        raise ValueError(f"Failed to load delegate from {library}\\nUnknown option for the ArmNN Delegate given: {key}")
    return options
class Interpreter:
    def __init__(self, model, experimental_delegates, **options):
        open("given.json", "w").write(json.dumps([experimental_delegates, options]))
    def get_input_details(self): return []
    def allocate_tensors(self): pass
    def invoke(self): pass
"""


def assert_multiplies_by_six(machine, name, settings=None):
    inputs = np.arange(2 * 8 * 8 * 4).reshape(2, 8, 8, 4) / 7
    np.save("in.npy", inputs)
    runner = find_runner(name, BareModel(machine, scaling("m.lite", [2, 3]), ["in.npy"]), None)
    timing, [output] = runner.answer(settings or Settings(), 300)
    assert np.concatenate(output.samples) == pytest.approx(6 * inputs, rel=1e-4)
    assert min(timing.times_ns) > 0 and timing.peak_memory_bytes > 1e6
    return runner


def test_pyarmnn(pyarmnn, machine):
    assert assert_multiplies_by_six(machine, "pyarmnn").backends() == ["CpuRef"]


@pytest.mark.parametrize("no_xnnpack", [False, True])
def test_litert(litert, machine, no_xnnpack):
    assert_multiplies_by_six(machine, "LiteRT", Settings(threads=2, no_xnnpack=no_xnnpack))


def test_execute_network_on_cpuacc(machine, on_path):
    on_path(execute_network("arm64"))
    runner = assert_multiplies_by_six(machine, "ExecuteNetwork", Settings(threads=2, fast_math=True))
    assert sorted(runner.backends()) == ["CpuAcc", "CpuRef"]


def test_an_old_execute_network_gets_the_options_that_it_takes(machine, on_path):
    on_path(program("bin/ExecuteNetwork", OLD_EXECUTE_NETWORK))
    runner = assert_multiplies_by_six(machine, "ExecuteNetwork")
    assert runner.time(Settings(), 3, 60).times_ns == [1_250_000] * 3
    with pytest.raises(UsageError, match="cannot take --threads, as this release is too old"):
        runner.time(Settings(threads=2), 3, 60)
    with pytest.raises(UsageError, match="too old to take or give int8"):
        first_that_runs(BareModel(machine, kws().save("kws.tflite")), Settings("ExecuteNetwork"))


def test_gpu_tuning_is_kept_in_a_file_that_a_later_run_uses(network, on_path):
    on_path(execute_network("amd64"))
    run = "run", scaling("m.tflite", [2]), "--runs", "3", "--backends", "GpuAcc", "--gpu-tuning-file", "found.csv"
    assert "there is no tuning file found.csv" in cli(*run, status=2).stderr
    cli(*run, "--gpu-tuning", "rapid", prefix=network.prefix)
    assert len(Path("found.csv").read_text().splitlines()) > 1
    assert "had no effect" not in cli(*run, "-o", "out", prefix=network.prefix).stderr
    assert "GpuAcc" in {layer.backend for layer in gatord_py.open("out").networks[0].layers}


def test_a_setting_that_no_layer_heeds_and_a_missing_core_are_named(network, on_path):
    on_path(execute_network("amd64"))
    run = "run", scaling("m.tflite", [2]), "--runner", "executenetwork", "--kernels", "-o", "out"
    assert (
        "--threads had no effect: no layer ran on CpuAcc" in cli(*run, "--threads", "2", prefix=network.prefix).stderr
    )
    assert "has no core 4000" in cli(*run, "--cores", f"{min(os.sched_getaffinity(0))},4000", status=2).stderr


def test_with_no_arm_nn_litert_gives_a_report(litert, network):
    cli("run", scaling("m.tflite", [2, 3]), "--runner", "tflite", "--runs", "5", "-o", "out", prefix=network.prefix)
    [frame] = gatord_py.open("out").report().frames
    assert (frame.model["name"], frame.inferences.count) == ("m.tflite", 4)
    assert sum(row.facts.macs or 0 for row in frame.layers if row.facts) == 2 * 8 * 8 * 4 * 36


def test_the_real_delegate_takes_each_setting(network, on_path):
    # Its backends are not where Arm NN looks for them.
    start = """import os, runpy, sys, tflite_runtime.interpreter as lite
load, place = lite.load_delegate, {"dynamic-backends-path": os.environ["ARMNN_BACKENDS"]}
lite.load_delegate = lambda library, options: load(library, options | place)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")"""
    python = str(delegate.python("tflite"))
    on_path(program("bin/python3", f"import os, sys\nos.execv({python!r}, ['python', '-c', {start!r}, *sys.argv[1:]])"))
    model = f"{scaling('m.tflite', [2, 3])} --delegate {delegate.ARMNN[1]}"
    compare = "compare", "--exec", model, f"{model} --threads 2 --fast-math --float16 --no-xnnpack", "--repeat", "1"
    result = cli(*compare, "--runs", "3", "--format", "json", status=None, prefix=network.prefix)
    outputs = json.loads(result.stdout)["outputs"]
    assert outputs["agree"] and 1e-5 < outputs["largest_error"] < 0.02  # float16 has about three digits
    assert "--fast-math had no effect" in result.stderr and "--float16 had no effect" not in result.stderr


@pytest.fixture
def delegated(machine, monkeypatch):
    """Runs a recorded command, and returns the options that the delegate and the interpreter got."""
    Path("site/ai_edge_litert").mkdir(parents=True)
    Path("site/ai_edge_litert/__init__.py").touch()
    Path("site/ai_edge_litert/interpreter.py").write_text(DELEGATING_TFLITE)
    monkeypatch.setenv("PYTHONPATH", "site")

    def run(lacks="", **settings):
        monkeypatch.setenv("LACKS", lacks)
        [job] = model_jobs(
            machine, [ModelRequest(scaling("m.tflite", [2]), Settings(delegate="libm.so.6", **settings))]
        )
        assert machine.execute(job.command, 60).returncode == 0
        return json.loads(Path("given.json").read_text())

    return run


def test_the_delegate_gets_each_setting(delegated):
    [options], interpreter = delegated(backends=("GpuAcc", "CpuAcc"), threads=3, fast_math=True, float16=True)
    assert interpreter == {"num_threads": 3} and options == {
        "backends": "GpuAcc,CpuAcc",
        "number-of-threads": "3",
        "enable-fast-math": "true",
        "reduce-fp32-to-fp16": "true",
        "enable-external-profiling": "true",
        "timeline-profiling": "true",
    }


def test_an_old_delegate_loses_its_profiling_options_but_no_setting(delegated):
    lacks = "enable-external-profiling timeline-profiling enable-fast-math"
    assert delegated(lacks) == [[{"backends": "CpuAcc,CpuRef"}], {}]
    with pytest.raises(UsageError, match="delegate: it cannot take --fast-math, as this release is too old"):
        delegated(lacks, fast_math=True)


def test_a_model_that_one_runner_refuses_goes_to_the_next(pyarmnn, machine, on_path):
    on_path(execute_network("amd64"))
    graph = Graph([1, 8])
    graph.add("CEIL")
    ready = first_that_runs(BareModel(machine, graph.save("m.tflite")), Settings())
    assert ready.runner.name == "ExecuteNetwork"
    assert ready.passed_over[0].startswith("pyarmnn: this parser lacks CEIL (operator 0). It needs a newer Arm NN")


def test_both_sides_get_the_runner_that_both_can_use(pyarmnn, machine, on_path):
    on_path(execute_network("amd64"))
    model = scaling("m.tflite", [2])
    jobs = model_jobs(machine, [ModelRequest(model), ModelRequest(model, Settings(fast_math=True))])
    assert [job.bare.runner.name for job in jobs] == ["ExecuteNetwork"] * 2


def test_an_open_size_is_given_to_tflite(litert, machine):
    graph = Graph([1, 1])
    graph.tensors[0] = ([1, 1], "input", "float32", None, [1, -1])
    graph.add("RELU")
    assert "is 1x?, and is run as 1x1" in BareModel(machine, graph.save("m.tflite")).guessed_size
    ready = first_that_runs(BareModel(machine, Path("m.tflite"), shapes=["1x40"]), Settings())
    assert not ready.runner.model.guessed_size
    assert ready.runner.name == "LiteRT" and ready.runner.answer(ready.settings, 60)[1][0].shapes == [(1, 40)] * 4


@pytest.mark.parametrize("name", ["pyarmnn", "ExecuteNetwork", "LiteRT"])
def test_several_inputs_and_outputs_keep_the_model_s_order_and_not_the_alphabet_s(
    pyarmnn, litert, machine, on_path, name
):
    on_path(execute_network("amd64"))
    graph = Graph([1, 4], "z")
    graph.inputs.append(graph.tensor([1, 4], "a"))
    graph.earlier_outputs.append(graph.add("SUB", inputs=graph.inputs, name="y", options="SubOptions"))
    graph.add("MUL", inputs=graph.inputs, name="b", options="MulOptions")
    z, a = np.arange(8).reshape(2, 4), np.full((2, 4), 3)
    np.savez("in.npz", a=a, z=z)
    runner = find_runner(name, BareModel(machine, graph.save("m.tflite"), ["in.npz"]), None)
    outputs = [np.concatenate(each.samples).tolist() for each in runner.answer(Settings(), 60)[1]]
    assert outputs == [(z - a).tolist(), (z * a).tolist()]


def test_indices_are_fed_and_outputs_too_small_for_execute_network_s_text_still_agree(litert, machine, on_path):
    on_path(execute_network("amd64"))
    graph, table = Graph([1, 3], "ids", "int32"), np.arange(20, dtype="<f4").reshape(10, 2) * np.float32(1.1e-7)
    inputs = [graph.tensor([10, 2], "table", "float32", table.tobytes()), 0]
    graph.add("GATHER", inputs=inputs, shape=[1, 3, 2], dtype="float32", options="GatherOptions")
    np.save("ids.npy", [9, 0, 4])
    model = BareModel(machine, graph.save("m.tflite"), ["ids.npy"])
    exact, rounded = (find_runner(name, model, None).answer(Settings(), 60)[1] for name in ("LiteRT", "ExecuteNetwork"))
    assert (exact[0].samples[0] == table[[9, 0, 4]]).all() and agreement(exact, rounded, Tolerance()).agree


def test_the_runner_that_was_tried_is_named_before_those_that_are_missing(litert, machine, monkeypatch):
    monkeypatch.setattr(machine, "pythons", lambda: [sys.executable])
    monkeypatch.setenv("PATH", "")
    graph = Graph([1, 4])
    graph.add("RESHAPE", graph.numbers([5]), shape=[5])
    with pytest.raises(UsageError, match=r"m.tflite:\n  LiteRT: .*\nThese are not installed:\n  pyarmnn"):
        first_that_runs(BareModel(machine, graph.save("m.tflite")), Settings())


def test_with_no_runner_it_says_what_to_install(machine, monkeypatch):
    monkeypatch.setattr(machine, "pythons", list)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UsageError, match=r"(?s)python3-pyarmnn.*ExecuteNetwork.*--delegate.*gatord-py\[litert\]"):
        first_that_runs(BareModel(machine, scaling("m.tflite", [2])), Settings())


def test_several_models_give_one_table_one_page_and_one_status(pyarmnn, network):
    Path("bad.tflite").write_text("not a model")
    models = scaling("a.tflite", [2]), scaling("b c.tflite", [2, 3])
    result = cli("run", *models, "bad.tflite", "--runs", "4", "-o", "set", status=2, prefix=network.prefix)
    rows = [line.split()[:2] for line in result.stdout.splitlines()]
    assert ["a", "a.tflite"] in rows and ["b_c", "b"] in rows and ["bad", "failed:"] in rows
    assert "Conv2D:0:1" in Path("set/index.html").read_text()
    cli("check", "set", "--init")
    assert 'model = "b c.tflite"' in Path("budgets.toml").read_text()
    assert "replace its set with --force" in cli("run", *models, "-o", "set", status=2).stderr


def test_compare_says_whether_the_outputs_agree(pyarmnn, network):
    for folder, factors in (("old", [6]), ("new", [7])):
        Path(folder).mkdir()
        scaling(f"{folder}/changed.tflite", factors)
    scaling("old/same.tflite", [6]), scaling("new/same.tflite", [2, 3])
    compare = "compare", "--exec", "old", "new", "--repeat", "1", "--runs", "3", "--format", "json"
    changed, same = json.loads(cli(*compare, status=None, prefix=network.prefix).stdout)["captures"]
    assert same["outputs"]["agree"] and same["outputs"]["largest_error"] < 1e-5
    assert not changed["outputs"]["agree"] and changed["outputs"]["largest_error"] == pytest.approx(1, abs=0.01)
