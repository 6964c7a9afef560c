"""Filling the model from Arm NN's packets. Live and offline reading share this."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from gatord_py import wire
from gatord_py.declared import Directory, JobSelection, Metadata, Selection, plain
from gatord_py.errors import ProtocolError
from gatord_py.model import Machine, Model, Stream, StreamInfo
from gatord_py.model.network import UNATTRIBUTED_SLOT
from gatord_py.sources.armnn.counters import CounterReader
from gatord_py.sources.armnn.guid_sequence import GuidSequence
from gatord_py.sources.armnn.inferences.stages import Stages, is_pipeline
from gatord_py.sources.armnn.inferences.steady_state import SteadyState
from gatord_py.sources.armnn.inferences.unfinished import unfinished_inferences
from gatord_py.sources.armnn.loss import assess_loss
from gatord_py.sources.armnn.processes import Processes, Read
from gatord_py.sources.armnn.timeline import Timeline
from gatord_py.sources.armnn.wrapping_clock import WrappingClock
from gatord_py.wire.legacy import is_old
from gatord_py.wire.well_known import INFERENCES_RUN


class ArmnnSource:
    """Opens a reader for each stream of a model."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.processes = Processes["StreamReader"]()

    def open(self, info: StreamInfo, read: Read | None = None, machine: Machine | None = None) -> "StreamReader":
        """With `read`, a stored stream can be looked into ahead of its decoding."""
        return StreamReader(self, self.model.open_stream(info, machine), read)

    def forget_departed(self) -> None:
        """Let go of the working state of streams that the model no longer holds."""
        if self.model.streams_opened == len(self.model.streams):
            return
        for reader in self.processes.keep_only(set(self.model.streams)):
            reader.timeline.sequence.members.remove(reader.timeline.progress)
            reader.stream.process.streams.remove(reader.stream.id)


class _AnotherStreamError(ProtocolError):
    """Streams were joined end to end, as `cat` does."""


