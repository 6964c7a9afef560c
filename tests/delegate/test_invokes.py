"""Real TFLite and LiteRT, with Arm NN's delegates and without."""

import csv
import io
import json
import struct
import subprocess
from pathlib import Path
from statistics import median

import pytest

import gatord_py
from gatord_py.native import library_path
from tests.delegate.support import (
    ARMNN,
    ONE_LINE,
    OPAQUE,
    PYTHONS,
    ROOT,
    SYMBOLIC,
    alone,
    dense_layers,
    own_results,
    python,
    record,
    two_convolutions,
)
from tests.sources.armnn.support import share_joined
from tests.support import cli, words
from tests.tiny_model import Graph


def frames(capture="capture"):
    report = gatord_py.open(capture).report(warmup=0).to_dict()
    assert not report["warnings"]
    return report["frames"]


def operators(frame):
    """(backend, output shape, MACs) of each layer that has MACs, by its operator's index."""
    known = [(layer["backend"], layer["facts"]) for layer in frame["layers"] if layer["facts"]]
    return {facts["operator_index"]: (on, facts["output_shape"], facts["macs"]) for on, facts in known if facts["macs"]}


def finding(frame, kind):
    (text,) = (each["text"] for each in frame["findings"] if each["kind"] == kind)
    return text


@pytest.mark.parametrize(
    ("on", "delegates"), [("tflite", ARMNN), ("litert", ARMNN), ("litert", OPAQUE), ("tflite", SYMBOLIC + ONE_LINE)]
)
def test_refused_operators_are_rows_wherever_they_are(on, delegates):
    model = dense_layers("int8", "float32", "int8", "float32", "int8").save("m.tflite")
    record(model, *delegates, on=on)
    (frame,) = frames()
    backends = ["TFLite", "CpuRef", "TFLite", "CpuRef", "TFLite"]
    assert operators(frame) == {index: (backend, [4, 64], 4 * 64 * 64) for index, backend in enumerate(backends)}
    assert (frame["networks"], frame["latency"]["count"], frame["estimated"]) == ([1, 2], 6, False)
    assert [layer["facts"]["operator_index"] for layer in frame["layers"] if layer["op"] == "FullyConnected"] == [
        0,
        1,
        2,
        3,
        4,
    ]
    assert sum(row["total_ns"] for row in frame["rows"]) == frame["latency"]["total_ns"]
    advice = finding(frame, "left_to_tflite")
    assert "left 3 operators" in advice and "Convert the model to full integer" in advice


def test_an_invoke_is_what_the_application_timed():
    record(two_convolutions(48).save("m.tflite"), *ARMNN, "--runs", 9)
    (network,) = (each for each in gatord_py.open("capture").networks if each.subgraph)
    pairs = list(zip(network.inferences["duration"].tolist(), (took for took, _ in own_results()[0]), strict=True))
    assert all(measured <= own for measured, own in pairs)
    assert median(measured / own for measured, own in pairs) > 0.98
    assert (network.inferences["cpu"] > 0).all()


def test_a_model_that_was_refused_whole_is_still_a_report():
    result = record(dense_layers("int8").save("m.tflite"), *ARMNN)
    assert "Arm NN took none of this model" in words(result.stdout + result.stderr)
    (frame,) = frames()
    assert (frame["networks"], frame["model"]["name"], list(operators(frame))) == ([], "m.tflite", [0])


def test_an_operator_that_armnn_lacks_is_named_as_that():
    graph = two_convolutions()
    graph.add("COS")
    record(graph.save("m.tflite"), *ARMNN)
    assert "Arm NN has no COS" in finding(frames()[0], "left_to_tflite")


@pytest.mark.parametrize(
    ("on", "how", "backend"),
    [("tflite", ARMNN, "CpuRef"), ("litert", ONE_LINE, "TFLite")]
    + [(on, [*ONE_LINE, "--xnnpack"], "XNNPACK") for on in PYTHONS],
)
def test_each_batch_is_a_frame_with_its_own_shapes(on, how, backend):
    record(two_convolutions().open_batch().save("m.tflite"), *how, "--batches", 8, 2, on=on)
    assert list(map(operators, frames())) == [
        {0: (backend, [batch, 16, 16, 16], batch * 294_912), 1: (backend, [batch, 16, 16, 4], batch * 16_384)}
        for batch in (8, 2)
    ]
    assert [frame["latency"]["count"] for frame in frames()] == [6, 6]


