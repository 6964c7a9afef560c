"""Whether a stream lost data, from the traces that loss leaves."""

from dataclasses import dataclass, field

from gatord_py.model.timeline import Timeline
from gatord_py.text import plural

CUT_OFF = "the stream ends in the middle of an inference"


@dataclass(frozen=True)
class Loss:
    detected: bool = False
    certain: bool = False
    incomplete_inferences: int = 0  # begun, but with pieces missing; not in any statistic
    missing_inferences: int = 0  # gone whole; an estimate
    evidence: list[str] = field(default_factory=list)


def assess(timeline: Timeline, uncounted: int, known: list[str], ended_mid_inference: bool) -> Loss:
    """`uncounted` inferences are in Arm NN's count but not in the timeline; `known` is loss seen elsewhere."""
    judge, process = timeline.judge, timeline.process
    certain = list(known)
    if holed := judge.incomplete - judge.unfinished:
        certain.append(f"{plural(holed, 'inference')} arrived with pieces missing")
    if dangling := timeline.dangling_links + judge.broken_executions + process.lost_workloads():
        certain.append(f"{plural(dangling, 'link')} led to something that never arrived")
    if uncounted > ended_mid_inference:
        certain.append(f"Arm NN counted {plural(uncounted, 'inference')} more than arrived")

    suspected = []
    gaps = process.gaps()
    if gaps.dropped:
        suspected.append(f"gaps in the GUID sequence are as wide as {plural(gaps.dropped, 'inference')}")
    if gaps.failed:
        suspected.append(f"{plural(gaps.narrow, 'narrow gap')} in the GUID sequence look like failed inferences")
    if ended_mid_inference or judge.unfinished:
        suspected.append(CUT_OFF)
    return Loss(
        detected=bool(certain or suspected),
        certain=bool(certain),
        incomplete_inferences=judge.incomplete,
        missing_inferences=max(uncounted, gaps.dropped + gaps.failed, int(ended_mid_inference)),
        evidence=certain + suspected,
    )
