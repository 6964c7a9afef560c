"""`report` and `export` of several captures at once."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gatord_py.analysis.report.query import Query
from gatord_py.capture.reading.window import Window
from gatord_py.cli import files
from gatord_py.errors import GatordError, NoDataError, UsageError

if TYPE_CHECKING:
    from gatord_py.analysis.report.build import Report
    from gatord_py.api import Capture


def report_several(paths: Sequence[Path], window: Window, query: Query, form: str, output: Path | None) -> None:
    from gatord_py.analysis.report.build import SCHEMA, build_report
    from gatord_py.analysis.report.tables.several import summary_lines
    from gatord_py.views.several import summary_document, write_summary_csv

    if form == "html":
        raise UsageError("a page shows one capture, and `compare` makes one of two; for more, use another format")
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
            summary_document(lines, warnings),
            lambda: {
                "schema": SCHEMA,
                "captures": [{"capture": name} | each.to_dict() for name, each in reports.items()],
            },
        )
    if not any(line.stats.count for line in lines):
        raise NoDataError("None of these captures has a complete inference.")


def write_trends(captures: Mapping[str, "Capture"], form: str, path: Path) -> None:
    from gatord_py.analysis.report.build import build_report
    from gatord_py.analysis.report.tables.several import followed_figures
    from gatord_py.views.several import TREND_FORMS

    reports = {
        name: build_report(capture.streams, capture.manifest, Query(), per_stream=False)
        for name, capture in captures.items()
    }
    if not (figures := followed_figures(reports)):
        raise NoDataError("There is no complete inference to take figures from.")
    path.write_text(json.dumps(TREND_FORMS[form](figures), indent=1) + "\n", encoding="utf-8")
