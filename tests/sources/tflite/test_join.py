import pytest

import gatord_py
from gatord_py.model import Layer, Model, Network, StreamInfo
from gatord_py.naming.layer_names import read_layers
from gatord_py.sources.tflite.join import join
from gatord_py.sources.tflite.reader import read_model
from tests.support import DATA
from tests.tiny_model import Graph, delegated, kws, lstm, mixed, resnet

# Those of MLPerf Tiny's own files, whose graphs these are.
KWS_MACS, RESNET_MACS = 2_656_768, 12_501_632


@pytest.fixture
def joined(tmp_path):
    def of(stream, *graphs):
        model = stream if isinstance(stream, Model) else gatord_py.open(DATA / f"{stream}.bin").model
        files = [read_model(graph.save(tmp_path / f"{number}.tflite")) for number, graph in enumerate(graphs)]
        return model.networks, list(join(model.streams, files).values())

    return of


def chain(*names):
    model = Model()
    network = Network(1)
    network.layers = [Layer(index, name, "CpuAcc", [index - 1] if index else []) for index, name in enumerate(names)]
    model.open_stream(StreamInfo()).networks.append(network)
    return model


@pytest.mark.parametrize(
    ("stream", "graph", "macs"),
    [
        ("kws-23.08", kws, KWS_MACS),
        ("arm/kws-cpuacc-arm64-20.08", kws, KWS_MACS),
        ("arm/kws-cpuacc-arm64-23.08", kws, KWS_MACS),
        ("delegate/kws", kws, KWS_MACS),
        ("resnet-20.08", resnet, RESNET_MACS),
        ("arm/resnet-fp16-arm64-23.08", resnet, RESNET_MACS),
        ("arm/mixed-fallback-arm64-23.08", mixed, 3 * 16 * 16 * 8 * 72),
        ("delegate/split", lambda: delegated(3), 32 * 32 * 4 * (36 + 9 + 36)),
    ],
)
def test_every_operator_counts_once(joined, stream, graph, macs):
    networks, misfits = joined(stream, graph())
    assert not misfits
    assert sum(layer.facts.macs or 0 for network in networks for layer in network.layers if layer.facts) == macs


def test_facts_follow_the_optimisers_names(joined):
    (network,), _ = joined("arm/mixed-fallback-arm64-23.08", mixed())
    facts = {layer.name: layer.facts for layer in network.layers}
    fused = facts["fused-Activation:RELU:0:4-into-Conv2D:0:3"]
    assert (fused.operator_index, fused.source_name, fused.kernel) == (3, "t3", [3, 3])
    assert facts["fused-Conv2D:0:1:RELU6-into-folded-Pad:0:0-into-Conv2D:0:1"].operator_index == 1
    assert (facts["Add:0:7:RELU"].operator_index, facts["Add:0:7:RELU"].output_shape) == (7, [1, 16, 16, 8])
    assert facts["as_reshape-moved_up-Transpose:0:9"].output_shape is None
    assert facts["Constant:a/w"] is None and facts["input"] is None and facts["reduce_layer_0"] is None


@pytest.mark.parametrize(("stream", "refused_at"), [("split", 3), ("tail", 8)])
def test_what_the_delegate_refused_is_known_to_every_partition(joined, stream, refused_at):
    networks, _ = joined(f"delegate/{stream}", delegated(refused_at))
    for network in networks:
        left = network.source_model.left_to_tflite
        assert [(each.kind, each.facts.operator_index) for each in left] == [("CONV_3D_TRANSPOSE", refused_at)]


def test_each_of_two_models_finds_its_own_network(joined):
    networks, misfits = joined("delegate/two-models", delegated(), kws())
    assert not misfits and [network.source_model.name for network in networks] == ["1.tflite", "0.tflite"]
    assert not any(network.source_model.left_to_tflite for network in networks)


def renamed(graph, index, name):
    graph.tensors[index] = (graph.tensors[index][0], name, *graph.tensors[index][2:])
    return graph


def with_plain_relu(graph):
    graph.operators[0][-1]["FusedActivationFunction"] = 1
    return graph


def longer(graph):
    graph.add("FULLY_CONNECTED", graph.weights(2, 12), shape=[1, 2])
    return graph


