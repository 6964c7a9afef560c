"""Findings whose cause lies outside the layers. Each has its evidence and its cost; a quiet machine gets none."""

from collections.abc import Iterator

import numpy as np

from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.figures.stats import median, robust_spread
from gatord_py.analysis.report.figures.stretches import Floats, inference_spans, value_at
from gatord_py.analysis.report.finding import Finding, Subject, percent
from gatord_py.analysis.report.machine import stalls as machine_stalls
from gatord_py.analysis.report.machine.faults import Faults, faults_in_slow, steady_faults
from gatord_py.analysis.report.machine.states import State, states
from gatord_py.analysis.report.machine.waits import has_workers, is_exact, waits
from gatord_py.model import series
from gatord_py.model.tables import NONE
from gatord_py.text import plural
from gatord_py.units import format_duration, format_size

_FEWER_THREADS = " Fewer threads (--threads) may wait less, which `gatord-py tune` measures."
_LEAST_COST_NS = 20_000_000
_NOTABLE_SHARE = 0.10  # of the inferences' time
_NOTABLE_FAULTS, _NOTABLE_SPIKES = 0.05, 0.02  # of the inferences' time: for steady faults, and for bursts
_SLOWER, _SPIKE = 1.1, 1.25  # times the usual latency: on a little core or a low clock, and with faults
_LEAST_INFERENCES = 3  # on each side of a comparison
_LEAST_GROWTH_BYTES, _LEAST_BYTES_EACH = 2_000_000, 256
_GROWTH_PARTS = 5  # memory must rise in each of so many parts of the run
_QUEUE_BYTES = 17 << 20  # the most that any release's preloaded library adds while the server lags


def find(subject: Subject) -> Iterator[Finding]:
    yield from machine_effects(subject.group, subject.noun)
    growths = [found for run in subject.group.runs for found in _memory_growth(run, subject.noun)]
    yield from _costliest(growths, "growth_bytes", len(subject.group.runs))
    yield from machine_stalls.find(subject)


def machine_effects(group: NetworkGroup, noun: str = "inference") -> Iterator[Finding]:
    """What made the inferences themselves slower."""
    loads = [load for load in group.loads if len(load) and _was_watched(load)]
    waited = [waits(load) for load in loads]
    yield from _preempted(loads, waited, noun)
    found: list[Finding] = []
    for load, own in zip(loads, waited, strict=True):
        working = load.inferences("duration") - own
        found += [*_slowing_states(load, working, noun), *_page_faults(load, working, noun)]
    runs = len({load.network for load in loads})  # a freeze cuts a load in two
    for kind in dict.fromkeys(each.kind for each in found):
        yield from _costliest([each for each in found if each.kind == kind], "cost_ns", runs)


def _was_watched(load: Load) -> bool:
    process = load.stream.process
    return bool(process.series or process.cpu or load.inferences("cpu")[0] != NONE)


def _costliest(found: list[Finding], measure: str, runs: int) -> Iterator[Finding]:
    if found:
        worst = max(found, key=lambda finding: finding.evidence[measure])
        seen = f" This was seen in {min(len(found), runs)} of {runs} runs; the figures are of the worst." * (runs > 1)
        yield Finding(worst.kind, worst.text + seen, worst.evidence)


def _preempted(loads: list[Load], waited: list[Floats], noun: str) -> Iterator[Finding]:
    cost, total = int(sum(each.sum() for each in waited)), sum(int(load.inferences("duration").sum()) for load in loads)
    if cost >= max(_LEAST_COST_NS, _NOTABLE_SHARE * total):
        count, exact = sum(map(len, loads)), all(map(is_exact, loads))
        who = "it or its worker threads" if any(map(has_workers, loads)) else "it"
        fewer = _FEWER_THREADS if any(map(has_workers, loads)) else ""
        yield Finding(
            "preempted",
            f"The application was preempted: {who} waited for a core for {'' if exact else 'about '}"
            f"{percent(cost / total)} of its {noun} time, which is {format_duration(cost / count)} of the mean "
            f"{format_duration(total / count)}. The layers' times include that wait. "
            f"Stop what else is running, or give it a core of its own.{fewer}",
            {"share": cost / total, "cost_ns": cost, "preempted_ns": cost, "exact": exact},
        )


def _slowing_states(load: Load, working: Floats, noun: str) -> Iterator[Finding]:
    told = np.zeros(len(load), bool)
    for state in states(load):
        # Heat, throttling and a lowered clock are mostly one event, which is told once.
        inside, outside = working[state.affected & ~told], working[~state.affected & ~told]
        if state.kind == "little_core" and len(outside) < _LEAST_INFERENCES <= len(inside):
            yield from _always_little(load, state, inside, noun)
        if min(len(inside), len(outside)) < _LEAST_INFERENCES or len(inside) < state.affected.sum() / 2:
            continue
        slow, usual = median(inside), median(outside)
        if slow >= max(_SLOWER * usual, usual + 2 * robust_spread(outside)):
            told |= state.affected
            cost = int((slow - usual) * len(inside))
            yield Finding(
                state.kind,
                f"During {plural(len(inside), noun)} {state.clause}. They took {format_duration(slow)} against "
                f"{format_duration(usual)} for the others, which cost {format_duration(cost)}.{_advice(state)}",
                state.evidence | {"inferences": len(inside), "slow_ns": slow, "usual_ns": usual, "cost_ns": cost},
            )


