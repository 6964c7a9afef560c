"""The time that a frame spends between its networks."""

from collections.abc import Iterator
from itertools import pairwise

from gatord_py.analysis.report.finding import Finding, Subject, percent, with_and
from gatord_py.analysis.report.frames.cycles import Frame, operator_indices
from gatord_py.units import format_duration

_NOTABLE = 0.05


def find(subject: Subject) -> Iterator[Finding]:
    frame, outside = subject.group, subject.outside
    if not isinstance(frame, Frame) or not outside or outside.share < _NOTABLE:
        return
    text = (
        f"{percent(outside.share).capitalize()} of the time, {format_duration(outside.median_ns or 0)} in the typical "
        f"frame, is spent outside Arm NN, between its {len(frame.parts):,} networks."
    )
    indices, model = [operator_indices(part) for part in frame.parts], frame.loads[0].network.source_model
    if not all(indices):
        text += " That is the work of the application, or of the framework that calls Arm NN."
    elif not model:
        gaps = [range(max(before) + 1, min(after)) for before, after in pairwise(indices)]
        text += (
            f" There TFLite runs the operators that the delegate refused{_where([gap for gap in gaps if gap])}. "
            "Give --model FILE to have them named."
        )
    yield Finding("outside", text, {"share": outside.share, "median_ns": outside.median_ns})


def _where(gaps: list[range]) -> str:
    """Reshapes vanish too, so a missing operator need not be a refused one."""
    if not gaps or len(gaps) > 3:
        return ""
    numbers = with_and([f"{gap[0]} to {gap[-1]}" if len(gap) > 1 else str(gap[0]) for gap in gaps])
    return f": look at {'operator' if numbers.isdecimal() else 'operators'} {numbers} of the model"
