import csv
import io
import re
from statistics import median

import numpy as np
import pytest

import gatord_py
from gatord_py.analysis.report.figures.groups import groups_of
from gatord_py.analysis.report.frames.cycles import frames_of
from gatord_py.analysis.report.query import Query
from gatord_py.model.facts import SourceModel
from gatord_py.model.spans import SpanName, Spans
from gatord_py.views.documents.report import report_document
from gatord_py.views.documents.report_table import write_csv
from gatord_py.views.terminal import as_text
from tests.analysis.report.support import Program
from tests.support import DATA

HEAD, TAIL = ["Convolution2d:0", "ReLu:0"], ["Convolution2d:2", "Softmax:3"]


def by_turns(graphs, turns, pause=1000, threads=None):
    program = Program()
    networks = [program.load(names) for names in graphs]
    for _ in range(turns):
        for at, network in enumerate(networks):
            program.infer(network, [10 * (at + 1)] * len(network.layers), pause, threads[at] if threads else 1)
    return program


def cycles(program):
    return [frame.networks for frame in program.report().frames]


@pytest.mark.parametrize("name", ["split.bin", "split-x5"])
def test_a_frame_is_the_invoke_that_the_application_timed(name):
    text = (DATA / "delegate" / name).with_suffix(".txt").read_text()
    invokes = [float(ms) * 1e6 for ms in re.findall(r"run=[1-9].* ms=(\S+)", text)]
    report = gatord_py.open(DATA / "delegate" / name).report().to_dict()
    (frame,) = report["frames"]
    assert frame["networks"] == [1, 2] and frame["latency"]["count"] == len(invokes)
    assert frame["latency"]["median_ns"] == pytest.approx(median(invokes), rel=0.05)
    inside = sum(network["inferences"]["total_ns"] for network in report["networks"])
    assert frame["outside"]["total_ns"] == frame["latency"]["total_ns"] - inside
    assert frame["findings"][0]["kind"] == "outside" and "operator 3" in frame["findings"][0]["text"]
    assert sum(row["share"] for row in frame["rows"]) == pytest.approx(1)


def test_the_frame_comes_first_and_stands_for_its_networks():
    capture = gatord_py.open(DATA / "delegate/split.bin")
    text = as_text(report_document(capture.report(), Query()))
    assert text.startswith("Frame 1") and "Network 1" not in text
    assert all(name in text for name in ("(outside Arm NN)", "Convolution2d:0", "Convolution2d:5", "input (network 2)"))
    assert [each.number for each in capture.report(network=2).workloads] == [2]
    write_csv(capture.report(), out := io.StringIO())
    last = list(csv.DictReader(io.StringIO(out.getvalue())))[-1]
    assert (last["kind"], last["frame"], last["network"], last["count"]) == ("outside", "1", "", "7")


@pytest.mark.parametrize(
    "name", ["delegate/two-models.bin", "delegate/tail.bin", "threads-23.08.bin", "reloads-23.08.bin"]
)
def test_whole_models_make_no_frame(name):
    assert gatord_py.open(DATA / name).report().frames == []


@pytest.mark.parametrize("turns", [2, 7, 40])
def test_a_network_for_each_operator_makes_one_frame(turns):
    report = by_turns([["input", "op", "output"]] * 6, turns).report()
    (frame,) = report.frames
    assert frame.networks == [1, 2, 3, 4, 5, 6] and frame.latency.count == turns - 1
    assert (frame.latency.median_ns, frame.outside.median_ns) == (630 + 5000, 5000)


def test_two_split_models_by_turns_make_two_frames():
    assert cycles(by_turns([HEAD, TAIL, HEAD, TAIL], 20)) == [[1, 2], [3, 4]]


def test_a_model_that_begins_by_unpacking_its_weights_is_not_the_rest_of_another():
    assert cycles(by_turns([HEAD, ["Constant:0", "Constant:1", *TAIL]], 20)) == []