class StreamReader:
    """Reads one stream. Inferences and samples reach `stream` at once; loss and entities do at `publish`."""

    def __init__(self, source: ArmnnSource, stream: Stream, read: Read | None) -> None:
        self.stream = stream
        self.decoder = wire.Decoder()
        self._clock = WrappingClock(stream)
        # Replaced when the metadata, which comes first, says which process this is.
        self.timeline = Timeline(stream, GuidSequence(), self._clock, source.model.retention)
        self._steady = SteadyState(self.timeline)
        self.next_stream_at: int | None = None  # where `feed` met the start of another stream, and stopped
        self._source = source
        self._read = read
        self._repeated_metadata_at: int | None = None
        self._counters = CounterReader(stream.counters, self._clock)
        self._stages = Stages(stream)
        self._same_process = [self]

    @property
    def mid_inference(self) -> bool:
        """Whether the client has begun an inference whose end has not arrived."""
        return self._steady.mid_inference

    @property
    def newest_guid(self) -> int:
        """How far the stream has got in the order of things that its process did."""
        return self.timeline.progress.newest

    @property
    def longest_inference_ns(self) -> int:
        return self.timeline.tracker.longest_inference

    def feed(self, chunk: bytes) -> None:
        """Decode the next bytes of the stream. After a fault they are only counted."""
        if self.next_stream_at is not None:
            return
        self.stream.bytes += len(chunk)
        if self.stream.error:
            return
        with self.faults():
            try:
                for packet in self.decoder.feed(chunk):
                    self.apply(packet)
            except _AnotherStreamError as found:
                self.next_stream_at = self.stream.bytes = found.offset or 0

    def apply(self, packet: wire.ClientPacket) -> None:
        METHODS[type(packet)](self, packet)

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Around the decoding of some bytes: keeps a fault as the stream's one error."""
        try:
            yield
        except ProtocolError as error:
            if error.offset is None:
                error = ProtocolError(error.cause, self.decoder.offset)
            self.stream.error = self.stream.error or str(error)

    def publish(self) -> None:
        """Bring up to date the parts of the stream that are conclusions from all that has arrived."""
        stream, timeline = self.stream, self.timeline
        structure, labels = timeline.structure, timeline.labels
        stream.entities = structure.entities.own()
        stream.entity_events.class_names = {guid: labels.class_name(guid) for guid in labels.classes}
        if stream.staged:
            self._stages.lengthen()
        if not stream.closed:
            self._note_progress()
        stream.stray_executions = timeline.tracker.stray_executions
        stream.joined_late, stream.kernels_declined = timeline.notices.joined_late, timeline.notices.kernels_declined
        stream.timeline_activations = timeline.activations
        stream.partly_described = structure.resent and any(
            not each.whole and each.network.exact(UNATTRIBUTED_SLOT)[1] for each in structure.descriptions.values()
        )
        timed = stream.inference_count + timeline.tracker.incomplete + timeline.notices.dropped_inferences
        stream.untimed_inferences = max(int(stream.counters.total(INFERENCES_RUN)) - timed, 0)
        stream.loss = assess_loss(stream, timeline, self._counters, self.decoder.sequence_gaps)

    def _note_progress(self) -> None:
        """A ring holds a part of an inference only if that is stuck, or its process has ended. A socket often does."""
        stream, timeline = self.stream, self.timeline
        stream.process_ended, stream.exit_status = timeline.notices.process_ended, timeline.notices.exit_status
        stream.unfinished = []
        if stream.metadata and stream.metadata.from_ring and self.mid_inference and not stream.error:
            self._steady.forget()
            nodes = timeline.notices.running_nodes
            stream.unfinished = unfinished_inferences(timeline.tracker.waiting, nodes, timeline.structure)

    def close(self) -> None:
        """The stream has ended."""
        if not self.stream.error and self.next_stream_at is None:
            with self.faults():
                self.decoder.close()
        with self.faults():
            self._steady.forget()
            self._note_progress()
            self.timeline.close()
        self._source.model.close_stream(self.stream)
        # A process's streams share one GUID sequence, so this one's end settles the others' gaps too.
        for reader in self._same_process:
            reader.publish()
        self._source.forget_departed()

    def add_metadata(self, packet: wire.StreamMetadata) -> None:
        stream = self.stream
        if stream.metadata is not None:
            self._repeat_metadata(packet)
            return
        stream.metadata, stream.info.pid = plain(Metadata, packet), packet.pid
        stream.staged = is_pipeline(stream)
        self._same_process = self._source.processes.join(self, stream, self._read)
        if (first := self._same_process[0]) is not self:
            stream.process = first.stream.process
            stream.process.streams.append(stream.id)
            self.timeline = Timeline(stream, first.timeline.sequence, self._clock, self._source.model.retention)
            self._steady = SteadyState(self.timeline)
        if packet.from_ring:
            self.timeline.sequence.take_as_whole()

    def _repeat_metadata(self, packet: wire.StreamMetadata) -> None:
        """A client repeats its metadata until it is acknowledged. Only another client changes it."""
        self._repeated_metadata_at = self.decoder.offset
        if plain(Metadata, packet) != self.stream.metadata:
            self._check_same_stream()
        elif is_old(packet) or not self.stream.inference_count:
            self._repeated_metadata_at = None

    def _check_same_stream(self) -> None:
        """Metadata and then a directory, when inferences have run already, are a new client's opening."""
        if self._repeated_metadata_at is not None:
            raise _AnotherStreamError("another client's stream begins inside this one", self._repeated_metadata_at)

    def add_counter_directory(self, packet: wire.CounterDirectory) -> None:
        self._check_same_stream()
        self._counters.declare(plain(Directory, packet))

    def add_periodic_selection(self, packet: wire.PeriodicSelection) -> None:
        self.stream.counters.selection = plain(Selection, packet)

    def add_per_job_selection(self, packet: wire.PerJobSelection) -> None:
        self.stream.per_job_selection = plain(JobSelection, packet)

    def add_periodic_captures(self, packet: wire.PeriodicCaptures) -> None:
        self._counters.add(packet, self.timeline.latest_time)

    def add_job_capture(self, packet: wire.JobCapture) -> None:
        self._counters.add_job(packet)

    def add_timeline_directory(self, _: wire.TimelineDirectory) -> None:
        self._check_same_stream()
        self._steady.forget()
        self.timeline.announce()

    def add_timeline_messages(self, packet: wire.TimelineMessages) -> None:
        self._repeated_metadata_at = None
        self._steady.add(packet)

    def add_repeated_messages(self, packet: wire.RepeatedMessages) -> None:
        self._repeated_metadata_at = None
        self._steady.add_repeated(packet)

    def add_measurements(self, packet: wire.Measurements) -> None:
        self.timeline.tracker.measurements.add(packet)

    def add_unknown(self, packet: wire.UnknownPacket) -> None:
        self.stream.unknown_packets[packet.family, packet.id] += packet.count


METHODS: dict[type, Callable[[StreamReader, Any], None]] = {
    wire.StreamMetadata: StreamReader.add_metadata,
    wire.CounterDirectory: StreamReader.add_counter_directory,
    wire.PeriodicSelection: StreamReader.add_periodic_selection,
    wire.PerJobSelection: StreamReader.add_per_job_selection,
    wire.PeriodicCaptures: StreamReader.add_periodic_captures,
    wire.JobCapture: StreamReader.add_job_capture,
    wire.TimelineDirectory: StreamReader.add_timeline_directory,
    wire.TimelineMessages: StreamReader.add_timeline_messages,
    wire.RepeatedMessages: StreamReader.add_repeated_messages,
    wire.Measurements: StreamReader.add_measurements,
    wire.UnknownPacket: StreamReader.add_unknown,
}
