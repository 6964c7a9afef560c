"""Why some inferences took longer than others: the machine, or else which layers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.report.figures.groups import Load
from gatord_py.analysis.report.figures.stats import median, sorted_groups
from gatord_py.analysis.report.finding import Finding, Subject, listed
from gatord_py.analysis.report.machine.causes import cause_of
from gatord_py.analysis.report.tables.rows import BETWEEN, OUTSIDE, UNATTRIBUTED
from gatord_py.model.tables import Ints
from gatord_py.units import format_duration

_SAMPLED_EXECUTIONS = 100_000
_BLAMED_PART = 0.05  # of the difference between the slow inferences and the others
_UNCHANGED = 0.25  # a layer's part of the difference, over its part of the usual time
_MOST_OUT_OF_PROPORTION = 0.15  # of the difference; small layers' medians wobble, and should not decide it
_NOT_LAYERS = {
    "between": (BETWEEN, "the time between layers"),
    "unattributed": (UNATTRIBUTED, "unattributed time"),
    "outside": (OUTSIDE, "the time outside Arm NN"),
}


def inference_number(load: Load, row: int) -> int:
    return load.earlier + load.first + row + 1


def with_reason(
    subject: Subject,
    load: Load,
    finding: Finding,
    changed: Ints,
    usual: Ints,
    gap: float,
    average: Callable[[Ints], Any] = median,
) -> Finding:
    """Say why the `changed` inferences take `gap` longer than the `usual` ones: the machine, or else which layers."""
    slower = len(changed) if gap > 0 else len(usual)
    finding = replace(finding, evidence=finding.evidence | {"at_stake_ns": abs(gap) * slower / len(load)})
    if cause := cause_of(load, changed, usual) if gap > 0 else cause_of(load, usual, changed):
        evidence = finding.evidence | {"layers": [], "cause": cause.kind}
        return replace(finding, text=f"{finding.text} {cause.text}", evidence=evidence)

    others = [name for name in _NOT_LAYERS if name != "outside" or subject.outside]
    names = [(name.raw, name.readable) for name in subject.names] + [_NOT_LAYERS[name] for name in others]
    usual_times = _times(load, usual, others, median)
    changes = _times(load, changed, others, average) - usual_times
    if _are_in_proportion(changes, usual_times):
        text = "No layer is to blame: all changed in about the same proportion, as they do when a core's speed changes."
        return replace(finding, text=f"{finding.text} {text}", evidence=finding.evidence | {"layers": []})
    parts = changes / (gap or 1)
    blamed = [index for index in np.argsort(-parts).tolist() if parts[index] >= _BLAMED_PART]
    figures = [(names[index][1], ("+" if gap > 0 else "") + format_duration(changes[index])) for index in blamed]
    layers = [{"name": names[index][0], "change_ns": float(changes[index])} for index in blamed]
    return replace(
        finding,
        text=f"{finding.text} The difference is {f'greatest in {listed(figures)}' if blamed else 'spread evenly'}.",
        evidence=finding.evidence | {"layers": layers},
        layers=[index for index in blamed if index < len(subject.names)],
    )


def _are_in_proportion(changes: NDArray[np.float64], usual: NDArray[np.float64]) -> bool:
    """Then the largest layers change most, only because they are the largest. The small ones are judged together."""
    if not (changes.sum() and usual.sum()):
        return False
    parts = np.array([changes / changes.sum(), usual / usual.sum()])
    is_large = parts.max(axis=0) >= _BLAMED_PART
    parts = np.column_stack([parts[:, is_large], parts[:, ~is_large].sum(axis=1)])
    of_change, of_time = parts[:, parts.max(axis=0) >= _BLAMED_PART]
    all_changed = bool((of_change >= _UNCHANGED * of_time).all())
    out_of_proportion = float(np.maximum(of_change - of_time, 0).sum())
    return len(of_time) > 1 and all_changed and out_of_proportion <= _MOST_OUT_OF_PROPORTION


def _times(load: Load, inferences: Ints, others: list[str], average: Callable[[Ints], Any]) -> NDArray[np.float64]:
    """The average time in one of these inferences of each layer, and then of each of the other columns."""
    most = max(_SAMPLED_EXECUTIONS // max(len(load.network.layers), 1), 1)
    if len(inferences) > most:
        # A few unbroken stretches, since a long capture is read from disk in blocks.
        stretches = np.array_split(inferences, 8)
        inferences = np.concatenate([each[: -(-most // len(stretches))] for each in stretches])
    rows, executions = load.execution_rows(inferences), load.network.executions
    times = sorted_groups([(executions["layer"][rows], executions["duration"][rows])], len(load.network.layers))
    times += [load.inferences(name)[inferences] for name in others]
    return np.array([average(each) * len(each) / len(inferences) if len(each) else 0.0 for each in times])