def test_a_signature_has_its_own_shapes():
    record(two_convolutions(8).save("m.tflite", two_convolutions(32)), *ARMNN, "--signature", "signature1")
    (frame,) = frames()
    assert operators(frame)[0] == ("CpuRef", [1, 32, 32, 16], 1_179_648) and frame["model"]["name"] == "m.tflite"
    assert "No complete inference" not in cli("report", "capture").stdout


def test_inputs_of_ever_new_sizes_end_up_in_one_frame_with_no_shapes():
    record(two_convolutions(4).open_batch().save("m.tflite"), *ONE_LINE, "--runs", 1, "--batches", *range(1, 21))
    *apart, rest = frames()
    assert [frame["input_shapes"] for frame in apart] == [[[batch, 4, 4, 8]] for batch in range(1, 17)]
    assert (rest["latency"]["count"], rest["input_shapes"], operators(rest)) == (4, None, {})
    assert any("left out" in note for note in rest["notes"])


def test_shapes_that_depend_on_the_data_are_left_out():
    graph = Graph([64])
    graph.add("COS")
    graph.add("GREATER", graph.weights(1), dtype="bool")
    graph.add("WHERE", shape=[1, 1], dtype="int64")
    record(graph.save("m.tflite"), *ONE_LINE, "--seeds", 6)
    (frame,) = frames()
    assert [layer["facts"]["output_shape"] for layer in frame["layers"]] == [[64], [64], None]
    assert frame["latency"]["count"] == 6 and any("1 layer are left out" in note for note in frame["notes"])


def test_the_body_of_a_loop_is_a_frame_of_its_own():
    outer, condition, body = Graph([1]), Graph([1]), Graph([1])
    outer.add("MUL", outer.weights(1))
    outer.add("WHILE", options="WhileOptions", CondSubgraphIndex=1, BodySubgraphIndex=2)
    condition.add("LESS", condition.tensor([1], data=struct.pack("f", 5)), dtype="bool")
    body.add("ADD", body.tensor([1], data=struct.pack("f", 1)))
    record(outer.save("m.tflite", condition, body), *ARMNN)
    counts = {
        layer["op"]: layer["count"] for frame in frames() for layer in frame["layers"] if layer["facts"] is not None
    }
    assert counts == {"Mul": 6, "While": 6, "Less": 6 * 6, "Add": 6 * 5}


def test_two_models_by_turns_are_two_frames_each_with_its_own_file():
    models = [two_convolutions().save("a.tflite"), dense_layers("int8", "int8", "int8", "float32").save("b.tflite")]
    record(*models, *ARMNN, options=[part for model in models for part in ("--model", model)])
    assert [(frame["model"]["name"], frame["networks"]) for frame in frames()] == [("a.tflite", [1]), ("b.tflite", [2])]
    other = dense_layers("int8", "int8", "float32", "float32").save("c.tflite")
    assert "does not fit" in cli("report", "capture", "--model", other, status=2).stderr


@pytest.mark.parametrize("refused", [2, 3])
def test_two_models_with_rising_operator_numbers_stay_apart_when_tflite_is_not_timed(refused):
    second = dense_layers(*["int8"] * refused, "float32")
    record(two_convolutions().save("a.tflite"), second.save("b.tflite"), *SYMBOLIC)
    report = gatord_py.open("capture").report().to_dict()
    assert not report["frames"] and [each["model"]["name"] for each in report["networks"]] == ["a.tflite", "b.tflite"]


def test_a_delegate_that_is_out_of_reach_gives_a_marked_estimate():
    result = record(dense_layers("float32", "int8").save("m.tflite"), *SYMBOLIC)
    text = words(result.stdout + result.stderr)
    assert not frames() and "This is an estimate" in text and "last delegate" in text


