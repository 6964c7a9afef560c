"""Why some inferences took longer than others: the machine, or else which layers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gatord_py.analysis.report.figures.groups import Load
from gatord_py.analysis.report.figures.stats import median, sorted_groups
from gatord_py.analysis.report.figures.stretches import Floats
from gatord_py.analysis.report.finding import Finding, Subject, listed, percent
from gatord_py.analysis.report.machine.causes import Cause, cause_of
from gatord_py.analysis.report.machine.waits import never_slept, waits
from gatord_py.analysis.report.tables.rows import BETWEEN, OUTSIDE, UNATTRIBUTED
from gatord_py.model.tables import Ints, Mask
from gatord_py.units import format_duration

_SAMPLED_EXECUTIONS = 100_000
_BLAMED_PART = 0.05  # of the difference between the slow inferences and the others
_PARTLY_SHARED, _WHOLLY_SHARED = 1 / 3, 0.75  # the part of it that lies in layers that changed alike
_NOTABLE_WAITING = 0.1  # of it
_GROWN = 0.25  # of it: layers whose work grew by this much are named, even if waiting makes the rest
_LARGE_LAYER = 0.05  # of the largest one's time. The medians of smaller ones wobble too much to show a shared change
_SHARED_RANK = 0.25  # the change at this rank among the large layers is taken to be shared by all
_LEAST_MARGIN = 0.25  # of the whole inference's growth
_ALWAYS_APART = 1.5  # times the shared change
_LIKE_A_CORE = "as they do when a core's speed changes"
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
    without_waits: bool = False,
) -> Finding:
    """Say why the `changed` inferences take `gap` longer than the `usual` ones: the machine, or else which layers."""
    slow, quick = (changed, usual) if gap > 0 else (usual, changed)
    finding = replace(finding, evidence=finding.evidence | {"at_stake_ns": abs(gap) * len(slow) / len(load)})
    cause = cause_of(load, slow, quick)
    # The layers' times may be on disk, so they are read only if they could overrule the cause.
    if cause and not (cause.kind == "preempted" and (without_waits or never_slept(load).all())):
        return _with_cause(finding, cause)
    by_layers = _with_layers(subject, load, finding, changed, usual, gap, average)
    waiting = _share_of_waiting(load, slow, quick)
    # An inference that has grown outlasts its turn on the core, and only then begins to wait.
    grown = sum(layer["change_ns"] for layer in by_layers.evidence["layers"]) / (gap or 1)
    if cause and not without_waits and min(grown, 1 - waiting) < _GROWN:
        return _with_cause(finding, cause)
    if not without_waits and waiting >= _NOTABLE_WAITING:
        text = f"Waiting for a core makes {percent(waiting)} of the difference, and is left out of the layers' times."
        return replace(by_layers, text=f"{by_layers.text} {text}")
    return by_layers


def _with_cause(finding: Finding, cause: Cause) -> Finding:
    evidence = finding.evidence | {"layers": [], "cause": cause.kind}
    return replace(finding, text=f"{finding.text} {cause.text}", evidence=evidence)


def _share_of_waiting(load: Load, slow: Ints, quick: Ints) -> float:
    durations, waited = load.inferences("duration"), waits(load) * never_slept(load)
    gap, longer_wait = (float(each[slow].mean() - each[quick].mean()) for each in (durations, waited))
    return min(longer_wait / gap, 1) if gap > 0 else 0


def _with_layers(
    subject: Subject,
    load: Load,
    finding: Finding,
    changed: Ints,
    usual: Ints,
    gap: float,
    average: Callable[[Ints], Any],
) -> Finding:
    others = [name for name in _NOT_LAYERS if name != "outside" or subject.outside]
    names = [(name.raw, name.readable) for name in subject.names] + [_NOT_LAYERS[name] for name in others]
    before, after = _times(load, usual, others, median), _times(load, changed, others, average)
    changes, apart = after - before, _stand_apart(before, after, len(subject.names), np.sign(gap))
    parts = changes * apart / (gap or 1)
    blamed = [index for index in np.argsort(-parts).tolist() if parts[index] >= _BLAMED_PART]
    shared_change = float(changes[~apart].sum() / max(before[~apart].sum(), 1))
    shared_part = changes[~apart].sum() / (changes.sum() or np.inf)
    if blamed:
        figures = [(names[index][1], ("+" if gap > 0 else "") + format_duration(changes[index])) for index in blamed]
        text = f"The difference is greatest in {listed(figures)}."
        if shared_part >= _PARTLY_SHARED:
            text += f" The other layers changed by about {shared_change:+.0%}, {_LIKE_A_CORE}."
    elif shared_part >= _WHOLLY_SHARED:
        text = f"No layer is to blame: all changed in about the same proportion, {_LIKE_A_CORE}."
    else:
        text = "The difference is spread over many layers."
    layers = [{"name": names[index][0], "change_ns": float(changes[index])} for index in blamed]
    return replace(
        finding,
        text=f"{finding.text} {text}",
        evidence=finding.evidence | {"layers": layers},
        layers=[index for index in blamed if index < len(subject.names)],
    )


def _stand_apart(before: Floats, after: Floats, layer_count: int, direction: float) -> Mask:
    """Which changed by clearly more than all the layers did. When a core slows, the largest grow most for no fault."""
    growth = direction * np.log(after.clip(1) / before.clip(1))
    layers = before[:layer_count]
    large = growth[:layer_count][layers >= max(_LARGE_LAYER * layers.max(initial=0), 1)]
    shared = max(np.sort(large)[int(len(large) * _SHARED_RANK)], 0) if len(large) > 1 else 0
    overall = abs(np.log(max(after.sum(), 1) / max(before.sum(), 1)))
    # A change of speed does not touch all layers quite alike, and the more so the larger it is.
    margin = min(max(2 * shared, _LEAST_MARGIN * overall), np.log(_ALWAYS_APART))
    apart: Mask = growth > shared + margin
    return apart


def _times(load: Load, inferences: Ints, others: list[str], average: Callable[[Ints], Any]) -> Floats:
    """The average time in one of these inferences of each layer, and then of each of the other columns.

    A layer's time is without its waits for a core, where those were measured: they fall on whichever is running.
    """
    most = max(_SAMPLED_EXECUTIONS // max(len(load.network.layers), 1), 1)
    if len(inferences) > most:
        # A few unbroken stretches, since a long capture is read from disk in blocks.
        stretches = np.array_split(inferences, 8)
        inferences = np.concatenate([each[: -(-most // len(stretches))] for each in stretches])
    rows, executions = load.execution_rows(inferences), load.network.executions
    durations = executions["duration"][rows]
    if (only_waited := never_slept(load)[inferences]).any():
        waited = executions["off_core"][rows] * np.repeat(only_waited, load.inferences("executions")[inferences])
        durations = (durations - waited).clip(0)
    times = sorted_groups([(executions["layer"][rows], durations)], len(load.network.layers))
    times += [load.inferences(name)[inferences] for name in others]
    return np.array([average(each) * len(each) / len(inferences) if len(each) else 0.0 for each in times])
