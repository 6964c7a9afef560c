"""An operator's facts, from its tensors. A model file and a running TFLite both describe them in this way."""

import zlib
from collections.abc import Sequence
from math import prod

from gatord_py.frozen import frozen
from gatord_py.model.facts import LayerFacts, Shape, SourceOperator

_MOST_MACS = 1 << 62
_CHECKED_NAME = 200  # the library cuts long names
_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D", "TRANSPOSE_CONV", "CONV_3D_TRANSPOSE")
_LSTM_WEIGHTS = (*range(1, 9), 16)  # of the four gates, for the input and for the state; then of the projection
_BASIC_LSTM_INPUTS = 5
# Which inputs of a recurrent operator are matrices. Each is applied once in every step of every sequence.
_RECURRENT_WEIGHTS = {
    "LSTM": _LSTM_WEIGHTS,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _LSTM_WEIGHTS,
    "BIDIRECTIONAL_SEQUENCE_LSTM": (*_LSTM_WEIGHTS, *(17 + place for place in _LSTM_WEIGHTS)),
    "RNN": (1, 2),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (1, 2),
    "BIDIRECTIONAL_SEQUENCE_RNN": (1, 2, 5, 6),
    "SVDF": (1, 2),
}


@frozen
class Tensor:
    name: str = ""
    shape: Shape | None = None  # None if it is not known
    dtype: str | None = None
    stored_bytes: int = 0  # not 0 for a constant


@frozen
class Settings:
    """The operator's options that bear on its facts."""

    window: Shape | None = None  # of a pool
    stride: Shape | None = None
    first_transposed: bool = False  # of a matrix product


def reads_only_constants(inputs: Sequence[Tensor | None]) -> bool:
    """As one that unpacks float16 weights does. Its output is then the weights of the operators that read it."""
    return any(inputs) and all(tensor.stored_bytes for tensor in inputs if tensor)


def stored_bytes(inputs: Sequence[Tensor | None]) -> int:
    return sum(tensor.stored_bytes for tensor in inputs if tensor)


def operator_facts(
    index: int, kind: str, inputs: Sequence[Tensor | None], output: Tensor, settings: Settings
) -> LayerFacts:
    """An optional input that is absent is None, so that the others keep their places."""
    shapes = [tensor.shape for tensor in inputs if tensor and not tensor.stored_bytes]
    weights = _shape_at(inputs, 1) if kind in _CONVOLUTIONS else []
    macs = _macs(kind, inputs, output.shape or [], settings)
    return LayerFacts(
        operator_index=index,
        source_name=output.name or None,
        input_shapes=None if None in shapes else [shape or [] for shape in shapes],
        output_shape=output.shape,
        kernel=settings.window or weights[1:3] or None,
        stride=settings.stride,
        dtype=output.dtype,
        macs=macs if macs and 0 < macs <= _MOST_MACS else None,
        parameter_bytes=0 if reads_only_constants(inputs) else stored_bytes(inputs),
    )


def checksum(operator: SourceOperator) -> int:
    """Of what a file and a run have in common, whatever sizes the application chose."""
    facts = operator.facts
    name = "" if operator.kind == "DENSIFY" else facts.source_name or ""  # TFLite renames that one's output
    fixed = operator.kind, name[:_CHECKED_NAME], facts.dtype, facts.parameter_bytes
    return zlib.crc32(ascii(fixed).encode())


def multiply_accumulates(kind: str, weights: Shape, data: Shape, output: Shape) -> int | None:
    """The work of a convolution or a dense layer, given TFLite's name for it and TFLite's layout of weights."""
    if not weights:
        return None
    if kind in ("CONV_2D", "FULLY_CONNECTED"):  # output channels first
        return prod(output) * prod(weights[1:])
    if kind in ("DEPTHWISE_CONV_2D", "CONV_3D"):  # output channels last
        return prod(output) * prod(weights[:-1])
    # Every input value meets the weights of its channel. MediaPipe's own transposed convolution is a custom operator.
    if kind in ("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE", "Convolution2DTransposeBias"):
        return prod(data) * prod(weights[:-1])
    return None


def _shape_at(inputs: Sequence[Tensor | None], place: int) -> Shape:
    tensor = inputs[place] if place < len(inputs) else None
    return (tensor.shape or []) if tensor else []


def _macs(kind: str, inputs: Sequence[Tensor | None], output: Shape, settings: Settings) -> int | None:
    # A transposed convolution's first input is the shape of its output.
    data = _shape_at(inputs, 2 if kind in ("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE") else 0)
    if not output or (not data and kind not in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")):
        return None
    if kind == "BATCH_MATMUL" and len(data) > 1:
        return prod(output) * data[-2 if settings.first_transposed else -1]
    if places := _RECURRENT_WEIGHTS.get(kind):
        if kind == "LSTM" and len(inputs) == _BASIC_LSTM_INPUTS:  # this form has one matrix for all its gates
            places = (2,)
        return prod(data[:-1]) * sum(prod(shape) for place in places if (shape := _shape_at(inputs, place)))
    return multiply_accumulates(kind, _shape_at(inputs, 1), data, output)
