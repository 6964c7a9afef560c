"""Perfetto's native protobuf trace.

Serialised messages merge when they are joined. So the library serialises each distinct event once,
and a packet is that event followed by its timestamp, which NumPy encodes for a whole slice.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import (
    BUILTIN_CLOCK_BOOTTIME,
    BUILTIN_CLOCK_REALTIME,
    Trace,
    TracePacket,
    TrackEvent,
)

from gatord_py.capture.format.raw_stream import Progress
from gatord_py.model import Stream
from gatord_py.model.tables import Ints, distinct
from gatord_py.views.export.application import application_slices
from gatord_py.views.export.axis import Axis
from gatord_py.views.export.slices import INSTANT, Kind, Slices, all_slices
from gatord_py.views.export.tracks import CounterTrack, Ids, Track, counter_tracks, process_name

_SEQUENCE = 1
# The longest time that there is takes nine bytes, and a varint may be padded to that.
_WIDEST_TIME = (1 << 63) - 1
_TIME_TAG, _TIME_BYTES = TracePacket(timestamp=0).SerializeToString()[:-1], 9
_STAMP = TracePacket(timestamp=_WIDEST_TIME).SerializeToString()
_SAMPLES_AT_ONCE = 8192


def write(path: Path, streams: Sequence[Stream], progress: Progress) -> None:
    axis, writer = Axis(streams), _Writer()
    with path.open("wb") as out:
        if axis.is_unix:
            clocks = [
                {"clock_id": BUILTIN_CLOCK_BOOTTIME},
                {"clock_id": BUILTIN_CLOCK_REALTIME, "timestamp": axis.origin},
            ]
            out.write(_packet(clock_snapshot={"clocks": clocks}))
        for stream in streams:
            writer.process(stream)
            for thread in stream.process.host.threads:
                writer.track(stream, Track(thread))
            progress(len(stream.counters.samples))
        out.write(writer.new_tracks())
        for counter in counter_tracks(streams, axis):
            out.writelines(writer.counter(counter))
        for slices in chain(all_slices(streams, axis), application_slices(streams, axis)):
            out.write(writer.slices(slices))
            progress(slices.executions)


def _packet(**fields: Any) -> bytes:
    return bytes(Trace(packet=[TracePacket(trusted_packet_sequence_id=_SEQUENCE, **fields)]).SerializeToString())


def _template(**event: Any) -> bytes:
    """A whole packet but for the bytes of its time, which go last."""
    body = TracePacket(trusted_packet_sequence_id=_SEQUENCE, track_event=event).SerializeToString()
    framed = _packet(track_event=event, timestamp=_WIDEST_TIME)
    return bytes(framed[: -len(body) - len(_STAMP)] + body + _TIME_TAG)


def _stamped(templates: NDArray[np.object_], times: Ints) -> bytes:
    digits = (times[:, None] >> 7 * np.arange(_TIME_BYTES) & 0x7F).astype(np.uint8)
    digits[:, :-1] |= 0x80
    parts: list[bytes] = [b""] * (2 * len(times))
    parts[::2], parts[1::2] = templates.tolist(), digits.view(f"V{_TIME_BYTES}").ravel().tolist()
    return b"".join(parts)


def _opening(kind: Kind, track: int, instant: bool) -> bytes:
    return _template(
        type=TrackEvent.TYPE_INSTANT if instant else TrackEvent.TYPE_SLICE_BEGIN,
        track_uuid=track,
        name=kind.name,
        categories=[kind.category],
        debug_annotations=[
            {"name": name, "int_value" if isinstance(value, int) else "string_value": value}
            for name, value in kind.arguments.items()
        ],
    )


class _Writer:
    def __init__(self) -> None:
        self._ids = Ids()
        self._uuids: dict[object, int] = {}
        self._descriptors: list[bytes] = []
        self._kinds: list[Kind] = []
        self._openings: dict[tuple[int, int, bool], bytes] = {}  # of those kinds

    def new_tracks(self) -> bytes:
        descriptors, self._descriptors = self._descriptors, []
        return b"".join(descriptors)

    def _uuid(self, key: object, **descriptor: Any) -> int:
        if key not in self._uuids:
            self._uuids[key] = len(self._uuids) + 1
            self._descriptors.append(_packet(track_descriptor={"uuid": self._uuids[key], **descriptor}))
        return self._uuids[key]

    def process(self, stream: Stream | None) -> int:
        pid = self._ids.process(stream)
        return self._uuid(("process", pid), process={"pid": pid, "process_name": process_name(stream)})

    def track(self, stream: Stream, track: Track) -> int:
        pid, tid = self._ids.process(stream), self._ids.thread(stream, track)
        thread = {"pid": pid, "tid": tid, "thread_name": stream.process.host.threads.get(track.thread)}
        what = {"name": track.name} if track.name else {"thread": thread}
        return self._uuid(("thread", tid), parent_uuid=self.process(stream), **what)

    def counter(self, counter: CounterTrack) -> Iterator[bytes]:
        parent = self.process(counter.stream)
        track = self._uuid(object(), parent_uuid=parent, name=counter.name, counter={"unit_name": counter.unit})
        yield self.new_tracks()
        for first in range(0, len(counter.times), _SAMPLES_AT_ONCE):
            rows = slice(first, first + _SAMPLES_AT_ONCE)
            levels, places = np.unique(counter.values[rows], return_inverse=True)
            templates = [
                _template(type=TrackEvent.TYPE_COUNTER, track_uuid=track, double_counter_value=each)
                for each in levels.tolist()
            ]
            yield _stamped(np.array(templates, object)[places], counter.times[rows])

    def slices(self, slices: Slices) -> bytes:
        tracks = [self.track(slices.stream, track) for track in slices.tracks]
        closings = np.array([_template(type=TrackEvent.TYPE_SLICE_END, track_uuid=each) for each in tracks], object)
        # Written in nesting order, which is how Perfetto breaks ties between equal times.
        rows, instant = np.arange(len(slices.start)), slices.duration == INSTANT
        ended_before = np.cumsum(np.bincount(rows + slices.holds.astype(np.intp) + 1, minlength=len(rows) + 1))[:-1]
        begin_at = rows + ended_before
        end_at = begin_at + 2 * slices.holds + 1
        events, times = np.empty(2 * len(rows), object), np.empty(2 * len(rows), np.int64)
        events[begin_at], times[begin_at] = self._begins(slices, tracks), slices.start
        events[end_at], times[end_at] = closings[slices.track], slices.start + slices.duration
        if instant.any():
            events, times = (np.delete(each, end_at[instant].astype(np.intp)) for each in (events, times))
        return self.new_tracks() + _stamped(events, times)

    def _begins(self, slices: Slices, tracks: list[int]) -> NDArray[np.object_]:
        if self._kinds is not slices.kinds:
            self._kinds, self._openings = slices.kinds, {}
        codes = (slices.kind * len(tracks) + slices.track) * 2 + (slices.duration == INSTANT)
        used, templates = distinct(codes), []
        for code in used.tolist():
            kind, place = divmod(code // 2, len(tracks))
            if (key := (kind, tracks[place], bool(code % 2))) not in self._openings:
                self._openings[key] = _opening(slices.kinds[kind], *key[1:])
            templates.append(self._openings[key])
        begins: NDArray[np.object_] = np.array(templates, object)[np.searchsorted(used, codes)]
        return begins
