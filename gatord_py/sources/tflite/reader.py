"""Reading a .tflite file, which may be damaged or hostile."""

import hashlib
import mmap
import struct
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import tflite

from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.model.facts import LayerFacts, Shape, multiply_accumulates
from gatord_py.sources.tflite.graph import GraphOperator, ModelGraph, begins_as_model

# A small file can point at one table any number of times, so its size does not bound the work of reading it.
MOST_OPERATORS = 10_000
MOST_OPERANDS = 50_000
MOST_NAME_BYTES = 16 << 20
MOST_DIMENSIONS = 16
_MOST_ELEMENTS = 1 << 40
_MOST_MACS = 1 << 62

# What flatbuffers raises on following an offset that leads nowhere.
_DAMAGE = (struct.error, TypeError, ValueError, IndexError, AttributeError, OverflowError)


def _names_of(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


_KINDS = _names_of(tflite.BuiltinOperator)
_TYPES = _names_of(tflite.TensorType)
_OPTIONS = _names_of(tflite.BuiltinOptions)
_ACTIVATIONS = _names_of(tflite.ActivationFunctionType)


class _RefusedError(Exception):
    """The file breaks a limit, or a rule of the format."""


@frozen
class _Tensor:
    name: str
    shape: Shape | None  # None if the application chooses it
    dtype: str | None
    stored_bytes: int  # not 0 for a constant


def read_model(path: Path) -> ModelGraph:
    try:
        if not path.is_file():
            raise UsageError(f"there is no model file {path}")
        with path.open("rb") as file:
            if not begins_as_model(file.read(8)):
                raise UsageError(f"{path} is not a TFLite model: it does not begin as a .tflite file does")
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return _GraphReader(data).graph(path.name)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except _RefusedError as error:
        raise UsageError(f"cannot use the model {path}: {error}") from error
    except _DAMAGE as error:
        raise UsageError(f"cannot use the model {path}: the file is damaged or cut short") from error


def _within(index: int, count: int, what: str) -> int:
    if not 0 <= index < count:
        raise _RefusedError(f"it is damaged: it refers to {what} {index}, but has {count}")
    return index


def _at_most(count: int, limit: int, what: str) -> int:
    if count > limit:
        raise _RefusedError(f"it has more than {limit:,} {what}, which is the limit")
    return count


def _integers(vector: Any, limit: int, what: str) -> list[int]:
    """flatbuffers gives a view of the file, or 0 for a vector that is absent."""
    if isinstance(vector, int):
        return []
    _at_most(len(vector), limit, what)
    values: list[int] = vector.tolist()
    return values


class _GraphReader:
    """Reads the first subgraph, which is the one that Arm NN's parser loads."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._model = tflite.Model.GetRootAsModel(data, 0)
        self._graph = self._model.Subgraphs(_within(0, self._model.SubgraphsLength(), "subgraph"))
        self._tensors: dict[int, _Tensor] = {}
        self._producers: dict[int, int] = {}  # an operator's index, by the index of its output tensor
        self._operands = self._name_bytes = 0

    def graph(self, name: str) -> ModelGraph:
        graph = self._graph
        count = _at_most(graph.OperatorsLength(), MOST_OPERATORS, "operators")
        operators = [self._operator(index) for index in range(count)]
        inputs, outputs = ([self._tensor(index).name for index in ends] for ends in self._ends_of(graph))
        constants = [tensor.name for tensor in self._tensors.values() if tensor.stored_bytes]
        return ModelGraph(name, hashlib.sha256(self._data).hexdigest(), operators, inputs, outputs, constants)

    def _ends_of(self, table: Any) -> tuple[list[int], list[int]]:
        """The input and output tensors of an operator or a graph. An optional input that is absent is -1."""
        what = "inputs and outputs of operators"
        inputs, outputs = (
            _integers(each, MOST_OPERANDS, what) for each in (table.InputsAsNumpy(), table.OutputsAsNumpy())
        )
        self._operands = _at_most(self._operands + len(inputs) + len(outputs), MOST_OPERANDS, what)
        return [index for index in inputs if index != -1], outputs

    def _text(self, raw: bytes | None) -> str:
        self._name_bytes = _at_most(self._name_bytes + len(raw or b""), MOST_NAME_BYTES, "bytes of names")
        return (raw or b"").decode(errors="replace")

    def _tensor(self, index: int) -> _Tensor:
        if index not in self._tensors:
            tensor = self._graph.Tensors(_within(index, self._graph.TensorsLength(), "tensor"))
            shape, signature = (
                _integers(each, MOST_DIMENSIONS, "dimensions in a tensor")
                for each in (tensor.ShapeAsNumpy(), tensor.ShapeSignatureAsNumpy())
            )
            _at_most(prod(map(abs, shape)), _MOST_ELEMENTS, "elements in a tensor")
            # Converters leave the batch open as a rule, and it stays 1. Any other open size is only a placeholder.
            known = min([*shape, *signature[1:]], default=0) >= 0
            dtype = _TYPES.get(tensor.Type())
            self._tensors[index] = _Tensor(
                self._text(tensor.Name()), shape if known else None, dtype and dtype.lower(), self._stored(tensor)
            )
        return self._tensors[index]

    def _stored(self, tensor: Any) -> int:
        if not tensor.Buffer():
            return 0
        buffer = self._model.Buffers(_within(tensor.Buffer(), self._model.BuffersLength(), "buffer"))
        if buffer.DataLength():
            return len(buffer.DataAsNumpy())  # which fails if the file ends first
        # A model of over 2 GB keeps its weights after the flatbuffer. Older tflite packages lack the field.
        size: int = buffer.Size() if hasattr(buffer, "Size") else 0
        return size if size <= len(self._data) else _within(size, len(self._data), "byte")

    def _kind(self, operator: Any) -> str:
        code = self._model.OperatorCodes(
            _within(operator.OpcodeIndex(), self._model.OperatorCodesLength(), "operator code")
        )
        return self._text(code.CustomCode()) or _KINDS.get(code.BuiltinCode(), f"OPERATOR_{code.BuiltinCode()}")

    def _operator(self, index: int) -> GraphOperator:
        operator = self._graph.Operators(index)
        kind, options = self._kind(operator), _options(operator)
        input_indices, output_indices = self._ends_of(operator)
        inputs = [self._tensor(each) for each in input_indices]
        output = self._tensor(output_indices[0]) if output_indices else _Tensor("", None, None, 0)
        parameter_bytes = sum(tensor.stored_bytes for tensor in inputs)
        shapes = [tensor.shape for tensor in inputs if not tensor.stored_bytes]
        constant = bool(inputs) and not shapes
        if constant and output_indices:  # so its output is the weights of the operators that read it
            self._tensors[output_indices[0]] = replace(output, stored_bytes=parameter_bytes)
        facts = LayerFacts(
            operator_index=index,
            source_name=output.name or None,
            input_shapes=None if None in shapes else [shape or [] for shape in shapes],
            output_shape=output.shape,
            kernel=_kernel(kind, options, inputs),
            stride=[options.StrideH(), options.StrideW()] if hasattr(options, "StrideH") else None,
            dtype=output.dtype,
            macs=_macs(kind, options, inputs, output),
            parameter_bytes=0 if constant else parameter_bytes,
        )
        fused = options.FusedActivationFunction() if hasattr(options, "FusedActivationFunction") else 0
        producers = sorted({self._producers[each] for each in input_indices if each in self._producers})
        self._producers.update(dict.fromkeys(output_indices, index))
        return GraphOperator(kind, facts, _ACTIVATIONS.get(fused) if fused else None, producers, constant)


def _options(operator: Any) -> Any:
    table, name = operator.BuiltinOptions(), _OPTIONS.get(operator.BuiltinOptionsType(), "NONE")
    if table is None or not hasattr(tflite, name):
        return None
    options = getattr(tflite, name)()
    options.Init(table.Bytes, table.Pos)
    return options


def _kernel(kind: str, options: Any, inputs: list[_Tensor]) -> Shape | None:
    if hasattr(options, "FilterHeight"):
        return [options.FilterHeight(), options.FilterWidth()]
    if "CONV" in kind and kind in _KINDS.values() and len(inputs) > 1 and inputs[1].shape:
        return inputs[1].shape[1:3]
    return None


def _macs(kind: str, options: Any, inputs: list[_Tensor], output: _Tensor) -> int | None:
    if len(inputs) < 2 or not output.shape:
        return None
    # A transposed convolution's first input is the shape of its output.
    data = inputs[2 if "TRANSPOSE" in kind and len(inputs) > 2 else 0].shape
    if not data:
        return None
    if kind == "BATCH_MATMUL":
        macs: int | None = prod(output.shape) * data[-2 if options and options.AdjX() else -1]
    else:
        macs = multiply_accumulates(kind, inputs[1].shape or [], data, output.shape)
    return macs and _at_most(macs, _MOST_MACS, "multiply-accumulates in an operator")
