"""Working out again the totals that a model keeps beside its tables, once the tables are loaded or cut."""

from functools import cached_property

import numpy as np

from gatord_py.model import Counters, Network
from gatord_py.model.network import LATENCY_BUCKETS_NS
from gatord_py.model.tables import Totals
from gatord_py.model.window.ranges import PIECE_ROWS, pieces


def recount_counters(counters: Counters) -> None:
    counted = Counters()
    for rows in pieces(counters.samples):
        counted.add_samples(*(counters.samples[name][rows].astype(np.int64) for name in ("time", "uid", "value")))
        counted.samples.drop_first(len(counted.samples))
    counters.totals, counters.last = counted.totals, counted.last


def recount_network(network: Network) -> None:
    buckets = np.searchsorted(LATENCY_BUCKETS_NS, network.inferences["duration"])
    network.latency_buckets = np.bincount(buckets, minlength=len(LATENCY_BUCKETS_NS) + 1)
    network.first = _counted(network, min(len(network.inferences), 1)).first
    network.totals = _TotalsWhenAsked(network)


def _counted(network: Network, count: int) -> Network:
    """A network that has only the totals of the first `count` inferences."""
    counted, inferences, executions = Network(network.number), network.inferences, network.executions
    edges = np.append(0, np.cumsum(inferences["executions"][:count], dtype=np.int64))
    step = max(PIECE_ROWS * count // max(int(edges[-1]), 1), 1)
    for first in range(0, count, step):
        last = min(first + step, count)
        counted.add_inferences(
            {
                name: inferences[name][first:last]
                for name in inferences.names
                if name not in ("between", "unattributed")
            },
            {name: executions[name][edges[first] : edges[last]] for name in executions.names},
        )
        counted.keep_about(0)
    return counted


class _TotalsWhenAsked(Totals):
    """They take a pass over every execution, and a report has no use for them."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._tables = Network(network.number, inferences=network.inferences, executions=network.executions)

    @cached_property
    def _totals(self) -> Totals:
        return _counted(self._tables, len(self._tables.inferences)).totals

    def __getitem__(self, slot: int) -> tuple[int, int, int, int]:
        return self._totals[slot]

    def used(self) -> list[int]:
        return self._totals.used()
