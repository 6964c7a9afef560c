"""Running totals for monitoring. They outlive clients, and their number is bounded."""

import hashlib
from collections import Counter, OrderedDict
from dataclasses import dataclass, field
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from gatord_py.analysis.report.figures.backends import UNKNOWN_BACKEND
from gatord_py.analysis.report.tables.rows import BETWEEN, UNATTRIBUTED
from gatord_py.model import Network, Stream
from gatord_py.model.network import BETWEEN_SLOT, LATENCY_BUCKETS_NS, LATENCY_SLOT, LAYER_SLOT, UNATTRIBUTED_SLOT
from gatord_py.model.tables import Ints
from gatord_py.text import shortened

MOST_NETWORKS = 32
MOST_LAYERS = 100  # of each network; the others share a series
MOST_COUNTERS = 1024
_OTHER_LAYERS = ("(other layers)", "", "")
LONGEST_LABEL = 120

K = TypeVar("K")
V = TypeVar("V")
LayerKey = tuple[str, str, str]  # name, index, backend


@dataclass
class NetworkTotals:
    layers: dict[int, LayerKey]  # by slot of `Network.totals`
    buckets: Ints = field(default_factory=lambda: np.zeros(len(LATENCY_BUCKETS_NS) + 1, np.int64))
    latency_ns: int = 0
    missed: int = 0  # the deadline
    layer_ns: Counter[LayerKey] = field(default_factory=Counter)


@dataclass
class _Counted:
    """What of one loaded network is already in the running totals."""

    key: tuple[str, str]
    buckets: Ints | int = 0
    missed: int = 0
    totals: dict[int, int] = field(default_factory=dict)


class RunningTotals:
    """Keyed by program and graph, never by pid, so that a restarted client continues its series."""

    def __init__(self, deadline_ns: int | None = None) -> None:
        self.deadline_ns = deadline_ns
        self._misses: WeakKeyDictionary[Network, tuple[int, int]] = WeakKeyDictionary()  # inferences seen, and missed
        self.networks: OrderedDict[tuple[str, str], NetworkTotals] = OrderedDict()
        # By (program, category, name, core, whether absolute): the total, or the latest level.
        self.counters: OrderedDict[tuple[str, str, str, str, bool], float] = OrderedDict()
        self.loss: Counter[str] = Counter(incomplete=0, missing=0)
        self._counted: WeakKeyDictionary[Network, _Counted] = WeakKeyDictionary()
        self._stream_totals: WeakKeyDictionary[Stream, dict[object, float]] = WeakKeyDictionary()

    def count_misses(self, stream: Stream) -> None:
        """This reads each inference's own row, so it must be called before the model lets rows go."""
        for network in stream.networks if self.deadline_ns else ():
            seen, missed = self._misses.get(network, (0, 0))
            if seen < network.inference_count:
                fresh = network.inferences["duration"][max(seen - network.inferences.dropped, 0) :]
                self._misses[network] = network.inference_count, missed + int((fresh > self.deadline_ns).sum())

    def update(self, stream: Stream) -> None:
        self.count_misses(stream)
        program = _label(stream.metadata.process_name if stream.metadata else "")
        for network in stream.networks:
            if network.inference_count:
                self._update_network(program, network)
        seen = self._stream_totals.setdefault(stream, {})
        for counter in stream.counters:
            samples, total, _, _ = stream.counters.totals[counter.uid]
            if samples:
                core = "" if counter.core is None else str(counter.core)
                key = program, _label(counter.category), _label(counter.name), core, counter.absolute
                value = self.counters.get(key, 0) + (total - seen.get(counter.uid, 0)) * counter.multiplier
                level = counter.scaled(int(stream.counters.last[counter.uid]))
                _touch(self.counters, key, level if counter.absolute else value, MOST_COUNTERS)
                seen[counter.uid] = total
        loss = stream.loss
        for kind, count in (("incomplete", loss.incomplete_inferences), ("missing", loss.missing_inferences)):
            self.loss[kind] += int(max(count - seen.get(kind, 0), 0))
            seen[kind] = max(count, seen.get(kind, 0))

    def _update_network(self, program: str, network: Network) -> None:
        if network not in self._counted:
            graph = repr([(layer.name, layer.backend) for layer in network.layers]).encode()
            self._counted[network] = _Counted((program, hashlib.blake2b(graph, digest_size=4).hexdigest()))
        counted = self._counted[network]
        if np.sum(counted.buckets) == network.inference_count:
            return
        running = self.networks.get(counted.key) or NetworkTotals(_series_of(network))
        _touch(self.networks, counted.key, running, MOST_NETWORKS)
        running.buckets += network.latency_buckets - counted.buckets
        counted.buckets = network.latency_buckets.copy()
        _, missed = self._misses.get(network, (0, 0))
        running.missed, counted.missed = running.missed + missed - counted.missed, missed
        for slot in range(LAYER_SLOT + len(network.layers)):
            total = network.exact(slot)[1]
            added, counted.totals[slot] = total - counted.totals.get(slot, 0), total
            if slot == LATENCY_SLOT:
                running.latency_ns += added
            elif added:
                running.layer_ns[running.layers.get(slot, _OTHER_LAYERS)] += added


def _label(text: str) -> str:
    return shortened(text, LONGEST_LABEL)


def _series_of(network: Network) -> dict[int, LayerKey]:
    slowest = sorted(network.layers, key=lambda layer: -network.exact(LAYER_SLOT + layer.index)[1])[:MOST_LAYERS]
    return {BETWEEN_SLOT: (BETWEEN, "", ""), UNATTRIBUTED_SLOT: (UNATTRIBUTED, "", "")} | {
        LAYER_SLOT + layer.index: (_label(layer.name), str(layer.index), _label(layer.backend or UNKNOWN_BACKEND))
        for layer in slowest
    }


def _touch(series: OrderedDict[K, V], key: K, value: V, most: int) -> None:
    """Set a series. The one that has been idle longest makes way."""
    series[key] = value
    series.move_to_end(key)
    if len(series) > most:
        series.popitem(last=False)
