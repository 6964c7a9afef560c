"""What one client connection, or one file in its place, has reported."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from gatord_py.declared import JobSelection, Metadata
from gatord_py.model.clock import Clock
from gatord_py.model.counters import Counters
from gatord_py.model.ending import Unfinished
from gatord_py.model.entities import Entity, EntityEvents
from gatord_py.model.loss import Loss
from gatord_py.model.network import Network
from gatord_py.model.process import Process
from gatord_py.model.spans import AnnotationCounts, Spans
from gatord_py.text import plural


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
    full_reads: int | None = None  # reads that found the socket full; None if the server could not tell
    rotated: bool = False  # its beginning was dropped on purpose, to make room
    # Only if we started its process: the exit status, or minus the signal that killed it. 0 if we were told to stop it.
    returncode: int | None = None


@dataclass
class MessageCounts:
    labels: int = 0
    entities: int = 0
    event_classes: int = 0
    relationships: int = 0
    events: int = 0


@dataclass(eq=False, repr=False)
class Stream:
    id: int
    info: StreamInfo
    process: Process = field(default_factory=Process)
    metadata: Metadata | None = None
    staged: bool = False  # a pipeline: its layers are stages, each timed without the stages that it held
    clock: Clock = field(default_factory=Clock)
    networks: list[Network] = field(default_factory=list)  # in load order
    retired: list[Network] = field(default_factory=list)  # taken out of `networks`; held until the next trim
    origin: int | None = None  # when its first inference began, on its own clock; set before any is let go
    spans: Spans = field(default_factory=Spans)  # those that belong to no inference
    annotations: AnnotationCounts | None = None  # only of a process's annotations, which have no network
    counters: Counters = field(default_factory=Counters)
    per_job_selection: JobSelection | None = None
    entities: list[Entity] = field(default_factory=list)  # of a backend's own making
    entity_events: EntityEvents = field(default_factory=EntityEvents)
    messages: MessageCounts = field(default_factory=MessageCounts)
    unknown_packets: Counter[tuple[int, int]] = field(default_factory=Counter)  # by (family, id)
    bytes: int = 0
    error: str | None = None  # why decoding stopped early
    closed: bool = False
    # Only the preloaded library can say these.
    joined_late: bool = False  # the library says that its process made inferences before this stream began
    kernels_declined: bool = False  # the library was told not to time them
    unfinished: list[Unfinished] = field(default_factory=list)
    process_ended: bool = False
    exit_status: int | None = None  # None unless the process ended by calling `exit` or one of its kin

    loss: Loss = field(default_factory=Loss)
    untimed_inferences: int = 0  # counted by the client, but absent from its timeline
    timeline_activations: int = 0  # how many times the timeline was switched on
    stray_executions: int = 0  # whole, but outside every inference
    partly_described: bool = False  # some network's workloads could not all be given to layers
    retired_networks: int = 0  # no longer in `networks`, to bound memory
    retired_inferences: int = 0  # of those networks

    def __repr__(self) -> str:
        return f"<Stream {self.id}: pid {self.pid}, {plural(self.inference_count, 'inference')}>"

    @property
    def pid(self) -> int | None:
        return self.metadata.pid if self.metadata else self.info.pid

    @property
    def inference_count(self) -> int:
        return self.retired_inferences + sum(network.own_inference_count for network in self.networks)
