"""Chrome's trace-event JSON."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from gatord_py.capture.format.raw_stream import Progress
from gatord_py.model import Stream
from gatord_py.model.tables import distinct
from gatord_py.views.export.application import application_slices
from gatord_py.views.export.axis import Axis
from gatord_py.views.export.slices import INSTANT, Slices, all_slices
from gatord_py.views.export.tracks import CounterTrack, Ids, Track, counter_tracks, process_name


def write(path: Path, streams: Sequence[Stream], progress: Progress) -> None:
    axis, writer = Axis(streams), _Writer()
    about = (
        {"name": "gatord-py", "origin_unix_seconds": axis.origin // 10**9} if axis.is_unix else {"name": "gatord-py"}
    )
    with path.open("w", encoding="utf-8", errors="replace") as out:
        out.write('{"displayTimeUnit":"ns","traceEvents":[' + _opening(ph="M", name="trace_name", args=about)[1:] + "}")
        for stream in streams:
            out.writelines(writer.introduce(stream))
            out.writelines(writer.name_threads(stream))
            progress(len(stream.counters.samples))
        for counter in counter_tracks(streams, axis):
            out.writelines(writer.counter(counter))
        for slices in chain(all_slices(streams, axis), application_slices(streams, axis)):
            out.writelines(writer.slices(slices))
            progress(slices.executions)
        out.write("\n]}\n")


def _opening(**fields: object) -> str:
    """An event up to its times, which are added as text. Perfetto misreads some escapes, so text stays UTF-8."""
    return ",\n" + json.dumps(fields, separators=(",", ":"), ensure_ascii=False)[:-1]


def _micros(ns: int) -> str:
    # A float would lose the nanoseconds once the machine has been up for a few months.
    return f"{ns // 1000}.{ns % 1000:03}"


class _Writer:
    def __init__(self) -> None:
        self._ids = Ids()
        self._named: set[tuple[int, int]] = set()  # pids and thread ids

    def _name(self, what: str, name: str, pid: int, tid: int = 0) -> Iterator[str]:
        if (pid, tid) not in self._named:
            self._named.add((pid, tid))
            yield (
                _opening(ph="M", name=f"{what}_name", pid=pid, **{"tid": tid} if tid else {}, args={"name": name}) + "}"
            )

    def introduce(self, stream: Stream | None) -> Iterator[str]:
        return self._name("process", process_name(stream), self._ids.process(stream))

    def name_threads(self, stream: Stream) -> Iterator[str]:
        for thread, name in stream.process.host.threads.items():
            yield from self._name("thread", name, self._ids.process(stream), self._ids.thread(stream, Track(thread)))

    def counter(self, track: CounterTrack) -> Iterator[str]:
        yield from self.introduce(track.stream)
        opening = _opening(ph="C", name=track.name, pid=self._ids.process(track.stream))
        for time, value in zip(track.times.tolist(), track.values.tolist(), strict=True):
            yield f'{opening},"ts":{_micros(time)},"args":{{"value":{value}}}}}'

    def slices(self, slices: Slices) -> Iterator[str]:
        pid, tids = self._ids.process(slices.stream), []
        for track in slices.tracks:
            tids.append(f',"tid":{(tid := self._ids.thread(slices.stream, track))},"ts":')
            if track.name:
                yield from self._name("thread", track.name, pid, tid)
        # Each ends inside its arguments, to which an inference adds its number.
        openings = {}
        for index in distinct(slices.kind).tolist():
            kind = slices.kinds[index]
            openings[index] = _opening(cat=kind.category, name=kind.name, pid=pid, args=kind.arguments)[:-1]
        columns = (each.tolist() for each in (slices.kind, slices.track, slices.start, slices.duration, slices.number))
        for index, place, start, duration, number in zip(*columns, strict=True):
            numbered = f',"inference":{number}' if number else ""
            phase = '"ph":"i"' if duration == INSTANT else f'"dur":{_micros(duration)},"ph":"X"'
            yield f"{openings[index]}{numbered}}}{tids[place]}{_micros(start)},{phase}}}"
