"""`report`, `export`, `check` and `compare` of several captures at once."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gatord_py.analysis.report.query import Query
from gatord_py.capture.reading.window import Window
from gatord_py.cli import files
from gatord_py.errors import ExitStatus, GatordError, NoDataError, UsageError

if TYPE_CHECKING:
    from gatord_py.analysis.gate.budgets import Check
    from gatord_py.analysis.gate.comparison import Comparison
    from gatord_py.analysis.gate.sets import VerdictSet
    from gatord_py.analysis.report.build import Report
    from gatord_py.api import Capture
    from gatord_py.views.document import Document


def report_several(paths: Sequence[Path], window: Window, query: Query, form: str, output: Path | None) -> None:
    from gatord_py.analysis.report.build import SCHEMA, build_report
    from gatord_py.analysis.report.tables.several import summary_lines
    from gatord_py.views.documents.several import reports_document, summary_document, write_summary_csv

    if form == "html":
        files.check_page_output(output)
    if query.columns:
        raise UsageError("--columns goes with one capture; for several, --format json has every column")
    reports: dict[str, Report] = {}
    warnings = []
    for path in dict.fromkeys(paths):
        try:
            capture = files.read_capture(path, window)
            report = build_report(capture.streams, capture.manifest, query, per_stream=form == "json")
        except GatordError as error:
            raise error if str(path) in str(error) else type(error)(f"{path}: {error}") from None
        reports[str(path)] = report
        warnings += [f"{path}: {text}" for text in (capture.manifest.window, *report.warnings) if text]

    lines = list(
        summary_lines(reports, with_layers=bool(query.patterns or query.top is not None or query.by != "layer"))
    )
    if form == "csv":
        with files.text_output(output) as out:
            write_summary_csv(lines, out)
        files.warn(warnings)
    else:
        files.write_result(
            output,
            form,
            summary_document(lines, warnings) + (reports_document(reports, query) if form == "html" else []),
            lambda: {
                "schema": SCHEMA,
                "captures": [{"capture": name} | each.to_dict() for name, each in reports.items()],
            },
            title=f"{len(reports)} captures",
        )
    if not any(line.stats.count for line in lines):
        raise NoDataError("None of these captures has a complete inference.")


def show_checks(checks: "VerdictSet[Check]", form: str, output: Path | None, junit: Path | None) -> ExitStatus:
    from gatord_py.views.documents.verdict_sets import checks_document
    from gatord_py.views.junit import of_checks

    if junit:
        files.write_text(junit, of_checks(checks))
    return _show(checks, checks_document(checks, every_detail=form == "html"), form, output, "Budgets")


def show_comparisons(
    comparisons: "VerdictSet[Comparison]", form: str, output: Path | None, junit: Path | None
) -> ExitStatus:
    from gatord_py.views.documents.verdict_sets import comparisons_document
    from gatord_py.views.junit import of_comparisons

    if junit:
        files.write_text(junit, of_comparisons(comparisons))
    return _show(
        comparisons, comparisons_document(comparisons, every_detail=form == "html"), form, output, "Comparison"
    )


def _show(verdicts: "VerdictSet[Any]", document: "Document", form: str, output: Path | None, title: str) -> ExitStatus:
    from gatord_py.views.document import Paragraph

    files.write_result(output, form, document, verdicts.to_dict, title)
    if output and isinstance(headline := document[0], Paragraph):
        files.warn([headline.text])
    return verdicts.status


def write_trends(captures: Mapping[str, "Capture"], form: str, path: Path, tags: Sequence[str]) -> None:
    from gatord_py.analysis.report.build import build_report
    from gatord_py.analysis.report.tables.several import followed_figures
    from gatord_py.views.documents.several import TREND_FORMS

    reports = {
        name: build_report(capture.streams, capture.manifest, Query(), per_stream=False)
        for name, capture in captures.items()
    }
    if not (figures := followed_figures(reports, tags)):
        raise NoDataError("There is no complete inference to take figures from.")
    path.write_text(json.dumps(TREND_FORMS[form](figures), indent=1) + "\n", encoding="utf-8")
