"""Writing a model as one zip file. Unpacked, it is a capture folder."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gatord_py.capture.format import layout, plain_data, segment
from gatord_py.capture.format.manifest import FILE_NAME, Manifest, entry
from gatord_py.capture.format.parts import host_parts, machine_part, network_part, stream_summary, summarise
from gatord_py.capture.format.raw_stream import CHUNK_BYTES, Progress, RawStream
from gatord_py.capture.format.segment import Rows, Segment, Summary, TablePath
from gatord_py.capture.format.stored_tables import tables_of
from gatord_py.model import Entity, Model, Network, Process, Stream
from gatord_py.model.tables import Table
from gatord_py.model.window.extent import extent_of
from gatord_py.model.window.ranges import PIECE_ROWS, pieces

Tables = dict[TablePath, Rows]


def write(path: Path, model: Model, manifest: Manifest, raw: list[RawStream], advance: Progress) -> None:
    """`raw` has each stream's bytes, or is empty to leave them out. `advance` is told of each row and raw byte."""
    names = _names(model.streams)
    first_names: dict[Process, str] = {}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        infos = [replace(stream.info, file=name) for stream, name in zip(model.streams, names, strict=True)]
        replace(manifest, rotates=False).write(text := io.StringIO(), map(entry, infos))
        archive.writestr(_member(Path(FILE_NAME), zipfile.ZIP_DEFLATED), text.getvalue())
        for stream, name in zip(model.streams, names, strict=True):
            process = first_names.setdefault(stream.process, name)
            _write_segments(archive, name, _stream_segments(stream, process, with_process=process == name), advance)
        series = (tables for each in model.machines.values() for tables in _tables(each, machine_part(each)))
        machine = (_segment(Summary(), {}, tables) for tables in series)
        _write_segments(archive, layout.MACHINE_FILES, machine, advance)
        for bytes_sent, name in zip(raw, names, strict=False):
            _write_raw(archive, name, bytes_sent, advance)


def _names(streams: list[Stream]) -> list[str]:
    own = [str(stream.info.file) for stream in streams]
    numbers = list(map(layout.stream_number, own))
    if own == list(map(layout.stream_name, numbers)) and numbers == sorted(set(numbers)):
        return own
    return [layout.stream_name(number) for number in range(1, len(streams) + 1)]


def _member(path: Path, compression: int) -> zipfile.ZipInfo:
    """It has no date, so that one capture always gives the same bytes."""
    member = zipfile.ZipInfo(path.as_posix())
    member.compress_type, member.external_attr = compression, 0o100644 << 16
    return member


def _write_segments(archive: zipfile.ZipFile, name: str, segments: Iterable[Segment], advance: Progress) -> None:
    for number, each in enumerate(_gathered(segments), 1):
        archive.writestr(
            _member(layout.segments_path(Path(), name, number), zipfile.ZIP_STORED), segment.encode(each)[0]
        )
        advance(each.rows)


def _gathered(segments: Iterable[Segment]) -> Iterator[Segment]:
    """Small segments are made one, as each has an overhead."""
    waiting: list[Segment] = []
    rows = 0
    for each in segments:
        waiting.append(each)
        rows += each.rows
        if rows >= PIECE_ROWS:
            yield segment.merged(waiting)
            waiting, rows = [], 0
    if waiting:
        yield segment.merged(waiting)


def _stream_segments(stream: Stream, process: str, with_process: bool) -> Iterator[Segment]:
    # A window's segments do not stand for all the raw bytes, so none of those may ever give way to them.
    everything = 0, stream.bytes
    summary = replace(stream_summary(stream, process), raw=everything, undecoded=[everything], closed=True)
    parts = {
        "stream": plain_data.dump(
            replace(stream, origin=extent_of(stream).origin if stream.inference_count else stream.origin)
        ),
        **host_parts(stream),
        "entities": {str(entity.guid): plain_data.dump(entity, Entity) for entity in stream.entities},
    }
    yield Segment(replace(summary, divisible=not stream.entities), parts, {})
    summary = replace(summary, readings=[])
    for network in stream.networks:
        earlier = network.earlier_inferences + network.inferences.dropped
        described = {network_part(network): plain_data.dump(replace(network, earlier_inferences=earlier))}
        yield Segment(summary, described, {})
        yield from (_segment(summary, described, tables) for tables in _network_tables(network))
    yield from (_segment(summary, {}, tables) for tables in _tables(stream, "stream"))
    if with_process:
        yield from (_segment(summary, {}, tables) for tables in _tables(stream.process, "process"))


def _segment(summary: Summary, parts: dict[str, Any], tables: Tables) -> Segment:
    summary = summarise(replace(summary), tables)
    summary.divisible &= bool(summary.times or summary.unix)
    return Segment(summary, parts, tables)


def _network_tables(network: Network) -> Iterator[Tables]:
    """An inference, its executions and its spans are always in one segment."""
    part, inferences = network_part(network), network.inferences
    keyed = {each.table: each for each in tables_of(network, (part,))}
    counts = {
        inferences: np.ones(len(inferences), np.int64),
        network.executions: inferences["executions"],
        network.spans.table: inferences["spans"],
    }
    edges = {table: np.append(0, np.cumsum(each, dtype=np.int64)) for table, each in counts.items()}
    step = max(PIECE_ROWS * len(inferences) // max(sum(map(len, edges)), 1), 1)
    for first in range(0, len(inferences), step):
        bounds = [first, min(first + step, len(inferences))]
        tables = {keyed[table].path: keyed[table].rows(*each[bounds].tolist()) for table, each in edges.items()}
        yield {path: rows for path, rows in tables.items() if len(rows)}
    yield from _tables(network, part, but=tuple(edges))


def _tables(holder: Any, part: str, but: tuple[Table, ...] = ()) -> Iterator[Tables]:
    for each in tables_of(holder, (part,)):
        if each.table not in but:
            yield from ({each.path: each.rows(rows.start, rows.stop)} for rows in pieces(each.table))


def _write_raw(archive: zipfile.ZipFile, name: str, raw: RawStream, advance: Progress) -> None:
    opening, gap = raw.gap or (raw.size, 0)
    for start, end, offset in ((0, opening, 0), (opening, raw.size, opening + gap)):
        if start < end:
            with archive.open(layout.piece_path(Path(), name, offset).name, "w", force_zip64=True) as out:
                while chunk := raw.read(start, min(CHUNK_BYTES, end - start)):
                    start += out.write(chunk)
                    advance(len(chunk))
