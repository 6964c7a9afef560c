"""What there is to know of the built-in profiler's part in the figures."""

from collections.abc import Iterator

import numpy as np

from gatord_py.analysis.report.figures.stats import median
from gatord_py.analysis.report.finding import Finding, Subject, percent
from gatord_py.model.tables import NONE
from gatord_py.naming.gpu_layers import GPU_BACKEND
from gatord_py.units import format_duration


def is_printing(subject: Subject) -> bool:
    """Whether the built-in profiler was on under the delegate, which then prints after each partition's inference."""
    return any(name.from_delegate for name in subject.names) and any(load.network.builtin for load in subject.loads)


def how_to_get_kernels(subject: Subject) -> str:
    if (subject.group.inferences("cpu") == NONE).all():
        return (
            "To have kernels timed, record with the preloaded library, as `gatord-py run` does, or add the built-in "
            "profiler's output with --kernels."
        )
    if not any(row.backend in ("CpuAcc", GPU_BACKEND) for row in subject.layers):
        return f"Only the backends CpuAcc and {GPU_BACKEND} have them."
    return (
        "The library timed no kernel: it was told not to, or could not reach this build's, or each inference ended "
        "before the GPU did. The built-in profiler's output can be added with --kernels."
    )


def _why_no_kernels(subject: Subject, *, profiled: bool) -> str | None:
    """Only where some were to be expected. A GPU's own finding says it of GpuAcc."""
    backends = {row.backend for row in subject.layers}
    if profiled and backends & {"CpuAcc", GPU_BACKEND}:
        return "The built-in profiler's output has no kernel under any layer, so only whole layers are timed."
    if profiled:
        return f"The built-in profiler timed no kernel. Only the backends CpuAcc and {GPU_BACKEND} have kernels."
    if subject.query.by == "kernel":
        return f"This capture has no kernels. {how_to_get_kernels(subject)}"
    layers = zip(subject.group.layers, subject.names, strict=True)
    expected = any(layer.backend == "CpuAcc" and name.computes for layer, name in layers)
    declined = any(load.stream.kernels_declined for load in subject.loads)
    if expected and not declined and (subject.group.inferences("cpu") != NONE).any():
        return "The library could not reach CpuAcc's kernels in this build. Add the built-in profiler's with --kernels."
    return None


def find(subject: Subject) -> Iterator[Finding]:
    known = [load.network.builtin for load in subject.loads if load.network.builtin]
    timed = any(load.network.spans.has("kernel") for load in subject.loads)
    if any(each.gpu_timers_off for each in known):
        yield Finding(
            "gpu_timers_off",
            "Every OpenCL kernel's timer reads zero, because GPU profiling was off. Set m_EnableGpuProfiling in the "
            "runtime's CreationOptions, or give the TFLite delegate the option gpu-enable-profiling=1.",
            {"switch": "m_EnableGpuProfiling"},
        )
    elif not timed and (text := _why_no_kernels(subject, profiled=bool(known))):
        yield Finding("no_kernels", text, {})
    if known and (overhead := round(median(np.array([each.overhead_ns for each in known])))):
        share = min(overhead / (subject.latency.median_ns or 1), 1)
        yield Finding(
            "builtin_profiler",
            f"The built-in profiler was on. Its own work around the layers adds about {format_duration(overhead)} to "
            f"each {subject.noun}, which is {percent(share)} of the latency.",
            {"overhead_ns": overhead, "share": share},
        )
