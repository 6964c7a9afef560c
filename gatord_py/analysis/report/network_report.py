"""The figures of one network, or of one frame."""

from collections.abc import Iterator
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from gatord_py.analysis.report.figures.core_time import ThreadUsage, layer_core_times, thread_usage
from gatord_py.analysis.report.figures.freezes import without_freezes
from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.figures.misses import Misses, misses_of
from gatord_py.analysis.report.figures.stats import Stats, median
from gatord_py.analysis.report.finding import Finding, Subject
from gatord_py.analysis.report.findings import findings
from gatord_py.analysis.report.frames.caveats import caveats
from gatord_py.analysis.report.frames.cycles import Frame
from gatord_py.analysis.report.machine import cpu_layers
from gatord_py.analysis.report.query import GROUPINGS, Query
from gatord_py.analysis.report.tables import kernel_rows
from gatord_py.analysis.report.tables.layer_table import (
    LayerExtras,
    accumulated,
    arranged,
    layer_rows,
    run_spread,
    table_rows,
)
from gatord_py.analysis.report.tables.rows import BETWEEN, DELEGATE, OUTSIDE, UNATTRIBUTED, Row
from gatord_py.frozen import frozen
from gatord_py.model.facts import Shape
from gatord_py.model.network import BETWEEN_SLOT, LATENCY_SLOT, LAYER_SLOT, UNATTRIBUTED_SLOT
from gatord_py.naming.releases import release_name
from gatord_py.text import plural

LAYER_EXTRAS: list[LayerExtras] = [cpu_layers.extras, layer_core_times, kernel_rows.layer_kernels]
_NOTABLE_OVERHEAD = 0.05


@frozen
class NetworkReport:
    number: int
    process: str
    model: dict[str, str] | None  # the `name` and `sha256` of the file that it was made from
    runs: int
    loads: int
    inferences: Stats
    throughput: float | None  # inferences a second, pauses included
    served_throughput: float | None  # the same over all that a server recorded of the window, downtime included
    paused_share: float  # of the time from the first inference's start to the last one's end
    first_inference_ns: float | None  # the median over the loads
    setup_ns: dict[str, float]  # to parse, optimise and load it, where known: the median over the loads
    warmup: int  # inferences left out of the statistics
    window: int | None  # if set, percentiles cover only this many of the latest inferences
    run_medians_ns: list[float]
    run_spread: float | None
    thread: ThreadUsage | None  # only with the preloaded library
    deadline: Misses | None
    layers: list[Row]
    between_layers: Row
    unattributed: Row
    edges: list[tuple[int, int]]  # between layers' `index`
    rows: list[Row]  # the table
    findings: list[Finding]
    notes: list[str]


@frozen
class FrameReport(NetworkReport):
    """Its `inferences` are whole frames, and its layers are those of all its networks, numbered afresh."""

    networks: list[int]
    latency: Stats  # the same as `inferences`
    outside: Row
    estimated: bool  # guessed from the order in which networks ran, since TFLite's invokes were not timed
    initialises: bool  # it runs once, to set up the model's variables, so the gate passes over it
    input_shapes: list[Shape] | None  # of the subgraph
    tflite_layers: list[int]  # the `index` of each layer that is in none of its networks


def frame_report(frame: Frame, query: Query) -> FrameReport:
    report, outside = _report(frame, query)
    assert outside
    if any(load.network.inferences.dropped for part in frame.parts for load in part.loads):
        report = replace(report, notes=[*report.notes, "These are the latest frames; older ones have left memory."])
    return FrameReport(
        **vars(report),
        networks=[part.number for part in frame.parts],
        latency=report.inferences,
        outside=outside,
        estimated=frame.subgraph is None,
        initialises=frame.initialises,
        input_shapes=frame.subgraph.input_shapes if frame.subgraph else None,
        tflite_layers=[index for index, (member, _) in enumerate(frame.places) if member is frame.outer],
    )


def network_report(group: NetworkGroup, query: Query) -> NetworkReport:
    return _report(group, query)[0]


