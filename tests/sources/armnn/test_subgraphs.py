"""Descriptions of TFLite subgraphs, as the library writes them and as a faulty client might."""

import json
from contextlib import suppress
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatord_py.errors import ProtocolError
from gatord_py.model import Layer, Network
from gatord_py.sources.armnn.subgraphs.reader import PIECE, VARYING, SubgraphReader

FLOAT, INT8, CONSTANT, ARENA = 1, 9, 1, 2
CONV, RELU, DELEGATE = 3, 19, 51


def description(*steps, delegate="TfLiteXNNPackDelegate"):
    """A convolution with int8 weights, two activations, and a delegate's node that stands for all three."""
    data = [[name, FLOAT, ARENA, 0, [1, 4, 4, 2], 0] for name in ("in", "cafÃ©", "a", "b")]
    return {
        "armnn": 1,
        "tensors": [*data, ["w", INT8, CONSTANT, 36, [2, 3, 3, 2], 0]],
        "nodes": [
            [CONV, "", [0, 4, -1], [1], [1, 2, 1, 3], None],
            [RELU, "", [1], [2], [], None],
            [RELU, "", [2], [3], [], None],
            [DELEGATE, delegate, [0, 4], [3], [], [0, 1, 2]],
        ],
        "steps": [[3, -1, name] for name in steps],
    }


def read(data, layers):
    network, text = Network(1, [Layer(index, "node") for index in range(layers)]), json.dumps(data)
    reader = SubgraphReader(network)
    for role, piece in ((PIECE, text[:50]), (PIECE, text[50:]), (VARYING, "none")):
        reader.label(role, piece, lambda _: None)
    return network


def test_xnnpacks_operators_are_paired_only_where_their_numbers_agree():
    network = read(description("Convert (NC)", "Fully Connected (NC, F32) GEMM", "Clamp (NC)"), 3)
    names = ["Convert (NC) #1", "CONV_2D:0 +RELU6 as Fully Connected (NC, F32) GEMM", "Clamp (NC) #1"]
    assert [layer.name for layer in network.layers] == names
    facts = network.layers[1].facts
    assert (facts.source_name, facts.stride, facts.macs, facts.parameter_bytes) == ("café", [1, 2], 32 * 18, 36)
    assert [each.reason for each in network.subgraph.refusals] == ["mixed_types", "unknown", "unknown"]


def test_another_delegates_node_is_one_layer_with_all_its_work():
    (layer,) = read(description("", delegate="TfLiteGpuDelegateV2"), 1).layers
    assert (layer.name, layer.backend, layer.facts.macs) == (
        "partition of 3 from operator 0",
        "TfLiteGpuDelegateV2",
        576,
    )


def test_a_description_that_is_no_json_is_a_fault_that_says_so():
    with pytest.raises(ProtocolError, match="description of a TFLite subgraph is damaged"):
        read("not one", 1)


def lists_in(value):
    for each in value.values() if isinstance(value, dict) else value:
        if isinstance(each, list) and each:
            yield each
            yield from lists_in(each)


@given(st.randoms(), st.lists(st.sampled_from([None, -7, 0, 3, 10**30, 1.5, "x", "€", [], [[]], {}]), max_size=3))
def test_damage_gives_that_fault_or_a_subgraph(chance, values):
    data = description("Convolution (NHWC)", "Clamp (NC)")
    for value in values:
        victim = chance.choice(list(lists_in(data)))
        victim[chance.randrange(len(victim))] = deepcopy(value)
    with suppress(ProtocolError):
        assert read(data, 2).subgraph
