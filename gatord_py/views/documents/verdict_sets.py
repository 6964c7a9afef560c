"""Checks and comparisons of several captures: one table, and then the detail of each."""

from collections import Counter
from collections.abc import Callable

from gatord_py.analysis.gate.budgets import Check
from gatord_py.analysis.gate.comparison import Comparison
from gatord_py.analysis.gate.sets import Verdict, VerdictSet
from gatord_py.errors import ExitStatus
from gatord_py.text import plural
from gatord_py.views.document import Document, Paragraph, Table, Tone, under_heading
from gatord_py.views.documents.verdicts import change_cells, check_document, comparison_document, worst_first

_TONES: dict[ExitStatus, Tone] = {
    ExitStatus.OK: "good",
    ExitStatus.FAILED: "bad",
    ExitStatus.BAD_INPUT: "bad",
    ExitStatus.NO_DATA: "warning",
}
_CHECK_WORDS = {ExitStatus.OK: "within budget", ExitStatus.FAILED: "broken", ExitStatus.NO_DATA: "cannot tell"}


def checks_document(checks: VerdictSet[Check], every_detail: bool) -> Document:
    rows = [
        [name, _CHECK_WORDS[each.status], f"{len(each.results):,}", f"{len(each.broken):,}"]
        for name, each in checks.members.items()
    ]
    summary = _summary(checks, ["capture", "result", "limits", "broken"], rows)
    return summary + _details(checks, lambda each: check_document(each) if every_detail or each.status else [])


def comparisons_document(comparisons: VerdictSet[Comparison], every_detail: bool) -> Document:
    def detail(comparison: Comparison) -> Document:
        disagrees = comparison.outputs and not comparison.outputs.agree
        news = comparison.status or comparison.peak_memory or comparison.first_result or disagrees
        return comparison_document(comparison) if every_detail or news else []

    rows = [
        [name, each.verdict, *(change_cells(worst_first(each)[0].inference)[2:] if each.networks else [""] * 4)]
        for name, each in comparisons.members.items()
    ]
    summary = _summary(comparisons, ["capture", "verdict", "base", "new", "change", "95% interval"], rows)
    return summary + _details(comparisons, detail)


def _summary(verdicts: VerdictSet[Verdict], header: list[str], rows: list[list[str]]) -> Document:
    """The first paragraph is the headline."""
    rows += [[name, "failed", *[""] * (len(header) - 2)] for name in verdicts.errors]
    tones: list[Tone] = [_TONES[each.status] if each.status else "plain" for each in verdicts.members.values()]
    tones += [_TONES[ExitStatus.BAD_INPUT]] * len(verdicts.errors)
    counts = [f"{word.capitalize()}: {count:,}." for word, count in Counter(row[1] for row in rows).items()]
    doubt = ["Cannot tell of the whole set."] if verdicts.reasons else []
    return [
        Paragraph(" ".join([f"{plural(len(rows), 'capture')}.", *counts, *doubt]), _TONES[verdicts.status]),
        *(Paragraph(f"{reason}.", "warning") for reason in verdicts.reasons),
        *(Paragraph(note, "note") for note in verdicts.notes),
        Table(header, rows, tones, text_columns=2),
    ]


def _details(verdicts: VerdictSet[Verdict], detail: Callable[[Verdict], Document]) -> Document:
    document: Document = []
    for name, error in verdicts.errors.items():
        document += under_heading(name, [Paragraph(line.strip(), "bad") for line in error.splitlines()])
    for name, each in verdicts.members.items():
        document += under_heading(name, detail(each))
    return document
