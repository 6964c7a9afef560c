"""A Python pipeline's stages, as spans at their full length.

The protocol has only layers. So the Python device sends each run of a stage as an execution that lasts for the stage's
own time. If the stage held others, it also sends the true start and end, as events of an entity.
"""

from itertools import islice

import numpy as np

from gatord_py.model import Network, Stream
from gatord_py.model.spans import SpanName, Spans
from gatord_py.model.tables import EMPTY, Ints
from gatord_py.naming.event_classes import beginnings
from gatord_py.wire.pipeline_names import DEVICE_SOFTWARE, OUTER_STAGE

Ends = dict[tuple[int, int, str | None], int]  # by a stage's start, thread and name

# The device holds no more stages than this, so an execution and its events are never further apart.
_MOST_APART = 200_000


def is_pipeline(stream: Stream) -> bool:
    return bool(stream.metadata and stream.metadata.software == DEVICE_SOFTWARE)


def add_frames(network: Network, inferences: dict[str, Ints], executions: dict[str, Ints]) -> None:
    """Add a pipeline's inferences, with a span for each execution. `Stages` lengthens those that held others."""
    counts = inferences["executions"].astype(np.intp)
    spans = {name: executions[name] for name in ("start", "duration", "thread")}
    spans["name"] = _name_numbers(network.spans, network, executions["layer"])
    spans["execution"] = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    network.add_inferences(inferences | {"spans": inferences["executions"]}, executions, spans)


class Stages:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._ends: Ends = {}  # whose executions have yet to come
        self._events_read = 0
        self._rows_seen: dict[int, int] = {}  # by network

    def lengthen(self) -> None:
        """Call it when the stream's entities are up to date, and before its new rows are stored."""
        stream, events = self._stream, self._stream.entity_events.table
        # The last event may have been a start whose end had not come.
        self._ends |= _true_ends(stream, max(self._events_read - 1 - events.dropped, 0))
        self._events_read = events.dropped + len(events)
        used: list[tuple[int, int, str | None]] = []
        for network in stream.networks:
            executions = network.executions
            first = max(self._rows_seen.get(network.number, 0) - executions.dropped - _MOST_APART, 0)
            for row, key in _outer_stages(network, self._ends, slice(first, len(executions))):
                network.spans.table["duration"][row] = self._ends[key] - key[0]
                used.append(key)
        self._rows_seen = {each.number: each.executions.dropped + len(each.executions) for each in stream.networks}
        for key in used:
            self._ends.pop(key, None)
        for key in list(islice(self._ends, max(len(self._ends) - _MOST_APART, 0))):  # their inferences were lost
            del self._ends[key]


def restore_outer_stages(stream: Stream) -> None:
    """For a pipeline that was stored without spans. Every other stage is the same as its execution."""
    stream.staged, ends = True, _true_ends(stream, 0)
    for network in stream.networks:
        executions, spans = network.executions, Spans()
        pieces = (slice(first, first + _MOST_APART) for first in range(0, len(executions), _MOST_APART))
        found = [each for piece in pieces for each in _outer_stages(network, ends, piece)]
        rows = np.array([row for row, _ in found], np.int64) if found else EMPTY
        spans.add(
            name=_name_numbers(spans, network, executions["layer"][rows]),
            start=executions["start"][rows],
            duration=np.array([ends[key] - key[0] for _, key in found]),
            thread=executions["thread"][rows],
        )
        network.replace_spans(spans, rows)


def _name_numbers(spans: Spans, network: Network, layers: Ints) -> Ints:
    used, places = np.unique(layers, return_inverse=True)
    names = [SpanName("stage", network.layers[index].name if index >= 0 else "") for index in used.tolist()]
    return np.array(list(map(spans.number, names)), np.int64)[places]


def _true_ends(stream: Stream, first: int) -> Ends:
    """From this row of the stream's events on. It also marks the entities that are there only to give them."""
    outer = {entity.guid: entity for entity in stream.entities if entity.type == OUTER_STAGE}
    if not outer:
        return {}
    for entity in outer.values():
        entity.marks_stage = True
    table = stream.entity_events.table
    guids, classes, times, threads = (table[name][first:] for name in ("entity", "event_class", "time", "thread"))
    # The device sends each end straight after its start.
    begins = np.isin(guids, list(outer)) & np.isin(classes, beginnings(stream.entity_events))
    rows = np.flatnonzero(begins[:-1] & ~begins[1:] & (guids[:-1] == guids[1:]))
    columns = (each.tolist() for each in (times[rows], threads[rows], guids[rows], times[rows + 1]))
    return {(start, thread, outer[guid].name): end for start, thread, guid, end in zip(*columns, strict=True)}


def _outer_stages(network: Network, ends: Ends, rows: slice) -> list[tuple[int, tuple[int, int, str | None]]]:
    """Those of these executions that have a true end: each one's row, and its key in `ends`."""
    if not ends:
        return []
    known = np.array([start for start, _, _ in ends], np.int64)
    starts, threads, layers = (network.executions[name][rows] for name in ("start", "thread", "layer"))
    near = np.flatnonzero(starts >= known.min())
    near = near[np.isin(starts[near], known) & (layers[near] >= 0)]
    names = [network.layers[index].name for index in layers[near].tolist()]
    keys = zip(starts[near].tolist(), threads[near].tolist(), names, strict=True)
    return [(row, key) for row, key in zip((near + rows.start).tolist(), keys, strict=True) if key in ends]
