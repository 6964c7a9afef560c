"""How many cores a process's inferences kept busy, from samples of its threads' CPU time."""

import numpy as np

from gatord_py.analysis.report.figures.stretches import Stretches, value_at
from gatord_py.analysis.report.machine.cpu_samples import all_inferences
from gatord_py.model import Stream, series
from gatord_py.naming.layer_names import TFLITE, XNNPACK

_BLOCK_NS = 100_000_000  # CPU time is booked every few milliseconds, so shorter stretches are mostly noise
_MOST_BLOCKS = 100_000
_WITH_SPINNING_WORKERS = {TFLITE, XNNPACK}
_WITH_WORKERS = {"CpuAcc", *_WITH_SPINNING_WORKERS}
_INSIDE = 0.8  # of the CPU time of a worker that sleeps between inferences, at least this much fits inside them


def cores_used(stream: Stream) -> float | None:
    """Of the inferring threads and their workers. Each is taken to have run in inferences as long as it can have."""
    threads = {int(thread): table for thread, table in stream.process.series.parts(series.CPU_TIME)}
    if not threads or not any(len(network.inferences) for network in stream.networks):
        return None
    starts, durations, inferring_threads = all_inferences(stream)
    order = np.argsort(starts)
    starts = stream.clock.to_unix(starts[order])
    ends = np.maximum.accumulate(starts + durations[order])
    starts = np.maximum(starts, np.append(starts[0], ends[:-1]))  # inferences of several threads overlap
    since = max(int(starts[0]), min(int(table["time"][0]) for table in threads.values()))
    until = min(int(ends[-1]), max(int(table["time"][-1]) for table in threads.values()))
    own = threads.keys() & np.unique(inferring_threads).tolist()
    if not own or (blocks := min((until - since) // _BLOCK_NS, _MOST_BLOCKS)) < 1:
        return None
    edges = since + np.linspace(0, until - since, blocks + 1).astype(np.int64)
    inferring = Stretches(starts, ends - starts).within(edges[:-1], edges[1:])

    host = stream.process.host
    backends = {layer.backend for network in stream.networks for layer in network.layers}
    # A worker keeps the name of the thread that made it. An application often names its own threads.
    inherited = {None, host.name, *(host.threads.get(thread) for thread in (*own, stream.pid or 0))}
    used = 0.0
    for thread, table in threads.items():
        ran = 1000 * np.diff(value_at(table, edges))
        inside = np.minimum(ran, inferring).sum()
        may_be_worker = backends & _WITH_WORKERS and host.threads.get(thread) in inherited
        if thread in own or (may_be_worker and (backends & _WITH_SPINNING_WORKERS or inside >= _INSIDE * ran.sum())):
            used += inside
    cores = float(used / max(inferring.sum(), 1))
    return min(cores, len(host.cores) or cores)
