"""Decoding the raw bytes of streams into a model."""

import math
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, TypeAlias

from gatord_py.capture.format.raw_stream import Progress, RawStream
from gatord_py.model import Model, Stream, StreamInfo

if TYPE_CHECKING:
    from gatord_py.sources.annotations.reader import AnnotationReader
    from gatord_py.sources.armnn import ArmnnSource, StreamReader

# The first read holds the metadata, which tells which streams belong together.
_FIRST_CHUNK_BYTES = 512
_MOST_TOGETHER = 64

Reader: TypeAlias = "StreamReader | AnnotationReader"
_AfterChunk = Callable[[Reader, int], None]


def process_of(info: StreamInfo) -> object:
    """The streams of a process share one sequence of GUIDs, and one that is decoded alone would seem to have gaps."""
    return info.run, info.peer, info.pid


def overlapping(streams: list[RawStream]) -> Iterator[list[RawStream]]:
    """Groups of streams that were connected at the same time, as far as is known."""
    group: list[RawStream] = []
    busy_until = -math.inf
    for stream in streams:
        if group and ((stream.info.started or 0) > busy_until or len(group) == _MOST_TOGETHER):
            yield group
            group = []
        group.append(stream)
        busy_until = max(busy_until, stream.info.ended or math.inf)
    yield group


def decode_streams(streams: list[RawStream], progress: Progress) -> tuple[Model, dict[Stream, RawStream]]:
    """The model, and each of its streams with its bytes, in the order of the files."""
    if not streams:
        return Model(), {}
    from gatord_py.sources.armnn import ArmnnSource  # a capture that is all segments has no need of the decoder

    source = ArmnnSource(Model())
    decoded: list[tuple[int, Stream, RawStream]] = []
    waiting = list(enumerate(streams))
    while waiting:
        readers = decode_together(source, [raw for _, raw in waiting], lambda _, size: progress(size))
        rests = []
        for (place, raw), reader in zip(waiting, readers, strict=True):
            if reader.next_stream_at:
                raw, rest = raw.split(reader.next_stream_at)
                rests.append((place, rest))
            decoded.append((place, reader.stream, raw))
        waiting = rests
    return source.model, {stream: raw for _, stream, raw in sorted(decoded, key=lambda each: each[0])}


def decode_together(source: "ArmnnSource", streams: list[RawStream], after_chunk: _AfterChunk) -> list[Reader]:
    """`after_chunk` is told the reader, and how many bytes it has just been fed."""
    readings = {}
    for raw in streams:
        reader = _open(source, raw)
        readings[reader] = _reading_steps(reader, raw, after_chunk)
        next(readings[reader], None)
    by_process = sorted(readings, key=lambda reader: reader.stream.process.streams[0])
    for _, members in groupby(by_process, key=lambda reader: reader.stream.process):
        # A process's streams share one GUID sequence, so they are read in step, as they were sent.
        unfinished = list(members)
        while unfinished:
            reader = min(unfinished, key=lambda reader: reader.newest_guid)
            if not next(readings[reader], False):
                unfinished.remove(reader)
    return list(readings)


def _open(source: "ArmnnSource", raw: RawStream) -> Reader:
    if not raw.is_annotations:
        return source.open(raw.info, read=raw.read)
    from gatord_py.sources.annotations.reader import AnnotationReader

    return AnnotationReader(source.model, raw.info)


def _reading_steps(reader: Reader, raw: RawStream, after_chunk: _AfterChunk) -> Iterator[bool]:
    for chunk in raw.chunks(_FIRST_CHUNK_BYTES):
        reader.feed(chunk)
        if reader.stream.error or reader.next_stream_at is not None:
            break
        after_chunk(reader, len(chunk))
        yield True
    if raw.fill:
        raw.fill(reader.stream)
    if raw.ongoing:
        reader.publish()
    else:
        reader.close()
