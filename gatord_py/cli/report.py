from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gatord_py.analysis.report.query import Query
from gatord_py.capture.reading.sets import expanded
from gatord_py.capture.reading.window import Window
from gatord_py.cli import files, options, runtime
from gatord_py.cli.option_groups import model_options, table_options
from gatord_py.cli.option_groups.window import window_options
from gatord_py.cli.several import report_several
from gatord_py.errors import NoDataError, UsageError

if TYPE_CHECKING:
    from gatord_py.api import Capture


@click.command()
@click.argument("captures", metavar="CAPTURE...", type=options.PATH, nargs=-1, required=True)
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "csv", "markdown", "html"]),
    help="[default: table, or by the ending of -o]",
)
@table_options.as_query
@click.option("--counters", is_flag=True, help="Show every counter, Arm NN's own five included.")
@click.option("--incidents", is_flag=True, help="List every incident, and nothing else. Quick on a long capture.")
@window_options
@model_options.joining
@options.output_file
def report(
    captures: tuple[Path, ...],
    form: str | None,
    output: Path | None,
    force: bool,
    window: Window,
    query: Query,
    counters: bool,
    incidents: bool,
    **joined: Any,
) -> None:
    """Show where the time went in a capture, or set several side by side.

    CAPTURE is a capture folder or archive, a bare stream, the output of Arm NN's built-in profiler, or an .apc folder
    of gatord's.
    """
    runtime.prepare()
    query, form = replace(query, counters=counters), form or files.format_of(output)
    files.check_free(output, force)
    captures = tuple(expanded(captures))
    if incidents:
        _list_incidents(captures, window, form, output)
        return
    if len(captures) > 1:
        if any(joined.values()):
            raise UsageError("--model and --kernels go with one capture")
        report_several(captures, window, query, form, output)
        return
    if form == "html":
        files.check_page_output(output)
    found = files.read_capture(captures[0], window, **joined)
    show_report(found, query, form, output, title=captures[0].resolve().name, counters_suffice=True)


def _list_incidents(captures: tuple[Path, ...], window: Window, form: str, output: Path | None) -> None:
    from gatord_py.analysis.report.build import SCHEMA, plain
    from gatord_py.analysis.report.incidents.recorded import incidents_in
    from gatord_py.capture.reading.reader import read
    from gatord_py.views.document import Document, Paragraph
    from gatord_py.views.documents.incidents import incident_list

    if captures[1:] or form == "csv":
        raise UsageError("--incidents goes with one capture, and has no CSV form")
    model, manifest, _ = read(captures[0], window, timing_only=True)
    found = incidents_in(model.streams, manifest)
    document: Document = [Paragraph(manifest.window)] if manifest.window else []
    document += [Paragraph(text, "warning") for text in manifest.warnings]
    document += incident_list(found, most=None) or [Paragraph("No incident.")]
    data = {"schema": SCHEMA, "window": manifest.window, "warnings": manifest.warnings, "incidents": plain(found)}
    files.write_result(output, form, document, lambda: data, "Incidents")


def show_report(
    capture: "Capture",
    query: Query,
    form: str = "table",
    output: Path | None = None,
    *,
    title: str = "",
    counters_suffice: bool = False,
) -> None:
    """Raises `NoDataError`, after showing what there is, if no inference is among it."""
    from gatord_py.analysis.report.application.spans import has_annotations
    from gatord_py.analysis.report.build import build_report
    from gatord_py.analysis.report.explanations import why_no_inferences
    from gatord_py.views.documents.report import report_document
    from gatord_py.views.documents.report_table import write_csv

    if form == "csv":
        query = replace(query, top=query.top or 0, fold_constants=False)
    if form == "html":
        from gatord_py.views.page.html import report_page

        html, result = report_page(title, capture, query)
        files.write_text(output, html)
    else:
        result = build_report(capture.streams, capture.manifest, query, per_stream=form == "json")
        if form == "csv":
            with files.text_output(output) as out:
                write_csv(result, out, query)
            files.warn(result.warnings)
        else:
            files.write_result(output, form, report_document(result, query, wide=form == "markdown"), result.to_dict)

    if not any(network.inferences.count for network in result.workloads):
        if capture.model.inference_count:
            raise NoDataError("No inference is left by these options.")
        if not ((counters_suffice and result.counters) or has_annotations(capture.streams)):
            empty_window = "No inference was recorded in that window."
            raise NoDataError(empty_window if result.window else why_no_inferences(capture.streams))
