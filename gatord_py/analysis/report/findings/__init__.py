"""A few plain sentences about a network or a frame, each with its evidence."""

from collections.abc import Callable, Iterable

from gatord_py.analysis.report.finding import Finding, Subject
from gatord_py.analysis.report.findings import (
    backends,
    builtin_profiler,
    gpu,
    hotspots,
    model_delegate,
    model_efficiency,
    model_types,
    outside,
    over_time,
    refused,
)
from gatord_py.analysis.report.machine import findings as machine_findings

# In the order shown: where the time goes, why, and then how it varies.
FINDERS: list[Callable[[Subject], Iterable[Finding]]] = [
    outside.find,
    refused.find,
    model_delegate.find,
    backends.find,
    gpu.find,
    hotspots.find,
    machine_findings.find,  # before any rate is judged, since waiting for a core lowers them all
    model_efficiency.find,
    model_types.find,
    builtin_profiler.find,
    over_time.find,
]


def findings(subject: Subject) -> list[Finding]:
    for find in FINDERS:
        subject.earlier.extend(list(find(subject)))
    return subject.earlier
