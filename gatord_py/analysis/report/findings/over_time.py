"""How latency varies through a run: warm-up, a step or a drift, two speeds, and a tail."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.report.figures import trends
from gatord_py.analysis.report.figures.groups import Load, origin_of
from gatord_py.analysis.report.figures.stats import Stats, median
from gatord_py.analysis.report.finding import Finding, Subject, percent
from gatord_py.analysis.report.findings.reasons import inference_number, with_reason
from gatord_py.analysis.report.machine.waits import is_exact, waits
from gatord_py.model import Network
from gatord_py.model.tables import Ints
from gatord_py.text import plural
from gatord_py.units import format_duration

_BUSY = 0.1  # the share of the time spent waiting for a core


def find(subject: Subject) -> Iterator[Finding]:
    """Of each kind, the strongest among the runs."""
    loads, found, warm_ups = subject.loads, dict[str, list[Finding]](), []
    begun, seen_in = set[Network](), dict[str, set[Network]]()
    for load in loads:
        if not load.earlier and load.network not in begun:  # a freeze cuts a load in two
            begun.add(load.network)
            lasted, level = trends.warm_up(load.network.inferences["duration"])
            warm_ups.append((lasted, level))
            load = load.narrowed(min(max(lasted - load.first, 0), len(load)), len(load))
        for finding in _patterns(subject, load):
            kind = "step" if finding.kind == "drift" else finding.kind
            found.setdefault(kind, []).append(finding)
            seen_in.setdefault(kind, set()).add(load.network)
    loaded = len({load.network for load in loads})
    for kind, findings in found.items():
        strongest = max(findings, key=lambda finding: abs(finding.evidence["change"]))
        if loaded > 1:
            runs = "runs" if loaded == len(subject.group.runs) else "loads"
            seen = f" This was seen in {len(seen_in[kind])} of {loaded} {runs}; the figures are of the clearest."
            strongest = replace(strongest, text=strongest.text + seen)
        yield strongest
    yield from _warm_up(subject, warm_ups)


def _warm_up(subject: Subject, warm_ups: list[tuple[int, float]]) -> Iterator[Finding]:
    slow = [each for each in warm_ups if each[0]]
    if 2 * len(slow) <= len(warm_ups) or not subject.first_ns:
        return
    lasted, level = (median(np.array(column)) for column in zip(*slow, strict=True))
    count, typical, noun = int(np.ceil(lasted)), subject.latency.median_ns or 1, subject.noun
    usual = "the median"
    if not 0.8 < level / typical < 1.25:
        typical, usual = level, f"those just after the warm-up ({format_duration(level)})"
    ratio = subject.first_ns / max(typical, 1)
    factor = f"{ratio:.1f}" if ratio < 10 else f"{ratio:,.0f}"
    text = f"The first {noun} took {format_duration(subject.first_ns)}, {factor}× as long as {usual}."
    if count > 1:
        text += f" The warm-up lasted {plural(count, noun)}."
    if count > subject.query.warmup:
        text += f" Use --warmup {count} to leave {'them' if count > 1 else 'it'} out."
    # It has no time at stake, since it happens once however long the program runs.
    yield Finding("warmup", text, {"first_ns": subject.first_ns, "steady_ns": typical, "inferences": count})


def _patterns(subject: Subject, load: Load) -> Iterator[Finding]:
    latencies, where = load.inferences("duration"), ""
    if (is_slow := trends.two_speeds(latencies)) is not None:
        yield _two_speeds(subject, load, is_slow)
        yield from _shift_under_waits(subject, load)
        return
    shifts = trends.shifts(latencies)
    if shifts and _is_busy(load) and not all(trends.shows_in_the_mean(latencies, each) for each in shifts):
        # Where about half of the inferences wait for a core, the median jumps as that share passes a half.
        shifts = []
    if not shifts:
        yield from _shift_under_waits(subject, load)
    else:
        yield _shifts(subject, load, latencies, shifts)
        # What is slow because of a shift is not also a tail.
        levels = [range(len(load))[level] for level in (shifts[0].before, *(each.after for each in shifts))]
        longest = max(levels, key=len)
        where = f" from {inference_number(load, longest[0]):,} to {inference_number(load, longest[-1]):,}"
        load = load.narrowed(longest.start, longest.stop)
    if (slowest := trends.slowest_percent(load.inferences("duration"))) is not None:
        yield _tail(subject, load, slowest, where)


def _is_busy(load: Load) -> bool:
    return bool(waits(load).sum() > _BUSY * load.inferences("duration").sum())


def _shift_under_waits(subject: Subject, load: Load) -> Iterator[Finding]:
    """On a busy machine, the scatter of the waits for a core can hide a lasting change in the work."""
    if is_exact(load) and _is_busy(load):
        working = load.inferences("duration") - waits(load).astype(np.int64)
        if trends.two_speeds(working) is None and (shifts := trends.shifts(working)):
            yield _shifts(subject, load, working, shifts, without_waits=True)


def _into_the_run(load: Load, row: int) -> int:
    return int(load.inferences("start")[row]) - origin_of(load.stream)


def _two_speeds(subject: Subject, load: Load, is_slow: NDArray[np.bool_]) -> Finding:
    latencies, share = load.inferences("duration"), float(is_slow.mean())
    fast, slow = median(latencies[~is_slow]), median(latencies[is_slow])
    text = (
        f"Latency has two levels: {percent(1 - share)} of the {subject.noun}s take about {format_duration(fast)}, and "
        f"{percent(share)} take about {format_duration(slow)}."
    )
    if share <= 0.5 and (stretch := trends.one_stretch(is_slow)):
        first, last = inference_number(load, stretch[0]), inference_number(load, stretch[-1])
        text += (
            f" The slower ones are one stretch, from {subject.noun} {first:,} to {last:,}, beginning "
            f"{format_duration(_into_the_run(load, stretch[0]))} into the run."
        )
    evidence = {"fast_ns": fast, "slow_ns": slow, "slow_share": share, "change": slow / max(fast, 1) - 1}
    finding = Finding("two_speeds", text, evidence)
    return with_reason(subject, load, finding, np.flatnonzero(is_slow), np.flatnonzero(~is_slow), slow - fast)


def _shifts(
    subject: Subject, load: Load, latencies: Ints, shifts: list[trends.Shift], without_waits: bool = False
) -> Finding:
    """The largest in full, and then the others."""
    rows, what = np.arange(len(load)), "Leaving out the waits for a core, latency" if without_waits else "Latency"
    levels = [(median(latencies[each.before]), median(latencies[each.after]), each) for each in shifts]
    (before, after, shift), *others = sorted(levels, key=lambda each: -abs(each[1] - each[0]))
    began_ns, number = _into_the_run(load, shift.began), inference_number(load, shift.began)
    change = after / max(before, 1) - 1
    text = (
        f"{what} {'drifted' if shift.gradual else 'stepped'} from {format_duration(before)} to "
        f"{format_duration(after)} ({change:+.0%}), beginning at {subject.noun} {number:,}, "
        f"{format_duration(began_ns)} into the run."
    )
    evidence = {"before_ns": before, "after_ns": after, "change": change, "inference": number, "at_ns": began_ns}
    evidence |= {"stream": load.stream.id, "without_waits": without_waits}
    finding = Finding("drift" if shift.gradual else "step", text, evidence)
    changed, usual = rows[shift.after], rows[shift.before]
    finding = with_reason(subject, load, finding, changed, usual, after - before, without_waits=without_waits)
    also = "".join(
        f" It also stepped from {format_duration(old)} to {format_duration(new)} at {subject.noun} "
        f"{inference_number(load, other.began):,}."
        for old, new, other in others
    )
    return replace(finding, text=finding.text + also)


def _tail(subject: Subject, load: Load, slowest: Ints, where: str) -> Finding:
    latencies = load.inferences("duration")
    # The median that is printed above, unless these are only some of the inferences.
    whole = not where and len(subject.loads) == 1
    usual = (subject.latency.median_ns or 0) if whole else median(latencies)
    slow = Stats.of(latencies[slowest])
    mean, longest = slow.total_ns / slow.count, format_duration(slow.max_ns or 0)
    ratio = f"{mean / max(usual, 1):.1f}× the median{'' if whole else f' of {format_duration(usual)}'}"
    text = f"The slowest of the {subject.noun}s{where} took {longest}, {ratio}."
    if slow.count > 1:
        text = (
            f"The slowest 1% of the {subject.noun}s{where} took from {format_duration(slow.min_ns or 0)} to {longest}. "
            f"Their mean is {ratio}."
        )
    evidence = {"median_ns": usual, "slowest_ns": mean, "change": mean / max(usual, 1) - 1, "inferences": slow.count}
    others = np.delete(np.arange(len(load)), slowest)
    # Each slow inference may have its spike in a different layer, which medians would miss.
    return with_reason(subject, load, Finding("tail", text, evidence), np.sort(slowest), others, mean - usual, np.mean)
