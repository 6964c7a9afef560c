"""A trace's slices as columns, for either format: inferences, layers, kernels, backends' events, time off a core."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gatord_py.analysis.report.figures.backend_events import own_events
from gatord_py.analysis.report.figures.groups import Load
from gatord_py.analysis.report.figures.processes import system_process
from gatord_py.analysis.report.figures.stretches import rows_by_value
from gatord_py.analysis.report.tables.flat_tables import inference_numbers, layer_fields, loads_in_slices
from gatord_py.model import Network, Stream
from gatord_py.model.tables import Ints
from gatord_py.views.export.axis import Axis
from gatord_py.views.export.lanes import Lanes
from gatord_py.views.export.tracks import Track

INSTANT = -1  # in place of a duration


class Kind(NamedTuple):
    name: str
    category: str
    arguments: dict[str, Any]


@dataclass
class Slices:
    """Each row is a slice, and is followed by the `holds` rows that are inside it."""

    stream: Stream
    kinds: list[Kind]
    tracks: list[Track]
    kind: Ints  # an index into `kinds`
    track: Ints  # into `tracks`
    start: Ints
    duration: Ints
    holds: Ints
    number: Ints  # of an inference, and 0 for any other slice
    executions: int = 0  # how many rows are layers, for a progress bar


def all_slices(streams: Sequence[Stream], axis: Axis) -> Iterator[Slices]:
    seen = set()
    for stream in streams:
        yield from _backend_events(stream, axis)
        if stream.process.cpu and system_process(stream) not in seen:
            seen.add(system_process(stream))
            yield from _off_core(stream, axis)
    kinds, lanes = lru_cache(maxsize=1)(_kinds), lru_cache(maxsize=1)(lambda _: Lanes())
    for number, load in loads_in_slices(streams):
        yield _inferences(load, kinds(load.network, number), lanes(load.network), axis)


def _flat(stream: Stream, kinds: list[Kind], tracks: list[Track], *columns: Ints) -> Slices:
    kind, track, start, duration = columns
    return Slices(stream, kinds, tracks, kind, track, start, duration, np.zeros_like(start), np.zeros_like(start))


def _backend_events(stream: Stream, axis: Axis) -> Iterator[Slices]:
    if not (events := own_events(stream)):
        return
    names = {name: index for index, name in enumerate(dict.fromkeys(event.name for event in events))}
    rows = [(names[each.name], each.start, INSTANT if each.duration is None else each.duration) for each in events]
    kind, start, duration = np.array(rows, np.int64).T
    lane = Lanes().assign(np.zeros_like(start), start, duration.clip(0), np.zeros(len(start), bool))
    tracks = [Track(stream.id, "backend events", each) for each in range(lane.max() + 1)]
    kinds = [Kind(name, "backend", {}) for name in names]
    yield _flat(stream, kinds, tracks, kind, lane, axis.place(stream, start).clip(0), duration)


def _off_core(stream: Stream, axis: Axis) -> Iterator[Slices]:
    assert stream.process.cpu
    table, kinds = stream.process.cpu.off_core, [Kind(name, "scheduler", {}) for name in ("asleep", "preempted")]
    for thread, rows in rows_by_value(table["thread"]):
        ends = table["time"][rows] + table["duration"][rows] - axis.origin
        rows, ends = rows[ends > 0], ends[ends > 0]
        starts = (table["time"][rows] - axis.origin).clip(0)
        tracks = [Track(thread, f"thread {thread} off its core")]
        kind = table["preempted"][rows].astype(np.int64)
        yield _flat(stream, kinds, tracks, kind, np.zeros_like(starts), starts, ends - starts)


def _kinds(network: Network, number: int) -> list[Kind]:
    """An inference, then each layer with unattributed first, then each kernel."""
    kinds = [Kind("invoke" if network.subgraph else "inference", "inference", {"network": number})]
    for fields in layer_fields(network):
        name = fields.pop("layer")
        if fields["label"] == name:
            del fields["label"]
        kinds.append(Kind(name, "layer", fields))
    return kinds + [Kind(name, "kernel", {}) for name in (network.spans.texts if network.spans.has("kernel") else ())]


def _inferences(load: Load, kinds: list[Kind], lanes: Lanes, axis: Axis) -> Slices:
    counts, runs = load.inferences("executions").astype(np.int64), load.spans("kernel")
    owner, layers = np.repeat(np.arange(len(load)), counts.astype(np.intp)), load.executions("layer")
    kernel_counts = np.bincount(runs["execution"].astype(np.intp), minlength=len(layers))
    # The row of each: after all that began before it.
    kernels_before = np.append(0, np.cumsum(kernel_counts))
    layers_before = np.append(0, np.cumsum(counts))
    inference_rows = np.arange(len(load) + 1) + layers_before + kernels_before[layers_before]
    layer_rows = np.arange(len(layers)) + owner + 1 + kernels_before[:-1]
    kernel_rows = np.arange(len(runs["name"])) + runs["execution"] + runs["inference"] + 2

    def column(of_inferences: Any, of_layers: Any, of_kernels: Any) -> Ints:
        values = np.empty(inference_rows[-1], np.int64)
        values[inference_rows[:-1]], values[layer_rows], values[kernel_rows] = of_inferences, of_layers, of_kernels
        return values

    # All of an inference is moved alike, so that the clocks' drift changes no duration.
    shifts = axis.place(load.stream, load.inferences("start")) - load.inferences("start")
    starts, durations, threads = (
        load.executions("start") + shifts[owner],
        load.full_durations(),
        load.executions("thread"),
    )
    start = column(load.inferences("start") + shifts, starts, runs["start"] + shifts[runs["inference"]])
    duration = column(load.inferences("duration"), durations, runs["duration"])
    thread = column(load.inferences("thread"), threads, threads[runs["execution"]])
    holds = column(np.diff(inference_rows) - 1, kernel_counts, 0)
    kind = column(0, layers + 2, runs["name"] + len(load.network.layers) + 2)
    number = column(inference_numbers(load), 0, 0)
    lane = np.zeros_like(start)
    if not _nested(start, duration, holds, thread):
        rows = np.flatnonzero(column(1, 1, 0))
        may_hold = (number > 0) | load.stream.staged
        lane[rows] = lanes.assign(thread[rows], start[rows], duration[rows], may_hold[rows])
        lane[kernel_rows] = lane[layer_rows[runs["execution"]]]
        order, holds = np.lexsort((-duration, start)), np.zeros_like(start)
        kind, start, duration, thread, number, lane = np.array([kind, start, duration, thread, number, lane])[:, order]
    tracks, track = _tracks(thread, lane)
    return Slices(load.stream, kinds, tracks, kind, track, start, duration, holds, number, len(layers))


def _nested(start: Ints, duration: Ints, holds: Ints, thread: Ints) -> bool:
    """Whether each slice covers those that it holds and ends before the next begins, as a single thread's do."""
    end, following = start + duration, np.arange(len(start)) + holds.astype(np.intp) + 1
    has_next = following < len(start)
    depth = np.cumsum(1 - np.bincount(following, minlength=len(start) + 1)[:-1])
    for level in range(2, int(depth.max()) + 1):
        parents = np.maximum.accumulate(np.where(depth == level - 1, np.arange(len(start)), 0))[depth == level]
        if (end[depth == level] > end[parents]).any() or (thread[depth == level] != thread[parents]).any():
            return False
    in_turn = (end[has_next] <= start[following[has_next]]) | (thread[has_next] != thread[following[has_next]])
    return bool(in_turn.all())


def _tracks(thread: Ints, lane: Ints) -> tuple[list[Track], Ints]:
    tracks, track = list[Track](), np.empty(len(thread), np.int64)
    for own, rows in rows_by_value(thread.astype(np.uint64)):
        track[rows] = len(tracks) + lane[rows]
        tracks += [
            Track(own),
            *(Track(own, f"thread {own}, overlapping", each + 1) for each in range(lane[rows].max())),
        ]
    return tracks, track
