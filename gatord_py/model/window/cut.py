"""Cutting a model down to a window. Every command that takes a window goes through this."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gatord_py.model import Model, Network, Process, Stream
from gatord_py.model.entities import with_ancestors
from gatord_py.model.tables import Mask, Table
from gatord_py.model.window.each_table import with_tables
from gatord_py.model.window.ranges import Range, pieces, spanning, time_column
from gatord_py.model.window.totals import recount_counters, recount_network

# A series holds a point only every few seconds while its value stands still.
_SERIES_MARGIN_NS = 10 * 10**9


class Selection(NamedTuple):
    bounds: dict[Stream, Range | None]  # the streams to keep, and what of each, on its own clock; None is all
    origins: dict[Stream, int]
    unix: dict[Stream, Range]  # the same bounds in Unix time

    @property
    def host_bounds(self) -> Range | None:
        """Of the host samples to keep, for all the streams together."""
        return _widened(spanning(list(self.unix.values())))


def cut(model: Model, selection: Selection) -> Model:
    """A model of what was selected. It shares rows with `model`, which stays as it is."""
    if not selection.unix and len(selection.bounds) == len(model.streams):
        return model
    result = Model()
    result.streams_opened = model.streams_opened
    for key in dict.fromkeys(stream.process.machine.key for stream in selection.bounds):
        result.machines[key] = with_tables(model.machine(key), partial(_by_time, selection.host_bounds))
    processes: dict[Process, Process] = {}
    for stream, bounds in selection.bounds.items():
        if stream.process not in processes:
            processes[stream.process] = _cut_process(stream.process, selection.unix.get(stream), result)
        part = _cut_stream(stream, bounds, selection.origins[stream]) if bounds else replace(stream)
        part.process = processes[stream.process]
        part.process.streams.append(part.id)
        result.streams.append(part)
    return result


def _cut_process(process: Process, unix: Range | None, result: Model) -> Process:
    def cut_table(table: Table) -> Table:
        return _by_time(_widened(unix) if table.names == ["time", "value"] else unix, table)

    part = with_tables(process, cut_table, but=(process.machine,))
    if unix and (before := process.host.window):
        unix = max(unix[0], before[0]), min(unix[1], before[1])
    part.host = replace(process.host, window=unix or process.host.window)
    return replace(part, streams=[], machine=result.machine(process.machine.key))


def _cut_stream(stream: Stream, bounds: Range, origin: int) -> Stream:
    part = with_tables(stream, partial(_by_time, bounds), but=(stream.process, stream.clock))
    part.spans = replace(stream.spans, table=_begun_within(bounds, part.spans.table))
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
    counts = {network.executions: inferences["executions"], network.spans.table: inferences["spans"]}

    def cut_table(table: Table) -> Table:
        if table is inferences:
            return table.part(first, last)
        if table in counts:
            return table.part(*(int(counts[table][:end].sum(dtype=np.int64)) for end in (first, last)))
        return _by_time(bounds, table)

    part = with_tables(network, cut_table)
    part.earlier_inferences = network.earlier_inferences + inferences.dropped + first if first < last else 0
    recount_network(part)
    return part


def _begun_within(bounds: Range, table: Table) -> Table:
    """Spans come in no order, so some that began outside a window can lie between two that began in it."""

    def inside(rows: slice) -> Mask:
        starts = table["start"][rows]
        return np.asarray((starts >= bounds[0]) & (starts < bounds[1]))

    if all(inside(rows).all() for rows in pieces(table)):
        return table
    kept = [(rows, inside(rows)) for rows in pieces(table)]
    return Table.of({name: np.concatenate([table[name][rows][own] for rows, own in kept]) for name in table.names})


def _by_time(bounds: Range | None, table: Table) -> Table:
    """From the first row in the window to the last."""
    if bounds is None or (name := time_column(table.names)) is None:
        return table
    inside = []
    for rows in pieces(table):
        times = table[name][rows]
        if len(found := np.flatnonzero((times >= bounds[0]) & (times < bounds[1]))):
            inside += [rows.start + int(found[0]), rows.start + int(found[-1])]
    return table.part(inside[0], inside[-1] + 1) if inside else table.part(0, 0)


def _widened(bounds: Range | None) -> Range | None:
    return (bounds[0] - _SERIES_MARGIN_NS, bounds[1] + _SERIES_MARGIN_NS) if bounds else None
