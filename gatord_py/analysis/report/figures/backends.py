"""The backends that reports treat specially."""

from gatord_py.model import Layer

REFERENCE_BACKEND, GPU_BACKEND = "CpuRef", "GpuAcc"
UNKNOWN_BACKEND = "unknown"


def is_enqueue_only(layer: Layer) -> bool:
    """Whether its times are those of handing work to the GPU, and not of the work."""
    return layer.backend == GPU_BACKEND and not layer.timed_by_kernels