@pytest.mark.parametrize("on", PYTHONS)
def test_the_results_are_those_of_the_program_alone(on):
    graph = Graph([2, 8])
    for kind in ("COS", "TANH", "COS", "LOGISTIC"):
        graph.add(kind)
    arguments = graph.save("m.tflite"), *ARMNN, "--xnnpack", "--batches", 2, 3, "--runs", 2, "--interpreters", 20
    expected = [checksum for _, checksum in alone(*arguments, on=on)[0]]
    record(*arguments, on=on)
    assert [checksum for _, checksum in own_results()[0]] == expected and len(set(expected)) == 2
    assert [(frame["loads"], frame["latency"]["count"]) for frame in frames()] == [(20, 40), (20, 40)]


def test_a_delegates_stream_is_decoded_in_bulk():
    record(dense_layers("int8", "float32", "int8", "float32").save("m.tflite"), *ARMNN, "--runs", 1000)
    stream, joined = share_joined(Path("capture/stream-0001.bin").read_bytes(), 100_000)
    assert [network.inference_count for network in stream.networks] == [1000] * 3
    assert joined < 0.1 and not stream.loss.detected
    cli("dump", "--strict", "--quiet", "capture")


def test_the_programs_own_profiler_keeps_its_events():
    python("tflite")
    source = Path(__file__).with_name("own_profiler.cc")
    subprocess.run(["g++", "-shared", "-fPIC", f"-I{ROOT}/headers", source, "-o", "own.so"], check=True)
    result = record(two_convolutions().save("m.tflite"), "--armnn", "./own.so", *ONE_LINE, "--xnnpack", status=None)
    assert result.stdout.count("own profiler: Convolution") == 2 * 6


def test_a_tflite_of_another_layout_is_left_alone():
    """The context has tensors of nonsense, and no function that could be called."""
    program = f"""if True:
        from ctypes import *
        library = CDLL("{library_path()}")
        library.gatord_py_delegate.restype = POINTER(CFUNCTYPE(c_int, c_void_p, c_void_p))
        tensors = create_string_buffer(b"?" * 1000)
        context = (c_size_t * 40)(2, 0, addressof(tensors))
        before = bytes(context)
        print("status", library.gatord_py_delegate()[1](context, None), bytes(context) == before)"""
    result = cli("run", "--isolate", "--", python("litert"), "-c", program, status=3)
    assert "status 0 True" in result.stdout and "structures are not those" in words(result.stdout + result.stderr)


def test_threads_and_forked_children_lose_no_invoke():
    graph = two_convolutions()
    graph.add("FLOOR_MOD", graph.tensor([1], data=struct.pack("f", 2)))
    program = python("litert"), Path(__file__).with_name("workers.py"), graph.save("m.tflite"), library_path(), 5
    cli("run", "--isolate", "-o", "capture", "--", *program)
    streams = gatord_py.open("capture").streams
    assert [stream.inference_count for stream in streams] == [5 * 4 * 10, 7]
    assert {tuple(operators(frame)) for frame in frames()} == {(0, 1)}


def test_the_one_line_does_nothing_with_no_server():
    arguments = dense_layers("float32").save("m.tflite"), "--xnnpack"
    (with_line,), (without,) = alone(*arguments, *ONE_LINE, on="litert"), alone(*arguments, on="litert")
    assert [checksum for _, checksum in with_line] == [checksum for _, checksum in without]


def test_the_one_line_needs_no_preloading():
    model = two_convolutions().save("m.tflite")
    record(model, *ONE_LINE, on="litert", options=["--no-preload"])
    assert frames()[0]["latency"]["count"] == 6


def test_a_program_that_links_another_external_delegate_still_gets_that_one():
    python("tflite")
    Path("other.c").write_text(
        "void* tflite_plugin_create_delegate() { return (void*)40; }\n"
        "int destroyed; void tflite_plugin_destroy_delegate(void* each) { destroyed = 2; }"
    )
    Path("main.c").write_text(
        "void* tflite_plugin_create_delegate(); void tflite_plugin_destroy_delegate(); extern int destroyed;\n"
        "int main() { void* made = tflite_plugin_create_delegate(0, 0, 0L, 0);\n"
        "  tflite_plugin_destroy_delegate(made); return (long)made + destroyed; }"
    )
    subprocess.run(["gcc", "-shared", "-fPIC", "other.c", "-o", "other.so"], check=True)
    subprocess.run(["gcc", "main.c", "./other.so", "-o", "main"], check=True)
    assert subprocess.run(["./main"], env={"LD_PRELOAD": str(library_path())}, check=False).returncode == 42


