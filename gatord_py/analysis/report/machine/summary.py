"""The report's lines on the machine, and the figures of it that the gate judges."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from gatord_py.analysis.report.figures.groups import NetworkGroup, groups_of
from gatord_py.analysis.report.figures.processes import system_process
from gatord_py.analysis.report.figures.stretches import level_at
from gatord_py.analysis.report.finding import percent
from gatord_py.analysis.report.frames.cycles import workloads_of
from gatord_py.analysis.report.machine.cores_used import cores_used
from gatord_py.analysis.report.machine.cpu_layers import FunctionShare, functions_in, hottest
from gatord_py.analysis.report.machine.cpu_samples import between_inferences
from gatord_py.analysis.report.machine.findings import machine_effects
from gatord_py.analysis.report.query import Query
from gatord_py.frozen import frozen
from gatord_py.model import Stream, series
from gatord_py.model.series import SeriesKey


@frozen
class Start:
    """From the start of the process to the end of its first inference, and the parts of that."""

    first_result_ns: int
    connect_ns: int
    prepare_ns: int  # until Arm NN began to load a network; 0 if the stream does not say when that was
    load_ns: int  # until the first inference began
    infer_ns: int


@frozen
class ProcessReport:
    """What is not known is None."""

    pid: int | None
    run: int
    program: str
    cores_used: float | None  # while an inference was running
    cores_available: int | None
    peak_memory_bytes: int | None
    start: Start | None
    cpu_mhz: tuple[float, float] | None  # the least and the greatest, of the fastest cores
    gpu_mhz: tuple[float, float] | None
    degrees: tuple[float, float] | None  # Celsius, of the hottest sensor


@frozen
class Machine:
    processes: list[ProcessReport]
    between_inferences_ns: int | None  # CPU time of the inferences' threads; only with perf
    between_inferences: list[FunctionShare]
    perf_incomplete: bool


def disturbance(run: NetworkGroup) -> str | None:
    """How the machine slowed this run, as a phrase, if it did. Page faults are the application's own doing."""
    for finding in machine_effects(run):
        if finding.kind == "preempted":
            return f"waited for a core for {percent(finding.evidence['share'])} of its inference time"
        if finding.kind == "clock":
            return "was slowed by a lowered clock or by heat"
        if finding.kind == "little_core" and "usual_ns" in finding.evidence:
            return "was moved to a little core"
    return None


def peak_memory(stream: Stream) -> int | None:
    return stream.process.host.peak_memory


def time_to_first_result(stream: Stream) -> int | None:
    return start.first_result_ns if (start := _start(stream)) else None


def machine_report(streams: Sequence[Stream]) -> Machine | None:
    # A process with several connections is told once, by Arm NN's if it has a Python pipeline too.
    ranked = sorted(streams, key=lambda stream: (stream.staged, not stream.inference_count))
    chosen: dict[object, Stream] = {}
    for stream in ranked:
        if stream.process.host.started or stream.process.cpu:
            chosen.setdefault(system_process(stream), stream)
    if not chosen:
        return None
    profiled = [(each, profile) for each in chosen.values() if each.networks and (profile := each.process.cpu)]
    samples, between_ns = Counter[str](), 0
    for stream, profile in profiled:
        samples += (found := functions_in(profile, between_inferences(stream, profile)))
        between_ns += found.total() * profile.period_ns
    return Machine(
        [_process(stream) for stream in chosen.values() if stream.process.host.started],
        between_ns if profiled else None,
        hottest(samples),
        any(profile.incomplete for _, profile in profiled),
    )


def _process(stream: Stream) -> ProcessReport:
    host = stream.process.host
    return ProcessReport(
        stream.pid,
        stream.info.run,
        (stream.metadata and stream.metadata.process_name) or host.name,
        cores_used(stream),
        len(host.cores) or None,
        host.peak_memory,
        _start(stream),
        *(_range(stream, kind) for kind in (series.CPU_FREQUENCY, series.GPU_FREQUENCY, series.TEMPERATURE)),
    )


def _start(stream: Stream) -> Start | None:
    started = stream.process.host.started
    if not started or not stream.clock.exact or not stream.info.started or stream.joined_late:
        return None
    # A model that the delegate split has its first result at the end of its first frame.
    loads = [load for each in workloads_of(groups_of([stream], Query(warmup=0))) for load in each.loads if len(load)]
    if not loads or stream.retired_networks or any(load.earlier for load in loads):
        return None
    first = min(loads, key=lambda load: load.inferences("start")[0])
    began, duration = int(first.inferences("start")[0]), int(first.inferences("duration")[0])
    loading = min([began, *(at for each in stream.networks if (at := each.loaded_at) is not None)])
    loading, began = stream.clock.to_unix(np.array([loading, began])).tolist()
    # A busy server may accept a connection after the client has gone on to load.
    connected = max(min(int(stream.info.started * 1e9), loading), started)
    loading = connected if loading == began else max(loading, connected)
    return Start(began + duration - started, connected - started, loading - connected, began - loading, duration)


def _range(stream: Stream, kind: SeriesKey) -> tuple[float, float] | None:
    """While the process was sampled, of the part that went highest."""
    if not (resident := stream.process.series.get(series.RESIDENT)):
        return None
    levels = [level_at(table, resident["time"]) for _, table in stream.process.machine.series.parts(kind)]
    if not levels:
        return None
    highest = max(levels, key=np.max)
    return float(highest.min()), float(highest.max())
