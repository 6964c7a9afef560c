"""Several captures as one table, and as the JSON that trend trackers read."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import IO, Any

from gatord_py.analysis.report.build import Report
from gatord_py.analysis.report.figures.stats import Stats
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.several import Line
from gatord_py.text import printable, shortened
from gatord_py.units import format_duration
from gatord_py.views.document import Document, Paragraph, Table, under_heading
from gatord_py.views.documents.report import report_document
from gatord_py.views.documents.report_table import spreadsheet_text

_LONGEST_BENCHER_NAME = 1024


def _tag_keys(lines: Sequence[Line]) -> list[str]:
    return list(dict.fromkeys(key for line in lines for key in line.tags))


def summary_document(lines: Sequence[Line], warnings: Iterable[str]) -> Document:
    texts = [("capture", [line.capture for line in lines])]
    texts += [(key, [line.tags.get(key, "") for line in lines]) for key in _tag_keys(lines)]
    if len({line.network for line in lines}) > 1:
        texts.append(("network", [line.network for line in lines]))
    if any(line.layer for line in lines):
        texts.append(("layer", [line.layer or "(whole inference)" for line in lines]))
    figures = [("runs", [f"{line.runs:,}" for line in lines]), ("count", [f"{line.stats.count:,}" for line in lines])]
    for name in ("median", "mean", "p99"):
        times = [getattr(line.stats, f"{name}_ns") for line in lines]
        figures.append((name, ["" if time is None else format_duration(time, gap="") for time in times]))
    header, columns = zip(*texts, *figures, strict=True)
    table = Table(list(header), list(map(list, zip(*columns, strict=True))), text_columns=len(texts))
    return [*(Paragraph(text, "warning") for text in warnings), table]


def reports_document(reports: Mapping[str, Report], query: Query) -> Document:
    """Each report in full, under its capture's name."""
    sections = (under_heading(name, report_document(report, query, wide=True)) for name, report in reports.items())
    return [block for section in sections for block in section]


def write_summary_csv(lines: Sequence[Line], out: IO[str]) -> None:
    keys, figures = _tag_keys(lines), [each.name for each in fields(Stats)]
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["capture", *(printable(f"tag_{key}") for key in keys), "network", "layer", "runs", *figures])
    for line in lines:
        texts = [line.capture, *(line.tags.get(key, "") for key in keys), line.network, line.layer or ""]
        writer.writerow([*map(spreadsheet_text, texts), line.runs, *(getattr(line.stats, name) for name in figures)])


def github_benchmark(figures: Mapping[str, Stats]) -> list[dict[str, Any]]:
    """What github-action-benchmark reads with `tool: customSmallerIsBetter`."""
    return [
        {
            "name": printable(name),
            "unit": "ms",
            "value": (stats.median_ns or 0) / 1e6,
            "extra": f"The median of {stats.count:,}. The p99 is {format_duration(stats.p99_ns or 0)}.",
        }
        for name, stats in figures.items()
    ]


def bencher(figures: Mapping[str, Stats]) -> dict[str, Any]:
    """The form that Bencher's `json` adapter reads. Thresholds watch `value`, and `latency` is in nanoseconds."""
    return {
        shortened(printable(name), _LONGEST_BENCHER_NAME): {
            "latency": {"value": stats.median_ns, "lower_value": stats.min_ns, "upper_value": stats.p99_ns}
        }
        for name, stats in figures.items()
    }


TREND_FORMS = {"github-benchmark": github_benchmark, "bencher": bencher}
