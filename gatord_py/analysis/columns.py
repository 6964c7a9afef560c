"""Executions, samples and backends' events as flat columns, a slice at a time, for exports and data frames."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.findings import UNATTRIBUTED
from gatord_py.analysis.naming import OTHER, UNKNOWN_BACKEND, operator
from gatord_py.analysis.pools import Span, pools_of
from gatord_py.analysis.query import Query
from gatord_py.model import Stream
from gatord_py.model.labels import END, START

_SLICE_ROWS = 32_768

EXECUTION_COLUMNS: dict[str, Any] = {
    "stream": np.int32, "run": np.int32, "pid": np.int64, "network": np.int32, "inference": np.int64,
    "layer_index": np.int32, "layer": str, "op": str, "backend": str,
    "thread": np.uint64, "start_ns": np.int64, "duration_ns": np.int64,
}  # fmt: skip
SAMPLE_COLUMNS: dict[str, Any] = {
    "stream": np.int32, "run": np.int32, "pid": np.int64, "category": str, "counter": str,
    "core": np.int32, "units": str, "time_ns": np.int64, "value": np.float64,
}  # fmt: skip


class Coded(NamedTuple):
    """A text column as indices into its distinct values."""

    codes: NDArray[np.int32]
    texts: list[str]

    def expanded(self) -> NDArray[np.object_]:
        return np.array(self.texts, object)[self.codes]


Slice = dict[str, NDArray[Any] | Coded]


def spans_in_slices(streams: Sequence[Stream]) -> Iterator[tuple[int, Span]]:
    """Every complete inference, warm-up included, a few thousand executions at a time, with its network's number."""
    spans = {span.network: (pool.number, span) for pool in pools_of(streams, Query(warmup=0)) for span in pool.spans}
    for number, span in (spans[network] for stream in streams for network in stream.networks):
        step = max(_SLICE_ROWS // max(len(span.network.layers), 1), 1)
        for first in range(0, len(span), step):
            part = Span(span.stream, span.network, first, min(first + step, len(span)))
            part.edges = span.edges
            yield number, part


def layer_texts(span: Span) -> dict[str, list[str]]:
    """Indexed by an execution's `layer` plus one, so that unattributed is first."""
    layers = span.network.layers
    return {
        "layer": [UNATTRIBUTED, *(layer.name for layer in layers)],
        "op": [OTHER, *(operator(layer.name) for layer in layers)],
        "backend": [UNKNOWN_BACKEND, *(layer.backend or UNKNOWN_BACKEND for layer in layers)],
    }


def inference_numbers(span: Span) -> NDArray[np.int64]:
    return np.arange(span.first, span.last) + span.network.inferences.dropped + 1


def _of_stream(stream: Stream, rows: int) -> Slice:
    return {
        "stream": np.full(rows, stream.id),
        "run": np.full(rows, stream.info.run),
        "pid": np.full(rows, stream.pid or 0),
    }


def execution_slices(streams: Sequence[Stream]) -> Iterator[Slice]:
    for number, span in spans_in_slices(streams):
        layers = span.executions("layer")
        yield {
            **_of_stream(span.stream, len(layers)),
            "network": np.full(len(layers), number),
            "inference": np.repeat(inference_numbers(span), span.inferences("executions")),
            "layer_index": layers,
            **{name: Coded(layers + 1, texts) for name, texts in layer_texts(span).items()},
            "thread": span.executions("thread"),
            "start_ns": span.executions("start"),
            "duration_ns": span.executions("duration"),
        }


def sample_slices(streams: Sequence[Stream]) -> Iterator[Slice]:
    for stream in streams:
        counters, samples = list(stream.counters), stream.counters.samples
        uids = np.array([counter.uid for counter in counters])
        cores = np.array([-1 if counter.core is None else counter.core for counter in counters])
        multipliers = np.array([counter.multiplier for counter in counters])
        for first in range(0, len(samples), _SLICE_ROWS):
            rows = slice(first, first + _SLICE_ROWS)
            codes = np.searchsorted(uids, samples["uid"][rows]).astype(np.int32)
            yield {
                **_of_stream(stream, len(codes)),
                "category": Coded(codes, [counter.category for counter in counters]),
                "counter": Coded(codes, [counter.name for counter in counters]),
                "core": cores[codes],
                "units": Coded(codes, [counter.units or "" for counter in counters]),
                "time_ns": samples["time"][rows],
                "value": samples["value"][rows] * multipliers[codes],
            }


def joined(slices: Iterable[Slice], dtypes: dict[str, Any]) -> dict[str, NDArray[Any]]:
    parts = {name: [np.empty(0, object if dtype is str else dtype)] for name, dtype in dtypes.items()}
    for each in slices:
        for name, values in each.items():
            parts[name].append(values.expanded() if isinstance(values, Coded) else values.astype(dtypes[name]))
    return {name: np.concatenate(parts.pop(name)) for name in dtypes}


class OwnEvent(NamedTuple):
    """A stretch or, with no duration, a moment in the life of a backend's own entity."""

    name: str
    start: int
    duration: int | None


def own_events(stream: Stream) -> list[OwnEvent]:
    entities, labels = stream.timeline.structure.entities, stream.timeline.labels
    events, found = entities.events, []
    begun: dict[int, OwnEvent] = {}
    for guid, kind, time in zip(*(events[name].tolist() for name in ("entity", "event_class", "time")), strict=True):
        entity = entities.declared.get(guid)
        name, kind = (entity and (entity.name or entity.type)) or f"entity {guid}", labels.class_name(kind)
        if kind == START and guid not in begun:
            begun[guid] = OwnEvent(name, time, None)
        elif kind == END and guid in begun and time >= begun[guid].start:
            found.append(begun[guid]._replace(duration=time - begun.pop(guid).start))
        else:
            found.append(OwnEvent(f"{name}: {kind}", time, None))
    return sorted((event for event in (*found, *begun.values()) if event.start >= 0), key=lambda event: event.start)
