"""A Python pipeline's stages, as spans at their full length.

The protocol has only layers. So the Python device sends each run of a stage as an execution that lasts for the stage's
own time. If the stage held others, it also sends the true start and end, as events of an entity.
"""

import numpy as np

from gatord_py.model import Network, Stream
from gatord_py.model.spans import SpanName, Spans
from gatord_py.model.tables import EMPTY, NONE, Index, Ints
from gatord_py.naming.event_classes import beginnings
from gatord_py.wire.pipeline_names import DEVICE_SOFTWARE, OUTER_STAGE

# Stages that held others, a column for each, in order of start. Its rows are these; a name is given by its hash.
_START, _THREAD, _NAME, _END = range(4)
_NO_EXTENTS: Ints = np.empty((4, 0), np.int64)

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
        self._extents = _NO_EXTENTS  # whose executions have yet to come
        self._events_read = 0
        self._rows_seen: dict[int, int] = {}  # by network

    def lengthen(self) -> None:
        """Call it when the stream's entities are up to date, and before its new rows are stored."""
        stream, events = self._stream, self._stream.entity_events.table
        # The last event may have been a start whose end had not come.
        new = _extents_of(stream, max(self._events_read - 1 - events.dropped, 0))
        self._events_read = events.dropped + len(events)
        extents = _in_order(np.hstack([self._extents, new]))
        waiting = np.ones(extents.shape[1], bool)
        for network in stream.networks:
            first = self._rows_seen.get(network.number, 0) - network.executions.dropped - _MOST_APART
            rows, found = _outer_stages(network, extents, max(first, 0))
            network.spans.table["duration"][rows] = extents[_END, found] - extents[_START, found]
            waiting[found] = False
        self._rows_seen = {each.number: each.executions.dropped + len(each.executions) for each in stream.networks}
        self._extents = extents[:, waiting][:, -_MOST_APART:]  # the inferences of any older ones were lost


def restore_outer_stages(stream: Stream) -> None:
    """For a pipeline that was stored without spans. Every other stage is the same as its execution."""
    stream.staged, extents = True, _in_order(_extents_of(stream, 0))
    for network in stream.networks:
        spans, (rows, found) = Spans(), _outer_stages(network, extents, 0)
        spans.add(
            name=_name_numbers(spans, network, network.executions["layer"][rows]),
            start=extents[_START, found],
            duration=extents[_END, found] - extents[_START, found],
            thread=extents[_THREAD, found],
        )
        network.replace_spans(spans, rows)


def _name_numbers(spans: Spans, network: Network, layers: Ints) -> Ints:
    used, places = np.unique(layers, return_inverse=True)
    names = [SpanName("stage", network.layers[index].name if index >= 0 else "") for index in used.tolist()]
    return np.array(list(map(spans.number, names)), np.int64)[places]


def _in_order(extents: Ints) -> Ints:
    return extents[:, np.argsort(extents[_START], kind="stable")]


def _extents_of(stream: Stream, first: int) -> Ints:
    """From this row of the stream's events on. It also marks the entities that are there only to give them."""
    outer = [entity for entity in stream.entities if entity.type == OUTER_STAGE]
    if not outer:
        return _NO_EXTENTS
    for entity in outer:
        entity.marks_stage = True
    table = stream.entity_events.table
    guids, classes, times, threads = (table[name][first:] for name in ("entity", "event_class", "time", "thread"))
    stages = Index(np.array([entity.guid for entity in outer], np.int64)).find(guids)
    # The device sends each end straight after its start.
    begins = (stages != NONE) & np.isin(classes, beginnings(stream.entity_events))
    rows = np.flatnonzero(begins[:-1] & ~begins[1:] & (guids[:-1] == guids[1:]))
    names = np.array([hash(entity.name) for entity in outer], np.int64)
    return np.stack([times[rows], threads[rows].astype(np.int64), names[stages[rows]], times[rows + 1]])


def _outer_stages(network: Network, extents: Ints, first: int) -> tuple[Ints, Ints]:
    """The rows of the executions, from this one on, that have an extent, and the place of each one's."""
    executions, all_rows, all_found = network.executions, [EMPTY], [EMPTY]
    names = np.array([hash(layer.name) for layer in network.layers], np.int64) if extents.size else EMPTY
    for at in range(first, len(executions), _MOST_APART) if extents.size else ():
        starts, threads, layers = (executions[name][at : at + _MOST_APART] for name in ("start", "thread", "layer"))
        rows = np.flatnonzero((starts >= extents[_START, 0]) & (layers >= 0))
        if len(rows):
            low, high = extents[_START].searchsorted([starts[rows].min(), starts[rows].max() + 1])
            keys = np.stack([starts[rows], threads[rows].astype(np.int64), names[layers[rows]]])
            found = _places(keys, extents[:_END, low:high])
            all_rows.append(at + rows[found != NONE])
            all_found.append(low + found[found != NONE])
    return np.concatenate(all_rows), np.concatenate(all_found)


def _places(wanted: Ints, known: Ints) -> Ints:
    """For each column of `wanted`, the last column of `known` that is the same, or NONE."""
    both = np.hstack([known, wanted])
    order = np.lexsort(both[::-1])  # it is stable, so the known come first among equals
    latest = order[np.maximum.accumulate(np.where(order < known.shape[1], np.arange(len(order)), 0))]
    same = (latest < known.shape[1]) & (both[:, latest] == both[:, order]).all(axis=0)
    places = np.empty(len(order), np.int64)
    places[order] = np.where(same, latest, NONE)
    return places[known.shape[1] :]
