"""A capture's figures. The terminal, JSON, CSV, Markdown and HTML all show this."""

from collections.abc import Sequence
from dataclasses import field, is_dataclass, replace
from typing import Any, TypeVar

from gatord_py.analysis.report import explanations
from gatord_py.analysis.report.application import spans as annotations
from gatord_py.analysis.report.application.spans import MarkerReport, SpanReport
from gatord_py.analysis.report.application.threads import ThreadReport, thread_reports
from gatord_py.analysis.report.figures import overview
from gatord_py.analysis.report.figures.counters import CounterReport, combined, counter_reports
from gatord_py.analysis.report.figures.groups import NetworkGroup, groups_of
from gatord_py.analysis.report.figures.overview import Overview
from gatord_py.analysis.report.figures.processes import system_process
from gatord_py.analysis.report.frames.cycles import frames_of, with_frames
from gatord_py.analysis.report.frames.pipeline import Pipeline, pipelines_of
from gatord_py.analysis.report.incidents.incident import Incident
from gatord_py.analysis.report.incidents.recorded import incidents_in, served_rate, served_times
from gatord_py.analysis.report.machine.summary import Machine, machine_report
from gatord_py.analysis.report.network_report import FrameReport, NetworkReport, frame_report, network_report
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.columns import COLUMNS
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.capture.format.manifest import Manifest
from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.model import Loss, Stream
from gatord_py.model.stream import MessageCounts
from gatord_py.naming.releases import release_name
from gatord_py.text import nearest, plural

R = TypeVar("R", bound=NetworkReport)

SCHEMA = 1
_DERIVED = [column for column in COLUMNS.values() if column.derive]


@frozen
class StreamReport:
    id: int
    file: str | None
    run: int
    peer: str
    pid: int | None
    process: str | None
    software: str | None
    release: str | None  # the same, as users know it
    bytes: int
    error: str | None
    loss: Loss
    messages: MessageCounts
    unknown_packets: int
    entities: int  # of a backend's own making
    networks: list[NetworkReport]
    counters: list[CounterReport]


class JsonResult:
    """A result that a command prints with `--format json`."""

    def to_dict(self) -> dict[str, Any]:
        result: dict[str, Any] = plain(self)
        return result


@frozen
class Report(JsonResult):
    schema: int = SCHEMA
    tags: dict[str, str] = field(default_factory=dict)
    by: str = "layer"
    window: str | None = None  # if it covers only a part of what was recorded, a sentence that says which
    served_ns: int | None = None  # for how much of it a server was recording; None if `run` made the capture
    incidents: list[Incident] = field(default_factory=list)  # in order of time
    warnings: list[str] = field(default_factory=list)  # loss and faults
    notes: list[str] = field(default_factory=list)
    streams: list[StreamReport] = field(default_factory=list)
    overview: Overview | None = None  # of a long capture
    frames: list[FrameReport] = field(default_factory=list)
    networks: list[NetworkReport] = field(default_factory=list)  # runs of one network taken together
    counters: list[CounterReport] = field(default_factory=list)  # over all streams
    pipelines: list[Pipeline] = field(default_factory=list)  # Python stages that hold Arm NN's inferences
    machine: Machine | None = None
    threads: list[ThreadReport] = field(default_factory=list)  # the busiest first
    spans: list[SpanReport] = field(default_factory=list)  # annotations, the greatest total first
    markers: list[MarkerReport] = field(default_factory=list)
    images: int = 0  # that annotations sent; they are not kept

    @property
    def workloads(self) -> list[NetworkReport]:
        """What the table shows: the frames, and then the networks that are in none."""
        framed = {number for frame in self.frames for number in frame.networks}
        measured = not all(frame.estimated for frame in self.frames)
        others = [network for network in self.networks if network.number not in framed]
        return [*self.frames, *(network for network in others if network.inferences.count or not measured)]


def plain(value: Any) -> Any:
    """Dataclasses as dicts and lists, several times faster than `asdict`."""
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, dict) or is_dataclass(value):
        items = value.items() if isinstance(value, dict) else vars(value).items()
        result = {key: each if isinstance(each, int | float | str | None) else plain(each) for key, each in items}
        if isinstance(value, Row):
            result.update((column.field, column.value(value)) for column in _DERIVED)
        return result
    return value


