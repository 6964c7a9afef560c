"""The operators that Arm NN's delegate refused, as the library timed them."""

from collections import defaultdict
from collections.abc import Iterator

from gatord_py.analysis.report.finding import Finding, Subject, about_layers, listed, percent
from gatord_py.analysis.report.frames.cycles import Frame
from gatord_py.model.subgraph import Refusal, RefusalReason
from gatord_py.naming.layer_names import ARMNN, TFLITE, XNNPACK
from gatord_py.text import plural
from gatord_py.units import format_duration

_WORTH_ADVICE = 0.01  # of the time, for any reason but the costliest
_WHY: dict[RefusalReason, str] = {
    "mixed_types": "Arm NN does not take int8 weights with float inputs, as dynamic-range quantisation makes them. "
    "Convert the model to full integer, or to float.",
    "kind": "Arm NN has no {kinds}. Use other operators there.",
    "type": "Arm NN does not take the types of {kinds} here. Convert that part to float32 or int8.",
    "rank": "Arm NN takes no tensor of over 5 dimensions, as {kinds} has here. Merge some of them.",
    "unknown": "Arm NN knows {kinds}, but this release or backend does not take these shapes, types or options. The "
    "delegate logs why when it loads the model.",
}


def find(subject: Subject) -> Iterator[Finding]:
    subgraph, frame = subject.loads[0].network.subgraph, subject.group
    if not (subgraph and subgraph.refusals and isinstance(frame, Frame)):
        return
    rows = [row for row in subject.layers if row.backend in (TFLITE, XNNPACK)]
    typical = subject.latency.median_ns or 1
    shares = {row.facts.operator_index: min((row.median_ns or 0) / typical, 1) for row in rows if row.facts}
    refusals = sorted(subgraph.refusals, key=lambda each: -shares.get(each.facts.operator_index, 0))
    at_stake = round(sum(row.median_ns or 0 for row in rows))

    def figure(refusal: Refusal) -> str:
        share = shares.get(refusal.facts.operator_index)
        return "in XNNPACK" if share is None else percent(share)

    names = listed([(f"{each.kind}:{each.facts.operator_index}", figure(each)) for each in refusals])
    if frame.parts or any(row.backend == ARMNN for row in subject.layers):
        cost = f"at a cost of {format_duration(at_stake)}, or {subject.typical_share(at_stake)} of the time"
        text = f"The delegate left {plural(len(refusals), 'operator')} to TFLite, {cost}: {names}."
    else:
        text = f"Arm NN took none of this model, so TFLite ran all of it: {names}."

    by_reason = defaultdict(list)
    for refusal in refusals:
        by_reason[refusal.reason].append(refusal)
    for place, (reason, own) in enumerate(by_reason.items()):
        if not place or sum(shares.get(each.facts.operator_index, 0) for each in own) >= _WORTH_ADVICE:
            kinds = list(dict.fromkeys(each.kind for each in own))
            text += " " + _WHY[reason].format(kinds=", ".join(kinds[:4]) + (" and others" if kinds[4:] else ""))
    operators = [{"kind": each.kind, "reason": each.reason, **vars(each.facts)} for each in refusals]
    yield about_layers("left_to_tflite", text, rows, at_stake_ns=at_stake, operators=operators)
