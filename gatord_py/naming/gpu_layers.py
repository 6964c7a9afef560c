"""What a layer's time means where a GPU is used. Arm NN times the thread, which only hands the GPU its work."""

from collections.abc import Sequence

import numpy as np

from gatord_py.model.network import Layer
from gatord_py.model.tables import Mask
from gatord_py.naming.layer_names import LayerName, read_layers

GPU_BACKEND = "GpuAcc"


def moves_data(name: LayerName) -> bool:
    """Whether it is an input, an output or a copy. To or from a GPU, each waits for all the work before it."""
    return name.role in ("input", "output", "copy")


def _works_on_gpu(layer: Layer, name: LayerName) -> bool:
    return layer.backend == GPU_BACKEND and name.computes and not moves_data(name)


def uses_gpu(layers: Sequence[Layer], names: Sequence[LayerName]) -> bool:
    return any(map(_works_on_gpu, layers, names))


def is_enqueue_only(layer: Layer, name: LayerName) -> bool:
    """Whether its times are those of handing work to the GPU, and not of the work."""
    return _works_on_gpu(layer, name) and not layer.timed_by_kernels


def not_their_own_times(layers: Sequence[Layer], names: Sequence[LayerName]) -> set[int]:
    """The layers whose work on a GPU was not timed, and with them those that waited for that work."""
    enqueued = {layer.index for layer, name in zip(layers, names, strict=True) if is_enqueue_only(layer, name)}
    return enqueued and enqueued | {index for index, name in enumerate(names) if moves_data(name)}


def serves_gpu(layers: Sequence[Layer]) -> Mask:
    """Which layers do nothing but hand work to a GPU or wait for it. A last place is for executions of no layer."""
    pairs = zip(layers, read_layers(layers), strict=True)
    return np.array([*(layer.backend == GPU_BACKEND or moves_data(name) for layer, name in pairs), False])
