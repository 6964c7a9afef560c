"""The result of `tune` as a document."""

from collections.abc import Callable

from gatord_py.analysis.gate.comparison import CANNOT_TELL, FASTER
from gatord_py.analysis.tuning.result import Candidate, LayerGain, Tuning
from gatord_py.text import plural
from gatord_py.units import format_duration, format_size
from gatord_py.views.document import Document, Paragraph, Table, Tone
from gatord_py.views.documents.agreement import agreement_words

_SHOWN_LAYERS = 5


def tuning_document(tuning: Tuning) -> Document:
    document: Document = [Paragraph(f"{tuning.model} on {tuning.machine}", "heading")]
    if tuning.interrupted:
        document.append(Paragraph("It was stopped early. This is what was known by then.", "warning"))
    document += [Paragraph(note, "warning") for note in tuning.notes]
    document.append(_table(tuning))
    document += [Paragraph(text, "note") for text in _method(tuning)]
    if problems := [text for each in tuning.candidates if (text := _problem(each))]:
        document += [Paragraph("Not recommended", "heading"), *(Paragraph(text, "point") for text in problems)]
    if tuning.left_out:
        document += [Paragraph("Left out", "heading"), *(Paragraph(text, "point") for text in _left_out(tuning))]
    document += [Paragraph("What to do", "heading"), Paragraph(headline(tuning), "bad" if tuning.status else "good")]
    document += _layers(tuning.layers)
    for purpose, lines in tuning.lines.items():
        document += [Paragraph(f"For {purpose}:", "note"), Paragraph(lines, "code")]
    return document


def headline(tuning: Tuning) -> str:
    if tuning.best is None or tuning.defaults is None:
        return "Nothing can be recommended: no candidate ran and gave the reference's outputs."
    best, defaults = tuning.candidates[tuning.best], tuning.candidates[tuning.defaults]
    if best is defaults:
        undecided = [each for each in tuning.candidates if each.outputs.agree and each.verdict == CANNOT_TELL]
        doubt = any((each.low or 0) < -tuning.threshold for each in undecided)
        more = " One may be, by less than this machine's noise; a longer --max-duration may tell." if doubt else ""
        least = f"{100 * tuning.threshold:g}%"
        return f"Keep the defaults, {best.label}: nothing that agrees was shown to be {least} faster.{more}"
    sentences = [f"Use {best.label}."]
    if not defaults.outputs.agree:
        sentences.append("The defaults' outputs do not agree with the reference's.")
    times = f"{format_duration(best.median_ns or 0)} against {format_duration(defaults.median_ns or 0)}"
    if best.verdict != FASTER:
        sentences.append(f"It takes {times}.")
    else:
        bounds = "on too few runs for an interval"
        if best.low is not None and best.high is not None:
            bounds = f"95% interval {_speed(best.high)} to {_speed(best.low)}"
        sentences.append(f"It is {_speed(best.change or 0)} as fast as the defaults ({bounds}): {times}.")
    ran = [each for each in tuning.candidates if each.median_ns is not None]
    if best.settings["runner"] == "LiteRT" and any(each.settings["runner"] != "LiteRT" for each in ran):
        sentences.append("So plain TFLite beats Arm NN here.")
    if any(each.outputs.agree for each in tuning.candidates[: tuning.best]):
        sentences.append("Those above it in the table cannot be told from it, and ask for more.")
    return " ".join(sentences)


def _speed(change: float) -> str:
    factor = 1 / max(1 + change, 1e-6)
    return f"{factor:.2f}×" if factor < 10 else f"{factor:.0f}×"


def _table(tuning: Tuning) -> Table:
    def cell(value: float | None, form: Callable[[float], str]) -> str:
        return "" if value is None else form(value).replace(" ", "")

    rows: list[list[str]] = []
    tones: list[Tone] = []
    for place, each in enumerate(tuning.candidates):
        wrong = not (each.failure or each.outputs.agree)
        rows.append(
            [
                each.label,
                "best" if place == tuning.best else "disagrees" if wrong else _verdict(each),
                *(cell(time, format_duration) for time in (each.median_ns, each.p99_ns, each.first_result_ns)),
                cell(each.peak_memory_bytes, format_size),
                cell(each.cores_used, "{:.1f}".format),
                cell(each.outputs.largest_error, "{:.2g}".format),
                "" if each.outputs.top_class_agrees is None else "same" if each.outputs.top_class_agrees else "differs",
            ]
        )
        tones.append("good" if place == tuning.best else "bad" if wrong or each.failure else "plain")
    header = ["candidate", "verdict", "median", "p99", "first", "memory", "cores", "error", "class"]
    columns = len(header) - (not any(row[-1] for row in rows))
    return Table(header[:columns], [row[:columns] for row in rows], tones, text_columns=2)


def _verdict(candidate: Candidate) -> str:
    """A clear loser gets too few runs to be judged."""
    return "dropped" if candidate.dropped and candidate.verdict == CANNOT_TELL else candidate.verdict


def _method(tuning: Tuning) -> list[str]:
    if tuning.defaults is None:
        return []
    defaults = tuning.candidates[tuning.defaults]
    dropped = sum(each.dropped for each in tuning.candidates)
    outputs = defaults.outputs
    inputs = (
        plural(outputs.samples, "input") + " of yours" if tuning.own_inputs else plural(outputs.samples, "random input")
    )
    return [
        f"Verdicts are against the defaults, {defaults.label}. Candidates ran by turns with no profiling, up to "
        f"{plural(max(each.runs for each in tuning.candidates), 'time')}"
        f"{f', and {dropped} dropped out early' if dropped else ''}. "
        "First is from loading to the first result. Memory is the process's peak, with Python's where it is used.",
        f"Error is the largest difference from the outputs of {tuning.reference}, on {inputs}. "
        f"The tolerance is {outputs.tolerance:.2g}; set it with --tolerance."
        + (" Class is whether the top class agrees." if outputs.top_class_agrees is not None else ""),
    ]


def _problem(candidate: Candidate) -> str | None:
    if candidate.failure:
        return f"{candidate.label}: {candidate.failure}."
    return None if candidate.outputs.agree else f"{candidate.label}: {agreement_words(candidate.outputs)}."


def _left_out(tuning: Tuning) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for each in tuning.left_out:
        by_reason.setdefault(each.why, []).append(each.what)
    return [f"{'; '.join(what)}: {why}." for why, what in by_reason.items()]


def _layers(gains: list[LayerGain]) -> Document:
    shown = [each for each in gains if each.defaults_ns > (each.best_ns or 0)][:_SHOWN_LAYERS]
    if not shown:
        return []
    rows = [
        [
            each.label,
            *("" if time is None else format_duration(time, gap="") for time in (each.defaults_ns, each.best_ns)),
        ]
        for each in shown
    ]
    note = "These layers gain most. They were timed afterwards, with profiling on."
    if any(each.best_ns is None for each in shown):
        note += " A blank is a layer that the best does not time by itself."
    return [Table(["layer", "defaults", "best"], rows), Paragraph(note, "note")]
