"""Which files an export writes, and the function that writes each."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gatord_py.analysis.report.machine.cpu_samples import no_profile
from gatord_py.analysis.report.tables import flat_tables
from gatord_py.analysis.report.tables.flat_tables import Coded, Slice
from gatord_py.capture.format.raw_stream import Progress
from gatord_py.errors import UsageError
from gatord_py.model import Stream
from gatord_py.views.export import tables
from gatord_py.views.export.axis import misalignments

_TRACES, _TABLES = ("perfetto", "chrome"), {"csv": tables.write_csv, "parquet": tables.write_parquet}

Job = Callable[[Path, Progress], None]
_Slicer = Callable[[Sequence[Stream]], Iterator[Slice]]


class Part(NamedTuple):
    """One of the captures to export."""

    streams: Sequence[Stream]
    tags: dict[str, str]
    name: str = ""  # its path, as it was given


def files(form: str, output: Path, parts: Sequence[Part]) -> dict[Path, Job]:
    """`output` comes first. Progress is counted in executions and counter samples."""
    streams = [stream for part in parts for stream in part.streams]
    if form in _TABLES:
        return {
            output.with_name(f"{output.stem}{name}{output.suffix}"): partial(_write_table, form, parts, *table)
            for name, table in _tables(streams).items()
        }
    if len(parts) > 1:
        raise UsageError(f"--to {form} takes one capture; csv and parquet take several")
    if form == "folded" and not any(stream.process.cpu for stream in streams):
        raise no_profile()
    write = import_module(f"{__package__}.{form}").write
    return {output: lambda path, progress: write(path, streams, progress)}


def warnings(form: str, streams: Sequence[Stream]) -> list[str]:
    return list(misalignments(streams)) if form in _TRACES else []


def _tables(streams: Sequence[Stream]) -> dict[str, tuple[_Slicer, dict[str, Any]]]:
    found: dict[str, tuple[_Slicer, dict[str, Any]]] = {
        "": (flat_tables.execution_slices, flat_tables.execution_columns(streams)),
        ".counters": (flat_tables.sample_slices, flat_tables.sample_columns(streams)),
    }
    if any(stream.process.series for stream in streams):
        found[".host"] = flat_tables.host_slices, flat_tables.HOST_COLUMNS
    if any(network.builtin or network.spans.has("kernel") for stream in streams for network in stream.networks):
        found[".kernels"] = flat_tables.kernel_slices, flat_tables.KERNEL_COLUMNS
    if any(len(stream.spans.table) for stream in streams):
        found[".spans"] = flat_tables.span_slices, flat_tables.SPAN_COLUMNS
    return found


def _write_table(
    form: str, parts: Sequence[Part], slices: _Slicer, dtypes: dict[str, Any], path: Path, progress: Progress
) -> None:
    """Each tag becomes a column `tag_<key>`, so that captures from many devices can be queried together."""
    keys = dict.fromkeys(key for part in parts for key in part.tags)

    def labels(part: Part) -> dict[str, str]:
        named = {"capture": part.name} if len(parts) > 1 else {}
        return named | {f"tag_{key}": part.tags.get(key, "") for key in keys}

    def tagged() -> Iterator[Slice]:
        for part in parts:
            for each in slices(part.streams):
                codes = np.zeros(len(each["stream"]), np.int32)
                yield each | {column: Coded(codes, [text]) for column, text in labels(part).items()}
                if slices in (flat_tables.execution_slices, flat_tables.sample_slices):
                    progress(len(codes))

    _TABLES[form](path, tagged(), dtypes | dict.fromkeys(labels(parts[0]), str))
