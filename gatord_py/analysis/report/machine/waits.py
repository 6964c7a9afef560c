"""How long each inference waited for a core."""

from weakref import WeakKeyDictionary

import numpy as np

from gatord_py.analysis.report.figures.core_time import off_core_times
from gatord_py.analysis.report.figures.groups import Load
from gatord_py.analysis.report.figures.stretches import (
    Floats,
    Stretches,
    inference_spans,
    rise,
    rows_by_value,
    samples_around,
)
from gatord_py.model import series
from gatord_py.model.cpu_profile import CpuProfile
from gatord_py.model.series import SeriesSet
from gatord_py.model.tables import NONE, Ints, Mask
from gatord_py.naming.gpu_layers import GPU_BACKEND
from gatord_py.naming.layer_names import TFLITE, XNNPACK

_THREADED_BACKEND = "CpuAcc"
_CPU_BACKENDS = (_THREADED_BACKEND, "CpuRef", TFLITE, XNNPACK, None)
_WORKER_SHARE = 0.2  # a worker runs at least this much of what the thread that it works for does
_AT_ONCE = 50_000  # inferences, to bound memory
_QUICK_RANK = 0.25  # an inference at this rank is taken to have been left alone
_known = WeakKeyDictionary[Load, Floats]()  # several findings, and the page, ask for the same waits


def _preemptions(profile: CpuProfile, thread: int) -> Stretches:
    table = profile.off_core
    rows = (table["thread"] == thread) & table["preempted"]
    return Stretches(table["time"][rows], table["duration"][rows])


def has_workers(load: Load) -> bool:
    return _share_without_workers(load) < 1


def _share_without_workers(load: Load) -> float:
    """The part of the time in which the thread is not to be taken as sleeping for workers."""
    is_threaded = any(layer.backend == _THREADED_BACKEND for layer in load.network.layers)
    return share if is_threaded and (share := _accelerated_share(load)) < 0.5 else 1


def _accelerated_share(load: Load) -> float:
    """The part of the time in which the thread may sleep for a GPU or an NPU, whatever other threads do."""
    backends = [layer.backend for layer in load.network.layers]
    if all(backend in _CPU_BACKENDS for backend in backends):
        return 0
    if GPU_BACKEND in backends:
        return 1  # the wait for a GPU can fall in a layer of any backend
    piece = next(load.pieces())
    accelerated = np.array([backend not in _CPU_BACKENDS for backend in backends] + [False])
    time = piece.executions("duration")[accelerated[piece.executions("layer")]].sum()
    return float(time / max(piece.inferences("duration").sum(), 1))


def never_slept(load: Load) -> Mask:
    """Such an inference was waiting for a core whenever it was off one."""
    return np.asarray(load.inferences("voluntary_switches") == 0)


def is_exact(load: Load) -> bool:
    return bool(never_slept(load).all()) or _perf_saw_all(load)


def _perf_saw_all(load: Load) -> bool:
    """perf shows a thread that was woken, and has no core yet, as asleep. That is how workers mostly wait."""
    process = load.stream.process
    return bool(process.cpu and not process.cpu.incomplete and not (has_workers(load) and process.series))


def waits(load: Load) -> Floats:
    """In ns: as the library or perf measured it, otherwise an estimate from the samples, and 0 where there are none."""
    if load not in _known:
        _known[load] = _waits(load)
    return _known[load]


def _waits(load: Load) -> Floats:
    process, off_core, measured = load.stream.process, off_core_times(load), never_slept(load)
    waited = np.zeros(len(load))
    if not measured.all() and (process.series or process.cpu):
        waited = _from_samples(load, off_core)
    return np.where(measured, off_core, waited)


def _from_samples(load: Load, off_core: Ints) -> Floats:
    process, waited = load.stream.process, np.zeros(len(load))
    starts, ends = inference_spans(load)
    exact = _perf_saw_all(load)
    accelerated = _share_without_workers(load)
    for thread, rows in rows_by_value(load.inferences("thread")):
        if process.cpu and exact:
            waited[rows] = _preemptions(process.cpu, thread).within(starts[rows], ends[rows])
        elif len(process.series.get(series.WAITING.of(thread), ())) > 1:
            for part in np.array_split(rows, 1 + len(rows) // _AT_ONCE):
                waited[part] = _estimate(process.series, thread, starts[part], ends[part], off_core[part], accelerated)
    return waited


def _estimate(sampled: SeriesSet, thread: int, starts: Ints, ends: Ints, off_core: Ints, accelerated: float) -> Floats:
    """The kernel says how long a thread waited between two samples, but not whether that was inside an inference.

    So each inference makes a claim, and the claims near a sample are cut down to the wait that the kernel booked.
    It claims its time off a core, where that was measured. Otherwise it claims the time by which it was slower than a
    quick one, and its share of any further time that the inferences near it lasted while the thread was not running,
    which shows when all are slowed alike.
    """
    cpu_time, durations = sampled[series.CPU_TIME.of(thread)], ends - starts
    since, until = samples_around(cpu_time, starts, ends, spare=1)

    def nearby(values: Floats | Ints) -> Floats:
        """The sum over the inferences in each one's window. Those at its edges count in part."""
        totals = np.cumsum(values, dtype=float)
        edges, levels = np.column_stack([starts, ends]) - starts[0], np.column_stack([totals - values, totals])
        before, after = (np.interp(bound - starts[0], edges.ravel(), levels.ravel()) for bound in (since, until))
        inside: Floats = after - before
        return inside

    quick = np.sort(durations)[int(len(durations) * _QUICK_RANK)]
    slower = (durations - quick).clip(0)
    lasted = nearby(durations).clip(1)
    not_running = (lasted - 1000 * rise(cpu_time, since, until)).clip(0)
    claims = slower + (not_running - nearby(slower)).clip(0) * durations / lasted
    if (off_core != NONE).all():
        claims, not_running = off_core.astype(float), nearby(off_core)
    booked = 1000 * rise(sampled[series.WAITING.of(thread)], since, until)
    if accelerated < 1:
        # The thread sleeps while its workers finish, so the longest of their waits holds it up too.
        asleep_for_workers = (not_running - booked - accelerated * lasted).clip(0)
        booked += np.minimum(asleep_for_workers, _workers_wait(sampled, thread, since, until))
    granted: Floats = claims * np.minimum(booked / np.maximum(nearby(claims), claims).clip(1), 1)
    return granted.clip(max=durations)


def _workers_wait(sampled: SeriesSet, thread: int, since: Ints, until: Ints) -> Floats:
    least = _WORKER_SHARE * np.ptp(sampled[series.CPU_TIME.of(thread)]["value"])
    longest = np.zeros(len(since))
    for part, cpu_time in sampled.parts(series.CPU_TIME):
        if part != str(thread) and np.ptp(cpu_time["value"]) >= least:
            longest = np.maximum(longest, 1000 * rise(sampled.get(series.WAITING.of(part)), since, until))
    return longest
