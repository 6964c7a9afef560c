"""Reading a .tflite file, which may be damaged or hostile."""

import hashlib
import mmap
import struct
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import tflite
from flatbuffers.number_types import Int32Flags

from gatord_py.errors import UsageError
from gatord_py.model.facts import Shape
from gatord_py.naming.operator_facts import Settings, Tensor, operator_facts, reads_only_constants, stored_bytes
from gatord_py.sources.tflite.graph import GraphOperator, ModelGraph, begins_as_model

# A small file can point at one table any number of times, so its size does not bound the work of reading it.
MOST_OPERATORS = 10_000
MOST_OPERANDS = 50_000
MOST_NAME_BYTES = 16 << 20
MOST_DIMENSIONS = 16
_MOST_ELEMENTS = 1 << 40
_BUILTIN_CODE_FIELD = 10  # its place in an operator code's table
# These have as many rows in their output as in their input.
_ROW_BY_ROW = ("CONV_2D", "DEPTHWISE_CONV_2D", "SOFTMAX", "RELU", "RELU6", "TANH", "LOGISTIC", "QUANTIZE", "DEQUANTIZE")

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


def read_model(path: Path) -> ModelGraph:
    try:
        if not path.is_file():
            raise UsageError(f"there is no model file {path}")
        with path.open("rb") as file:
            if not begins_as_model(file.read(8)):
                raise UsageError(f"{path} is not a TFLite model: it does not begin as a .tflite file does")
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return _FileReader(data).graph(path.name)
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


