"""Finding the model's tables by their stored keys, and putting them back."""

import json
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from gatord_py.capture.format import plain_data
from gatord_py.capture.format.keys import SERIES, Columns
from gatord_py.capture.format.segment import Rows, TablePath
from gatord_py.model.series import SeriesKey, SeriesSet
from gatord_py.model.tables import Table

_STORED_SERIES = {kind: stored for stored, kind in SERIES.items()}


class KeyedTable(NamedTuple):
    path: TablePath
    table: Table
    columns: dict[str, str]  # the model's name for each stored column

    def rows(self, first: int, last: int) -> Rows:
        """Of those that the table still holds."""
        return Rows(first, {key: self.table[name][first:last] for key, name in self.columns.items()})


def tables_of(holder: object, path: TablePath) -> Iterator[KeyedTable]:
    for key, row in _rows_with_tables(type(holder)).items():  # type: ignore[arg-type]
        if isinstance(row, str):
            if (inner := getattr(holder, row)) is not None:
                yield from tables_of(inner, (*path, key))
        elif isinstance(value := getattr(holder, row.field), SeriesSet):
            for series, table in value.items():
                yield KeyedTable((*path, key, _series_text(series)), table, row.columns)
        else:
            yield KeyedTable((*path, key), value, row.columns)


def put_table(holder: Any, path: TablePath, make: Callable[[Table, Columns], Table]) -> None:
    """`make` is given the empty table that is there, and its row. A path that has no row is passed over."""
    row = _rows_with_tables(type(holder)).get(path[0])  # type: ignore[arg-type]
    if isinstance(row, str):
        if (inner := getattr(holder, row)) is not None and len(path) > 1:
            put_table(inner, path[1:], make)
    elif row and isinstance(value := getattr(holder, row.field), SeriesSet):
        if len(path) == 2 and (series := _series_key(path[1])):
            value[series] = make(value[series], row)
    elif row and len(path) == 1:
        setattr(holder, row.field, make(value, row))


@cache
def _rows_with_tables(kind: type) -> dict[str, str | Columns]:
    """The rows of tables, and of dataclasses that hold any."""
    inner = {key: plain_data.dataclass_of(hint) for key, (_, hint) in plain_data.plain_fields(kind).items()}
    return {
        key: row
        for key, row in plain_data.rows_of(kind).items()
        if isinstance(row, Columns) or ((held := inner[key]) and _rows_with_tables(held))
    }


@lru_cache(maxsize=4096)
def _series_text(series: SeriesKey) -> str:
    return plain_data.to_json([*_STORED_SERIES[series.of("")], series.part]).decode()


def _series_key(text: str) -> SeriesKey | None:
    name, unit, part = plain_data.load(tuple[str, str, str], json.loads(text))
    return SERIES[name, unit].of(part) if (name, unit) in SERIES else None