def _always_little(load: Load, state: State, working: Floats, noun: str) -> Iterator[Finding]:
    """With nothing to compare, the kernel's own rating of the cores gives the cost. One that was pinned is left be."""
    if set(state.evidence["big_cores"]) & set(load.stream.process.host.cores):
        saving = 1 - state.evidence["capacity"] / state.evidence["big_capacity"]
        yield Finding(
            state.kind,
            f"During {plural(len(working), noun)} {state.clause}. Going by those capacities, a big core would save "
            f"up to {percent(saving)} of their time.{_advice(state)}",
            state.evidence | {"inferences": len(working), "cost_ns": int(saving * working.sum())},
        )


def _advice(state: State) -> str:
    if state.kind == "little_core":
        cores = ",".join(map(str, state.evidence["big_cores"]))
        return f" `taskset -c {cores}` (--cores) keeps it on the big ones, and `gatord-py tune` measures the gain."
    return " Check the cooling, the power supply and the frequency governor."


def _page_faults(load: Load, working: Floats, noun: str) -> Iterator[Finding]:
    usual, total = median(working), float(working.sum())
    is_slow = working > max(_SPIKE * usual, usual + 6 * robust_spread(working))
    # What is left of a long wait for a core may be only the error in its estimate.
    slow = np.flatnonzero(is_slow & (working - usual > load.inferences("duration") - working))
    extra = float((working[slow] - usual).sum())

    def finding(text: str, faults: Faults, inferences: int) -> Finding:
        evidence = {"faults": faults.number, "cost_ns": faults.cost_ns, "inferences": inferences}
        advice = "A page fault is the first touch of fresh or evicted memory: reuse buffers, or lock them in."
        return Finding("page_faults", f"{text} {advice}", evidence)

    if extra >= max(_LEAST_COST_NS, _NOTABLE_SPIKES * total) and (faults := faults_in_slow(load, slow, extra)):
        text = (
            f"Page faults came with the {plural(len(slow), f'slow {noun}')}: about {faults.number:,} more than usual, "
            f"which cost {format_duration(extra)}."
        )
        yield finding(text, faults, len(slow))
    elif (faults := steady_faults(load, working)).cost_ns >= max(_LEAST_COST_NS, _NOTABLE_FAULTS * total):
        text = (
            f"Page faults, about {max(round(faults.number / len(load)), 1):,} to the average {noun}, kept the thread "
            f"in the kernel for about {percent(min(faults.cost_ns / total, 1))} of its working time."
        )
        yield finding(text, faults, len(load))


def _memory_growth(run: NetworkGroup, noun: str) -> Iterator[Finding]:
    """Memory that rose through every fifth of the run. A cache that fills, or a single large buffer, does not."""
    resident = run.loads[0].stream.process.series.get(series.RESIDENT)
    if not resident or len(resident) < _GROWTH_PARTS:
        return
    starts = np.sort(np.concatenate([inference_spans(load)[0] for load in run.loads]))
    # Samples from before the first inference or after the last would show loading and the clean-up at exit.
    during = resident["time"][(resident["time"] >= starts[0]) & (resident["time"] <= starts[-1])]
    starts = starts[(starts >= during.min(initial=starts[-1])) & (starts <= during.max(initial=starts[0]))]
    if len(starts) <= _GROWTH_PARTS:
        return
    marks = starts[np.linspace(0, len(starts) - 1, _GROWTH_PARTS + 1).astype(int)]
    # Each part lies between two samples, or else a step would pass for a slope.
    marks = np.unique(during[[np.abs(during - mark).argmin() for mark in marks]])
    counts = np.diff(np.searchsorted(starts, marks))
    if len(counts) < _GROWTH_PARTS - 1 or not counts.all():
        return
    levels = value_at(resident, marks)
    growth = levels[-1] - levels[0]
    each, stream = growth / counts.sum(), run.loads[0].stream
    if growth <= _QUEUE_BYTES and each <= stream.bytes / max(stream.inference_count, 1):
        return
    if growth >= _LEAST_GROWTH_BYTES and each >= _LEAST_BYTES_EACH and (np.diff(levels) / counts).min() >= 0.4 * each:
        yield Finding(
            "memory_growth",
            f"Memory grew by about {format_size(each)} with each {noun}, from {format_size(levels[0])} to "
            f"{format_size(levels[-1])}, and was still growing at the end. That looks like a leak.",
            {"growth_bytes": int(growth), "bytes_per_inference": int(each), "inferences": len(starts)},
        )
