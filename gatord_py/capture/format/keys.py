"""The table of stored keys: under which key each field of the model is kept in a capture.

On the left of each row is the stored key, which never changes once it is released. On the right is the model's name for
the same thing, which may. How a value is stored follows from its field's annotation.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gatord_py.declared import Category, CounterRecord, CounterSet, Device, Directory, JobSelection, Metadata, Selection
from gatord_py.model import Counter, Counters, Entity, Layer, Loss, Model, Network, Process, Stream, StreamInfo, series
from gatord_py.model.builtin import BuiltinFacts
from gatord_py.model.clock import Clock
from gatord_py.model.cpu_profile import CpuProfile
from gatord_py.model.ending import Unfinished
from gatord_py.model.entities import EntityEvents
from gatord_py.model.facts import LayerFacts, SourceModel, SourceOperator
from gatord_py.model.machine import Machine
from gatord_py.model.process import HostFacts
from gatord_py.model.series import SeriesKey
from gatord_py.model.spans import AnnotationCounts, SpanName, Spans
from gatord_py.model.stream import MessageCounts
from gatord_py.model.subgraph import Partition, Refusal, Subgraph
from gatord_py.sources.tflite.graph import GraphOperator, ModelGraph


class Columns(NamedTuple):
    """The row of a field that is a table, or a set of series."""

    field: str
    columns: dict[str, str]  # the model's name for each stored column
    absent: Mapping[str, int] = {}  # by stored column, its value in captures that are older than it, if not 0


@dataclass
class KernelsOfFormat2:
    names: list[str] = field(default_factory=list)


@dataclass
class NetworkOfFormat2:
    """The keys that format 2 had in place of spans. They are only read."""

    kernels: KernelsOfFormat2 | None = None


_USAGE_COLUMNS = {
    "cpu": "cpu",
    "voluntary_switches": "voluntary_switches",
    "involuntary_switches": "involuntary_switches",
    "minor_faults": "minor_faults",
    "major_faults": "major_faults",
    "first_core": "first_core",
    "last_core": "last_core",
}
_SERIES_COLUMNS = {"time": "time", "value": "value"}

KEYS: dict[type, dict[str, str | Columns]] = {
    StreamInfo: {
        "peer": "peer",
        "run": "run",
        "pid": "pid",
        "file": "file",
        "started": "started",
        "ended": "ended",
        "commands": "commands",
        "short": "short",
        "full_reads": "full_reads",
        "rotated": "rotated",
        "returncode": "returncode",
    },
    Stream: {
        "id": "id",
        "info": "info",
        "metadata": "metadata",
        "staged": "staged",
        "origin": "origin",
        "spans": "spans",
        "annotations": "annotations",
        "counters": "counters",
        "per_job_selection": "per_job_selection",
        "entity_events": "entity_events",
        "messages": "messages",
        "unknown_packets": "unknown_packets",
        "bytes": "bytes",
        "error": "error",
        "closed": "closed",
        "loss": "loss",
        "untimed_inferences": "untimed_inferences",
        "timeline_activations": "timeline_activations",
        "stray_executions": "stray_executions",
        "partly_described": "partly_described",
        "unfinished": "unfinished",
        "joined_late": "joined_late",
        "kernels_declined": "kernels_declined",
        "process_ended": "process_ended",
        "exit_status": "exit_status",
    },
    Unfinished: {"network": "network", "layer": "layer", "start": "start", "latest": "latest", "node": "node"},
    Metadata: {
        "pid": "pid",
        "info": "info",
        "hardware": "hardware",
        "software": "software",
        "process_name": "process_name",
        "version": "version",
        "max_body": "max_body",
        "packet_versions": "packet_versions",
    },
    MessageCounts: {
        "labels": "labels",
        "entities": "entities",
        "event_classes": "event_classes",
        "relationships": "relationships",
        "events": "events",
    },
    Loss: {
        "detected": "detected",
        "certain": "certain",
        "incomplete_inferences": "incomplete_inferences",
        "missing_inferences": "missing_inferences",
        "evidence": "evidence",
        "kinds": "kinds",
        "dropped_bytes": "dropped_bytes",
        "waited_ns": "waited_ns",
        "waited_in_inferences_ns": "waited_in_inferences_ns",
    },
    Counters: {
        "directory": "directory",
        "by_uid": "by_uid",
        "selection": "selection",
        "samples": Columns("samples", {"time": "time", "uid": "uid", "value": "value"}),
        "job_samples": Columns(
            "job_samples", {"time": "time", "uid": "uid", "value": "value", "object_id": "object_id", "after": "after"}
        ),
    },
    Counter: {
        "uid": "uid",
        "name": "name",
        "category": "category",
        "core": "core",
        "description": "description",
        "units": "units",
        "absolute": "absolute",
        "step": "step",
        "multiplier": "multiplier",
        "device": "device",
        "counter_set": "counter_set",
    },
    Device: {"uid": "uid", "name": "name", "cores": "cores"},
    CounterSet: {"uid": "uid", "name": "name", "count": "count"},
    Directory: {
        "devices": "devices",
        "counter_sets": "counter_sets",
        "categories": "categories",
        "running_totals": "running_totals",
    },
    Category: {"name": "name", "counters": "counters"},
    CounterRecord: {
        "uid": "uid",
        "max_uid": "max_uid",
        "name": "name",
        "description": "description",
        "units": "units",
        "absolute": "absolute",
        "step": "step",
        "multiplier": "multiplier",
        "device": "device",
        "counter_set": "counter_set",
    },
    Selection: {"period_us": "period_us", "uids": "uids"},
    JobSelection: {"object_id": "object_id", "uids": "uids"},
    Entity: {
        "guid": "guid",
        "name": "name",
        "type": "type",
        "parent": "parent",
        "backend": "backend",
        "marks_stage": "marks_stage",
    },
    EntityEvents: {
        "table": Columns(
            "table", {"entity": "entity", "event_class": "event_class", "time": "time", "thread": "thread"}
        ),
        "class_names": "class_names",
    },
    Network: {
        "number": "number",
        "layers": "layers",
        "source_model": "source_model",
        "subgraph": "subgraph",
        "kernels": "builtin",
        "asynchronous": "asynchronous",
        "loaded_at": "loaded_at",
        "earlier_inferences": "earlier_inferences",
        "inferences": Columns(
            "inferences",
            {
                "start": "start",
                "duration": "duration",
                "thread": "thread",
                "executions": "executions",
                "spans": "spans",
                "between": "between",
                "unattributed": "unattributed",
                **_USAGE_COLUMNS,
            },
            absent=dict.fromkeys(_USAGE_COLUMNS, -1),
        ),
        "executions": Columns(
            "executions",
            {"layer": "layer", "start": "start", "duration": "duration", "thread": "thread", "off_core": "off_core"},
        ),
        "spans": "spans",
    },
    Layer: {
        "index": "index",
        "name": "name",
        "backend": "backend",
        "inputs": "inputs",
        "workloads": "workloads",
        "facts": "facts",
        "timed_by_kernels": "timed_by_kernels",
    },
    LayerFacts: {
        "operator_index": "operator_index",
        "source_name": "source_name",
        "input_shapes": "input_shapes",
        "output_shape": "output_shape",
        "kernel": "kernel",
        "stride": "stride",
        "dtype": "dtype",
        "macs": "macs",
        "parameter_bytes": "parameter_bytes",
    },
    SourceModel: {"name": "name", "sha256": "sha256", "left_to_tflite": "left_to_tflite", "partitions": "partitions"},
    SourceOperator: {"kind": "kind", "facts": "facts"},
    Spans: {
        "names": "names",
        "table": Columns(
            "table",
            {"name": "name", "start": "start", "duration": "duration", "thread": "thread", "execution": "execution"},
        ),
    },
    AnnotationCounts: {
        "images": "images",
        "unfinished": "unfinished",
        "unreadable": "unreadable",
        "dropped": "dropped",
        "cut_short": "cut_short",
    },
    SpanName: {"kind": "kind", "text": "text", "track": "track"},
    BuiltinFacts: {"gpu_timers_off": "gpu_timers_off", "overhead_ns": "overhead_ns", "setup_ns": "setup_ns"},
    Process: {"series": Columns("series", _SERIES_COLUMNS), "host": "host", "cpu": "cpu"},
    HostFacts: {
        "name": "name",
        "started": "started",
        "peak_memory": "peak_memory",
        "cores": "cores",
        "capacities": "capacities",
        "threads": "threads",
        "window": "window",
    },
    CpuProfile: {
        "period_ns": "period_ns",
        "incomplete": "incomplete",
        "stacks": "stacks",
        "samples": Columns("samples", {"time": "time", "thread": "thread", "stack": "stack"}),
        "off_core": Columns(
            "off_core", {"time": "time", "thread": "thread", "duration": "duration", "preempted": "preempted"}
        ),
        "counts": Columns("counts", {"time": "time", "thread": "thread", "event": "event", "count": "count"}),
    },
    Clock: {"readings": Columns("readings", {"own": "own", "unix": "unix"}), "exact": "exact"},
    Subgraph: {
        "checksums": "checksums",
        "input_shapes": "input_shapes",
        "partitions": "partitions",
        "refusals": "refusals",
    },
    Partition: {"layer": "layer", "network": "network"},
    Refusal: {"kind": "kind", "facts": "facts", "reason": "reason"},
    ModelGraph: {
        "name": "name",
        "sha256": "sha256",
        "operators": "operators",
        "inputs": "inputs",
        "outputs": "outputs",
        "constants": "constants",
        "later_subgraphs": "later_subgraphs",
    },
    GraphOperator: {
        "kind": "kind",
        "facts": "facts",
        "activation": "activation",
        "producers": "producers",
        "constant": "constant",
    },
    Machine: {
        "key": "key",
        "name": "name",
        "cpu_model": "cpu_model",
        "governor": "governor",
        "cores": "cores",
        "series": Columns("series", _SERIES_COLUMNS),
    },
}

# A series is stored under a name and the unit of its stored values.
SERIES: dict[tuple[str, str], SeriesKey] = {
    ("CPU time", "µs"): series.CPU_TIME,
    ("CPU time in the kernel", "µs"): series.KERNEL_TIME,
    ("waiting for a core", "µs"): series.WAITING,
    ("page faults", "faults"): series.PAGE_FAULTS,
    ("major page faults", "faults"): series.MAJOR_FAULTS,
    ("core", ""): series.CORE,
    ("resident memory", "bytes"): series.RESIDENT,
    ("CPU frequency", "MHz"): series.CPU_FREQUENCY,
    ("GPU frequency", "MHz"): series.GPU_FREQUENCY,
    ("temperature", "°C"): series.TEMPERATURE,
    ("throttling", ""): series.THROTTLING,
}

# Fields that are stored as parts of their own.
APART: dict[type, set[str]] = {
    Model: {"streams", "machines"},
    Stream: {"process", "clock", "networks", "entities"},
    Process: {"machine"},
}

# Fields that are worked out again on reading, or that say only how one model holds its data.
NOT_STORED: dict[type, set[str]] = {
    Model: {"retention", "streams_opened", "before_trim"},
    Stream: {"retired", "retired_networks", "retired_inferences"},
    Process: {"streams"},
    Network: {"first", "totals", "latency_buckets"},
    Counters: {"totals", "last"},
}
