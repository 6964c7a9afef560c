"""Putting a profile's kernels under a network's executions, and a GPU's real times in place of its enqueues."""

import numpy as np

from gatord_py.model import Network
from gatord_py.model.builtin import BuiltinFacts
from gatord_py.model.gpu_times import GpuWork, with_gpu_times
from gatord_py.model.spans import SpanName, Spans
from gatord_py.model.tables import EMPTY, NONE, Ints
from gatord_py.sources.builtin.profile import Profile


def add_kernels(network: Network, profile: Profile, inferences: Ints, profiled: Ints) -> None:
    """The network's `inferences` are the profile's `profiled`. Their executions begin with the profile's workloads."""
    counts = network.inferences["executions"].astype(np.int64)
    first_rows = (np.cumsum(counts) - counts)[inferences]
    network.builtin = BuiltinFacts(setup_ns=profile.setup_ns)
    overhead = np.zeros(len(first_rows), np.int64)
    for position, workload in enumerate(profile.workloads):
        overhead += network.executions["duration"][first_rows + position] - workload.duration[profiled]
        if (layer := int(network.executions["layer"][first_rows[0] + position])) >= 0:
            network.layers[layer].facts = network.layers[layer].facts or workload.facts
    if not any(layer.timed_by_kernels for layer in network.layers):  # else the thread's own times have gone
        network.builtin.overhead_ns = max(int(np.median(overhead)), 0)
    if network.spans.has("kernel") and network.inferences["cpu"].max() != NONE:
        return  # the preloaded library timed them, with their true starts

    gpu_kernels = [kernel for workload in profile.workloads for kernel in workload.kernels if kernel.on_gpu]
    network.builtin.gpu_timers_off = bool(gpu_kernels) and not any(kernel.duration.any() for kernel in gpu_kernels)
    # Enqueue times and kernel times must not be mixed in one layer's figures. The first inference is kept apart anyway.
    covered = np.count_nonzero(inferences > 0) == len(network.inferences) - 1
    if gpu_kernels and covered and not network.builtin.gpu_timers_off:
        _use_gpu_times(network, profile, first_rows, profiled)
    _place_kernels(network, profile, first_rows, profiled)


def _place_kernels(network: Network, profile: Profile, first_rows: Ints, profiled: Ints) -> None:
    """A kernel's start is not measured, so they are laid end to end from their execution's start."""
    placed = [(position, kernel) for position, each in enumerate(profile.workloads) for kernel in each.kernels]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(kernel.name for _, kernel in placed))}
    spans, executions = Spans([SpanName("kernel", name) for name in numbers]), EMPTY
    if placed:
        # A row for each inference, and a column for each kernel.
        positions = np.array([position for position, _ in placed])
        duration = np.stack([kernel.duration[profiled] for _, kernel in placed], axis=1)
        before = np.cumsum(duration, axis=1) - duration
        rows, columns = np.nonzero(duration)
        executions = first_rows[rows] + positions[columns]
        offsets = before[rows, columns] - before[rows, np.searchsorted(positions, positions)[columns]]
        spans.add(
            name=np.array([numbers[kernel.name] for _, kernel in placed])[columns],
            start=network.executions["start"][executions] + offsets,
            duration=duration[rows, columns],
            thread=network.executions["thread"][executions],
        )
    network.replace_spans(spans, executions)


def _use_gpu_times(network: Network, profile: Profile, first_rows: Ints, profiled: Ints) -> None:
    """The profile does not say when a kernel started, so each is taken to start as soon as it could have."""
    start, duration = network.executions["start"], network.executions["duration"]
    counts = network.inferences["executions"].astype(np.int64)
    work = GpuWork(start, np.zeros_like(duration), np.zeros(len(start), bool))
    for position, workload in enumerate(profile.workloads):
        rows = first_rows + position
        on_gpu = [kernel.duration[profiled] for kernel in workload.kernels if kernel.on_gpu]
        work.busy[rows] = np.sum(on_gpu, axis=0)
        work.serves_gpu[rows] = workload.is_copy or workload.backend == "GpuAcc"
        if (on_gpu or workload.backend == "GpuAcc") and (layer := int(network.executions["layer"][rows[0]])) >= 0:
            network.layers[layer].timed_by_kernels = True
    if not profile.whole:  # the copy that waited is in the part that was cut off
        ends = np.cumsum(counts)
        work.serves_gpu[ends[np.searchsorted(ends, first_rows, "right")] - 1] = True
    network.retime(*with_gpu_times(counts, start, duration, work))
