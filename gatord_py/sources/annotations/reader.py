"""Filling the model from one process's annotations. Live and offline reading share this."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gatord_py import limits
from gatord_py.declared import Metadata
from gatord_py.model import Machine, Model, StreamInfo
from gatord_py.model.spans import AnnotationCounts, SpanKind, SpanName
from gatord_py.model.tables import NONE, Ints
from gatord_py.sources.annotations.names import CounterNames, Tracks, distinct_rows
from gatord_py.sources.annotations.pairing import Pairing
from gatord_py.wire.annotations import decoder
from gatord_py.wire.annotations.schemas import Kind
from gatord_py.wire.annotations.splitter import Opening

SOFTWARE = "annotations"
UNNAMED = "(unnamed)"
_LATEST_TIME = 1 << 60  # 36 years after boot; a later one could not be put on Unix time


class AnnotationReader:
    """What reads a capture uses it as it uses Arm NN's reader."""

    next_stream_at = None
    newest_guid = 0

    def __init__(self, model: Model, info: StreamInfo, machine: Machine | None = None) -> None:
        self.stream = model.open_stream(info, machine)
        self.decoder = decoder.AnnotationDecoder()
        self._model = model
        self._counts = self.stream.annotations = AnnotationCounts()
        self._tracks, self._counters = Tracks(), CounterNames(self.stream.counters)
        self._channels, self._jobs = Pairing(on_channels=True), Pairing(on_channels=False)

    def feed(self, chunk: bytes) -> None:
        self.stream.bytes += len(chunk)
        for packet in self.decoder.feed(chunk):
            METHODS[type(packet)](self, packet)

    def publish(self) -> None:
        """All that has arrived is in the model already."""

    def close(self) -> None:
        self._counts.unfinished = self._channels.unfinished + self._jobs.unfinished
        self._model.close_stream(self.stream)

    def add_opening(self, packet: Opening) -> None:
        self.stream.metadata, self.stream.info.pid = Metadata(packet.pid, software=SOFTWARE), packet.pid

    def add_definition(self, packet: decoder.Definition) -> None:
        if packet.kind is Kind.COUNTER:
            self._counters.define(packet.fields)
        else:
            self._tracks.define(packet)

    def add_channel_texts(self, packet: decoder.ChannelTexts) -> None:
        threads, channels = packet["thread"], packet["channel"]
        names = self._names(packet, "annotation", self._tracks.of_channel, threads, channels, if_empty=None)
        self._add(**self._channels.add(threads, channels, packet["time"], names, threads))

    def add_markers(self, packet: decoder.Markers) -> None:
        names = self._names(packet, "marker", str)
        self._add(start=packet["time"], duration=np.zeros_like(names), name=names, thread=packet["thread"])

    def add_jobs(self, packet: decoder.Jobs) -> None:
        names = self._job_names(packet)
        self._add(start=packet["time"], duration=packet["duration"], name=names, thread=packet["thread"])

    def add_job_events(self, packet: decoder.JobStarts | decoder.JobStops) -> None:
        times = packet["time"]
        names = self._job_names(packet) if isinstance(packet, decoder.JobStarts) else np.full_like(times, NONE)
        self._add(**self._jobs.add(packet["view"], packet["job"], times, names, packet["thread"]))

    def add_counter_values(self, packet: decoder.CounterValues) -> None:
        uids, times = self._counters.uids(packet["id"], packet["core"]), packet["time"]
        rows = np.flatnonzero((uids != NONE) & (times >= 0) & (times < _LATEST_TIME))
        rows = rows[np.argsort(times[rows], kind="stable")]
        self._counts.unreadable += len(times) - len(rows)
        self.stream.counters.add_samples(times[rows], uids[rows], packet["value"][rows])

    def add_skipped(self, packet: decoder.Skipped) -> None:
        images = int((packet["kind"] == Kind.IMAGE).sum())
        self._counts.images += images
        self._counts.unreadable += len(packet["kind"]) - images

    def add_dropped(self, packet: decoder.Dropped) -> None:
        self._counts.dropped += packet.messages
        self._channels.forget()
        self._jobs.forget()

    def add_unreadable(self, packet: decoder.Unreadable) -> None:
        self._counts.unreadable += packet.messages

    def _job_names(self, packet: decoder.Bulk) -> Ints:
        return self._names(packet, "annotation", self._tracks.of_job, packet["view"], packet["track"])

    def _names(
        self,
        packet: decoder.Bulk,
        kind: SpanKind,
        track_of: Callable[..., str],
        *place: Ints,
        if_empty: str | None = UNNAMED,
    ) -> Ints:
        """Each message's number among the stream's names. `track_of` is given its values of `place`."""
        rows, places = distinct_rows(packet["text"], *place)
        numbers = [
            self.stream.spans.number(SpanName(kind, name, track_of(*own))) if name else NONE
            for text, *own in rows
            for name in [packet.texts[text] or if_empty]
        ]
        names: Ints = np.array(numbers, np.int64)[places]
        return names

    def _add(self, **columns: Ints) -> None:
        starts, durations = columns["start"], columns["duration"]
        possible = (starts >= 0) & (starts < _LATEST_TIME) & (durations >= 0) & (durations < limits.SPAN_NS)
        self._counts.unreadable += int((~possible).sum())
        self.stream.spans.add(**{name: each[possible] for name, each in columns.items()})


METHODS: dict[type, Callable[[AnnotationReader, Any], None]] = {
    Opening: AnnotationReader.add_opening,
    decoder.Definition: AnnotationReader.add_definition,
    decoder.ChannelTexts: AnnotationReader.add_channel_texts,
    decoder.Markers: AnnotationReader.add_markers,
    decoder.Jobs: AnnotationReader.add_jobs,
    decoder.JobStarts: AnnotationReader.add_job_events,
    decoder.JobStops: AnnotationReader.add_job_events,
    decoder.CounterValues: AnnotationReader.add_counter_values,
    decoder.Skipped: AnnotationReader.add_skipped,
    decoder.Dropped: AnnotationReader.add_dropped,
    decoder.Unreadable: AnnotationReader.add_unreadable,
}
