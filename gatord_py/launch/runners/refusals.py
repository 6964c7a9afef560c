"""What a model needs, from the words with which a runner refused it."""

import re

from gatord_py.sources.tflite.graph import ModelGraph
from gatord_py.text import printable, shortened

_NEWER = "a newer Arm NN, or the delegate, which leaves such operators to TFLite"
# The first that matches is used. `{operator}` is the one that the message names.
_NEEDS = {
    r"Buffer #\d+ has 0 bytes": (
        "{operator} gets its weights from another operator, as float16 weights are unpacked, and this parser needs "
        "them stored as they are used. It needs a newer Arm NN, or a model converted to float32 or int8"
    ),
    r"must be non-negative, received: -1": (
        "{operator} leaves out an optional input, such as a bias, and this parser needs all. It needs a newer Arm NN"
    ),
    r"Operator not supported|Operator code .* is out of range": f"this parser lacks {{operator}}. It needs {_NEWER}",
    r"only supports 1 subgraph": (
        "the model has several subgraphs, for its signatures, loops or branches, and the parser takes one. "
        "It needs the delegate"
    ),
    r"New shape defined in reshape|has dynamic|Dynamic tensors": (
        "a size in the model is left open, and the parser needs all of them. Convert it with a fixed input shape"
    ),
    r"Failed to parse operator": f"this parser cannot read {{operator}} as it is written. It needs {_NEWER}",
    r"input and weights types mismatched": (
        "the model has integer weights with float inputs, which Arm NN's backends refuse. Convert it to full integer "
        "or to float"
    ),
    r"Select TensorFlow op|unresolved custom op: Flex": (
        "the model uses TensorFlow's own operators. Convert it with TFLite's built-in operators alone"
    ),
}
_NO_BACKEND = re.compile(r"preferred backends \[(.*?) ?\] are supported. Current platform provides \[(.*?) ?\]")
_NO_LAYER = re.compile(r"Layer of type (\w+) is not supported on any preferred backend \[(.*?) ?\]")
_CUSTOM_OPERATOR = re.compile(r"unresolved custom op: (\w+)")
_SOURCE_PLACE = re.compile(r"\s*at function \w+ \[.*?\]")


def backends_in(message: str) -> list[str] | None:
    """Those that Arm NN says it has, on being asked for none of them."""
    return match[2].split() if (match := _NO_BACKEND.search(message)) else None


def no_backend(wanted: list[str], present: list[str]) -> str:
    return f"this Arm NN has no backend {' or '.join(wanted)}; it has {', '.join(present) or 'none'}"


def explained(message: str, graph: ModelGraph) -> str:
    if match := _NO_BACKEND.search(message):
        return no_backend(match[1].split(), match[2].split())
    number = re.search(r"operator #(\d+)", message)
    operator = "an operator"
    if number and int(number[1]) < len(graph.operators):
        operator = f"{graph.operators[int(number[1])].kind} (operator {number[1]})"
    for pattern, need in _NEEDS.items():
        if re.search(pattern, message, re.DOTALL):
            return printable(need.format(operator=operator))
    if match := _NO_LAYER.search(message):
        return printable(f"none of the backends {match[2]} can run one of its {match[1]} layers. It needs {_NEWER}")
    if match := _CUSTOM_OPERATOR.search(message):
        return f"the model has the custom operator {match[1]}. Profile the application that supplies it: run -- ./app"
    message = re.sub(r"(?<=\w)(?=Node number )", ". ", _SOURCE_PLACE.sub("", message))  # TFLite runs them together
    return shortened(printable(" ".join(message.split())), 400).rstrip(".")
