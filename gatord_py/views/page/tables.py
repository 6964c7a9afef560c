"""Tables and documents as the page's script takes them: already in words, with values to sort by."""

from collections.abc import Sequence
from typing import Any

from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.columns import COLUMNS, Column, known_columns
from gatord_py.analysis.report.tables.layer_table import arranged
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.text import plural
from gatord_py.views.document import Document, Table
from gatord_py.views.documents.report_table import cell, footnotes, row_name, without_uniform

_LEADING = [COLUMNS["share"], COLUMNS["median"]]  # on a phone, only these are in sight beside the name
_ORDER = {"key": "order", "title": "order", "help": "Its place in execution order", "ascending": True}


def blocks_of(document: Document) -> list[dict[str, Any]]:
    return [_table_block(block) if isinstance(block, Table) else dict(vars(block)) for block in document]


def _table_block(table: Table) -> dict[str, Any]:
    tones = table.tones or ["plain"] * len(table.rows)
    return {
        "columns": [{"title": title, "text": at < table.text_columns} for at, title in enumerate(table.header)],
        "rows": [{"cells": cells, "tone": tone} for cells, tone in zip(table.rows, tones, strict=True)],
    }


def _columns(rows: Sequence[Row], query: Query) -> tuple[list[Column], list[str]]:
    """The columns, and notes on them. Running totals are left out, since the reader can sort the rows."""
    columns, notes = query.chosen_columns, list[str]()
    if not columns:
        known = known_columns(rows)
        usual = [column for column in known if column.shown != "asked" and column.key != query.by]
        columns, notes = without_uniform(rows, [column for column in _LEADING if column in known] + usual)
    if query.sort in COLUMNS:
        columns.append(COLUMNS[query.sort])
    columns = [column for column in dict.fromkeys(columns) if column.key != "cum"]
    return columns, notes + footnotes(rows, columns)


def rows_table(rows: Sequence[Row], query: Query, order: Sequence[int]) -> dict[str, Any]:
    """`order` has the layers' indices in execution order. `--sort` and `--top` say how the table is first shown."""
    columns, notes = _columns(rows, query)
    places = {index: place for place, index in enumerate(order, 1)}
    heads: list[dict[str, Any]] = [{"key": "name", "title": query.by, "text": True}]
    heads += [{"key": each.key, "title": each.heading, "text": each.is_text, "help": each.help} for each in columns]
    if query.by == "layer":
        heads.append(_ORDER)

    sort = query.sort or "share"
    own = [row for row in rows if row.kind in ("layer", "group")]
    beyond_top = {id(row) for row in own} - {id(row) for row in arranged(own, sort, query.top or 0)}

    def shown(row: Row) -> dict[str, Any]:
        is_own = row.kind in ("layer", "group")
        texts = [cell(column, row) for column in columns]
        values = [text if each.is_text else each.value(row) for each, text in zip(columns, texts, strict=True)]
        if query.by == "layer":
            place = places[row.covers[0]] if row.kind == "layer" else None
            texts.append(str(place or ""))
            values.append(place)
        return {
            "cells": [row_name(row), *texts],
            "values": [row.label if is_own else None, *values],
            "layers": list(row.covers) if row.kind != "rest" else [],
            "is_layer": row.kind == "layer",
            "is_own": is_own,
            "is_beyond_top": id(row) in beyond_top,
            "share": row.share,
            "unranked": row.enqueue_only,
        }

    keys = [head["key"] for head in heads]
    if query.patterns:
        notes.append(f"This has only the layers that match {' or '.join(query.patterns)}. The graph has them all.")
    return {
        "title": plural(len(order), "layer") if query.by == "layer" else f"By {query.by}",
        "columns": heads,
        "rows": list(map(shown, rows)),
        "sort": keys.index(sort) if sort in keys else None,
        "notes": notes,
    }
