"""When it is a busy thread, and not inference, that limits the rate."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gatord_py.analysis.report.figures.groups import Load
from gatord_py.analysis.report.figures.stretches import Stretches, rise, rows_by_value, samples_around
from gatord_py.analysis.report.finding import Finding, Subject, percent
from gatord_py.analysis.report.frames.caveats import is_unseen_partition
from gatord_py.analysis.report.machine.cpu_layers import functions_in
from gatord_py.analysis.report.machine.cpu_samples import Join, all_inferences
from gatord_py.analysis.report.machine.series import thread_name
from gatord_py.model import series
from gatord_py.text import shortened
from gatord_py.units import format_duration

# Shares of the time from the first inference to the last.
_SATURATED = 0.85  # on a core, or waiting for one
_MOST_INFERRING = 0.75  # while another thread is saturated
_MOST_INFERRING_ITSELF = 0.5  # on the saturated thread
_NOTABLE_WAITING = 0.1
_LEAST_INFERENCES, _LEAST_TIME_NS = 5, 300_000_000
_LEAST_CPU_NS = 1_000_000  # for each inference; less may be the cost of profiling


class _Limit(NamedTuple):
    """What one load showed. Times are totals."""

    name: str
    thread: int
    is_inference_thread: bool
    inferences: int
    elapsed: int
    inferring: float
    busy: float
    waiting: float  # of that, for a core
    cpu: float  # outside inferences
    functions: Counter[str]


def find(subject: Subject) -> Iterator[Finding]:
    limits = [limit for load in subject.loads if not load.stream.staged and (limit := _limit(load))]
    if is_unseen_partition(subject.group):  # what TFLite does between partitions is part of the model
        limits = [each for each in limits if not each.is_inference_thread]
    if not limits:
        return
    name = Counter(each.name for each in limits).most_common(1)[0][0]
    limits = [each for each in limits if each.name == name]
    if 2 * sum(each.inferences for each in limits) > len(subject.group):
        yield _finding(limits, subject.noun)


def _finding(limits: list[_Limit], noun: str) -> Finding:
    first, count, elapsed = limits[0], sum(each.inferences for each in limits), sum(each.elapsed for each in limits)
    inferring, busy, waiting = (
        sum(getattr(each, name) for each in limits) / elapsed for name in ("inferring", "busy", "waiting")
    )
    cpu, functions = sum(each.cpu for each in limits) / count, sum((each.functions for each in limits), Counter[str]())
    who = f"the thread {shortened(first.name, 48)}" if first.name != f"thread {first.thread}" else first.name
    text = "Inference is not what limits the rate: "
    if first.is_inference_thread:
        text += f"{who} is, by its other work. It is busy {percent(busy)} of the time, but in inference for only "
        text += f"{percent(inferring)}, and uses about {format_duration(cpu)} of CPU between one {noun} and the next"
    else:
        text += f"{who} is. It is busy {percent(busy)} of the time, and uses {format_duration(cpu)} of CPU for each "
        text += f"{noun}, while inference runs for only {percent(inferring)} of the time"
    function = None
    if functions:
        [(function, samples)] = functions.most_common(1)
        text += f". Of that CPU, {percent(samples / functions.total())} is in {shortened(function, 64)}"
    if waiting >= _NOTABLE_WAITING:
        text += f". Being busy includes waiting for a core, for {percent(waiting)} of the time"
    text += ". Speed that work up, or share it among threads, before the model."
    evidence = {
        "name": first.name,
        "thread": first.thread,
        "busy_share": busy,
        "waiting_share": waiting,
        "inference_share": inferring,
        "cpu_ns": round(cpu),
        "function": function,
        "at_stake_ns": round(min(cpu, elapsed * (1 - inferring) / count)),
    }
    return Finding("limiting_thread", text + ("" if functions else " `run --cpu` names its functions."), evidence)


def _limit(load: Load) -> _Limit | None:
    stream, sampled = load.stream, load.stream.process.series
    if len(load) < _LEAST_INFERENCES or not stream.clock.exact or not sampled.get(series.CPU_TIME):
        return None
    # Whole cycles only, and only as far as the threads were sampled.
    starts = np.sort(stream.clock.to_unix(load.inferences("start")))
    starts = starts[(starts >= sampled[series.CPU_TIME]["time"][0]) & (starts <= sampled[series.CPU_TIME]["time"][-1])]
    if len(starts) < _LEAST_INFERENCES or (elapsed := int(starts[-1] - starts[0])) < _LEAST_TIME_NS:
        return None
    since, until, count = starts[:1], starts[-1:], len(starts) - 1
    stretches = _inferring(load)
    inferring = {thread: float(each.within(since, until)[0]) for thread, each in stretches.items()}
    if (most_inferring := max(inferring.values())) > _MOST_INFERRING * elapsed:
        return None

    cpu, busy = {}, {}
    for part, table in sampled.parts(series.CPU_TIME):
        # A thread may end, or be last sampled, a little before the others.
        first, last = (int(each[0]) for each in samples_around(table, since, until))
        if part.isdecimal() and (seen := min(last, int(until[0])) - max(first, int(since[0]))) > _SATURATED * elapsed:
            scale = 1000 * elapsed / seen
            cpu[int(part)] = float(rise(table, since, until)[0]) * scale
            waited = float(rise(sampled.get(series.WAITING.of(part)), since, until)[0]) * scale
            busy[int(part)] = min(cpu[int(part)] + waited, elapsed)
    profile = stream.process.cpu
    workers = Join(load, profile).workers if profile else []
    saturated = [thread for thread in busy if busy[thread] >= _SATURATED * elapsed and thread not in workers]
    # If the thread that runs the inferences never sleeps, it is waiting for no other.
    own = [thread for thread in saturated if (load.inferences("thread") == thread).any()]
    if not (candidates := own or [thread for thread in saturated if thread not in inferring]):
        return None
    thread = max(candidates, key=cpu.__getitem__)
    outside = cpu[thread] * (1 - inferring.get(thread, 0) / busy[thread])
    if (own and inferring[thread] > _MOST_INFERRING_ITSELF * elapsed) or outside < _LEAST_CPU_NS * count:
        return None

    functions = Counter[str]()
    if profile:
        times = profile.samples["time"]
        rows = np.flatnonzero((profile.samples["thread"] == thread) & (times >= since[0]) & (times < until[0]))
        rows = rows[stretches[thread].holding(times[rows]) < 0] if own else rows
        functions = functions_in(profile, profile.samples["stack"][rows])
    name, running = thread_name(stream.process, thread), inferring[thread] if own else most_inferring
    waiting = max(busy[thread] - cpu[thread], 0)
    return _Limit(name, thread, bool(own), count, elapsed, running, busy[thread], waiting, outside, functions)


def _inferring(load: Load) -> dict[int, Stretches]:
    """When each thread was in an inference of any network, in Unix time."""
    starts, durations, threads = all_inferences(load.stream)
    starts = load.stream.clock.to_unix(starts)
    return {thread: Stretches.covering(starts[rows], durations[rows]) for thread, rows in rows_by_value(threads)}
