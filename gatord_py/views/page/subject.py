"""What the page shows of one subject: a network, or a frame of several."""

from dataclasses import replace
from typing import Any

from gatord_py.analysis.report.figures.groups import NetworkGroup
from gatord_py.analysis.report.findings.ranking import first_findings
from gatord_py.analysis.report.frames.cycles import Frame
from gatord_py.analysis.report.network_report import FrameReport, NetworkReport, frame_report, network_report
from gatord_py.analysis.report.page_data.axis import TimeAxis
from gatord_py.analysis.report.page_data.networks import layer_histograms, network_detail
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.columns import COLUMNS
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.naming.layer_names import XNNPACK
from gatord_py.text import shortened
from gatord_py.views.document import Document, Table
from gatord_py.views.documents.model_facts import described
from gatord_py.views.documents.report import heading, summary_lines
from gatord_py.views.documents.report_table import cell, compact
from gatord_py.views.page.tables import blocks_of, rows_table

_MOST_PARTS = 10  # kernels or functions, under one layer
_FURTHER_COLUMNS = [column for column in COLUMNS.values() if column.shown == "asked" and not column.is_fact]
_LONG_FACT = 32  # such facts go last, so that the short ones share a line


def parts_of(group: NetworkGroup) -> list[NetworkGroup]:
    return group.members if isinstance(group, Frame) else [group]


def keys_of(group: NetworkGroup) -> list[str]:
    """One for each load. Unlike a network's number in the report, they stay the same as others leave memory."""
    return [f"{load.stream.id}.{load.network.number}" for part in parts_of(group) for load in part.loads]


def subject_view(
    group: NetworkGroup, report: NetworkReport, query: Query, axis: TimeAxis, executions: int
) -> dict[str, Any]:
    """`report` has every layer, whatever `query` asks of the tables."""
    others = [report.between_layers, report.unattributed]
    if isinstance(report, FrameReport):
        others.append(report.outside)
    others = [row for row in others if row.total_ns]
    detail = network_detail(group, axis, executions, [row.kind for row in others])
    noun = "Frame" if isinstance(group, Frame) else "Inference"
    numbers = [str(part.number) for part in parts_of(group) if not part.subgraph]
    first = first_findings(report.findings, query.findings)
    return {
        "key": keys_of(group)[-1],
        "keys": keys_of(group),
        "label": f"Frame {group.number}"
        if group.subgraph
        else ("Networks " if numbers[1:] else "Network ") + shortened(", ".join(numbers), 24),
        "noun": noun,
        "heading": heading(report),
        "summary": summary_lines(report),
        "findings": [
            {"text": each.text, "layers": list(each.layers[:1]), "is_first": each in first} for each in report.findings
        ],
        "notes": report.notes,
        "deadline": query.deadline_ns,
        **_tables(group, report, query),
        "layers": _layers(group, report),
        "order": group.order,
        "other_times": [{"key": row.kind, "name": row.label, "median": row.median_ns} for row in others],
        "has_many_streams": len({load.stream for load in group.loads if len(load)}) > 1,
        "is_latest": any(load.network.inferences.dropped for part in parts_of(group) for load in part.loads),
        "detail": detail,
        "thinning": _thinning(detail, noun.lower()),
    }


def _tables(group: NetworkGroup, report: NetworkReport, query: Query) -> dict[str, Any]:
    rows = report.rows
    if query.by != "layer" or query.patterns:
        uncut = replace(query, top=0)
        rows = (frame_report(group, uncut) if isinstance(group, Frame) else network_report(group, uncut)).rows
    asked = rows_table(rows, query, group.order)
    if query.by == "layer":
        return {"table": asked}
    return {"groups": asked, "table": rows_table(report.rows, Query(), group.order)}


def _layers(group: NetworkGroup, report: NetworkReport) -> list[dict[str, Any]]:
    rows = sorted(report.layers, key=lambda row: row.covers[0])
    members = [member for member, _ in group.places] if isinstance(group, Frame) else [group] * len(group.layers)
    networks = [None if member.subgraph else member.number for member in members]
    return [
        {
            "name": row.label,
            "raw_name": row.name,
            "source_name": row.facts and row.facts.source_name,
            "op": row.op,
            "backend": row.backend,
            "network": networks[layer.index],
            "inputs": layer.inputs,
            "enqueue_only": row.enqueue_only,
            "share": row.share,
            "median": row.median_ns,
            "least": row.min_ns,
            "greatest": row.max_ns,
            "histogram": histogram,
            "facts": _facts(row),
            "parts": blocks_of(_kernels_and_functions(row)),
        }
        for layer, row, histogram in zip(group.layers, rows, layer_histograms(group, rows), strict=True)
    ]


def _facts(row: Row) -> list[tuple[str, str]]:
    """What the model says of a layer, and the figures that the table has no room for."""
    facts = described(row.facts) if row.facts else []
    facts += [
        (column.heading[0].upper() + column.heading[1:].replace("_", " "), cell(column, row))
        for column in _FURTHER_COLUMNS
    ]
    if row.name != row.label:
        facts.append(("Full name" if row.backend == XNNPACK else "Name in Arm NN", row.name))
    return sorted(((label, text) for label, text in facts if text), key=lambda fact: len(fact[1]) > _LONG_FACT)


def _kernels_and_functions(row: Row) -> Document:
    kernels = [[each.name, compact(each.median_ns), f"{each.count:,}"] for each in row.kernels[:_MOST_PARTS]]
    functions = [[each.name, f"{each.share:.0%}"] for each in row.functions[:_MOST_PARTS]]
    tables = Table(["kernel", "median", "count"], kernels), Table(["function", "share of the layer"], functions)
    return [table for table in tables if table.rows]


def _thinning(detail: dict[str, Any], noun: str) -> list[str]:
    notes, shown = [], len(detail["inferences"])
    if shown < detail["count"]:
        notes.append(
            f"This shows {shown:,} of {detail['count']:,} {noun}s: the slowest, and the extremes of each stretch."
        )
    if detail["in_full"] < shown:
        notes.append("A hollow point has its latency, but not its layers.")
    return notes
