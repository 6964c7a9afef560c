"""Whether the machine explains why some inferences were slower than others, so that no layer is blamed."""

from typing import NamedTuple

from gatord_py.analysis.report.figures.groups import Load
from gatord_py.analysis.report.machine.faults import faults_in_slow
from gatord_py.analysis.report.machine.states import states
from gatord_py.analysis.report.machine.waits import waits
from gatord_py.model.tables import Ints
from gatord_py.units import format_duration

_EXPLAINED = 0.5  # of the gap
_MOST, _FEW = 0.7, 0.3


class Cause(NamedTuple):
    kind: str
    text: str  # a sentence


def cause_of(load: Load, slow: Ints, usual: Ints) -> Cause | None:
    """`slow` and `usual` are inferences of the load, counted from its first."""
    if not len(slow) or not len(usual):
        return None
    durations, waited = load.inferences("duration"), waits(load)
    gap = float(durations[slow].mean() - durations[usual].mean())
    longer_wait = float(waited[slow].mean() - waited[usual].mean())
    if gap <= 0:
        return None
    slower, each = ("the slower ones", " each") if len(slow) > 1 else ("it", "")
    # Beside a steady rival, more work brings more waiting in proportion. The work is the cause of both.
    stretch = durations[usual].mean() / max((durations - waited)[usual].mean(), 1)
    from_more_work = (gap - longer_wait) * stretch
    if gap - from_more_work >= _EXPLAINED * gap:
        return _cause("preempted", f"{slower}{each} waited {format_duration(min(longer_wait, gap))} longer for a core")
    for state in states(load):
        if state.affected[slow].mean() >= _MOST and state.affected[usual].mean() <= _FEW:
            return _cause(state.kind, f"while {slower} ran, {state.clause}")
    if faults := faults_in_slow(load, slow, (gap - longer_wait) * len(slow)):
        more = max(round(faults.number / len(slow)), 1)
        return _cause("page_faults", f"{slower}{each} had about {more:,} more page faults than usual")
    return None


def _cause(kind: str, reason: str) -> Cause:
    return Cause(kind, f"No layer is to blame: {reason}.")
