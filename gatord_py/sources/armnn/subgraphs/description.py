"""The library's description of a subgraph: JSON that `native/library/tflite/description.h` writes."""

import json
from dataclasses import replace
from functools import cache
from itertools import groupby
from math import prod
from typing import Any, NamedTuple

from gatord_py.errors import ProtocolError
from gatord_py.frozen import frozen
from gatord_py.model.facts import Shape
from gatord_py.naming.operator_facts import Settings, Tensor

# TFLite's C interface numbers types in another order than its files do.
_TYPES = """
    none float32 int32 uint8 int64 string bool int16 complex64 int8 float16 float64 complex128 uint64 resource variant
    uint32 uint16 int4 bfloat16""".split()  # noqa: SIM905
_CONSTANT, _DYNAMIC = 1, 4
_ACTIVATIONS = {1: "RELU", 2: "RELU_N1_TO_1", 3: "RELU6", 4: "TANH"}
_POOL = ("padding", "stride_x", "stride_y", "width", "height", "activation")
_OPTIONS = {
    "CONV_2D": ("padding", "stride_x", "stride_y", "activation"),
    "DEPTHWISE_CONV_2D": ("padding", "stride_x", "stride_y", "multiplier", "activation"),
    "TRANSPOSE_CONV": ("padding", "stride_x", "stride_y"),
    "CONCATENATION": ("axis", "activation"),
    "BATCH_MATMUL": ("first_transposed",),
    **dict.fromkeys(("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"), _POOL),
    **dict.fromkeys(("ADD", "SUB", "MUL", "DIV", "FULLY_CONNECTED"), ("activation",)),
}
_MOST_DIMENSIONS, _MOST_ELEMENTS = 16, 1 << 40


@frozen
class Node:
    kind: str  # TFLite's name for a built-in operator, or else a custom operator's or a delegate's own name
    inputs: list[int]  # tensors; an optional one that is absent is -1
    outputs: list[int]
    settings: Settings
    activation: str | None
    replaced: list[int] | None  # if it is a delegate's, the nodes that it stands for


class Step(NamedTuple):
    """What one layer of the network times: a node, or one of XNNPACK's own operators inside a node."""

    node: int
    network: int  # the GUID of the Arm NN network that the node ran, or -1
    inner_name: str


@frozen
class Description:
    tensors: list[Tensor]
    dynamic: set[int]  # the tensors whose shapes are found only as the subgraph runs
    resized: set[int]  # those whose shapes have changed since the delegate was applied
    batched: set[int]  # those of them of which only a first size of 1 has changed
    nodes: list[Node]
    steps: list[Step]
    offered_to_armnn: bool

    def without_shapes(self, tensors: set[int]) -> "Description":
        """Constants keep theirs."""
        return replace(
            self,
            tensors=[
                replace(tensor, shape=None) if index in tensors and not tensor.stored_bytes else tensor
                for index, tensor in enumerate(self.tensors)
            ],
        )


def read_description(text: str) -> Description:
    try:
        return _description(json.loads(text))
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise ProtocolError(f"the description of a TFLite subgraph is damaged: {error}") from error


@cache
def _built_in_kinds() -> dict[int, str]:
    import tflite  # which takes a while, and which most streams never need

    return {number: name for name, number in vars(tflite.BuiltinOperator).items() if name.isupper()}


def kind_of(code: int, name: str = "") -> str:
    """A custom operator and a delegate go by their own name, if they have one."""
    built_in = _built_in_kinds().get(code, f"OPERATOR_{int(code)}")
    return (name if built_in in ("CUSTOM", "DELEGATE") else "") or built_in


def _description(data: Any) -> Description:
    tensors = data["tensors"]
    nodes = [_node(len(tensors), index, *each) for index, each in enumerate(data["nodes"])]
    steps = [Step(_below(node, len(nodes)), int(network), _text(name)) for node, network, name in data["steps"]]
    ran = [node for node, _ in groupby(step.node for step in steps)]
    for once in (ran, [step.network for step in steps if step.network != -1]):
        if len(set(once)) < len(once):
            raise ValueError("a node or a network runs twice in one invoke")
    return Description(
        tensors=[_tensor(*each[:-1]) for each in tensors],
        dynamic={index for index, (_, _, allocation, *_) in enumerate(tensors) if allocation == _DYNAMIC},
        resized={index for index, (*_, resized) in enumerate(tensors) if resized},
        batched={index for index, (*_, resized) in enumerate(tensors) if resized == 1},
        nodes=nodes,
        steps=steps,
        offered_to_armnn=bool(data["armnn"]),
    )


def _below(number: Any, limit: int, least: int = 0) -> int:
    if not least <= int(number) < limit:
        raise ValueError(f"{int(number)} is out of range")
    return int(number)


def _text(escaped: str) -> str:
    """The library writes each byte as one character."""
    return escaped.encode("latin-1").decode(errors="replace")


def _tensor(name: str, type_number: int, allocation: int, size: int, sizes: list[int] | None) -> Tensor:
    shape: Shape = [int(each) for each in sizes or ()]
    known = sizes is not None and len(shape) <= _MOST_DIMENSIONS and min(shape, default=0) >= 0
    return Tensor(
        _text(name),
        shape if known and prod(each or 1 for each in shape) <= _MOST_ELEMENTS else None,
        _TYPES[type_number] if 0 < type_number < len(_TYPES) else None,
        _below(size, _MOST_ELEMENTS) if allocation == _CONSTANT else 0,
    )


def _node(tensors: int, index: int, code: int, name: str, *lists: list[int] | None) -> Node:
    inputs, outputs, numbers, replaced = lists
    kind = kind_of(code, _text(name))
    options = dict(zip(_OPTIONS.get(kind, ()), map(int, numbers or ()), strict=False))
    return Node(
        kind,
        [_below(each, tensors, -1) for each in inputs or ()],
        [_below(each, tensors) for each in outputs or () if each != -1],
        Settings(
            window=[options["height"], options["width"]] if "height" in options else None,
            stride=[options["stride_y"], options["stride_x"]] if "stride_y" in options else None,
            first_transposed=bool(options.get("first_transposed")),
        ),
        _ACTIVATIONS.get(options.get("activation", 0)),
        [_below(each, index) for each in replaced or ()] if kind_of(code) == "DELEGATE" else None,
    )
