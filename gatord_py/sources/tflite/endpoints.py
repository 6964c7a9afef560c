"""What a model takes and gives, which is all that is needed to feed it and to read its answers."""

import mmap
import struct
from pathlib import Path
from typing import Any

from gatord_py.errors import UsageError
from gatord_py.frozen import frozen


@frozen
class Endpoint:
    """An input or an output of the first subgraph."""

    name: str
    shape: tuple[int, ...]
    dtype: str  # TFLite's name in lower case, which for numbers is NumPy's
    open_axes: tuple[int, ...] = ()  # those whose size the application may choose
    scale: float = 0  # a quantised value stands for scale * (value - zero_point); 0 if it is not quantised
    zero_point: int = 0


def read_endpoints(path: Path) -> tuple[list[Endpoint], list[Endpoint]]:
    """The inputs and the outputs of a model that `read_model` has accepted."""
    import tflite  # it takes a while to import

    types = {number: name.lower() for name, number in vars(tflite.TensorType).items() if name.isupper()}
    with path.open("rb") as file:
        graph = tflite.Model.GetRootAsModel(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), 0).Subgraphs(0)
    try:
        return (
            [_endpoint(graph.Tensors(graph.Inputs(place)), types) for place in range(graph.InputsLength())],
            [_endpoint(graph.Tensors(graph.Outputs(place)), types) for place in range(graph.OutputsLength())],
        )
    except (struct.error, TypeError) as error:
        raise UsageError(f"cannot use the model {path}: the file is damaged or cut short") from error


def _endpoint(tensor: Any, types: dict[int, str]) -> Endpoint:
    quantisation = tensor.Quantization()
    return Endpoint(
        (tensor.Name() or b"").decode(errors="replace"),
        tuple(max(tensor.Shape(axis), 0) for axis in range(tensor.ShapeLength())),
        types.get(tensor.Type(), f"type {tensor.Type()}"),
        tuple(axis for axis in range(tensor.ShapeSignatureLength()) if tensor.ShapeSignature(axis) < 0),
        quantisation.Scale(0) if quantisation and quantisation.ScaleLength() == 1 else 0,
        quantisation.ZeroPoint(0) if quantisation and quantisation.ZeroPointLength() == 1 else 0,
    )
