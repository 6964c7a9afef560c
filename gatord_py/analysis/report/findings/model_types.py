"""Floating-point layers inside a quantised model, and conversions between types."""

from collections.abc import Iterator, Sequence

from gatord_py.analysis.report.finding import Finding, Subject, about_layers, by_share
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.text import plural
from gatord_py.units import format_duration

_QUANTISED = ("int8", "uint8", "int16", "int4")
_QUANTISING = ("Quantize", "Dequantize")
_WORTH_SAYING = 0.01  # of the time


def find(subject: Subject) -> Iterator[Finding]:
    timed = [row for row in subject.layers if row.count and not row.enqueue_only]
    typed = [(row, row.facts.dtype) for row in timed if row.facts and row.facts.dtype and row.op not in _QUANTISING]
    # What only moves or casts bytes, such as a camera's, does not make a model a quantised one.
    multiplying = [(row, dtype) for row, dtype in typed if row.facts and row.facts.macs] or typed
    if any(dtype in _QUANTISED for _, dtype in multiplying):
        floats = [row for row, dtype in typed if "float" in dtype]
        if floats:
            advice = "Replace them with operators that the converter can quantise, or quantise the whole model."
            yield _finding(
                subject, "float_layers", "This quantised model runs {} in floating point", "layer", floats, advice
            )
        conversions = [row for row in timed if row.op in _QUANTISING]
        if floats and conversions:
            advice = "Those around a floating-point layer go when it is quantised."
            yield _finding(subject, "conversions", "It also makes {} between types", "conversion", conversions, advice)
        elif sum(row.share for row in conversions) >= _WORTH_SAYING:
            advice = "Those at its ends go if it is converted with inputs and outputs of its own type."
            yield _finding(
                subject, "conversions", "This quantised model makes {} between types", "conversion", conversions, advice
            )

    added = [row for row in timed if subject.names[row.covers[0]].role == "conversion"]
    if sum(row.share for row in added) >= _WORTH_SAYING:
        advice = "Arm NN adds them when it is asked to reduce precision (--float16); `gatord-py tune` shows if it pays."
        yield _finding(
            subject, "conversions", "The network makes {} between floating-point types", "conversion", added, advice
        )


def _finding(subject: Subject, kind: str, opening: str, noun: str, rows: Sequence[Row], advice: str) -> Finding:
    at_stake = round(sum(row.median_ns or 0 for row in rows))
    cost = f"at a cost of {format_duration(at_stake)}, or {subject.typical_share(at_stake)} of the time"
    text = f"{opening.format(plural(len(rows), noun))}, {cost}: {by_share(rows)}. {advice}"
    return about_layers(kind, text, rows, at_stake_ns=at_stake)
