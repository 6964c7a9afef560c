"""A few plain sentences about a network or a frame, each with its evidence."""

from collections.abc import Callable, Iterable, Iterator

from gatord_py.analysis.report.figures.groups import is_warm_up_only
from gatord_py.analysis.report.finding import Finding, Subject
from gatord_py.analysis.report.findings import (
    backends,
    builtin_profiler,
    deadline,
    gpu,
    hotspots,
    limiting_thread,
    model_delegate,
    model_efficiency,
    model_types,
    outside,
    over_time,
    refused,
)
from gatord_py.analysis.report.findings.ranking import ranked
from gatord_py.analysis.report.machine import findings as machine_findings

Finder = Callable[[Subject], Iterable[Finding]]

# These say how the network was set up, which even a warm-up shows.
_OF_THE_SETUP: list[Finder] = [
    refused.find,
    model_delegate.find,
    backends.find,
    model_types.find,
    builtin_profiler.find,
]
FINDERS: list[Finder] = [
    *_OF_THE_SETUP,
    deadline.find,
    limiting_thread.find,
    outside.find,
    gpu.find,
    hotspots.find,
    machine_findings.find,
    model_efficiency.find,
    over_time.find,
]


def findings(subject: Subject) -> list[Finding]:
    cold = is_warm_up_only(subject.group, subject.query.warmup)
    finders = [_only_warm_up, *_OF_THE_SETUP] if cold else FINDERS
    return ranked(subject, [finding for find in finders for finding in find(subject)])


def _only_warm_up(subject: Subject) -> Iterator[Finding]:
    noun = subject.noun
    yield Finding(
        "only_warmup",
        f"Every figure here is of a warm-up, which is often several times as slow as a later {noun}. Run more {noun}s "
        "before you act on them, or give --warmup 0 if the first is the one that matters.",
        {"inferences": subject.latency.count},
    )