def _report(group: NetworkGroup, query: Query) -> tuple[NetworkReport, Row | None]:
    usual = without_freezes(group)  # the layers' figures and the findings are of these
    stats = [Stats.of(usual.inferences(name)) for name in ("duration", "between", "unattributed")] + usual.layer_stats
    latency = stats[LATENCY_SLOT] if usual is group else Stats.of(group.inferences("duration"))
    outside_stats = Stats.of(usual.inferences("outside")) if isinstance(group, Frame) else None
    windowed = any(load.network.inferences.dropped for load in group.loads)
    if windowed:
        sources = [load.network.totals for load in group.loads]
        sources += [load.network.first for load in group.loads if not query.warmup]
        latency = latency.with_totals([totals[LATENCY_SLOT] for totals in sources])
        if usual is group:  # totals cannot leave a freeze out
            stats = [each.with_totals([totals[slot] for totals in sources]) for slot, each in enumerate(stats)]
    whole = sum(each.total_ns for each in (*stats[BETWEEN_SLOT:], outside_stats or Stats())) or 1

    def other(figures: Stats, name: str, kind: Any) -> Row:
        return Row(**vars(figures), name=name, kind=kind, layers=0, share=figures.total_ns / whole)

    between = replace(other(stats[BETWEEN_SLOT], BETWEEN, "between"), **cpu_layers.between_layers(usual))
    unattributed = other(stats[UNATTRIBUTED_SLOT], UNATTRIBUTED, "unattributed")
    outside = other(outside_stats, DELEGATE if group.subgraph else OUTSIDE, "outside") if outside_stats else None
    others = [row for row in (unattributed, between, outside) if row and (row.total_ns or row is between)]
    layers = layer_rows(usual, stats[LAYER_SLOT:], whole, LAYER_EXTRAS)
    wanted = [row for row in layers if query.wants(group.names[row.covers[0]])]
    first_ns = _first_inference(group.loads)
    rows, found = [], []
    if len(group):
        grouping = GROUPINGS[query.by]
        candidates = resolve_name(f"{__package__}.{grouping}")(usual, query, whole) if grouping else wanted
        rows = table_rows(candidates, layers, others, query)
        found = findings(Subject(usual, query, stats[LATENCY_SLOT], first_ns, layers, outside, group))

    elapsed = _elapsed(group.loads)
    paused = max(1 - int(group.inferences("duration").sum()) / elapsed, 0.0) if elapsed else 0.0
    network, run_medians = group.loads[0].network, [median(run.inferences("duration")) for run in group.runs]
    report = NetworkReport(
        number=group.number,
        process=_process(group),
        model={"name": model.name, "sha256": model.sha256} if (model := network.source_model) else None,
        runs=len(group.runs),
        loads=len(group.loads),
        inferences=latency,
        throughput=len(group) * 1e9 / elapsed if elapsed else None,
        served_throughput=None,
        paused_share=paused,
        first_inference_ns=first_ns,
        setup_ns=_setup(group.loads),
        warmup=sum(min(query.warmup, 1) if load.network.inferences.dropped else load.first for load in group.loads),
        window=len(group) if windowed else None,
        run_medians_ns=run_medians,
        run_spread=run_spread(run_medians),
        thread=thread_usage(usual),
        deadline=misses_of(group, query.deadline_ns) if query.deadline_ns else None,
        layers=accumulated(arranged(wanted, query.sort or "order", query.top or 0)),
        between_layers=between,
        unattributed=unattributed,
        edges=network.edges,
        rows=rows,
        findings=found,
        notes=[*_freezes_left_out(len(group) - len(usual), windowed), *_notes(group, between, latency)],
    )
    return report, outside


def _freezes_left_out(count: int, windowed: bool) -> Iterator[str]:
    if count:
        older = ", and all but the latest of the others" if windowed else ""
        yield f"The layers' figures and the findings leave out {plural(count, 'frozen inference')}{older}."


def _notes(group: NetworkGroup, between: Row, latency: Stats) -> Iterator[str]:
    load, typical_share = group.loads[0], (between.median_ns or 0) / (latency.median_ns or 1)
    if min(between.share, typical_share) > _NOTABLE_OVERHEAD and not load.stream.staged:
        if any(layer.timed_by_kernels for layer in group.layers):
            yield "Between layers, no kernel was running: work was being enqueued, or stood in the GPU's queue."
        else:
            share, whose = f"{between.share:.0%}", "the" if group.subgraph else "Arm NN's"
            yield f"Times include {whose} instrumentation, which falls mostly between layers ({share} here)."
    yield from caveats(group)


def _first_inference(loads: list[Load]) -> float | None:
    networks = [load.network for load in loads if load.network.inference_count and not load.network.earlier_inferences]
    firsts = [each.first[LATENCY_SLOT][1] or int(each.inferences["duration"][0]) for each in networks]
    return median(np.array(firsts)) if firsts else None


def _setup(loads: list[Load]) -> dict[str, float]:
    known = [load.network.builtin.setup_ns for load in loads if load.network.builtin]
    steps = dict.fromkeys(step for each in known for step in each)
    return {step: median(np.array([each[step] for each in known if step in each])) for step in steps}


def _process(group: NetworkGroup) -> str:
    stream = group.loads[0].stream
    if not stream.metadata:
        return stream.info.file or ""
    pids = {load.stream.pid for load in group.loads}
    peer = "" if stream.info.peer.startswith(("local", "file", "apc")) else stream.info.peer
    pid = f"pid {stream.pid}" if len(pids) == 1 else ""
    return ", ".join(filter(None, [stream.metadata.process_name, release_name(stream.metadata.software), peer, pid]))


def _elapsed(loads: list[Load]) -> int:
    return sum(
        int((load.inferences("start") + load.inferences("duration")).max() - load.inferences("start").min())
        for load in filter(len, loads)
    )
