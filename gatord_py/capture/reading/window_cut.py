"""Cutting a model down to a window. Every command that takes a window goes through this."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.format.segment import Range, spanning
from gatord_py.capture.reading.stored_table import pieces, rows_of
from gatord_py.capture.reading.totals import recount_counters, recount_network
from gatord_py.capture.reading.window import Window
from gatord_py.capture.reading.window_times import Ends, Extent, format_unix
from gatord_py.capture.writing.segment_maker import time_column, with_ancestors
from gatord_py.errors import UsageError
from gatord_py.model import Model, Network, Process, Stream
from gatord_py.model.tables import Table
from gatord_py.model.window.each_table import with_tables
from gatord_py.text import matches, printable

# A series holds a point only every few seconds while its value stands still.
_SERIES_MARGIN_NS = 10 * 10**9
_KERNEL_NAME_LENGTH = 15  # Linux cuts a process's name to this
_MOST_NAMED = 8


class Selection(NamedTuple):
    bounds: dict[Stream, Range | None]  # the streams to keep, and what of each, on its own clock; None is all
    origins: dict[Stream, int]
    unix: dict[Stream, Range]  # the same bounds in Unix time
    manifest: Manifest  # it states the window

    @property
    def host_bounds(self) -> Range | None:
        """Of the host samples to keep, for all the streams together."""
        return _widened(spanning(list(self.unix.values())))


def extent_of(stream: Stream) -> Extent:
    columns = [network.inferences["start"] for network in stream.networks]
    samples = stream.counters.samples
    columns += [samples["time"][rows] for rows in pieces(samples)][:: max(len(list(pieces(samples))) - 1, 1)]
    return Extent(stream, spanning([(int(each.min()), int(each.max())) for each in columns if len(each)]))


def select(window: Window, streams: Iterable[Extent], manifest: Manifest) -> Selection:
    extents = list(streams)
    chosen = _of_application(extents, window.app) if window.app else extents
    parts = [f"only {printable(window.app)}" if window.app and not window.app.isdecimal() else ""]
    parts += [f"only pid {window.app}" if window.app and window.app.isdecimal() else ""]
    if not (window.since or window.until):
        return Selection(dict.fromkeys(each.stream for each in chosen), {}, {}, _stating(manifest, parts))

    ends = Ends(window, extents, manifest.recording or not all(each.stream.closed for each in extents))
    kept = {each.stream: (each, bounds) for each in chosen if (bounds := ends.bounds(each))}
    manifest = _stating(manifest, [ends.described(), *parts])
    if not kept and (held := spanning([each.unix for each in chosen])):
        manifest.window = f"{manifest.window} All that was recorded lies outside it, "
        manifest.window += f"from {format_unix(held[0])} to {format_unix(held[1])}."
    return Selection(
        {stream: bounds for stream, (_, bounds) in kept.items()},
        {stream: extent.origin for stream, (extent, _) in kept.items()},
        {stream: (each.to_unix(first), each.to_unix(last)) for stream, (each, (first, last)) in kept.items()},
        manifest,
    )


def _stating(manifest: Manifest, parts: list[str]) -> Manifest:
    """An archive may be of a window already."""
    sentence = f"Window: {', '.join(filter(None, parts))}." if any(parts) else None
    return replace(manifest, window=" ".join(dict.fromkeys(filter(None, (manifest.window, sentence)))) or None)


def _of_application(extents: Sequence[Extent], app: str) -> list[Extent]:
    def names(stream: Stream) -> list[str]:
        return [name for name in (stream.process.host.name, stream.metadata and stream.metadata.process_name) if name]

    def is_wanted(stream: Stream) -> bool:
        return str(stream.pid) == wanted or any(
            matches(name, wanted) or name == wanted[:_KERNEL_NAME_LENGTH] for name in names(stream)
        )

    wanted = app.strip()
    if not any(is_wanted(each.stream) for each in extents):
        wanted = wanted.rpartition("/")[2]  # given as it was on the command line
    if chosen := [each for each in extents if is_wanted(each.stream)]:
        return chosen
    known = list(
        dict.fromkeys(f"{[*names(each.stream), 'unnamed'][0]} (pid {each.stream.pid})" for each in reversed(extents))
    )
    more = f" and {len(known) - _MOST_NAMED:,} more" if len(known) > _MOST_NAMED else ""
    raise UsageError(
        f"no application matches {app!r}; the capture has {', '.join(known[:_MOST_NAMED]) or 'none'}{more}"
    )


def cut(model: Model, selection: Selection) -> Model:
    """A model of what was selected. It shares rows with `model`, which stays as it is."""
    if not selection.unix and len(selection.bounds) == len(model.streams):
        return model
    result = Model()
    result.streams_opened = model.streams_opened
    result.series = with_tables(model.series, partial(_by_time, selection.host_bounds))
    processes: dict[Process, Process] = {}
    for stream, bounds in selection.bounds.items():
        if stream.process not in processes:
            processes[stream.process] = _cut_process(stream.process, selection.unix.get(stream))
        part = _cut_stream(stream, bounds, selection.origins[stream]) if bounds else replace(stream)
        part.process, part.machine = processes[stream.process], result.series
        part.process.streams.append(part.id)
        result.streams.append(part)
    return result


def _cut_process(process: Process, unix: Range | None) -> Process:
    def cut_table(table: Table) -> Table:
        return _by_time(_widened(unix) if table.names == ["time", "value"] else unix, table)

    return replace(with_tables(process, cut_table), streams=[])


def _cut_stream(stream: Stream, bounds: Range, origin: int) -> Stream:
    part = with_tables(stream, partial(_by_time, bounds), but=(stream.process, stream.machine, stream.clock))
    part.networks = [_cut_network(network, bounds) for network in stream.networks]
    entities = {entity.guid: entity for entity in stream.entities}
    active = with_ancestors(set(part.entity_events.table["entity"].tolist()), entities)
    part.entities = [entity for entity in stream.entities if entity.guid in active]
    part.origin, part.retired, part.retired_inferences = origin, [], 0
    recount_counters(part.counters)
    return part


def _cut_network(network: Network, bounds: Range) -> Network:
    """An inference is in the window if it began there."""
    inferences = network.inferences
    first, last = np.searchsorted(np.maximum.accumulate(inferences["start"]), bounds).tolist()
    last = max(first, last)
    counts = inferences["executions"]
    rows = int(counts[:first].sum(dtype=np.int64)), int(counts[:last].sum(dtype=np.int64))

    def cut_table(table: Table) -> Table:
        if table is inferences:
            return rows_of(table, first, last)
        if table is network.executions:
            return rows_of(table, *rows)
        if "execution" in table.names:
            return _by_row(table, "execution", *rows)
        return _by_row(table, "inference", first, last) if "inference" in table.names else _by_time(bounds, table)

    part = with_tables(network, cut_table)
    part.earlier_inferences = network.earlier_inferences + inferences.dropped + first if first < last else 0
    recount_network(part)
    return part


def _by_row(table: Table, name: str, first: int, last: int) -> Table:
    """For a table whose column `name` gives rows of another, of which `first` to `last` are kept."""
    start, stop = np.searchsorted(table[name][:], [first, last]).tolist()
    columns = {each: table[each][start:stop] for each in table.names}
    return Table.of(columns | {name: columns[name] - first})


def _by_time(bounds: Range | None, table: Table) -> Table:
    """From the first row in the window to the last."""
    if bounds is None or (name := time_column(table.names)) is None:
        return table
    inside = []
    for rows in pieces(table):
        times = table[name][rows]
        if len(found := np.flatnonzero((times >= bounds[0]) & (times < bounds[1]))):
            inside += [rows.start + int(found[0]), rows.start + int(found[-1])]
    return rows_of(table, inside[0], inside[-1] + 1) if inside else rows_of(table, 0, 0)


def _widened(bounds: Range | None) -> Range | None:
    return (bounds[0] - _SERIES_MARGIN_NS, bounds[1] + _SERIES_MARGIN_NS) if bounds else None
