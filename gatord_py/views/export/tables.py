"""Flat tables as CSV or Parquet."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gatord_py.analysis.report.tables.flat_tables import Coded, Slice
from gatord_py.views.documents.report_table import spreadsheet_text


def write_csv(path: Path, slices: Iterable[Slice], dtypes: dict[str, Any]) -> None:
    with path.open("w", encoding="utf-8", newline="") as out:
        out.write(",".join(map(_cell, dtypes)) + "\n")
        for part in slices:
            columns = [_cells(part[name]) for name in dtypes]
            out.writelines([",".join(row) + "\n" for row in zip(*columns, strict=True)])


def _cell(text: str) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow([spreadsheet_text(text)] if text else [])
    return line.getvalue()


def _cells(column: Any) -> list[str]:
    """Each distinct text is quoted once, and a number that fills the column is formatted once."""
    if isinstance(column, Coded):
        cells: list[str] = Coded(column.codes, list(map(_cell, column.texts))).expanded().tolist()
        return cells
    if len(column) and (column == column[0]).all():
        return [str(column[0])] * len(column)
    return list(map(str, column.tolist()))


def write_parquet(path: Path, slices: Iterable[Slice], dtypes: dict[str, Any]) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    schema = pa.schema(
        {name: pa.string() if dtype is str else pa.from_numpy_dtype(dtype) for name, dtype in dtypes.items()}
    )

    def array(column: Any, dtype: Any) -> Any:
        return (
            pa.array(column.texts, pa.string()).take(column.codes) if dtype is str else pa.array(column.astype(dtype))
        )

    with ParquetWriter(path, schema, compression="zstd") as writer:
        for part in slices:
            writer.write_table(pa.table([array(part[name], dtype) for name, dtype in dtypes.items()], schema))
