"""The operators that the delegate left to TFLite, by name, where only the model file shows them."""

from collections.abc import Iterator

import numpy as np

from gatord_py.analysis.report.figures.stats import median
from gatord_py.analysis.report.finding import Finding, Subject, listed
from gatord_py.analysis.report.findings.builtin_profiler import is_printing
from gatord_py.analysis.report.frames.cycles import operator_indices
from gatord_py.model.facts import SourceOperator
from gatord_py.text import plural, shortened
from gatord_py.units import format_duration


def find(subject: Subject) -> Iterator[Finding]:
    load = subject.loads[0]
    model, own = load.network.source_model, operator_indices(subject.group)
    if not (model and model.left_to_tflite and own):
        return
    # Time outside one partition of several is mostly that of the others, so only their frame can speak of it.
    is_whole = bool(subject.outside) or model.partitions == 1
    left = sorted(model.left_to_tflite, key=lambda operator: -(operator.facts.macs or 0))
    inside = [min(own) < (operator.facts.operator_index or 0) < max(own) for operator in left]
    names = listed([(operator.kind, _place(operator)) for operator in left])
    text = f"The delegate left {plural(len(left), 'operator')} to TFLite: {names}."
    evidence: dict[str, object] = {"operators": [{"kind": each.kind, **vars(each.facts)} for each in left]}
    between = 0
    if subject.outside and any(inside) and not is_printing(subject):
        evidence["at_stake_ns"] = between = round(subject.outside.median_ns or 0)
        share = subject.typical_share(between)
        text += f" Between the networks, that takes up to {format_duration(between)}, or {share} of the time."
    if is_whole and not (subject.outside and all(inside)):
        text += " What runs before or after Arm NN's part is not in the latency."
        if (pause := _typical_pause(subject)) > 0 and not is_printing(subject):
            evidence["at_stake_ns"] = pause + between
            text += (
                f" It takes up to {format_duration(pause)}, which is the typical pause after each {subject.noun} and "
                "includes the application's own work."
            )
    text += " Record with the preloaded library to have each one's time, and why it was refused."
    yield Finding("left_to_tflite", text, evidence)


def _typical_pause(subject: Subject) -> int:
    pauses = [np.diff(load.inferences("start")) - load.inferences("duration")[:-1] for load in subject.loads]
    return round(median(np.concatenate(pauses))) if any(map(len, pauses)) else 0


def _place(operator: SourceOperator) -> str:
    return ", ".join(
        filter(None, [f"operator {operator.facts.operator_index}", shortened(operator.facts.short_name, 48)])
    )
