"""Telling a network that was loaded again from a second copy that was loaded beside it.

Arm NN never says that a network was unloaded. A load is taken to replace an earlier one of the same graph if that one
had run, and never ran after this load. If the `Network unloads` counter was sampled, it must agree.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from gatord_py.model import Network, Stream


@dataclass
class _Copies:
    """The copies of one graph in one process, each known by a number."""

    count: int = 0
    running: list[tuple[int, int]] = field(default_factory=list)  # a heap of (end of its last inference, number)
    finished: list[int] = field(default_factory=list)  # a heap of the numbers that a later load may take over
    streams: dict[int, Stream] = field(default_factory=dict)  # by number


def copy_numbers(networks: Sequence[tuple[int, Stream, Network]]) -> dict[Network, int]:
    """Which copy of its graph each network of a process is, given (graph, stream, network) in load order."""
    by_graph: dict[int, _Copies] = defaultdict(_Copies)
    unloads = {stream: _unloads_until(stream) for stream in {stream for _, stream, _ in networks}}
    replaced, numbers = Counter[Stream](), {}
    for graph, stream, network in networks:
        copies, loaded_at = by_graph[graph], network.loaded_at
        number = copies.count
        if loaded_at is not None:
            while copies.running and copies.running[0][0] <= loaded_at:
                heapq.heappush(copies.finished, heapq.heappop(copies.running)[1])
            earlier = copies.streams[copies.finished[0]] if copies.finished else None
            if earlier and network.subgraph:  # Arm NN's counter knows nothing of these
                number = heapq.heappop(copies.finished)
            elif earlier and unloads[earlier](loaded_at) > replaced[earlier]:
                replaced[earlier] += 1
                number = heapq.heappop(copies.finished)
        numbers[network], copies.streams[number] = number, stream
        copies.count = max(copies.count, number + 1)
        if len(inferences := network.inferences):
            heapq.heappush(copies.running, (int((inferences["start"] + inferences["duration"]).max()), number))
    return numbers


def _unloads_until(stream: Stream) -> Callable[[int], float]:
    """Gives the most networks that the stream's runtime can have unloaded by a time."""
    counter, samples = stream.counters.find("Network unloads"), stream.counters.samples
    if counter is None or len(stream.networks) < 2:
        return lambda _: np.inf
    chosen = samples["uid"] == counter.uid
    times, counts = samples["time"][chosen], np.cumsum(samples["value"][chosen], dtype=np.int64)
    let_go = stream.counters.totals[counter.uid][1] - int(counts[-1:].sum())

    def until(time: int) -> float:
        # An unload is counted in the next sample, and there may be none.
        sample = int(np.searchsorted(times, time))
        return let_go + int(counts[sample]) if sample < len(times) else np.inf

    return until
