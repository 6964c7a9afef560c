"""Stalls: pauses between inferences that are far longer than the application's usual ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gatord_py.analysis.report.figures.groups import Load
from gatord_py.analysis.report.figures.stats import median, robust_spread
from gatord_py.analysis.report.figures.stretches import Stretches, rise, rows_by_value, samples_around
from gatord_py.analysis.report.finding import Finding, Subject, percent
from gatord_py.model import Stream, series
from gatord_py.model.tables import Ints
from gatord_py.text import plural
from gatord_py.units import format_duration

_LEAST_NS = 20_000_000  # longer than the usual pause by this much
_LEAST_PAUSES = 4
_NOTABLE_SHARE = 0.01  # of the run
_CAUSES = {
    "preempted": "the thread was waiting for a core",
    "busy": "the thread was running the application's own code",
    "asleep": "the thread was asleep, as it is when it waits for input, a lock, a timer or the disk",
}


class _Stall(NamedTuple):
    duration: int
    cost: int  # beyond the usual pause
    before: int  # the number of the inference that it held up
    cause: str | None


def find(subject: Subject) -> Iterator[Finding]:
    stalls, usual, elapsed = list[_Stall](), [], 0
    for load in subject.loads:
        if _has_holes(load.stream):
            continue
        for thread, rows in rows_by_value(load.inferences("thread")):
            if len(rows) > _LEAST_PAUSES:
                starts, durations = load.inferences("start")[rows], load.inferences("duration")[rows]
                pauses = starts[1:] - starts[:-1] - durations[:-1]
                stalls += _stalls(load, thread, rows[1:], pauses, median(durations))
                usual.append(max(median(pauses), 0))
                elapsed += int(starts[-1] + durations[-1] - starts[0])
    cost = sum(stall.cost for stall in stalls)
    if not stalls or cost < _NOTABLE_SHARE * elapsed:
        return
    longest, typical, noun = max(stalls), median(np.array(usual)), subject.noun
    size = f"{'of up to' if len(stalls) > 1 else 'of'} {format_duration(longest.duration)}"
    text = (
        f"{plural(len(stalls), 'stall')} {size} came between {noun}s, where the usual pause is "
        f"{format_duration(typical)}. That cost {format_duration(cost)}, {percent(cost / elapsed)} of the run. "
        f"{'The longest' if len(stalls) > 1 else 'It'} was before {noun} {longest.before:,}"
        f"{f', and {_CAUSES[longest.cause]}' if longest.cause else ''}."
    )
    evidence = {"count": len(stalls), "cost_ns": cost, "longest_ns": longest.duration, "usual_ns": typical}
    yield Finding("stalls", text, evidence | {"inference": longest.before, "cause": longest.cause})


def _has_holes(stream: Stream) -> bool:
    """Inferences that are missing from the timeline would pass for stalls."""
    return stream.loss.detected or stream.untimed_inferences > 0 or stream.timeline_activations > 1


def _stalls(load: Load, thread: int, rows: Ints, pauses: Ints, latency: float) -> Iterator[_Stall]:
    """`rows` are the inferences that follow the pauses."""
    usual = max(median(pauses), 0)
    least = usual + max(_LEAST_NS, usual, latency / 4, 6 * robust_spread(pauses))
    rows, pauses = rows[pauses > least], pauses[pauses > least]
    if not len(rows):
        return
    ends = load.inferences("start")[rows]
    # A thread that was running another network had not stalled.
    for table in (network.inferences for network in load.stream.networks):
        own = table["thread"] == thread
        pauses = pauses - Stretches(table["start"][own], table["duration"][own]).within(ends - pauses, ends)
    causes = _causes(load.stream, thread, ends - pauses, ends)
    for row, pause, cause in zip(rows.tolist(), pauses.tolist(), causes, strict=True):
        if pause > least:
            yield _Stall(pause, int(pause - usual), load.earlier + load.first + row + 1, cause)


def _causes(stream: Stream, thread: int, starts: Ints, ends: Ints) -> list[str | None]:
    """For each pause, what the thread did for more than half of it, whatever it did just before and after."""
    sampled, lengths = stream.process.series, ends - starts
    cpu_time, waiting = sampled.get(series.CPU_TIME.of(thread)), sampled.get(series.WAITING.of(thread))
    if not cpu_time or not waiting:
        return [None] * len(starts)
    starts = stream.clock.to_unix(starts)
    ends = starts + lengths
    since, until = samples_around(cpu_time, starts, ends)
    ran, waited = 1000 * rise(cpu_time, since, until), 1000 * rise(waiting, since, until)
    window = until - since
    spent = np.array([waited, ran, window - ran - waited])
    # The samples lie outside the pause, so a state is certain only for what it lasted beyond that margin.
    certain = spent - (window - lengths)
    is_known = (certain.max(axis=0) > lengths / 2) & (since <= starts) & (until >= ends)
    names = list(_CAUSES)
    return [names[most] if known else None for most, known in zip(certain.argmax(axis=0), is_known, strict=True)]