def test_networks_with_no_operator_between_them_are_not_partitions():
    assert cycles(by_turns([["Convolution2d:0", "Pooling2d:1"], TAIL], 20)) == []
    assert cycles(by_turns([["Convolution2d:0", "Pooling2d:2"], ["Softmax:3"]], 20)) == [[1, 2]]


def test_a_network_that_a_model_file_does_not_hold_is_no_part_of_that_model():
    program = by_turns([HEAD, TAIL], 20)
    assert any("taken to be one model's" in note for note in program.report().frames[0].notes)
    program.stream.networks[0].source_model = SourceModel("head.tflite", "0" * 64)
    assert cycles(program) == []


def test_networks_that_were_not_loaded_in_a_row_are_not_partitions():
    program = Program()
    head, _, tail = (program.load(names) for names in (HEAD, ["other"], TAIL))
    for _ in range(20):
        program.infer(head, [10, 10]), program.infer(tail, [10, 10])
    assert cycles(program) == []


def test_one_invoke_of_a_split_model_is_a_frame():
    assert cycles(by_turns([HEAD, TAIL], 1)) == [[1, 2]]


def test_networks_on_different_threads_make_no_frame():
    assert cycles(by_turns([HEAD, TAIL], 20, threads=[1, 2])) == []


def test_a_network_that_runs_only_now_and_then_is_no_part_of_a_frame():
    program = Program()
    detector, classifier = program.load(["detect"]), program.load(["classify"])
    for turn in range(60):
        program.infer(detector, [10])
        if turn % 3:
            program.infer(classifier, [10])
    assert cycles(program) == []


def test_a_turn_that_lost_a_part_is_left_out():
    program = Program()
    head, tail = program.load(HEAD), program.load(TAIL)
    for turn in range(10):
        program.infer(head, [10, 10**6 if turn == 4 else 1], pause=500)
        if turn != 4:
            program.infer(tail, [20, 2], thread=1)
    (frame,) = program.report(warmup=0).frames
    assert (frame.latency.count, frame.latency.max_ns) == (9, 533)
    assert [row.total_ns for row in frame.layers] == [90, 9, 180, 18]


def test_a_frame_survives_its_networks_letting_old_inferences_go():
    program = by_turns([["a"], ["b", "c", "d"]], 200)
    for network in program.stream.networks:
        network.keep_about(100)
    (frame,) = program.report().frames
    assert (frame.networks, frame.latency.count, frame.latency.median_ns) == ([1, 2], 25, 1070)
    assert frame.first_inference_ns is None


def test_a_frame_groups_its_layers_and_blames_a_step_on_the_time_outside():
    program = Program()
    head, tail = program.load(HEAD), program.load(TAIL)
    for turn in range(100):
        program.infer(head, [1000, 100], pause=500 if turn < 60 else 5000)
        program.infer(tail, [2000, 200])
    (frame,) = program.report(by="op").frames
    assert [(row.name, row.median_ns) for row in frame.rows[:3]] == [
        ("Conv2D", 3000),
        ("Softmax", 200),
        ("Activation", 100),
    ]
    (step,) = (each for each in frame.findings if each.kind == "step")
    assert step.evidence["layers"] == [{"name": "(outside Arm NN)", "change_ns": 4500}]


def test_kernels_follow_their_executions_into_the_frame():
    program = by_turns([HEAD, TAIL], 2)
    for network, name in zip(program.stream.networks, "xy", strict=True):
        spans, rows = Spans([SpanName("kernel", name)]), np.array([0, 2])
        spans.add(name=0, start=network.executions["start"][rows], duration=[5, 6], thread=1)
        network.replace_spans(spans, rows)
    (frame,) = frames_of(groups_of(program.model.streams, Query()))
    joined = frame.loads[0].network
    kernels = frame.loads[0].narrowed(-frame.loads[0].first, len(frame)).spans("kernel")
    assert joined.executions["layer"][kernels["execution"]].tolist() == [0, 2, 0, 2]
    assert [joined.spans.texts[code] for code in kernels["name"]] == list("xyxy")