def test_tflites_operators_are_in_every_view_and_in_budgets():
    record(dense_layers("float32", "int8").save("m.tflite"), *ARMNN)
    rows = csv.DictReader(io.StringIO(cli("report", "capture", "--format", "csv").stdout))
    assert [(row["name"], row["frame"]) for row in rows if row["backend"] == "TFLite"] == [("FULLY_CONNECTED:1", "1")]
    cli("report", "capture", "--format", "html", "-o", "page.html")

    cli("export", "capture", "--to", "chrome", "-o", "trace.json")
    events = [each for each in json.loads(Path("trace.json").read_text())["traceEvents"] if each["ph"] == "X"]
    invoke, inference, own = (
        min((each for each in events if each["name"] == name), key=lambda each: each["ts"])
        for name in ("invoke", "inference", "FULLY_CONNECTED:1")
    )
    assert invoke["ts"] <= inference["ts"] < own["ts"] < invoke["ts"] + invoke["dur"]
    assert invoke["tid"] == inference["tid"] == own["tid"] and own["args"]["macs"] == 4 * 64 * 64

    cli("export", "capture", "--to", "csv", "-o", "table.csv")
    with Path("table.csv").open() as file:
        assert {row["backend"] for row in csv.DictReader(file)} == {"CpuRef", "TFLite"}

    Path("budgets.toml").write_text(
        'forbidden_backends = ["TFLite"]\n[[layer]]\nmatch = "FullyConnected"\nmedian = "1ns"\n'
    )
    check = json.loads(cli("check", "capture", "--budgets", "budgets.toml", "--format", "json", status=1).stdout)
    broken = {result["subject"].partition(",")[0] for result in check["results"] if not result["passed"]}
    assert broken == {"frame 1", "layer FullyConnected:0", "layer FULLY_CONNECTED:1"}


def compared(base, new):
    return json.loads(cli("compare", base, new, "--format", "json", status=None).stdout)


def moves(comparison):
    (frame,) = comparison["networks"]
    return sorted((each["base_backend"], each["backend"]) for each in frame["layers"] if each["moved"])


def test_compare_says_that_a_layer_moved_to_tflite_and_pairs_xnnpacks():
    floats, mixed = (
        dense_layers("float32", "float32").save("a.tflite"),
        dense_layers("float32", "int8").save("b.tflite"),
    )
    record(floats, *ARMNN, capture="armnn")
    record(mixed, *ARMNN, capture="refused")
    record(floats, *ONE_LINE, "--xnnpack", on="litert", capture="xnnpack")
    assert moves(compared("armnn", "refused")) == [("CpuRef", "TFLite")]
    assert moves(compared("armnn", "xnnpack")) == [("CpuRef", "XNNPACK")] * 2


def test_a_pause_in_the_application_does_not_fail_the_gate():
    model = dense_layers("float32", "int8").save("m.tflite")
    record(model, *ARMNN, capture="base")
    record(model, *ARMNN, "--pause", 0.05, capture="new")
    record(model, *SYMBOLIC, capture="old")
    for base in ("base", "old"):
        (network,) = compared(base, "new")["networks"]
        assert not network["cycle"] and "pause" not in (network["explanation"] or "")


def test_a_baseline_without_tflites_times_is_compared_on_armnns_part_alone():
    graph = two_convolutions(4)
    graph.add("TILE", graph.numbers([1, 20, 20, 1]), shape=[1, 80, 80, 4])
    graph.add("COS")
    model = graph.save("m.tflite")
    record(model, *SYMBOLIC, "--runs", 3, capture="base")
    record(model, *ARMNN, "--runs", 3, capture="new")
    comparison = compared("base", "new")
    (network,) = comparison["networks"]
    inner = gatord_py.open("new").report().networks[0]
    assert network["inference"]["new_ns"] == pytest.approx(inner.inferences.median_ns) and not network["cycle"]
    assert any("Record it again" in note for note in comparison["notes"])
