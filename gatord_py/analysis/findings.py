"""A few plain sentences about a network, each with its evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gatord_py.analysis import trends
from gatord_py.analysis.naming import COPY, GPU_BACKEND, REFERENCE_BACKEND
from gatord_py.analysis.pools import Pool, Span, origin_of
from gatord_py.analysis.rows import Row
from gatord_py.analysis.stats import median, sorted_groups
from gatord_py.model.columns import Ints
from gatord_py.text import plural, shortened
from gatord_py.units import format_duration

BETWEEN, UNATTRIBUTED = "(between layers)", "(unattributed)"
_NAMED = 3
_SAMPLED_EXECUTIONS = 100_000


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str
    evidence: dict[str, Any]


def findings(pool: Pool, layers: list[Row]) -> list[Finding]:
    spans = [span for span in pool.spans if len(span)]
    return [*_hotspots(layers), *_backends(pool, layers), *_warm_up(spans), *_over_time(spans), *_gpu(layers)]


def _listed(parts: list[tuple[str, str]]) -> str:
    more = f" and {len(parts) - _NAMED:,} more" if len(parts) > _NAMED else ""
    return ", ".join(f"{shortened(name, 48)} ({figure})" for name, figure in parts[:_NAMED]) + more


def _about(rows: list[Row]) -> tuple[str, str, dict[str, Any]]:
    """The rows' share, their names, and the evidence."""
    rows, share = sorted(rows, key=lambda row: -row.share), sum(row.share for row in rows)
    evidence = {"share": share, "layers": [{"name": row.name, "share": row.share} for row in rows]}
    return f"{share:.0%}", _listed([(row.name, f"{row.share:.0%}") for row in rows]), evidence


