"""One client connection. It has a method for each kind of packet, which live and offline reading share."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from gatord_py.model.counters import Counters
from gatord_py.model.entities import Entity
from gatord_py.model.loss import Loss, assess
from gatord_py.model.network import Network
from gatord_py.model.process import Process
from gatord_py.model.retention import Retention
from gatord_py.model.timeline import MessageCounts, Timeline
from gatord_py.text import plural
from gatord_py.wire import (
    ClientPacket,
    CounterDirectory,
    JobCapture,
    PeriodicCaptures,
    PeriodicSelection,
    PerJobSelection,
    StreamMetadata,
    TimelineDirectory,
    TimelineMessages,
    UnknownPacket,
)


@dataclass
class StreamInfo:
    """What is known of a stream from outside its bytes."""

    peer: str = "file"
    run: int = 1
    pid: int | None = None
    file: str | None = None
    started: float | None = None  # Unix time
    ended: float | None = None
    commands: list[dict[str, Any]] | None = None  # sent to it; None if not known
    short: str | None = None  # why the recording lacks bytes that the client sent


@dataclass(eq=False, repr=False)
class Stream:
    id: int
    info: StreamInfo
    retention: Retention
    find_process: Callable[["Stream"], Process]
    metadata: StreamMetadata | None = None
    counters: Counters = field(default_factory=Counters)
    per_job_selection: PerJobSelection | None = None
    timeline_directory: TimelineDirectory | None = None
    unknown_packets: Counter[tuple[int, int]] = field(default_factory=Counter)  # by (family, id)
    bytes: int = 0
    sequence_gaps: int = 0
    error: str | None = None  # why decoding stopped early
    closed: bool = False

    def __repr__(self) -> str:
        return f"<Stream {self.id}: pid {self.pid}, {plural(self.inference_count, 'inference')}>"

    def __post_init__(self) -> None:
        # Replaced when the metadata, which comes first, says which process this is.
        self.timeline = Timeline(Process(), self.retention)

    @property
    def pid(self) -> int | None:
        return self.metadata.pid if self.metadata else self.info.pid

    @property
    def networks(self) -> list[Network]:
        """In load order."""
        return [each.network for each in self.timeline.structure.descriptions.values()]

    @property
    def entities(self) -> list[Entity]:
        """Those of a backend's own making. Their events are in `timeline.structure.entities.events`."""
        return self.timeline.structure.entities.own()

    @property
    def messages(self) -> MessageCounts:
        return self.timeline.counts

    @property
    def inference_count(self) -> int:
        retired = self.timeline.structure.retired_inferences
        return retired + sum(network.inference_count for network in self.networks)

    @property
    def untimed_inferences(self) -> int:
        """How many more inferences Arm NN's counter has than the timeline."""
        timed = self.inference_count + self.timeline.judge.incomplete
        return max(int(self.counters.total("Inferences run")) - timed, 0)

    @property
    def loss(self) -> Loss:
        known = [self.info.short] if self.info.short else []
        if self.sequence_gaps:
            known.append(f"{plural(self.sequence_gaps, 'numbered packet')} never arrived")
        timeline, commands = self.timeline, self.info.commands
        # Switching the timeline off leaves no trace in the stream, so only the server can rule it out.
        switched_off = any(each["command"] == "deactivate_timeline" for each in commands or ())
        left_on = self.closed and not switched_off
        always_on = left_on and commands is not None and timeline.activations == 1
        always_on = always_on and not timeline.structure.resent and bool(self.networks)
        uncounted = self.untimed_inferences if always_on else 0
        return assess(timeline, uncounted, known, left_on and timeline.judge.mid_inference)

    def apply(self, packet: ClientPacket) -> None:
        METHODS[type(packet)](self, packet)

    def add_metadata(self, packet: StreamMetadata) -> None:
        if self.metadata is None:
            self.metadata, self.info.pid = packet, packet.pid
            self.timeline = Timeline(self.find_process(self), self.retention)

    def add_counter_directory(self, packet: CounterDirectory) -> None:
        self.counters.declare(packet)

    def add_periodic_selection(self, packet: PeriodicSelection) -> None:
        self.counters.selection = packet

    def add_per_job_selection(self, packet: PerJobSelection) -> None:
        self.per_job_selection = packet

    def add_periodic_captures(self, packet: PeriodicCaptures) -> None:
        self.counters.add(packet, self.timeline.latest_time)

    def add_job_capture(self, packet: JobCapture) -> None:
        self.counters.add_job(packet)

    def add_timeline_directory(self, packet: TimelineDirectory) -> None:
        self.timeline_directory = packet
        self.timeline.announce()

    def add_timeline_messages(self, packet: TimelineMessages) -> None:
        self.timeline.add(packet)

    def add_unknown(self, packet: UnknownPacket) -> None:
        self.unknown_packets[packet.family, packet.id] += packet.count


METHODS: dict[type, Callable[[Stream, Any], None]] = {
    StreamMetadata: Stream.add_metadata,
    CounterDirectory: Stream.add_counter_directory,
    PeriodicSelection: Stream.add_periodic_selection,
    PerJobSelection: Stream.add_per_job_selection,
    PeriodicCaptures: Stream.add_periodic_captures,
    JobCapture: Stream.add_job_capture,
    TimelineDirectory: Stream.add_timeline_directory,
    TimelineMessages: Stream.add_timeline_messages,
    UnknownPacket: Stream.add_unknown,
}
