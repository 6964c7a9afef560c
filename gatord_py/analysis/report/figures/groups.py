"""Which inferences count, and which networks are the same one, loaded again or run by another process."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.report.figures.reloads import copy_numbers
from gatord_py.analysis.report.figures.stats import Stats, stats_by_key
from gatord_py.analysis.report.query import Query
from gatord_py.model import Layer, Network, Stream
from gatord_py.model.spans import SpanKind
from gatord_py.model.subgraph import Subgraph
from gatord_py.model.tables import EMPTY, NONE, Ints
from gatord_py.naming.layer_names import LayerName, read_layers

_PIECE_EXECUTIONS = 250_000


@dataclass(eq=False)
class Load:
    """Rows `first` to `last` of one loaded network's inferences."""

    stream: Stream
    network: Network
    first: int
    last: int

    @classmethod
    def of(cls, stream: Stream, network: Network, query: Query) -> "Load":
        """All but the warm-up. The last inference always stays."""
        rows = len(network.inferences)
        warm = max(min(query.warmup - network.earlier_inferences - network.inferences.dropped, rows - 1), 0)
        return cls(stream, network, warm, rows)

    def __len__(self) -> int:
        return self.last - self.first

    @property
    def earlier(self) -> int:
        """How many inferences the network ran before the first row of its table."""
        return self.network.earlier_inferences + self.network.inferences.dropped

    @cached_property
    def edges(self) -> Ints:
        """Inference `i` of the network has the execution rows from `edges[i]` to `edges[i + 1]`."""
        return np.append(0, np.cumsum(self.network.inferences["executions"], dtype=np.int64))

    def inferences(self, name: str) -> NDArray[Any]:
        return self.network.inferences[name][self.first : self.last]

    def executions(self, name: str) -> NDArray[Any]:
        return self.network.executions[name][self.edges[self.first] : self.edges[self.last]]

    @cached_property
    def _span_edges(self) -> Ints:
        return np.append(0, np.cumsum(self.network.inferences["spans"], dtype=np.int64))

    def spans(self, kind: SpanKind) -> dict[str, Ints]:
        """The columns of its spans of one kind, and `inference`. That and `execution` count from the load's first."""
        spans = self.network.spans
        if not spans.has(kind):
            return dict.fromkeys(("name", "start", "duration", "thread", "execution", "inference"), EMPTY)
        rows = slice(self._span_edges[self.first], self._span_edges[self.last])
        columns = {name: spans.table[name][rows] for name in ("name", "start", "duration", "thread", "execution")}
        columns["inference"] = np.repeat(np.arange(len(self)), self.inferences("spans"))
        earlier = self.edges[self.first + columns["inference"]] - self.edges[self.first]
        columns["execution"] = np.where(columns["execution"] == NONE, NONE, earlier + columns["execution"])
        wanted = spans.names_of(kind)[columns["name"]]
        return columns if wanted.all() else {name: values[wanted] for name, values in columns.items()}

    def full_durations(self) -> Ints:
        """Of each execution. A stage's takes in the stages that it held."""
        durations = self.executions("duration")
        if len((stages := self.spans("stage"))["execution"]):
            durations = durations.copy()
            durations[stages["execution"]] = stages["duration"]
        return durations

    def execution_rows(self, inferences: Ints) -> Ints:
        """The network's execution rows for these inferences, counted from `first`."""
        starts = self.edges[self.first + inferences]
        counts = (self.edges[self.first + inferences + 1] - starts).astype(np.intp)  # for 32-bit NumPy
        rows: Ints = np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        return rows

    def narrowed(self, start: int, stop: int) -> "Load":
        """These of its inferences, counted from `first`."""
        part = replace(self, first=self.first + start, last=self.first + stop)
        part.edges = self.edges
        if self.network.spans.names:
            part._span_edges = self._span_edges
        return part

    def pieces(self, executions: int = _PIECE_EXECUTIONS) -> Iterator["Load"]:
        """In stretches of about this many executions. A long capture's executions do not fit in memory at once."""
        spans = len(self.network.spans.table) // max(len(self.network.inferences), 1)  # each counts as one
        step = max(executions // max(len(self.network.layers) + spans, 1), 1)
        for start, stop in pairwise([*range(0, len(self), step), len(self)]):
            yield self.narrowed(start, stop)


class NetworkGroup:
    """Loads of the same network, from one run or from many."""

    def __init__(self, number: int, loads: list[Load]) -> None:
        self.number = number
        self.loads = loads
        self.layers: Sequence[Layer] = loads[0].network.layers

    def __len__(self) -> int:
        return sum(map(len, self.loads))

    @property
    def subgraph(self) -> Subgraph | None:
        """Only if its inferences are invokes of TFLite, as the library timed them."""
        return self.loads[0].network.subgraph

    @cached_property
    def names(self) -> list[LayerName]:
        """What each layer's name says, by layer index."""
        return self._names()

    def _names(self) -> list[LayerName]:
        return read_layers(self.layers)

    @property
    def runs(self) -> list["NetworkGroup"]:
        """A group for each process that has inferences."""
        return [self if run is None else run for run in self._runs]

    @cached_property
    def _runs(self) -> list["NetworkGroup | None"]:
        """None stands for this group. Holding itself, it would keep its tables in memory until a full collection."""
        by_process = defaultdict(list)
        for load in filter(len, self.loads):
            by_process[load.stream.process].append(load)
        return [None if run is self else run for run in map(self.of_loads, by_process.values())]

    def of_loads(self, loads: list[Load]) -> "NetworkGroup":
        """The same network, with only some of its loads."""
        return self if loads == self.loads else NetworkGroup(self.number, loads)

    @cached_property
    def order(self) -> list[int]:
        """Layer indices in execution order. Layers that never ran come last."""
        network = max(self.loads, key=len).network
        ran = network.executions["layer"][: 4 * len(self.layers)].tolist()
        return [index for index in dict.fromkeys([*ran, *range(len(self.layers))]) if index >= 0]

    def inferences(self, name: str) -> NDArray[Any]:
        return np.concatenate([load.inferences(name) for load in self.loads])

    def pieces(self) -> Iterator[Load]:
        return (piece for load in self.loads for piece in load.pieces())

    @property
    def execution_count(self) -> int:
        return int(self.inferences("executions").sum())

    @cached_property
    def layer_stats(self) -> list[Stats]:
        """Of each layer's durations, by layer index."""
        return self._layer_stats()

    def _layer_stats(self) -> list[Stats]:
        def durations() -> Iterator[tuple[Ints, Ints]]:
            return ((piece.executions("layer"), piece.executions("duration")) for piece in self.pieces())

        return stats_by_key(durations, len(self.layers), self.execution_count)


def is_warm_up_only(run: NetworkGroup, warmup: int) -> bool:
    """A report keeps a network's last inference even if it is a warm-up. That is no sign of its steady speed."""
    networks = [load.network for load in run.loads]
    return all(network.earlier_inferences + network.inference_count <= warmup for network in networks)


def origin_of(stream: Stream) -> int:
    """The time that a stream's times are counted from: its first inference, or else first sample."""
    if stream.origin is not None:
        return stream.origin
    starts = [int(network.inferences["start"][0]) for network in stream.networks if len(network.inferences)]
    return min(starts or stream.counters.samples["time"][:1].tolist() or [0])


def groups_of(streams: Iterable[Stream], query: Query) -> list[NetworkGroup]:
    """The distinct networks, numbered in load order. Copies that a process holds side by side are distinct.

    TFLite's subgraphs come after all of Arm NN's networks.
    """
    identities: dict[object, int] = {}
    owners: dict[Network, Network] = {}  # a partition goes with its subgraph, and any other network by itself
    loads, by_process = [], defaultdict(list)
    for stream in streams:
        around = {number: network for network in stream.networks for number in network.partitions.values()}
        for network in stream.networks:
            owner = owners[network] = around.get(network.number, network)
            key = _identity(stream, network), owner.subgraph and owner.subgraph.identity
            identity = identities.setdefault(key, len(identities))
            loads.append((identity, Load.of(stream, network, query)))
            if owner is network:
                by_process[stream.process].append((identity, stream, network))
    copies = {network: copy for each in by_process.values() for network, copy in copy_numbers(each).items()}
    pooled = defaultdict(list)
    for identity, load in loads:
        pooled[identity, copies[owners[load.network]]].append(load)
    ordered = sorted(pooled.values(), key=lambda members: members[0].network.subgraph is not None)
    return [NetworkGroup(number, members) for number, members in enumerate(ordered, 1)]


def _identity(stream: Stream, network: Network) -> object:
    """Networks can be the same only if the same program ran the same graph, of the same model, on the same machine."""
    machine = "local" if stream.info.peer.startswith("local") else stream.info.peer
    program = stream.metadata and (stream.metadata.process_name, stream.metadata.software)
    graph = tuple((layer.name, layer.backend, tuple(layer.inputs)) for layer in network.layers)
    return stream.process.machine.key, machine, program, network.source_model and network.source_model.sha256, graph