def _hotspots(layers: list[Row]) -> Iterator[Finding]:
    timed = sorted((row for row in layers if not row.enqueue_only), key=lambda row: -row.share)
    count = int(np.searchsorted(np.cumsum([row.share for row in timed]), 0.5, "right")) + 1
    if len(timed) > 1 and count <= max(len(timed) // 3, 1):
        share, names, evidence = _about(timed[:count])
        text = f"{count:,} of the {len(layers):,} layers take {share} of the time: {names}."
        if count == 1:
            text = f"{shortened(timed[0].name, 48)} takes {share} of the time."
        yield Finding("hotspots", text, evidence)


def _backends(pool: Pool, layers: list[Row]) -> Iterator[Finding]:
    producers = {source for layer in pool.layers for source in layer.inputs}
    # Inputs, outputs and constants compute nothing, so their backend is no fallback.
    inner = [
        row for row in layers
        if row.op != COPY and (not producers or (row.index in producers and pool.layers[row.index].inputs))
    ]  # fmt: skip
    accelerated = sorted({row.backend for row in inner if row.backend and row.backend != REFERENCE_BACKEND})
    if accelerated and (fallen := [row for row in inner if row.backend == REFERENCE_BACKEND]):
        share, names, evidence = _about(fallen)
        yield Finding(
            "fallback",
            f"{plural(len(fallen), 'layer')} fell back to {REFERENCE_BACKEND} while others ran on "
            f"{', '.join(accelerated)}, for {share} of the time: {names}.",
            evidence | {"accelerated_backends": accelerated},
        )
    if copies := [row for row in layers if row.op == COPY]:
        share, _, evidence = _about(copies)
        yield Finding("copies", f"Copies between backends ({len(copies):,}) take {share} of the time.", evidence)


def _gpu(layers: list[Row]) -> Iterator[Finding]:
    if rows := [row for row in layers if row.enqueue_only]:
        yield Finding(
            "gpu_enqueue",
            f"{plural(len(rows), 'layer')} ran on {GPU_BACKEND}, where Arm NN times the enqueue and not the kernel, "
            "so they are not ranked. The GPU's time lands on the next copy or output; the latency is right.",
            {"layers": [{"name": row.name} for row in rows]},
        )


def _warm_up(spans: list[Span]) -> Iterator[Finding]:
    whole = [span.network.inferences["duration"] for span in spans if not span.network.inferences.dropped]
    slow = [(int(each[0]), *found) for each in whole if (found := trends.warm_up(each))[0]]
    if 2 * len(slow) > len(whole):
        first, lasted, level = (median(np.array(column)) for column in zip(*slow, strict=True))
        lasted = int(np.ceil(lasted))
        advice = f"; --warmup {lasted} leaves them out" if lasted > spans[0].warm else ""
        yield Finding(
            "warmup",
            f"The first inference took {format_duration(first)}, {first / max(level, 1):.1f}× the steady "
            f"{format_duration(level)}. Warm-up lasted {plural(lasted, 'inference')}{advice}.",
            {"first_ns": first, "steady_ns": level, "inferences": lasted},
        )


def _over_time(spans: list[Span]) -> Iterator[Finding]:
    """The strongest shift and the strongest tail among the runs."""
    shifts, tails = [], []
    for span in spans:
        if not span.network.inferences.dropped:
            warm = trends.warm_up(span.network.inferences["duration"])[0]
            span = replace(span, first=min(max(span.first, warm), span.last))
        if shift := trends.shift(span.inferences("duration")):
            shifts.append(_shift(span, shift))
            # What is slow because of the shift is not also a tail.
            rows = range(span.first, span.last)
            longer = max(rows[shift.before], rows[shift.after], key=len)
            span = replace(span, first=longer.start, last=longer.stop)
        if (slowest := trends.slowest_percent(span.inferences("duration"))) is not None:
            tails.append(_tail(span, slowest))
    for found in filter(None, (shifts, tails)):
        strongest = max(found, key=lambda finding: abs(finding.evidence["change"]))
        runs = f" Seen in {len(found)} of {len(spans)} runs; this is the strongest." if len(spans) > 1 else ""
        yield replace(strongest, text=strongest.text + runs)


def _shift(span: Span, shift: trends.Shift) -> Finding:
    rows, latencies = np.arange(len(span)), span.inferences("duration")
    before, after = median(latencies[shift.before]), median(latencies[shift.after])
    moved = _movers(span, _typical(span, rows[shift.after]) - _typical(span, rows[shift.before]), after - before)
    began_ns = int(span.inferences("start")[shift.began]) - origin_of(span.stream)
    number = span.network.inferences.dropped + span.first + shift.began + 1
    change = after / max(before, 1) - 1
    text = (
        f"Latency {'drifted' if shift.gradual else 'stepped'} from {format_duration(before)} to "
        f"{format_duration(after)} ({change:+.0%}), beginning at inference {number:,}, "
        f"{format_duration(began_ns)} into the run{', as throttling or other load would cause' if change > 0 else ''}."
    )
    evidence = {"before_ns": before, "after_ns": after, "change": change, "inference": number, "at_ns": began_ns}
    return _with_movers("drift" if shift.gradual else "step", text, "Moved most", evidence, moved)


def _tail(span: Span, slowest: Ints) -> Finding:
    latencies = span.inferences("duration")
    usual, slow = median(latencies), float(latencies[slowest].mean())
    rows, executions = span.execution_rows(slowest), span.network.executions
    totals = np.bincount(executions["layer"][rows] + 1, executions["duration"][rows], len(span.network.layers) + 1)
    means = np.append(totals[1:], [span.inferences(name)[slowest].sum() for name in ("between", "unattributed")])
    moved = _movers(span, means / len(slowest) - _typical(span, np.arange(len(span))), slow - usual)
    text = f"The slowest 1% of inferences took {format_duration(slow)}, {slow / max(usual, 1):.1f}× the median."
    evidence = {"median_ns": usual, "slowest_ns": slow, "change": slow / max(usual, 1) - 1, "inferences": len(slowest)}
    return _with_movers("tail", text, "The gap comes from", evidence, moved)


def _typical(span: Span, inferences: Ints) -> Any:
    """The median time in an inference of each layer, then between layers, then unattributed."""
    inferences = inferences[:: 1 + len(inferences) * len(span.network.layers) // _SAMPLED_EXECUTIONS]
    rows, executions = span.execution_rows(inferences), span.network.executions
    groups = sorted_groups([(executions["layer"][rows], executions["duration"][rows])], len(span.network.layers))
    groups += [np.sort(span.inferences(name)[inferences]) for name in ("between", "unattributed")]
    return np.array([each[len(each) // 2] * len(each) / len(inferences) if len(each) else 0 for each in groups])


def _movers(span: Span, changes: Any, gap: float) -> list[tuple[str, float]]:
    """The layers that account for at least a twentieth of the gap, the largest first."""
    names = [layer.name for layer in span.network.layers] + [BETWEEN, UNATTRIBUTED]
    parts = changes / (gap or 1)
    return [(names[index], float(changes[index])) for index in np.argsort(-parts) if parts[index] >= 0.05]


def _with_movers(kind: str, text: str, lead: str, evidence: dict[str, Any], moved: list[tuple[str, float]]) -> Finding:
    figures = [
        (name.strip("()") if name in (BETWEEN, UNATTRIBUTED) else name, ("+" if ns > 0 else "") + format_duration(ns))
        for name, ns in moved
    ]
    ending = f" {lead}: {_listed(figures)}." if moved else " No layer stands out."
    return Finding(kind, text + ending, evidence | {"layers": [{"name": name, "change_ns": ns} for name, ns in moved]})
