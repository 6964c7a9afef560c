"""Chrome's trace-event JSON."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from gatord_py.analysis.columns import inference_numbers, layer_texts, spans_in_slices
from gatord_py.analysis.pools import Span
from gatord_py.capture.reader import Progress
from gatord_py.model import Stream
from gatord_py.views.export.tracks import Ids, counter_name, in_lanes, process_name, threads_of


def write(path: Path, streams: Sequence[Stream], progress: Progress) -> None:
    ids = Ids()
    with path.open("w", encoding="ascii") as out:
        out.write('{"displayTimeUnit":"ns","traceEvents":[\n{"ph":"M","name":"trace_name","args":{"name":"gatord-py"}}')
        for stream in streams:
            out.writelines(_stream_events(stream, streams, ids))
            progress(len(stream.counters.samples))
        for number, span in spans_in_slices(streams):
            out.writelines(_slices(number, span, ids))
            progress(len(span.executions("layer")))
        out.write("\n]}\n")


def _opening(**fields: object) -> str:
    """An event up to its times, which are added as text."""
    return ",\n" + json.dumps(fields, separators=(",", ":"))[:-1]


def _micros(ns: int) -> str:
    # A float would lose the nanoseconds once the machine has been up for a few months.
    return f"{ns // 1000}.{ns % 1000:03}"


def _stream_events(stream: Stream, streams: Sequence[Stream], ids: Ids) -> Iterator[str]:
    pid = ids.process(stream)
    yield _opening(ph="M", name="process_name", pid=pid, args={"name": process_name(stream)}) + "}"
    for counter, times, values in stream.counters.series():
        opening = _opening(ph="C", name=counter_name(counter, stream, streams), pid=pid)
        for time, value in zip(times.tolist(), values.tolist(), strict=True):
            yield f'{opening},"ts":{_micros(time)},"args":{{"value":{value}}}}}'
    named = set()
    for lane, event in in_lanes(stream):
        place = {"pid": pid, "tid": ids.thread(stream, f"backend {stream.id} {lane}")}
        if lane not in named:
            named.add(lane)
            yield _opening(ph="M", name="thread_name", **place, args={"name": "backend events"}) + "}"
        phase, duration = ("i", "") if event.duration is None else ("X", f',"dur":{_micros(event.duration)}')
        yield (
            _opening(ph=phase, cat="backend", name=event.name, **place) + f',"ts":{_micros(event.start)}{duration}}}'
        )


def _slices(number: int, span: Span, ids: Ids) -> Iterator[str]:
    pid, texts = ids.process(span.stream), layer_texts(span)
    inference = _opening(ph="X", cat="inference", name="inference", pid=pid)
    openings = [
        _opening(ph="X", cat="layer", name=name, pid=pid, args={"backend": backend, "op": op})
        for name, op, backend in zip(*texts.values(), strict=True)
    ]
    columns = (span.inferences(name).tolist() for name in ("start", "duration", "thread"))
    for count, start, duration, thread in zip(inference_numbers(span).tolist(), *columns, strict=True):
        arguments = f'"args":{{"network":{number},"inference":{count}}}'
        tid = ids.thread(span.stream, thread)
        yield f'{inference},"tid":{tid},"ts":{_micros(start)},"dur":{_micros(duration)},{arguments}}}'
    threads, places = threads_of(span.executions("thread"))
    tids = [f',"tid":{ids.thread(span.stream, thread)},"ts":' for thread in threads]
    columns = (span.executions(name).tolist() for name in ("layer", "start", "duration"))
    for place, layer, start, duration in zip(places.tolist(), *columns, strict=True):
        yield f'{openings[layer + 1]}{tids[place]}{_micros(start)},"dur":{_micros(duration)}}}'
