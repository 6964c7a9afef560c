"""What the report concludes from a model's facts."""

import numpy as np
import pytest

import gatord_py
from gatord_py.api import Capture
from gatord_py.capture.format.manifest import Manifest
from gatord_py.model import Layer, Model, Network, StreamInfo
from tests.support import DATA
from tests.tiny_model import Graph, delegated, resnet

INFERENCES = 9


def findings_of(graph, layers):
    """`layers` has each name of a chain, and its time in µs: one for every inference, or one for each."""
    model, network = Model(), Network(1)
    model.open_stream(StreamInfo()).networks.append(network)
    graph.tensors[graph.last] = (graph.shape(), "out", *graph.tensors[graph.last][2:])
    layers = {"input": 1} | layers | {"out": 1}
    network.layers = [Layer(index, name, "CpuAcc", [index - 1] if index else []) for index, name in enumerate(layers)]
    durations = np.stack([np.broadcast_to(each, INFERENCES) for each in layers.values()], axis=1) * 1000
    starts, latencies = np.cumsum(durations) - durations.ravel(), durations.sum(axis=1)
    network.add_inferences(
        {
            "start": starts[:: len(layers)],
            "duration": latencies,
            "thread": latencies * 0,
            "executions": np.full(INFERENCES, len(layers)),
        },
        {
            "layer": np.tile(np.arange(len(layers)), INFERENCES),
            "start": starts,
            "duration": durations.ravel(),
            "thread": starts * 0,
        },
    )
    return by_kind(Capture(model, Manifest()).join(model=graph.save("m.tflite")))


def by_kind(capture):
    return {finding.kind: finding for finding in capture.report().workloads[0].findings}


def three_convolutions(*times):
    """They have 147,456, 409,600 and 147,456 multiply-accumulates."""
    graph = Graph([1, 16, 16, 8])
    graph.conv(8)
    graph.conv(8, (5, 5), name="net/wide/BiasAdd;net/wide/Conv2D")
    graph.conv(8)
    return findings_of(graph, {f"Conv2D:0:{index}": each for index, each in enumerate(times)})


def test_a_layer_far_less_efficient_than_its_like():
    found = three_convolutions(90, 2500, 90)
    finding = found["inefficient"]
    assert finding.evidence["at_stake_ns"] == 2_250_000 and finding.evidence["layers"][0]["name"] == "Conv2D:0:1"
    assert "net/wide/BiasAdd in the model" in finding.text and "kernel (5x5 against 3x3)" in finding.text
    assert "big" not in found


def test_a_big_layer_is_not_called_inefficient():
    found = three_convolutions(90, 260, 90)
    assert "inefficient" not in found and "58% of the multiply-accumulates" in found["big"].text


def test_big_layers_of_one_size_are_named_together():
    graph = Graph([1, 16, 16, 8])
    for _ in range(3):
        graph.conv(8)
    found = findings_of(graph, {"Conv2D:0:0": 90, "Conv2D:0:1": 100, "Conv2D:0:2": 95})["big"]
    assert "and 2 other layers of the same size" in found.text and found.evidence["at_stake_ns"] == 285_000


def test_a_layer_that_often_waits_for_a_core_is_neither():
    assert not {"inefficient", "big"} & set(three_convolutions(90, [2500] * 7 + [250] * 2, 90))


def test_a_layer_is_set_only_against_its_own_kind():
    graph = Graph([1, 16, 16, 8])
    graph.conv(8)
    graph.conv(None)
    graph.conv(None)
    found = findings_of(graph, {"Conv2D:0:0": 90, "DepthwiseConv2D:0:1": 95, "DepthwiseConv2D:0:2": 90})
    assert not {"inefficient", "big"} & set(found)


def test_float_layers_and_their_conversions_in_a_quantised_model():
    graph = Graph([1, 16, 16, 8], dtype="int8")
    graph.conv(8)
    graph.add("DEQUANTIZE", dtype="float32")
    graph.add("SQRT", dtype="float32")
    graph.add("QUANTIZE")
    found = findings_of(graph, {"Conv2D:0:0": 100, "Dequantize:0:1": 7, "Sqrt:0:2": 40, "Quantize:0:3": 5})
    assert found["float_layers"].evidence["at_stake_ns"] == 40_000 and "Sqrt:0:2" in found["float_layers"].text
    assert found["conversions"].evidence["at_stake_ns"] == 12_000


def test_a_float_model_that_takes_bytes_is_not_a_quantised_one():
    graph = Graph([1, 16, 16, 8])
    graph.add("RESIZE_BILINEAR", dtype="uint8")
    graph.add("DEQUANTIZE")
    graph.conv(8)
    found = findings_of(graph, {"Resize:BILINEAR:0:0": 50, "Dequantize:0:1": 7, "Conv2D:0:2": 100})
    assert not {"float_layers", "conversions"} & set(found)


def test_conversions_that_the_optimiser_added():
    graph = Graph([1, 8])
    graph.softmax()
    layers = {"convert_fp32_to_fp16-0-input": 20, "Softmax:0:0": 50, "convert_fp16_to_fp32-0-out": 10}
    assert findings_of(graph, layers)["conversions"].evidence["at_stake_ns"] == 30_000


def test_an_even_model_gets_no_advice():
    found = by_kind(gatord_py.open(DATA / "resnet-20.08.bin").join(model=resnet().save("m.tflite")))
    assert not {"inefficient", "float_layers", "conversions", "left_to_tflite"} & set(found)


@pytest.mark.parametrize(("stream", "refused_at"), [("split", 3), ("tail", 8)])
def test_what_the_delegate_refused_is_named_with_its_time(stream, refused_at):
    capture = gatord_py.open(DATA / "delegate" / f"{stream}.bin").join(model=delegated(refused_at).save("m.tflite"))
    finding = by_kind(capture)["left_to_tflite"]
    assert f"CONV_3D_TRANSPOSE (operator {refused_at}, net/upsample)" in finding.text
    invokes = [
        float(line.rpartition("ms=")[2])
        for line in (DATA / "delegate" / f"{stream}.txt").read_text().splitlines()
        if "ms=" in line
    ]
    assert finding.evidence["at_stake_ns"] / 1e6 == pytest.approx(np.median(invokes[1:]), rel=0.2)
