import hashlib
import random

import pytest

from gatord_py.errors import UsageError
from gatord_py.model.facts import LayerFacts
from gatord_py.sources.tflite import reader
from gatord_py.sources.tflite.reader import read_model
from tests.tiny_model import Graph, kws, lstm, mixed


def facts(graph, tmp_path):
    return [operator.facts for operator in read_model(graph.save(tmp_path / "m.tflite")).operators]


def test_a_convolution_and_the_file_are_described(tmp_path):
    path = kws().save(tmp_path / "kws.tflite")
    graph = read_model(path)
    assert (graph.name, graph.sha256) == ("kws.tflite", hashlib.sha256(path.read_bytes()).hexdigest())
    assert graph.operators[0].facts == LayerFacts(
        0, "t0", [[1, 49, 10, 1]], [1, 25, 5, 64], [10, 4], [2, 2], "int8", 25 * 5 * 64 * 40, 64 * 40 + 64 * 4
    )
    assert graph.operators[9].facts.kernel == [25, 5] and graph.operators[9].facts.macs is None


def test_the_work_of_rarer_operators(tmp_path):
    graph = Graph([1, 4, 4, 3])
    inputs = [graph.numbers([1, 8, 8, 5]), graph.weights(5, 2, 2, 3), 0]
    graph.add("TRANSPOSE_CONV", inputs=inputs, shape=[1, 8, 8, 5])
    graph.add("BATCH_MATMUL", graph.weights(5, 7), shape=[1, 8, 8, 7], options="BatchMatMulOptions")
    graph.add("BATCH_MATMUL", graph.weights(8, 2), shape=[1, 8, 7, 2], options="BatchMatMulOptions", AdjX=True)
    graph.add("FULLY_CONNECTED", graph.weights(9, 2), -1, shape=[56, 9])
    assert [each.macs for each in facts(graph, tmp_path)] == [16 * 3 * 4 * 5, 64 * 5 * 7, 56 * 8 * 2, 56 * 2 * 9]


def test_an_lstm_applies_each_matrix_in_each_step(tmp_path):
    assert facts(lstm(), tmp_path)[0].macs == 143_360


def test_an_operator_code_may_be_in_the_newer_field_alone(tmp_path):
    graph = Graph([1, 8])
    graph.add("QUANTIZE")
    assert read_model(graph.save(tmp_path / "m.tflite", old_codes=False)).operators[0].kind == "QUANTIZE"


def test_an_open_first_size_is_not_always_the_batch(tmp_path):
    graph = Graph([1, 14, 14, 32])
    graph.add("RESHAPE", graph.numbers([-1, 32]), shape=[1, 32])
    graph.dense(32)
    graph.softmax()
    graph.add("CONCATENATION", graph.last)
    _, dense, softmax, doubled = facts(graph.open_batch(), tmp_path)
    assert (dense.input_shapes, dense.output_shape, dense.macs) == ([[196, 32]], [196, 32], 200_704)
    assert (softmax.output_shape, doubled.output_shape) == ([196, 32], None)


def test_packed_weights_belong_to_the_operator_that_uses_them(tmp_path):
    graph = Graph([1, 8])
    weights = graph.add("DEQUANTIZE", inputs=[graph.weights(4, 8, dtype="float16")])
    graph.add("FULLY_CONNECTED", inputs=[0, weights], shape=[1, 4])
    unpacking, dense = facts(graph, tmp_path)
    assert (unpacking.parameter_bytes, dense.parameter_bytes, dense.input_shapes, dense.macs) == (0, 64, [[1, 8]], 32)


@pytest.mark.parametrize(("signature", "known"), [([-1, 1, 1, 4], True), ([1, -1, -1, 4], False)])
def test_a_size_that_the_application_chooses_is_not_a_fact(tmp_path, signature, known):
    graph = Graph([1, 1, 1, 4])
    graph.conv(4)
    graph.tensors = [(*each[:4], None if each[3] else signature) for each in graph.tensors]
    (conv,) = facts(graph, tmp_path)
    assert [each is not None for each in (conv.macs, conv.output_shape, conv.input_shapes)] == [known] * 3
    assert conv.kernel == [3, 3]


@pytest.mark.parametrize(
    ("content", "message"), [(b"", "not a TFLite model"), (b"version https://git-lfs", "not a TFLite model")]
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "m.tflite").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read_model(tmp_path / "m.tflite")
    with pytest.raises(UsageError, match="there is no model file"):
        read_model(tmp_path)


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    path = mixed().save(tmp_path / "m.tflite")
    whole = path.read_bytes()
    for size in range(8, len(whole) - 16, 197):
        path.write_bytes(whole[:size])
        with pytest.raises(UsageError, match="damaged"):
            read_model(path)


def test_damage_gives_a_message_or_a_model(tmp_path):
    path = kws(2).save(tmp_path / "m.tflite")
    whole, chance, refused = path.read_bytes(), random.Random(1), 0
    for _ in range(150):
        damaged = bytearray(whole)
        for _ in range(4):
            damaged[chance.randrange(8, len(whole))] = chance.choice([0, 1, 127, 128, 255])
        path.write_bytes(damaged)
        try:
            read_model(path)
        except UsageError:
            refused += 1
    assert 0 < refused < 150


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ("MOST_OPERATORS", "3 operators"),
        ("MOST_OPERANDS", "3 inputs and outputs"),
        ("MOST_NAME_BYTES", "3 bytes of names"),
        ("MOST_DIMENSIONS", "3 dimensions"),
    ],
)
def test_each_limit_is_named(tmp_path, monkeypatch, limit, words):
    monkeypatch.setattr(reader, limit, 3)
    with pytest.raises(UsageError, match=f"more than {words}.*the limit"):
        facts(kws(2), tmp_path)
