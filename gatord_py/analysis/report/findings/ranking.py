"""The order of findings: first the one with the most time at stake."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gatord_py.analysis.report.finding import Finding, Subject

# These change how all the others should be read, or answer what was asked.
LEADING = ("only_warmup", "limiting_thread", "deadline")
# These have no time to set beside the others, and are too important to leave out for that.
ALWAYS_SHOWN = ("memory_growth", "gpu_timers_off", "no_kernels")
# These say only where the time goes. A finding that also says why takes that time from them.
_ONLY_PLACES = ("hotspots", "hot_operators")
_ARM_CPU = re.compile("arm|aarch64", re.IGNORECASE)


def ranked(subject: Subject, found: Sequence[Finding]) -> list[Finding]:
    waiting = next((each.evidence["share"] for each in found if each.kind == "preempted"), 0)

    def time_of(finding: Finding) -> float:
        evidence = finding.evidence
        if "cost_ns" in evidence:
            return float(evidence["cost_ns"] / len(subject.group))
        if finding.kind == "reference_backend" and not _may_be_arm(subject):
            return 0
        time = evidence.get("at_stake_ns", evidence.get("share", 0) * (subject.latency.median_ns or 0))
        return float(time * (1 - waiting))  # a layer's time includes its waits, which `preempted` has claimed

    def at_stake(finding: Finding) -> float:
        places = set(finding.layers) if finding.kind in _ONLY_PLACES else set()
        explained = sum(time_of(each) for each in found if each is not finding and places & set(each.layers))
        return max(time_of(finding) - explained, 0)

    valued = [replace(each, at_stake_ns=round(at_stake(each))) for each in found]
    # The advice on CpuRef comes last among those that are worth nothing.
    return sorted(
        valued, key=lambda each: (each.kind not in LEADING, -each.at_stake_ns, each.kind == "reference_backend")
    )


def _may_be_arm(subject: Subject) -> bool:
    """No other machine has a faster CPU backend to change to."""
    models = [load.stream.process.machine.cpu_model for load in subject.loads]
    return any(model is None or _ARM_CPU.search(model) for model in models)


def first_findings(findings: Sequence[Finding], most: int) -> list[Finding]:
    """Those that people are shown at once. A `most` of 0 is all."""
    return [each for place, each in enumerate(findings) if not most or place < most or each.kind in ALWAYS_SHOWN]
