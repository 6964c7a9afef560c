"""What there is to know of the built-in profiler's part in the figures."""

from collections.abc import Iterator

import numpy as np

from gatord_py.analysis.report.figures.stats import median
from gatord_py.analysis.report.finding import Finding, Subject, percent
from gatord_py.units import format_duration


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
    elif not timed and (known or subject.query.by == "kernel"):
        if known:
            text = "The built-in profiler timed no kernel. Only the backends CpuAcc and GpuAcc have kernels."
        else:
            text = "This capture has no kernels. Add the built-in profiler's output with --kernels."
        yield Finding("no_kernels", text, {})
    if known and (overhead := round(median(np.array([each.overhead_ns for each in known])))):
        share = min(overhead / (subject.latency.median_ns or 1), 1)
        yield Finding(
            "builtin_profiler",
            f"The built-in profiler was on. Its own work around the layers adds about {format_duration(overhead)} to "
            f"each {subject.noun}, which is {percent(share)} of the latency.",
            {"overhead_ns": overhead, "share": share},
        )
