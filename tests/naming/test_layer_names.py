"""Names as Arm NN's parser, delegate and optimiser write them."""

import pytest

import gatord_py
from gatord_py.naming.layer_names import read_layers, read_name
from gatord_py.naming.releases import release_name
from tests.support import DATA

FOLDED = "fused-Conv2D:0:1:RELU6-into-folded-Pad:0:0-into-Conv2D:0:1"


@pytest.mark.parametrize(
    ("name", "readable", "operators"),
    [
        ("Conv2D:0:4", None, [("Conv2D", 4, "operator")]),
        ("Conv2D:0:4:RELU", None, [("Activation", 4, "activation")]),
        ("Activation:RELU:0:4", None, [("Activation", 4, "operator")]),
        ("Resize:BILINEAR:0:5", None, [("Resize", 5, "operator")]),
        ("Reshape_for:FullyConnected:0:9", None, [("Reshape", 9, "reshape")]),
        ("Reshape_for:Add:0:3-1", None, [("Reshape", 3, "reshape")]),
        ("Constant:a/b:0:1", None, [("Constant", None, "constant")]),
        ("Convolution2d:3", None, [("Conv2D", 3, "operator")]),
        ("Convolution3d:1", "DepthwiseConv2D:1", [("DepthwiseConv2D", 1, "operator")]),
        ("BoundedReLu:3", None, [("Activation", 3, "activation")]),
        ("ConstantFilter:3", None, [("Constant", 3, "constant")]),
        ("FullyConnectedBias:3", None, [("Constant", 3, "constant")]),
        ("StatefulPartitionedCall:0", None, [("other", None, "operator")]),
        (
            FOLDED,
            "Conv2D:0:1 +Pad +RELU6",
            [("Conv2D", 1, "operator"), ("Pad", 0, "operator"), ("Activation", 1, "activation")],
        ),
        (
            "fused-ReLu:4-into-Convolution2d:3",
            "Convolution2d:3 +ReLu",
            [("Conv2D", 3, "operator"), ("Activation", 4, "operator")],
        ),
        (
            "merged-merged-Reshape:0:1-with-Squeeze:0:2-with-Reshape:0:3",
            "Reshape:0:1 +Squeeze +Reshape",
            [("Reshape", 1, "operator"), ("Squeeze", 2, "operator"), ("Reshape", 3, "operator")],
        ),
        (
            "fused-Add:0:3-Mul:0:4-Add:0:5-Add:0:5:RELU",
            "Add:0:3 +Mul +Add +RELU",
            [("Add", 3, "operator"), ("Mul", 4, "operator"), ("Add", 5, "operator"), ("Activation", 5, "activation")],
        ),
        (
            "fused-replaced-Maximum:0:1-Minimum:0:2-with-BoundedRelu-into-Conv2D:0:0",
            "Conv2D:0:0 +Maximum +Minimum",
            [("Conv2D", 0, "operator"), ("Maximum", 1, "operator"), ("Minimum", 2, "operator")],
        ),
        ("fused-my-relu-into-my-conv", "my-conv +my-relu", [("other", None, "operator")] * 2),
        ("as_reshape-moved_up-Transpose:0:9", "Transpose:0:9 (moved)", [("Transpose", 9, "operator")]),
        ("convert_fp32_to_fp16-0-Add:0:1", "fp32->fp16 at Add:0:1", [("ConvertFp32ToFp16", None, "conversion")]),
        (f"[ {FOLDED} (0) -> Ceil:0:2 (0) ]", "copy Conv2D:0:1 -> Ceil:0:2", [("MemCopy", None, "copy")]),
        ("reduce_layer_0", None, [("Reduce", None, "operator")]),
        ("pre-compiled", None, [("PreCompiled", None, "operator")]),
        ("ClDepthwiseConvolutionWorkload#9", None, [("DepthwiseConv2D", None, "operator")]),
        ("NeonSoftmaxFloatWorkload#2", None, [("Softmax", None, "operator")]),
        ("CopyMemGeneric#6", None, [("MemCopy", None, "copy")]),
        ("fused-up", None, [("other", None, "operator")]),
    ],
)
def test_a_name_is_read_into_its_operators(name, readable, operators):
    read = read_name(name)
    assert (read.raw, read.readable) == (name, readable or name)
    assert [(each.op, each.index, each.role) for each in read.operators] == operators


@pytest.mark.parametrize("prefix", ["fused-a-into-", "Reshape_for:", "moved_up-", "merged--with-"])
@pytest.mark.parametrize("depth", [70, 100_000])
def test_no_depth_of_nesting_is_an_error(prefix, depth):
    assert read_name(prefix * depth + "x").raw == prefix * depth + "x"


def names_in(file):
    return read_layers(gatord_py.open(DATA / file).networks[0].layers)


def test_the_graph_tells_inputs_outputs_and_lone_activations():
    roles = {name.readable: name.role for name in names_in("delegate/tail.bin")}
    assert [roles[name] for name in ("input", "output", "TanH:3", "ReLu:5")] == [
        "input",
        "output",
        "operator",
        "activation",
    ]


@pytest.mark.parametrize(
    ("file", "convolutions"),
    [("arm/resnet-fp16-arm64-23.08.bin", 9), ("arm/kws-cpuacc-arm64-23.08.bin", 5), ("delegate/kws.bin", 5)],
)
def test_a_glob_finds_every_convolution(file, convolutions):
    names = names_in(file)
    assert sum(name.matches("Conv2D:*") for name in names) == convolutions
    assert "other" not in {name.op for name in names}


@pytest.mark.parametrize(
    ("abi", "release"),
    [("28.0", "22.02"), ("32.1", "23.02"), ("33.1", "24.02"), ("35.0", "25.02 or later"), ("34.0", "with ABI 34.0")],
)
def test_a_release_is_named_from_its_abi(abi, release):
    assert release_name(f"Armnn {abi}") == f"Arm NN {release}"
