"""The time that a frame spends between its networks, or in the delegate around them."""

from collections.abc import Iterator
from itertools import pairwise

from gatord_py.analysis.report.finding import Finding, Subject, with_and
from gatord_py.analysis.report.findings.builtin_profiler import is_printing
from gatord_py.analysis.report.frames.cycles import Frame, operator_indices
from gatord_py.units import format_duration

_NOTABLE = 0.05  # of a frame's time
# The delegate's own work for a partition is a few microseconds.
_TOO_LONG_NS = 200_000
_PRINTING = (
    "With enable-internal-profiling, the delegate prints its whole profile after every partition, and that is slow. "
    "If that option is on, switch it off."
)


def find(subject: Subject) -> Iterator[Finding]:
    frame, outside = subject.group, subject.outside
    if not isinstance(frame, Frame) or not outside or outside.share < _NOTABLE:
        return
    usual_ns = outside.median_ns or 0
    usual, share = format_duration(usual_ns), subject.typical_share(usual_ns)
    evidence = {"share": outside.share, "median_ns": outside.median_ns, "at_stake_ns": usual_ns}
    if usual_ns < _NOTABLE * (subject.latency.median_ns or 0):
        text = (
            f"The time outside the layers is usually {usual}, which is {share} of a frame, but it reached "
            f"{format_duration(outside.max_ns or 0)}. That is a rare pause, and not an operator's steady cost."
        )
        yield Finding("outside", text, evidence | {"at_stake_ns": (outside.mean_ns or 0) - usual_ns})
        return
    if is_printing(subject):
        text = (
            f"{share.capitalize()} of the time, {usual} in the typical frame, "
            "is the delegate printing the built-in profiler's output, which it does after every "
            "partition of every frame. Switch enable-internal-profiling off to measure the model itself."
        )
        if not frame.subgraph:
            text += " Any operator that TFLite ran between the partitions is hidden in that time."
        yield Finding("profiler_printing", text, evidence)
        return
    if frame.subgraph:
        if usual_ns > _TOO_LONG_NS * len(frame.parts):
            text = (
                f"The delegate itself takes {share} of the time, {usual} in the typical frame, outside every operator."
            )
            yield Finding("outside", f"{text} {_PRINTING}", evidence)
        return
    text = (
        f"{share.capitalize()} of the time, {usual} in the typical frame, "
        f"is spent outside Arm NN, between its {len(frame.parts):,} networks."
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
    if all(indices):
        text += f" It may be the delegate's own time instead. {_PRINTING}"
    yield Finding("outside", text, evidence)


def _where(gaps: list[range]) -> str:
    """Reshapes vanish too, so a missing operator need not be a refused one."""
    if not gaps or len(gaps) > 3:
        return ""
    numbers = with_and([f"{gap[0]} to {gap[-1]}" if len(gap) > 1 else str(gap[0]) for gap in gaps])
    return f": look at {'operator' if numbers.isdecimal() else 'operators'} {numbers} of the model"