class _FileReader:
    """Holds what all subgraphs share, the limits included."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._model = tflite.Model.GetRootAsModel(data, 0)
        self._operators = self._operands = self._name_bytes = 0

    def graph(self, name: str) -> ModelGraph:
        count = _at_most(self._model.SubgraphsLength(), MOST_OPERATORS, "subgraphs")
        first = _SubgraphReader(self, self._model.Subgraphs(_within(0, count, "subgraph")))
        operators, (inputs, outputs, constants) = first.operators(), first.names()
        later = [_SubgraphReader(self, self._model.Subgraphs(index)).operators() for index in range(1, count)]
        return ModelGraph(name, hashlib.sha256(self._data).hexdigest(), operators, inputs, outputs, constants, later)

    def count_operators(self, count: int) -> None:
        self._operators = _at_most(self._operators + count, MOST_OPERATORS, "operators")

    def ends_of(self, table: Any) -> tuple[list[int], list[int]]:
        """The input and output tensors of an operator or a graph. An optional input that is absent is -1."""
        what = "inputs and outputs of operators"
        inputs, outputs = (
            _integers(each, MOST_OPERANDS, what) for each in (table.InputsAsNumpy(), table.OutputsAsNumpy())
        )
        self._operands = _at_most(self._operands + len(inputs) + len(outputs), MOST_OPERANDS, what)
        return inputs, outputs

    def text(self, raw: bytes | None) -> str:
        self._name_bytes = _at_most(self._name_bytes + len(raw or b""), MOST_NAME_BYTES, "bytes of names")
        return (raw or b"").decode(errors="replace")

    def stored_bytes(self, tensor: Any) -> int:
        if not tensor.Buffer():
            return 0
        buffer = self._model.Buffers(_within(tensor.Buffer(), self._model.BuffersLength(), "buffer"))
        if buffer.DataLength():
            return len(buffer.DataAsNumpy())  # which fails if the file ends first
        # A model of over 2 GB keeps its weights after the flatbuffer. Older tflite packages lack the field.
        size: int = buffer.Size() if hasattr(buffer, "Size") else 0
        return size if size <= len(self._data) else _within(size, len(self._data), "byte")

    def kind(self, operator: Any) -> str:
        code = self._model.OperatorCodes(
            _within(operator.OpcodeIndex(), self._model.OperatorCodesLength(), "operator code")
        )
        # A file may give the number in either of two fields. The package's own getter ignores a small one in the newer.
        number = max(code.DeprecatedBuiltinCode(), code._tab.GetSlot(_BUILTIN_CODE_FIELD, 0, Int32Flags))
        return self.text(code.CustomCode()) or _KINDS.get(number, f"OPERATOR_{number}")


class _SubgraphReader:
    def __init__(self, file: _FileReader, graph: Any) -> None:
        self._file, self._graph = file, graph
        self._tensors: dict[int, Tensor] = {}
        self._producers: dict[int, int] = {}  # an operator's index, by the index of its output tensor
        self._open_rows: set[int] = set()  # tensors whose first size is only a placeholder
        self._not_batches: set[int] = set()  # those of them where that size is not the model's batch

    def operators(self) -> list[GraphOperator]:
        self._file.count_operators(self._graph.OperatorsLength())
        return [self._operator(index) for index in range(self._graph.OperatorsLength())]

    def names(self) -> tuple[list[str], list[str], list[str]]:
        """Of the inputs, the outputs and the constants."""
        ends = self._file.ends_of(self._graph)
        inputs, outputs = ([self._tensor(index).name for index in each if index != -1] for each in ends)
        return inputs, outputs, [tensor.name for tensor in self._tensors.values() if tensor.stored_bytes]

    def _tensor(self, index: int) -> Tensor:
        if index not in self._tensors:
            tensor = self._graph.Tensors(_within(index, self._graph.TensorsLength(), "tensor"))
            shape, signature = (
                _integers(each, MOST_DIMENSIONS, "dimensions in a tensor")
                for each in (tensor.ShapeAsNumpy(), tensor.ShapeSignatureAsNumpy())
            )
            _at_most(prod(map(abs, shape)), _MOST_ELEMENTS, "elements in a tensor")
            # Converters leave the batch open as a rule, and it stays 1. Any other open size is only a placeholder.
            known = min([*shape, *signature[1:]], default=0) >= 0
            if signature[:1] == [-1]:
                self._open_rows.add(index)
            name, dtype = self._file.text(tensor.Name()), _TYPES.get(tensor.Type())
            stored = self._file.stored_bytes(tensor)
            self._tensors[index] = Tensor(name, shape if known else None, dtype and dtype.lower(), stored)
        return self._tensors[index]

    def _operator(self, index: int) -> GraphOperator:
        operator = self._graph.Operators(index)
        kind, options = self._file.kind(operator), _options(operator)
        input_indices, output_indices = self._file.ends_of(operator)
        inputs = [None if each == -1 else self._tensor(each) for each in input_indices]
        for each in output_indices:
            tensor = self._tensor(each)
            if each in self._open_rows and tensor.shape:
                self._count_rows(each, tensor.shape, kind, input_indices)
        output = self._tensors[output_indices[0]] if output_indices else Tensor()
        if (constant := reads_only_constants(inputs)) and output_indices:
            self._tensors[output_indices[0]] = replace(output, stored_bytes=stored_bytes(inputs))
        facts = operator_facts(index, kind, inputs, output, _settings(options))
        fused = options.FusedActivationFunction() if hasattr(options, "FusedActivationFunction") else 0
        producers = sorted({self._producers[each] for each in input_indices if each in self._producers})
        self._producers.update(dict.fromkeys(output_indices, index))
        return GraphOperator(kind, facts, _ACTIVATIONS.get(fused) if fused else None, producers, constant)

    def _count_rows(self, output: int, shape: Shape, kind: str, inputs: list[int]) -> None:
        """A reshape can fold other sizes into the open first one, which the file still gives as 1."""
        shapes = [self._tensors[each].shape if each != -1 else None for each in inputs]
        data, weights = [*shapes, None, None][:2]
        row = prod(shape[1:])
        if kind == "RESHAPE" and data is not None and row:
            rows: int | None = prod(data) // row
        elif kind == "FULLY_CONNECTED" and data and weights and weights[-1] and row:
            rows = prod(data) // weights[-1] * weights[0] // row
        elif self._not_batches.isdisjoint(inputs) and not (kind == "RESHAPE" and data is None):
            return
        else:
            rows = data[0] if data and kind in _ROW_BY_ROW else None
        if rows != shape[0]:
            self._not_batches.add(output)
            self._tensors[output] = replace(self._tensors[output], shape=[rows, *shape[1:]] if rows else None)


def _options(operator: Any) -> Any:
    table, name = operator.BuiltinOptions(), _OPTIONS.get(operator.BuiltinOptionsType(), "NONE")
    if table is None or not hasattr(tflite, name):
        return None
    options = getattr(tflite, name)()
    options.Init(table.Bytes, table.Pos)
    return options


def _settings(options: Any) -> Settings:
    return Settings(
        window=[options.FilterHeight(), options.FilterWidth()] if hasattr(options, "FilterHeight") else None,
        stride=[options.StrideH(), options.StrideW()] if hasattr(options, "StrideH") else None,
        first_transposed=hasattr(options, "AdjX") and bool(options.AdjX()),
    )