def build_report(streams: Sequence[Stream], manifest: Manifest, query: Query, per_stream: bool = True) -> Report:
    """Without `per_stream`, the streams' own `networks` are left empty, to save the work."""
    groups = selected_groups(streams, query)
    of_armnn = [group for group in groups if not group.subgraph]  # a subgraph is reported as a frame
    served = served_times(manifest)

    def with_rate(report: R, group: NetworkGroup) -> R:
        rate = served_rate(group, list(served.values()), manifest.bounds[0] if manifest.bounds else 0)
        # A replay arrives faster than it was made.
        return replace(report, served_throughput=rate and min(rate, report.throughput or rate))

    pooled = [with_rate(network_report(group, query), group) for group in of_armnn]
    own = {
        load.network: report if len(group.loads) == 1 else network_report(group.of_loads([load]), query)
        for group, report in zip(of_armnn, pooled, strict=True)
        for load in (group.loads if per_stream else ())
    }
    reports = {stream: _stream(stream, [own[each] for each in stream.networks if each in own]) for stream in streams}
    chosen = streams if query.network is None else list(dict.fromkeys(load.stream for load in groups[0].loads))
    if query.network is not None:
        processes = set(map(system_process, chosen))
        chosen = [*chosen, *(each for each in streams if each.annotations and system_process(each) in processes)]
    notes = [
        _named(stream, streams, text)
        for stream in chosen
        for text in (*explanations.notes(stream, stream.loss), *annotations.notes(stream))
    ]
    frames, pids = frames_of(groups), {stream.pid for stream in chosen}
    incidents = [each for each in incidents_in(streams, manifest) if each.pid in pids]
    return Report(
        tags=manifest.tags,
        by=query.by,
        window=manifest.window,
        served_ns=sum(last - first for first, last in served.values()) or None,
        incidents=incidents,
        warnings=warnings_of(streams, manifest, chosen, incidents),
        notes=manifest.notes + notes,
        streams=list(reports.values()),
        overview=overview.build(with_frames(groups, frames), served),
        frames=[with_rate(frame_report(frame, query), frame) for frame in frames],
        networks=pooled,
        counters=combined(counter for stream in chosen for counter in reports[stream].counters),
        pipelines=pipelines_of(streams, groups),
        machine=machine_report(chosen),
        threads=thread_reports(chosen),
        spans=annotations.span_reports(chosen),
        markers=annotations.marker_reports(chosen),
        images=sum(stream.annotations.images for stream in chosen if stream.annotations),
    )


def warnings_of(
    streams: Sequence[Stream],
    manifest: Manifest,
    chosen: Sequence[Stream] | None = None,
    incidents: Sequence[Incident] = (),
) -> list[str]:
    """Faults and loss, in sentences: of all the streams, or of the chosen ones."""
    unexplained = manifest.short and not any(stream.info.short for stream in streams)
    warnings = [f"The capture is short: {manifest.short}."] if unexplained else []
    cut_off = {each.pid for each in incidents if each.kind == "died" or (each.kind == "frozen" and each.ongoing)}
    for stream in chosen or streams:
        is_told = stream.loss.kinds == ["cut_off"] and stream.pid in cut_off
        loss = None if is_told else explanations.loss_statement(stream.loss, stream)
        fault = stream.error and f"{stream.info.file or 'Decoding stopped'}, {stream.error}."
        texts = (fault, loss, *annotations.warnings(stream))
        warnings += [_named(stream, streams, text) for text in texts if text]
    return manifest.warnings + warnings


def _named(stream: Stream, streams: Sequence[Stream], text: str) -> str:
    return f"Stream {stream.id}{f' (pid {stream.pid})' if stream.pid else ''}: {text}" if len(streams) > 1 else text


def selected_groups(streams: Sequence[Stream], query: Query) -> list[NetworkGroup]:
    groups = groups_of(streams, query)
    if query.network is not None:
        if not 1 <= query.network <= len(groups):
            raise UsageError(f"there is no network {query.network}: the capture has {plural(len(groups), 'network')}")
        groups = [groups[query.network - 1]]
    for pattern in query.patterns:
        names = {name for group in groups for name in group.names}
        if not any(name.matches(pattern) for name in names):
            raise UsageError(f"no layer matches {pattern!r}{nearest(pattern, [name.readable for name in names])}")
    return groups


def _stream(stream: Stream, networks: list[NetworkReport]) -> StreamReport:
    metadata, info = stream.metadata, stream.info
    return StreamReport(
        stream.id,
        info.file,
        info.run,
        info.peer,
        stream.pid,
        metadata.process_name if metadata else None,
        metadata.software if metadata else None,
        release_name(metadata.software) if metadata else None,
        stream.bytes,
        stream.error,
        stream.loss,
        stream.messages,
        stream.unknown_packets.total(),
        len(stream.entities),
        networks,
        counter_reports(stream),
    )
