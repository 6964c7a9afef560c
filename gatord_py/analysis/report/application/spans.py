"""The figures of a program's annotations, by name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import field

import numpy as np

from gatord_py.analysis.report.figures.stats import Stats, stats_by_key
from gatord_py.frozen import frozen
from gatord_py.model import Stream
from gatord_py.model.spans import MOST_NAMES, OTHER, SpanKind
from gatord_py.model.tables import NONE, Ints, distinct
from gatord_py.model.window.ranges import pieces
from gatord_py.text import plural

_MOST_THREADS = 8


@frozen
class SpanReport(Stats):
    name: str = ""
    tracks: list[str] = field(default_factory=list)  # the named channels and tracks that it was on
    threads: list[str] = field(default_factory=list)  # by name; the first few


@frozen
class MarkerReport:
    name: str
    count: int


def stats_by_name(streams: Sequence[Stream], kind: SpanKind = "annotation") -> dict[str, Stats]:
    keys: dict[str, int] = {}
    own_keys = {
        stream: np.array([keys.setdefault(n.text, len(keys)) if n.kind == kind else NONE for n in stream.spans.names])
        for stream in streams
        if stream.spans.has(kind)
    }

    def keyed() -> Iterator[tuple[Ints, Ints]]:
        for stream, own in own_keys.items():
            for rows in pieces(table := stream.spans.table):
                found = own[table["name"][rows]]
                yield found[found != NONE], table["duration"][rows][found != NONE]

    stats = stats_by_key(keyed, len(keys), sum(len(stream.spans.table) for stream in own_keys)) if keys else []
    return {name: each for name, each in zip(keys, stats, strict=True) if each.count}


def span_reports(streams: Sequence[Stream]) -> list[SpanReport]:
    """The greatest total first."""
    tracks: dict[str, dict[str, None]] = defaultdict(dict)
    threads: dict[str, dict[str, None]] = defaultdict(dict)
    for stream in streams:
        for number, thread in _names_and_threads(stream):
            if (name := stream.spans.names[number]).kind == "annotation":
                tracks[name.text][name.track] = None
                threads[name.text][stream.process.host.threads.get(thread, f"thread {thread}")] = None
    reports = [
        SpanReport(
            **vars(stats), name=name, tracks=list(filter(None, tracks[name])), threads=[*threads[name]][:_MOST_THREADS]
        )
        for name, stats in stats_by_name(streams).items()
    ]
    return sorted(reports, key=lambda each: -each.total_ns)


def _names_and_threads(stream: Stream) -> Iterator[tuple[int, int]]:
    for rows in pieces(table := stream.spans.table):
        pairs = distinct(table["name"][rows].astype(np.int64) << 32 | table["thread"][rows].astype(np.uint32))
        yield from (divmod(pair, 1 << 32) for pair in pairs.tolist())


def marker_reports(streams: Sequence[Stream]) -> list[MarkerReport]:
    return [MarkerReport(name, stats.count) for name, stats in stats_by_name(streams, "marker").items()]


def has_annotations(streams: Sequence[Stream]) -> bool:
    return any(
        stream.annotations and (len(stream.spans.table) or len(stream.counters.samples) or stream.annotations.images)
        for stream in streams
    )


def warnings(stream: Stream) -> Iterator[str]:
    if not (counts := stream.annotations):
        return
    if counts.dropped:
        yield (
            f"{plural(counts.dropped, 'annotation message')} came faster than they could be decoded, and were dropped "
            "so as not to hold the program up. Counts and totals are too low."
        )
    if counts.cut_short or stream.info.short:
        yield f"Some annotations are missing: {counts.cut_short or stream.info.short}."
    if counts.unreadable:
        yield f"{plural(counts.unreadable, 'annotation message')} could not be read, or gave an impossible time."


def notes(stream: Stream) -> Iterator[str]:
    if not (counts := stream.annotations):
        return
    if counts.images:
        yield f"The program sent {plural(counts.images, 'image')}. Images are not kept."
    if counts.unfinished:
        yield f"Left out: {plural(counts.unfinished, 'span')} that never ended."
    if len(stream.spans.names) > MOST_NAMES:
        yield f"Annotations have over {MOST_NAMES:,} names, so the later ones count as {OTHER}."
    if stream.spans.table.dropped:
        yield f"The figures of spans cover the latest {len(stream.spans.table):,}; older ones have left memory."