@pytest.mark.parametrize(
    ("stream", "graph", "reason"),
    [
        ("kws-23.08", resnet, "operator 1 of the model is CONV_2D, not DepthwiseConv2D:0:1"),
        ("delegate/kws", delegated, "no operator for the layer Pooling2d:9"),
        ("delegate/tail", lambda: with_plain_relu(delegated(8)), "has no activation BoundedReLu:0"),
        ("delegate/tail", lambda: delegated(3), "operator 3 of the model is CONV_3D_TRANSPOSE, not TanH:3"),
        ("delegate/split", lambda: delegated(8), "operator 8 of the model is CONV_3D_TRANSPOSE, not Sigmoid:8"),
        ("resnet-20.08", lambda: resnet(shortcuts=False), "Conv2D:0:0:RELU feeds Add:0:3, but not in the model"),
        ("kws-23.08", lambda: renamed(kws(), 0, "audio"), "no input named input_1"),
        ("kws-23.08", lambda: longer(kws()), "no layer for operator 13"),
        ("odd-names-20.08", kws, "no layer's name has an operator's index"),
        ("counters-only-20.08", kws, "no network"),
    ],
)
def test_a_model_that_does_not_fit_gives_no_fact(joined, stream, graph, reason):
    networks, (misfit,) = joined(stream, graph())
    assert reason in misfit
    assert not any(network.source_model or any(layer.facts for layer in network.layers) for network in networks)


def test_two_models_of_one_graph_are_not_chosen_between(joined):
    (network,), misfits = joined("kws-23.08", kws(64), kws(32))
    assert network.source_model is None and "0.tflite and 1.tflite fit the same network" in misfits[0]


def test_one_added_reshape_may_feed_several_operators(joined):
    graph = Graph([1, 4, 8])
    graph.add("ADD", inputs=[graph.dense(8, 0), graph.dense(8, 0)])
    model = chain("<Unnamed>", "ReshapeInput:0", "FullyConnected:0", "FullyConnected:1", "Add:2", "<Unnamed>")
    layers = model.networks[0].layers
    layers[3].inputs, layers[4].inputs = [1], [2, 3]
    assert not joined(model, graph)[1] and layers[3].facts.macs == 4 * 8 * 8


def test_the_parsers_unnamed_layer_is_the_lstm(joined):
    (network,), misfits = joined(chain("input", "<Unnamed>", "FullyConnected:0:1", "output"), lstm())
    assert not misfits and (network.layers[1].facts.operator_index, network.layers[1].facts.macs) == (0, 143_360)
    assert read_layers(network.layers)[1].readable == "UnidirectionalSequenceLSTM:0:0"


def test_only_what_the_signatures_that_fit_agree_on_is_known(tmp_path):
    small, large, other = Graph([1, 8, 8, 8]), Graph([1, 32, 32, 8]), Graph([1, 5])
    small.conv(16), large.conv(16), other.softmax()
    file = read_model(small.save(tmp_path / "m.tflite", large, other))
    either, last = (chain("<Unnamed>", name, "<Unnamed>") for name in ("Convolution2d:0", "Softmax:0"))
    assert not join(either.streams, [file]) and not join(last.streams, [file])
    conv = either.networks[0].layers[1].facts
    assert (conv.kernel, conv.output_shape, conv.macs) == ([3, 3], None, None)
    assert last.networks[0].layers[1].facts.output_shape == [1, 5]


def test_operators_that_later_releases_join_still_fit(joined):
    graph = Graph([1, 4, 4, 2])
    graph.conv(2)
    for kind in ("MAXIMUM", "MINIMUM", "BROADCAST_TO", "ADD", "MUL", "ADD"):
        graph.add(kind, graph.weights(1))
    names = "fused-replaced-Maximum:1-Minimum:2-with-BoundedRelu-into-Convolution2d:0", "fused-Add:4-Mul:5-Add:6"
    (network,), misfits = joined(chain("<Unnamed>", *names, "<Unnamed>"), graph)
    assert not misfits and not network.source_model.left_to_tflite
    assert [layer.facts.operator_index for layer in network.layers[1:3]] == [0, 4]


def test_layers_between_conversions_are_float16(joined):
    graph = Graph([1, 8])
    graph.add("TANH")
    graph.softmax("out")
    names = "convert_fp32_to_fp16-0-input", "Activation:TANH:0:0", "convert_fp16_to_fp32-0-Softmax:0:1", "Softmax:0:1"
    (network,), _ = joined(chain("input", *names, "out"), graph)
    assert [layer.facts.dtype for layer in network.layers if layer.facts] == ["float16", "float32"]


@pytest.mark.parametrize("renamed_layer", ["reduce_layer_0", "pre-compiled"])
def test_an_operator_that_lost_its_name_is_not_called_refused(joined, renamed_layer):
    graph = Graph([1, 8])
    graph.add("SUM", graph.numbers([0]))
    graph.softmax()
    (network,), _ = joined(chain("<Unnamed>", renamed_layer, "Softmax:1", "<Unnamed>"), graph)
    assert network.source_model.left_to_tflite == []
