"""Spans stay with their inferences, or with their stream, through retention, segments, windows and archives."""

from pathlib import Path

import numpy as np
import pytest

import gatord_py
from gatord_py.analysis.report.figures.groups import Load
from gatord_py.capture.exchange import archive
from gatord_py.capture.reading import loading
from gatord_py.capture.reading.stored_table import StoredTable
from gatord_py.errors import CaptureError
from gatord_py.model import Layer, Model, Network, Retention, StreamInfo
from gatord_py.model.spans import LONGEST_TEXT, MOST_NAMES, OTHER, SpanName, Spans
from tests import synthetic
from tests.capture.recording import command, delete_raw, recording

SECOND, START = 10**9, 500 * 10**9
SMALL = Retention(executions=100, samples=50)


def new_network(stream):
    stream.networks.append(network := Network(1, [Layer(0, "a"), Layer(1, "b")]))
    return network


def infer(network, number):
    """Inference `number` begins at that second. Its second layer has 0, 1 or 2 kernels, which last `number` + 1 ns."""
    start, count = START + number * SECOND, number % 3
    inference = {"start": start, "duration": 9000, "thread": 7, "executions": 2, "spans": count}
    executions = {"layer": [0, 1], "start": [start, start + 4000], "duration": [4000, 4000], "thread": [7, 7]}
    spans = {
        "name": [network.spans.number(SpanName("kernel", f"k{each}")) for each in range(count)],
        "start": [start + 4000 + 1000 * each for each in range(count)],
        **{name: [value] * count for name, value in (("duration", number + 1), ("thread", 7), ("execution", 1))},
    }
    network.add_inferences(
        *({name: np.array(each, np.int64, ndmin=1) for name, each in t.items()} for t in (inference, executions, spans))
    )


def kernels(network):
    """Each one's inference, layer, name and duration."""
    load, found = Load(None, network, 0, len(network.inferences)), []
    for piece in load.pieces(14):
        spans = piece.spans("kernel")
        seconds = (piece.inferences("start")[spans["inference"]] - START) // SECOND
        names = [network.spans.texts[name] for name in spans["name"]]
        found += zip(seconds, piece.executions("layer")[spans["execution"]], names, spans["duration"], strict=True)
    return found


def kernels_of(numbers):
    return [(number, 1, f"k{each}", number + 1) for number in numbers for each in range(number % 3)]


def annotate(stream, second, duration=1000):
    name = stream.spans.number(SpanName("annotation", "decode"))
    stream.spans.add(name=name, start=np.array([START + second * SECOND]), duration=duration, thread=9)


def seconds_of(stream):
    return ((stream.spans.table["start"][:] - START) // SECOND).tolist()


def record(add, steps=120):
    with recording("c", SMALL) as made:
        client = made.connect()
        client.send(synthetic.metadata())
        for step in range(steps):
            add(client.stream, step)
            client.send(synthetic.packet(1, 1, b""))
            if step % 10 == 9:
                made.tick()
        client.close()
    delete_raw("c")


@pytest.fixture(params=["in memory", "on disk"])
def on_disk(request, monkeypatch):
    if request.param == "on disk":
        monkeypatch.setattr(loading, "MOST_ROWS_IN_MEMORY", 0)
        monkeypatch.setattr("gatord_py.model.window.ranges.PIECE_ROWS", 16)
    return request.param == "on disk"


def test_retention_bounds_them_and_keeps_those_of_the_inferences_that_stay():
    model = Model(SMALL)
    network = new_network(stream := model.open_stream(StreamInfo()))
    for number in range(500):
        infer(network, number)
        annotate(stream, number)
        model.trim()
        assert network.rows <= 150 and len(stream.spans.table) <= 75
    assert kernels(network) == kernels_of(range(500 - len(network.inferences), 500)) != []
    assert seconds_of(stream)[-50:] == list(range(450, 500))


def test_kernels_are_stored_before_they_are_let_go_and_are_cut_with_their_inferences(on_disk):
    record(lambda stream, step: infer(stream.networks[0] if step else new_network(stream), step))
    (network,) = gatord_py.open("c").networks
    assert isinstance(network.spans.table, StoredTable) == on_disk
    assert kernels(network) == kernels_of(range(120))
    assert kernels(gatord_py.open("c", since="40s", until="70s").networks[0]) == kernels_of(range(40, 70))
    command("export", "c", "--since", "40s", "--to", "archive", "-o", "a.zip")
    assert kernels(gatord_py.open("a.zip", until="70s").networks[0]) == kernels_of(range(40, 70))
    rows = {row.name: row.total_ns for row in gatord_py.open("c").report(by="kernel").networks[0].rows}
    assert rows["k1"] == sum(range(3, 121, 3))


def test_a_stream_with_no_network_keeps_its_spans_and_is_cut_by_their_starts(on_disk):
    def add(stream, step):
        annotate(stream, step)
        if step == 50:  # a span is known only when it ends
            annotate(stream, 3, 47 * SECOND)

    record(add)
    (stream,) = (capture := gatord_py.open("c")).streams
    assert isinstance(stream.spans.table, StoredTable) == on_disk
    assert (stream.spans.texts, sorted(seconds_of(stream))) == (["decode"], sorted([*range(120), 3]))
    assert seconds_of(gatord_py.open("c", since="40s", until="70s").streams[0]) == list(range(40, 70))
    assert seconds_of(gatord_py.open("c", since="2s", until="5s").streams[0]) == [2, 3, 4, 3]
    archive.write(Path("a.zip"), capture.model, capture.manifest, [], lambda _: None)
    assert seconds_of(gatord_py.open("a.zip").streams[0]) == seconds_of(stream)


@pytest.mark.parametrize(("column", "value"), [("name", 9), ("name", -1), ("execution", 2)])
def test_a_stored_span_that_points_at_nothing_is_refused(column, value):
    def add(stream, step):
        infer(new_network(stream), 1)
        stream.networks[0].spans.table[column][0] = value

    record(add, 1)
    with pytest.raises(CaptureError, match="contradict one another, in their spans"):
        gatord_py.open("c")


def test_names_are_bounded_in_number_and_length():
    spans = Spans()
    long = spans.number(SpanName("annotation", "x" * 10**6))
    numbers = [spans.number(SpanName("annotation", f"frame {each}")) for each in range(2 * MOST_NAMES)]
    assert len(spans.texts[long]) == LONGEST_TEXT and len(spans.names) == MOST_NAMES + 1
    assert (spans.texts[numbers[5]], spans.texts[numbers[-1]]) == ("frame 5", OTHER)
    assert spans.number(SpanName("annotation", "frame 5")) == numbers[5]
