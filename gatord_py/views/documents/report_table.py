"""A network's rows as a table for people, and as CSV."""

import csv
from collections.abc import Callable, Sequence
from typing import IO, Any

from gatord_py.analysis.report.build import Report
from gatord_py.analysis.report.network_report import FrameReport
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.columns import COLUMNS, Column, Unit, known_columns, main_columns
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.text import plural, printable, shortened
from gatord_py.units import format_duration, format_size
from gatord_py.views.document import Document, Paragraph, Table

# Scripts may count on the order of these. Every other column follows them.
_FIRST_IN_CSV = """kind name op backend layers count total_ns min_ns median_ns p90_ns p99_ns max_ns mean_ns share
    cumulative_share run_spread enqueue_only label"""
_SPARE = ("min", "mean", "p90", "p99")  # the first to give way to long names
# What is said below the table, in place of a column that is the same in every row.
_SAME_THROUGHOUT: dict[str, Callable[[Any], str]] = {
    "backend": lambda backend: f"The layers shown ran on {backend}.",
    "count": lambda count: f"Each ran {'once' if count == 1 else plural(count, 'time')}.",
    "dtype": lambda dtype: f"In the model, their outputs are {dtype}.",
}


def compact(ns: float | None) -> str:
    return "" if ns is None else format_duration(ns, gap="")


def _shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "scalar"


_FORMATS: dict[Unit, Callable[[Any], str]] = {
    "text": str,
    "shape": _shape,
    "shapes": lambda shapes: ", ".join(map(_shape, shapes)),
    "time": compact,
    "share": lambda share: f"{share:.1%}" if share < 0.9995 else "100%",
    "count": lambda count: f"{count:,}",
    "quantity": lambda count: format_size(count).replace(" ", "").removesuffix("B"),
    "bytes": lambda size: format_size(size).replace(" ", ""),
    "rate": lambda rate: f"{rate:,.0f}" if rate >= 99.95 else f"{rate:#.3g}" if rate >= 0.1 else f"{rate:.4f}",
}


def cell(column: Column, row: Row) -> str:
    value = (column.brief or column.value)(row)
    if value is None or (column.key == "count" and not value):
        return ""
    return f"{value:.0%}" if column.key == "cum" else _FORMATS[column.unit](value)


def layer_table(rows: Sequence[Row], query: Query, wide: bool = False) -> Document:
    """Unless it is `wide`, it has only what fits in 80 columns."""
    columns = query.chosen_columns or (known_columns(rows) if wide else main_columns(rows))
    notes: list[str] = []
    if not query.chosen_columns:
        if query.sort in COLUMNS and COLUMNS[query.sort] not in columns:
            columns.insert(-1, COLUMNS[query.sort])
        columns, notes = without_uniform(rows, columns)
        columns = [column for column in columns if column.key != query.by]

    def cells(row: Row) -> list[str]:
        texts = [cell(column, row) for column in columns]
        if not wide:
            texts = [shortened(text, 9) if c.key == "backend" else text for c, text in zip(columns, texts, strict=True)]
        return [row_name(row), *texts]

    keys = [column.key for column in columns]
    table = Table(
        [query.by, *(column.heading for column in columns)],
        list(map(cells, rows)),
        ["plain" if row.kind in ("layer", "group") else "note" for row in rows],
        1 + next((at for at, column in enumerate(columns) if not column.is_text), len(columns)),
        [] if query.chosen_columns else [1 + keys.index(key) for key in _SPARE if key in keys and key != query.sort],
    )
    notes += footnotes(rows, columns)
    return [table, Paragraph(" ".join(notes), "note")] if notes else [table]


def without_uniform(rows: Sequence[Row], columns: Sequence[Column]) -> tuple[list[Column], list[str]]:
    """The columns less those that are the same in every row, and the notes that take their place."""
    measured = [row for row in rows if row.kind in ("layer", "group") and row.median_ns is not None]
    kept, same = list(columns), []
    for key, phrase in _SAME_THROUGHOUT.items():
        values = {COLUMNS[key].value(row) for row in measured} - {None}
        if COLUMNS[key] in kept and len(values) == 1 and "mixed" not in values:
            kept.remove(COLUMNS[key])
            same.append(phrase(values.pop()))
    return kept, same


def row_name(row: Row) -> str:
    return f"{row.label} *" if row.enqueue_only else row.label


def footnotes(rows: Sequence[Row], columns: Sequence[Column]) -> list[str]:
    notes = []
    groups = [row for row in rows if row.kind == "group"]
    if any(row.median_ns is not None for row in groups):
        notes.append("A row's times are its total in one inference.")
    elif any(row.count for row in groups):
        notes.append("A function's count is how many of perf's samples found it running.")
    if any(column.key == "preempted" for column in columns):
        notes.append("Preempted is the part of a row's own time for which it waited for a core.")
    if any(column.key == "gmacs" for column in columns):
        notes.append("MACs are multiply-accumulates, and GMAC/s is billions of them a second.")
    if any(row.enqueue_only for row in rows):
        notes.append("* The time to hand the work to the GPU, not to do it.")
    return notes


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _in_no_network(frame: FrameReport) -> list[Row]:
    if not frame.networks:
        return frame.rows
    own = set(frame.tflite_layers)
    return [*(row for row in frame.layers if row.index in own), frame.outside]


def write_csv(report: Report, out: IO[str], query: Query | None = None) -> None:
    """Each network's rows, and for each frame the rows that are in none of them."""
    by_field = {column.field: column for column in COLUMNS.values()}
    chosen = [column.field for column in query.chosen_columns] if query else []
    fields = ["kind", "name", *chosen] if chosen else list(dict.fromkeys([*_FIRST_IN_CSV.split(), *by_field]))

    def value(row: Row, field: str) -> Any:
        column = by_field.get(field)
        found = column.value(row) if column else getattr(row, field)
        if column and column.is_text and found is not None:
            found = _FORMATS[column.unit](found)
        return spreadsheet_text(found) if isinstance(found, str) else found

    frame_of = {number: frame.number for frame in report.frames for number in frame.networks}
    rows = [(each.number, row, frame_of.get(each.number)) for each in report.networks for row in each.rows]
    of_frames = [(None, row, each.number) for each in report.frames for row in _in_no_network(each)]
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(("network", *fields, "frame"))
    for network, row, frame in (*rows, *of_frames):
        writer.writerow((network, *(value(row, field) for field in fields), frame))
    for span in report.spans:
        cells = vars(span) | {"kind": "span", "name": spreadsheet_text(span.name)}
        writer.writerow((None, *map(cells.get, fields), None))
