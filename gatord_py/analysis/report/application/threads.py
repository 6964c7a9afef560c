"""Each thread of each process: its name, its CPU and, with perf, its functions."""

from collections.abc import Iterator, Sequence

import numpy as np

from gatord_py.analysis.report.figures.processes import by_process
from gatord_py.analysis.report.figures.stretches import rows_by_value, value_at
from gatord_py.analysis.report.machine.cpu_layers import FunctionShare, functions_in, hottest
from gatord_py.analysis.report.machine.series import inference_threads, thread_name
from gatord_py.frozen import frozen
from gatord_py.model import Process, Stream, series
from gatord_py.model.tables import Table
from gatord_py.model.window.ranges import Range

# A process that was older than this at its first sample is counted from that sample, and not from its start.
_YOUNG_NS = 10 * 10**9
_TICK_NS = 20_000_000  # a process's start is known only so well


@frozen
class ThreadReport:
    name: str
    pid: int | None
    thread: int
    cpu_ns: int
    share: float  # of one core, while its process was recorded
    waiting_ns: int | None  # for a core
    run: int
    program: str
    runs_inferences: bool
    functions: list[FunctionShare]  # only with perf


def thread_reports(streams: Sequence[Stream]) -> list[ThreadReport]:
    """The busiest first."""
    found = [report for own in by_process(streams) for report in _of_process(own)]
    return sorted(found, key=lambda each: -each.cpu_ns)


def _of_process(streams: list[Stream]) -> Iterator[ThreadReport]:
    stream = max(streams, key=lambda each: _length(_recorded(each.process)))
    process, profile = stream.process, stream.process.cpu
    if not (recorded := _recorded(process)):
        return
    samples = dict(rows_by_value(profile.samples["thread"])) if profile else {}
    # perf also sees a thread that lived between two of our samples, but only outside the kernel.
    cpu = {thread: len(rows) * profile.period_ns for thread, rows in samples.items()} if profile else {}
    for part, table in process.series.parts(series.CPU_TIME):
        if part.isdecimal() and table["time"][0] <= recorded[1] and table["time"][-1] >= recorded[0]:
            cpu[int(part)] = max(_used(table, recorded), cpu.get(int(part), 0))
    inferring = {thread for each in streams if not each.staged for thread in inference_threads(each)}
    for thread, used in cpu.items():
        waiting = process.series.get(series.WAITING.of(thread))
        yield ThreadReport(
            thread_name(process, thread),
            stream.pid,
            thread,
            used,
            min(used / _length(recorded), 1.0),
            _used(waiting, recorded) if waiting else None,
            stream.info.run,
            process.host.name,
            thread in inferring,
            hottest(functions_in(profile, profile.samples["stack"][samples[thread]]))
            if profile and thread in samples
            else [],
        )


def _recorded(process: Process) -> Range | None:
    """The time that its figures cover."""
    whole = process.series.get(series.CPU_TIME)
    if not (times := [table["time"] for table in (whole, process.cpu and process.cpu.samples) if table]):
        return None
    since, until = min(int(each[0]) for each in times), max(int(each[-1]) for each in times)
    started = process.host.started
    if started and since - started < _YOUNG_NS and not (whole and whole.dropped):
        since = min(started, since)
    if window := process.host.window:
        since, until = max(since, window[0]), min(until, window[1])
    return (since, until) if since < until else None


def _length(recorded: Range | None) -> int:
    return recorded[1] - recorded[0] if recorded else 0


def _used(total: Table, recorded: Range) -> int:
    """How far a thread's running total rose, in ns."""
    before, after = value_at(total, np.array(recorded)) * 1000
    # If all of it could have been used since then, the thread began then or later.
    is_new = not total.dropped and 0 < before < total["time"][0] - recorded[0] + _TICK_NS
    return max(round(after - (0 if is_new and total["time"][0] > recorded[0] else before)), 0)
