"""Networks and finished inferences as timeline messages."""

import os
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from gatord_py.device.spans import Inference, Network, Span
from gatord_py.device.timeline import CODEC, PACKET_BYTES, Timeline, class_guid, packets_of, static_guid
from gatord_py.wire import LinkKind
from gatord_py.wire.fields import Records
from gatord_py.wire.pipeline_names import OUTER_STAGE
from gatord_py.wire.well_known import END, START

GUIDS_PER_INFERENCE, GUIDS_PER_SPAN = 7, 8
_BEGIN_GUIDS, _EXTENT_GUIDS = 5, 4

Message = tuple[str, dict[str, Any]]  # a kind, and a value or a column for each field


def describe(network: Network, timeline: Timeline) -> None:
    """Send what the server has not been told. Unlike Arm NN's, a resend links each workload to its own layer."""
    if network.described is None:
        network.guid = timeline.entity(_known(network.guid), type="network")
        timeline.attribute(network.guid, "processId", str(os.getpid()))
    layers = network.layers[network.described or 0 :]
    for layer in layers:
        layer.extent = -1
        layer.guid = timeline.entity(_known(layer.guid), name=layer.name, type="layer")
        timeline.relate(network.guid, "child", layer.guid)
        for source in layer.inputs:
            timeline.relate(source.guid, "connection", layer.guid)
        layer.workload = timeline.entity(_known(layer.workload), type="workload")
        timeline.attribute(layer.workload, "backendId", layer.backend)
        timeline.relate(layer.guid, "child", layer.workload)
    network.described = (network.described or 0) + len(layers)


def _known(guid: int) -> int | None:
    return guid if guid >= 0 else None


def _link(kind: LinkKind, guid: Any, head: Any, tail: Any, attribute: int) -> Message:
    return "relationship", {"kind": kind, "guid": guid, "head": head, "tail": tail, "attribute": attribute}


def _typed(guid: Any, type_name: str) -> list[Message]:
    return [
        ("entity", {"guid": guid}),
        _link(LinkKind.LABEL, guid + 1, guid, static_guid(type_name), static_guid("type")),
    ]


def _retention(guid: Any, head: Any, role: str, tail: Any) -> Message:
    return _link(LinkKind.RETENTION, guid, head, tail, static_guid(role))


def _mark(guid: Any, entity: Any, name: str, time: Any, thread: Any) -> list[Message]:
    event = "event", {"time": time, "thread": thread, "guid": guid}
    return [event, _link(LinkKind.EXECUTION, guid + 1, entity, guid, class_guid(name))]


def _rows(count: int, messages: list[Message]) -> Records:
    """For each row of the columns, these messages one after another."""
    records = np.empty(count, [(str(index), CODEC.by_kind[kind].dtype) for index, (kind, _) in enumerate(messages)])
    for index, (kind, fields) in enumerate(messages):
        for name, value in {"id": CODEC.by_kind[kind].id, **fields}.items():
            records[str(index)][name] = value
    return records.view(f"V{records.itemsize}")


def encode(inferences: Sequence[Inference], timeline: Timeline) -> bytes:
    """Whole packets. Each inference takes an unbroken run of GUIDs."""
    by_start = [span for each in inferences for span in sorted(each.spans, key=itemgetter(1))]
    # These go first, so that a server knows a stage's full length by the time that it stores the inference.
    extents = _extents([span for span in by_start if span[3]], timeline)

    facts = [(each.network.guid, each.start, each.end, each.thread, len(each.spans)) for each in inferences]
    networks, starts, ends, threads, counts = np.array(facts, np.int64).T
    counts = counts.astype(np.intp)  # all that a 32-bit NumPy will repeat by
    widths = GUIDS_PER_INFERENCE + GUIDS_PER_SPAN * counts.astype(np.int64)
    guids = timeline.new_guid(int(widths.sum())) + np.cumsum(widths) - widths
    begins = [*_typed(guids, "inference"), _retention(guids + 2, networks, "execution_of", guids)]
    begins += _mark(guids + 3, guids, START, starts, threads)
    finishes = _mark(guids + widths - 2, guids, END, ends, threads)

    workloads = np.array([span[0].workload for span in by_start], np.int64)
    span_starts, span_ends, inner, span_threads = (
        np.fromiter(map(itemgetter(place), by_start), np.int64, len(by_start)) for place in range(1, 5)
    )
    parents, earlier = np.repeat(guids, counts), np.cumsum(counts) - counts
    own = parents + _BEGIN_GUIDS + GUIDS_PER_SPAN * (np.arange(len(parents)) - np.repeat(earlier, counts))
    spans = _rows(
        len(own),
        [
            *_typed(own, "workload_execution"),
            _retention(own + 2, parents, "child", own),
            _retention(own + 3, workloads, "execution_of", own),
            *_mark(own + 4, own, START, span_starts, span_threads),
            *_mark(own + 6, own, END, span_ends - inner, span_threads),
        ],
    )

    def in_order() -> Iterator[bytes]:
        yield from extents
        columns = _rows(len(guids), begins), earlier, earlier + counts, _rows(len(guids), finishes)
        in_a_packet = PACKET_BYTES // spans.itemsize
        for begin, first, stop, finish in zip(*(each.tolist() for each in columns), strict=True):
            yield begin
            for at in range(first, stop, in_a_packet):
                yield spans[at : min(at + in_a_packet, stop)].tobytes()
            yield finish

    return b"".join(packets_of(in_order()))


def _extents(outer_spans: list[Span], timeline: Timeline) -> list[bytes]:
    """The true start and end of each layer that held others."""
    if not outer_spans:
        return []
    for layer, *_ in outer_spans:
        if layer.extent < 0:
            layer.extent = timeline.entity(name=layer.name, type=OUTER_STAGE)
    timeline.flush()
    flat = [(layer.extent, start, end, thread) for layer, start, end, _, thread in outer_spans]
    entities, starts, ends, threads = np.array(flat, np.int64).T
    guids = timeline.new_guid(_EXTENT_GUIDS * len(flat)) + _EXTENT_GUIDS * np.arange(len(flat), dtype=np.int64)
    marks = [*_mark(guids, entities, START, starts, threads), *_mark(guids + 2, entities, END, ends, threads)]
    rows: list[bytes] = _rows(len(flat), marks).tolist()
    return rows
