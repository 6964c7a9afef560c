"""A simulated device for the demo: a small vision network in NumPy, and a backend with per-core counters."""

import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gatord_py.address import Address
from gatord_py.device.backend import Backend, CounterValues
from gatord_py.device.registry import BackendRegistry
from gatord_py.device.service import ProfilingService

Tensor = NDArray[np.float32]

BACKEND = "SimNpu"
_CORES = 4
_MEMORY = 0  # the backend's own counter ids; the cores' follow


class SimulatedNpu(Backend):
    """Shares each convolution's rows among four cores, and counts the time that each one works."""

    def __init__(self) -> None:
        self._busy_ns = [0] * _CORES
        self._reported_us = [0] * _CORES
        self._bytes = 0

    def register_counters(self, registry: BackendRegistry) -> None:
        registry.register_category(BACKEND)
        registry.register_device("npu0", cores=_CORES)
        registry.register_counter(
            _MEMORY, BACKEND, "Tensor memory", "Input of the latest convolution", units="bytes", absolute=True
        )
        registry.register_counter(
            _MEMORY + 1, BACKEND, "Core busy", "Time at work", units="microseconds", device="npu0"
        )

    def report_counter_values(self) -> Iterable[CounterValues]:
        busy = [ns // 1000 for ns in self._busy_ns]
        deltas = [now - before for now, before in zip(busy, self._reported_us, strict=True)]
        self._reported_us = busy
        return [CounterValues(time.monotonic_ns(), dict(enumerate([self._bytes, *deltas])))]

    def convolve(self, image: Tensor, weights: Tensor) -> Tensor:
        self._bytes = image.nbytes
        windows = sliding_window_view(np.pad(image, ((1, 1), (1, 1), (0, 0))), (3, 3), axis=(0, 1))
        parts = []
        for core, rows in enumerate(np.array_split(windows, _CORES)):
            began = time.monotonic_ns()
            parts.append(np.tensordot(rows, weights, axes=3))
            self._busy_ns[core] += time.monotonic_ns() - began
        return np.concatenate(parts)


def _steps(npu: SimulatedNpu, random: np.random.Generator) -> Sequence[tuple[str, str, Callable[[Tensor], Tensor]]]:
    def convolution(inputs: int, outputs: int) -> Callable[[Tensor], Tensor]:
        weights = random.normal(0, 1 / (9 * inputs), (inputs, 3, 3, outputs)).astype(np.float32)
        return lambda image: npu.convolve(image, weights)

    def relu(image: Tensor) -> Tensor:
        return np.maximum(image, 0)

    def pool(image: Tensor) -> Tensor:
        pooled: Tensor = image.reshape(len(image) // 2, 2, len(image) // 2, 2, -1).max(axis=(1, 3))
        return pooled

    def softmax(scores: Tensor) -> Tensor:
        powers: Tensor = np.exp(scores - scores.max())
        return powers / float(powers.sum())

    dense = random.standard_normal((16 * 16 * 64, 10), np.float32)
    return [
        ("Conv2D:0:0", BACKEND, convolution(3, 32)),
        ("Conv2D:0:0:RELU", BACKEND, relu),
        ("Conv2D:0:1", BACKEND, convolution(32, 32)),
        ("Conv2D:0:1:RELU", BACKEND, relu),
        ("MaxPool2D:0:2", "CpuRef", pool),
        ("Conv2D:0:3", BACKEND, convolution(32, 64)),
        ("Conv2D:0:3:RELU", BACKEND, relu),
        ("MaxPool2D:0:4", "CpuRef", pool),
        ("FullyConnected:0:5", BACKEND, lambda image: image.ravel() @ dense),
        ("Softmax:0:6", BACKEND, softmax),
    ]


def run_simulated_device(address: Address, inferences: int) -> None:
    npu, random = SimulatedNpu(), np.random.default_rng(0)
    with ProfilingService(address, backends={BACKEND: npu}, process_name="simulated device") as service:
        service.wait_until_active()
        network = service.network()
        steps = [(network.layer(name, backend=backend), work) for name, backend, work in _steps(npu, random)]
        for _ in range(inferences):
            tensor = random.random((64, 64, 3), np.float32)
            with network.inference():
                for layer, work in steps:
                    with layer:
                        tensor = work(tensor)
