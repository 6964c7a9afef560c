"""Facts from the `Graph` list, which the built-in profiler prints when it is asked for details."""

import re
from math import prod

from gatord_py.model.facts import LayerFacts, Shape
from gatord_py.naming.operator_facts import multiply_accumulates
from gatord_py.sources.builtin.tree import Node

_TYPES = {
    "Float32": ("float32", 4), "Float16": ("float16", 2), "BFloat16": ("bfloat16", 2), "Boolean": ("bool", 1),
    "QAsymmU8": ("uint8", 1), "QAsymmS8": ("int8", 1), "QSymmS8": ("int8", 1), "QSymmS16": ("int16", 2),
    "Signed32": ("int32", 4), "Signed64": ("int64", 8),
}  # fmt: skip
_WEIGHTED = re.compile(r"(?:Neon|Cl|Ref)(Convolution2d|DepthwiseConvolution|FullyConnected)")
_LSTM_INPUTS = 3
_MOST_DIMENSIONS, _MOST_ELEMENTS = 6, 1 << 31  # no tensor of Arm NN's has more


def facts_by_guid(root: Node) -> dict[str, LayerFacts]:
    entries = [node for node in root.children if not node.label and node.whole and "GUID" in node.fields]
    return {entry.fields["GUID"]: _facts(entry) for entry in entries}


def _numbers(text: str) -> Shape:
    return [int(number) for number in re.findall(r"\d{1,10}", text)[:_MOST_DIMENSIONS]]


def _shape(tensor: Node | None) -> Shape:
    shape = _numbers(tensor.fields.get("Shape", "")) if tensor else []
    return shape if prod(shape) <= _MOST_ELEMENTS else []


def _type(tensor: Node | None) -> tuple[str | None, int]:
    return _TYPES.get(tensor.fields.get("DataType", "") if tensor else "", (None, 0))


def _facts(entry: Node) -> LayerFacts:
    inputs = [node for node in entry.children if node.label.startswith("Input ")]
    output = entry.child("Output 0")
    kernel = _numbers(entry.fields.get("(Width,Height)", ""))[::-1]
    macs = parameter_bytes = None
    if inputs and (weighted := _WEIGHTED.match(entry.fields.get("Name", ""))):
        # Newer releases list weights and biases among the inputs, and older ones only apart.
        parameters = inputs[1:] or [node for node in entry.children if node.label in ("Weights 0", "Bias 0")]
        inputs, weights = inputs[:1], _shape(entry.child("Weights 0", "Input 1"))
        parameter_bytes = sum(prod(_shape(tensor)) * _type(tensor)[1] for tensor in parameters)
        macs = _macs(weighted[1], weights, _shape(inputs[0]), _shape(output))
        channels_first = weighted[1] == "Convolution2d" and entry.fields.get("DataLayout") == "NCHW"
        if weighted[1] != "FullyConnected":
            kernel = weights[2:4] if channels_first else weights[1:3]
    elif "BatchMatMul" in entry.fields.get("Name", "") and inputs:
        macs = _product_macs(_shape(inputs[0]), _shape(output))
    elif "CifgEnabled" in entry.fields and len(inputs) >= _LSTM_INPUTS:
        macs = _lstm_macs(entry.fields, *map(_shape, inputs[:_LSTM_INPUTS]))
    return LayerFacts(
        input_shapes=[_shape(tensor) for tensor in inputs],
        output_shape=_shape(output) or None,
        kernel=kernel or None,
        stride=_numbers(entry.fields.get("Stride(X,Y)", ""))[::-1] or None,
        dtype=_type(output)[0],
        macs=macs,
        parameter_bytes=parameter_bytes,
    )


def _product_macs(first: Shape, output: Shape) -> int | None:
    """The profile does not say truly which way round the first matrix is. Its side that the output lacks is summed."""
    if min(len(first), len(output)) < 2 or not output[-2]:
        return None
    return prod(output) * (first[-2] * first[-1] // output[-2])


def _lstm_macs(fields: dict[str, str], data: Shape, state: Shape, cell: Shape) -> int | None:
    if not (data and state and cell):
        return None
    gates = 3 if fields["CifgEnabled"] == "true" else 4
    projection = cell[-1] * state[-1] if fields.get("ProjectionEnabled") == "true" else 0
    return prod(data[:-1]) * (gates * cell[-1] * (data[-1] + state[-1]) + projection)


def _macs(workload: str, weights: Shape, data: Shape, output: Shape) -> int | None:
    if not (weights and output and output[-1]):
        return None
    if workload == "FullyConnected":  # whose weights may be either way round
        return multiply_accumulates("FULLY_CONNECTED", [output[-1], prod(weights) // output[-1]], data, output)
    return multiply_accumulates(
        "CONV_2D" if workload == "Convolution2d" else "DEPTHWISE_CONV_2D", weights, data, output
    )
