"""The verdict on one network or frame."""

from dataclasses import replace

from gatord_py.analysis.gate.comparison import CANNOT_TELL, FASTER, SLOWER, Change, NetworkChange
from gatord_py.analysis.gate.judging import CLEAR_FACTOR, Bar, Figure, judge
from gatord_py.analysis.gate.layer_changes import layer_changes
from gatord_py.analysis.gate.run_figures import RunFigures
from gatord_py.analysis.gate.unseen_work import unseen_work
from gatord_py.analysis.report.figures.groups import is_warm_up_only
from gatord_py.analysis.report.frames.cycles import Frame
from gatord_py.units import format_duration

# The mean, the tail and the first inference are noisier than the median, so they must move further.
_MEAN_THRESHOLD = 0.10
_TAIL_THRESHOLD = 0.25
_RISK_SHARE = 0.2  # of the median's risk, for each of the three
_IN_DELEGATE = "in the delegate"
_TAILS = ((200, 99), (10, 90))  # the inferences that each run needs, and the percentile that is then judged


def network_change(base: RunFigures, new: RunFigures, bar: Bar, warmup: int) -> NetworkChange:
    layers = layer_changes(base, new, bar)
    result = NetworkChange(
        number=new.group.number,
        base_number=base.group.number,
        networks=new.numbers,
        base_networks=base.numbers,
        base_runs=len(base.runs),
        new_runs=len(new.runs),
        min_effect_ns=bar.effect_ns,
        verdict=CANNOT_TELL,
        same_model=layers is not None,
        inference=_failing_if_slower(judge("inference", base.median, new.median, bar, "median latency")),
        outside=_outside(base, new, bar),
        layers=layers or [],
        is_frame=isinstance(new.group, Frame),
    )
    result = _with_other_latencies(result, base, new, bar)

    cold = [is_warm_up_only(side.runs[0], warmup) for side in (base, new)]
    if any(cold) and not (all(cold) and result.inference.low is not None):
        reason = "The only inference of a run is its warm-up, which says little of its speed; run more inferences"
        return _overruled(result, CANNOT_TELL, reason)
    result = _concluded(result)
    if not (moved := unseen_work(base, new, bar, result)):
        return result
    if moved.verdict == SLOWER:
        return replace(result, verdict=SLOWER, cycle=moved.cycle, explanation=moved.explanation)
    return _overruled(replace(result, cycle=moved.cycle), moved.verdict, moved.explanation)


def _failing_if_slower(change: Change) -> Change:
    return replace(change, fails=change.verdict == SLOWER)


def _with_other_latencies(result: NetworkChange, base: RunFigures, new: RunFigures, bar: Bar) -> NetworkChange:
    def judged(name: str, label: str, before: Figure, after: Figure, threshold: float) -> Change:
        own_bar = replace(bar.raised(threshold=threshold, risk_share=_RISK_SHARE), lone_factor=CLEAR_FACTOR)
        return _failing_if_slower(judge(name, before, after, own_bar, label))

    fewest = min(base.fewest_inferences, new.fewest_inferences)
    if fewest > 1:
        result = replace(result, mean=judged("mean", "mean latency", base.mean, new.mean, _MEAN_THRESHOLD))
    if percent := next((percent for needed, percent in _TAILS if fewest >= needed), None):
        before, after = base.percentile(percent), new.percentile(percent)
        result = replace(result, tail=judged("tail", f"p{percent} latency", before, after, _TAIL_THRESHOLD))
    if base.first and new.first and min(len(base.first.runs), len(new.first.runs)) > 1:
        result = replace(result, first=judged("first", "first inference", base.first, new.first, _TAIL_THRESHOLD))
    return result


def _outside(base: RunFigures, new: RunFigures, bar: Bar) -> Change | None:
    if not any(side.outside and any(side.outside.runs) for side in (base, new)):
        return None
    before, after = (side.outside or Figure([0.0] * len(side.runs), (0, 0)) for side in (base, new))
    change = judge("outside", before, after, bar, _IN_DELEGATE if new.group.subgraph else "outside Arm NN")
    return change if base.outside else replace(change, change=None, low=None, high=None)


def _concluded(result: NetworkChange) -> NetworkChange:
    median, mean = result.inference, result.mean
    if median.verdict == FASTER:
        result = replace(result, layers=[replace(layer, fails=False) for layer in result.layers])
    if any(change.fails for change in (*result.latencies, *result.layers)):
        return replace(result, verdict=SLOWER, explanation=_blamed_on_outside(result))
    if median.verdict == CANNOT_TELL:
        return result
    if mean and mean.verdict == CANNOT_TELL and (mean.change or 0) >= 1:
        return replace(result, explanation="The median is no slower, but the mean has doubled; record more runs")
    return replace(result, verdict=median.verdict)


def _blamed_on_outside(result: NetworkChange) -> str | None:
    outside, median = result.outside, result.inference
    if not (outside and median.fails and outside.change_ns >= median.change_ns / 2):
        return None
    increase = format_duration(min(outside.change_ns, median.change_ns))
    if outside.label == _IN_DELEGATE:
        return f"Of the increase, {increase} is spent in the delegate itself, outside every operator"
    return (
        f"Of the increase, {increase} is spent outside Arm NN, "
        f"between the {len(result.networks)} networks that make up the frame"
    )


def _overruled(result: NetworkChange, verdict: str, explanation: str) -> NetworkChange:
    """The verdict rests on something other than the figures, so none of them fails the build."""
    figures = {name: replace(each, fails=False) for name, each in vars(result).items() if isinstance(each, Change)}
    layers = [replace(layer, fails=False) for layer in result.layers]
    return replace(result, **figures, layers=layers, verdict=verdict, explanation=explanation)  # type: ignore[arg-type]
