"""A network: its layers, and its complete inferences as columns."""

from dataclasses import dataclass, field

import numpy as np

from gatord_py.model.builtin import BuiltinFacts
from gatord_py.model.chunked_table import ChunkedTable
from gatord_py.model.facts import LayerFacts, SourceModel
from gatord_py.model.spans import Spans
from gatord_py.model.subgraph import Subgraph
from gatord_py.model.tables import NONE, Ints, Table, Totals

UNATTRIBUTED = NONE  # in the `layer` column: the stream did not say whose workload this was

# Slots of `Network.totals`. Layer `i` has slot `LAYER_SLOT + i`.
LATENCY_SLOT, BETWEEN_SLOT, UNATTRIBUTED_SLOT, LAYER_SLOT = range(4)
LATENCY_BUCKETS_NS = np.array([step * 10**power for power in range(4, 10) for step in (1, 2, 5)] + [10**10])


@dataclass(eq=False)
class Layer:
    index: int
    name: str
    backend: str | None = None
    inputs: list[int] = field(default_factory=list)  # indices of the layers that feed it
    workloads: list[int] = field(default_factory=list)  # the client's ids; only the first few of an input or output
    facts: LayerFacts | None = None
    timed_by_kernels: bool = False  # on a GPU: its executions are its kernels' time, and not the time to enqueue them


# What the preloaded library reads of the inferring thread. All are NONE in an inference that it did not measure.
USAGE_COLUMNS = {
    "cpu": np.int64,  # ns on a core. For the rest of the inference it was asleep, or waiting for one
    "voluntary_switches": np.int32,  # how often it went to sleep
    "involuntary_switches": np.int32,  # how often it was put off its core
    "minor_faults": np.int32,
    "major_faults": np.int32,
    "first_core": np.int16,
    "last_core": np.int16,
}


def _no_inferences() -> Table:
    return Table(
        start=np.int64,
        duration=np.int64,
        thread=np.uint64,
        executions=np.int32,
        spans=np.int32,
        between=np.int64,
        unattributed=np.int64,
        **USAGE_COLUMNS,
    )


def _no_executions() -> Table:
    """`off_core` is the part of `duration` for which the thread was seen to be off its core."""
    return ChunkedTable(layer=np.int32, start=np.int64, duration=np.int64, thread=np.uint64, off_core=np.int64)


@dataclass(eq=False, repr=False)
class Network:
    number: int  # in load order within its stream, from 1
    layers: list[Layer] = field(default_factory=list)
    source_model: SourceModel | None = None
    subgraph: Subgraph | None = None  # if it is TFLite's, and not Arm NN's
    builtin: BuiltinFacts | None = None  # only with the built-in profiler's output
    asynchronous: bool = False  # its workloads ran after the inference's declared end
    loaded_at: int | None = None  # on its own clock; None if the stream does not say
    earlier_inferences: int = 0  # ran before its first row, and lie outside the window or were rotated away
    # An inference's `executions` and `spans` are how many rows of those tables it has. They are in the same order.
    inferences: Table = field(default_factory=_no_inferences)
    executions: Table = field(default_factory=_no_executions)
    spans: Spans = field(default_factory=Spans)
    # Exact, however much of the tables has been let go. The first inference is kept apart.
    first: Totals = field(default_factory=Totals)
    totals: Totals = field(default_factory=Totals)
    latency_buckets: Ints = field(default_factory=lambda: np.zeros(len(LATENCY_BUCKETS_NS) + 1, np.int64))

    def __repr__(self) -> str:
        return f"<Network {self.number}: {len(self.layers)} layers, {self.inference_count} inferences>"

    @property
    def inference_count(self) -> int:
        """Complete inferences, including those no longer in `inferences`."""
        return self.inferences.dropped + len(self.inferences)

    @property
    def own_inference_count(self) -> int:
        """The same, but 0 for a subgraph whose invokes hold other networks' inferences, so that none counts twice."""
        return 0 if self.partitions else self.inference_count

    @property
    def partitions(self) -> dict[int, int]:
        """By the index of each layer whose time is another network's inference, the number of that network."""
        return {each.layer: each.network for each in self.subgraph.partitions} if self.subgraph else {}

    @property
    def rows(self) -> int:
        """How many its tables hold."""
        return len(self.inferences) + len(self.executions) + len(self.spans.table)

    @property
    def edges(self) -> list[tuple[int, int]]:
        """(producer, consumer) layer indices."""
        return [(source, layer.index) for layer in self.layers for source in layer.inputs]

    def exact(self, slot: int) -> tuple[int, int]:
        """(count, total ns) of a slot over every inference, the first included."""
        return self.first[slot][0] + self.totals[slot][0], self.first[slot][1] + self.totals[slot][1]

    def add_inferences(
        self, inferences: dict[str, Ints], executions: dict[str, Ints], spans: dict[str, Ints] | None = None
    ) -> None:
        """With `spans`, `inferences` must have a column that counts them."""
        layers, durations, counts = executions["layer"], executions["duration"], inferences["executions"]
        edges = np.concatenate([[0], counts.cumsum()])
        known = layers != UNATTRIBUTED
        all_known = known.all()
        by_inference = durations.reshape(len(counts), -1) if all_known and _are_alike(layers, counts) else None
        busy = _sums(durations, edges) if by_inference is None else by_inference.sum(axis=1)
        unattributed = np.zeros_like(busy) if all_known else _sums(durations * ~known, edges)
        between = np.maximum(inferences["duration"] - busy, 0)

        per_inference = np.array([inferences["duration"], between, unattributed])
        apart = 0 if self.inference_count else 1
        for totals, first, last in ((self.first, 0, apart), (self.totals, apart, len(counts))):
            if first >= last:
                continue
            totals.add(np.arange(LAYER_SLOT), per_inference[:, first:last].T)
            if by_inference is None:
                rows = slice(edges[first], edges[last])
                own = slice(None) if all_known else known[rows]
                totals.add(layers[rows][own] + LAYER_SLOT, durations[rows][own])
            else:
                totals.add(layers[: counts[0]] + LAYER_SLOT, by_inference[first:last])
        np.add.at(self.latency_buckets, np.searchsorted(LATENCY_BUCKETS_NS, inferences["duration"]), 1)
        derived = {"between": between, "unattributed": unattributed} | ({} if spans else {"spans": np.zeros_like(busy)})
        unmeasured = {name: np.full(len(counts), NONE) for name in USAGE_COLUMNS if name not in inferences}
        self.inferences.append(**inferences | derived | unmeasured)
        self.executions.append(**{"off_core": np.broadcast_to(0, len(layers))} | executions)
        if spans:
            self.spans.add(**spans)

    def replace_spans(self, spans: Spans, executions: Ints) -> None:
        """For spans that are learnt afterwards, and all lie in executions. These are their rows, in rising order."""
        ends = np.cumsum(self.inferences["executions"], dtype=np.int64)
        owners = np.searchsorted(ends, executions, "right")
        places = executions - (ends - self.inferences["executions"])[owners]
        self.spans = Spans(spans.names, spans.table.with_columns(execution=places.astype(np.int32)))
        self.inferences = self.inferences.with_columns(spans=np.bincount(owners, minlength=len(ends)).astype(np.int32))

    def retime(self, start: Ints, duration: Ints) -> None:
        """Give every execution a new start and duration. Totals then cover only what is still in the tables."""
        fresh = Network(self.number)
        fresh.inferences.dropped = self.inferences.dropped
        self.executions = self.executions.with_columns(start=start, duration=duration)
        inferences, executions = (
            {name: table[name] for name in table.names} for table in (self.inferences, self.executions)
        )
        fresh.add_inferences(inferences, executions)
        self.inferences = self.inferences.with_columns(
            between=fresh.inferences["between"], unattributed=fresh.inferences["unattributed"]
        )
        self.first, self.totals = fresh.first, fresh.totals

    def keep_about(self, rows: int) -> None:
        """Let the oldest inferences go, down to about this many rows. The newest always stays."""
        if len(self.inferences) > 1 and self.rows > rows + rows // 2:
            executions, spans = self.inferences["executions"], self.inferences["spans"]
            kept = max(int(np.searchsorted(np.cumsum((executions + spans)[::-1] + 1), rows, "right")), 1)
            self.executions.drop_first(int(executions[:-kept].sum()))
            self.spans.table.drop_first(int(spans[:-kept].sum()))
            self.inferences.drop_first(len(executions) - kept)


def _are_alike(layers: Ints, counts: Ints) -> bool:
    """Whether every inference ran the same layers in the same order. Their totals then cost far less."""
    width = int(counts[0]) if len(counts) else 0
    return bool(width and (counts == width).all() and (layers[width:] == layers[:-width]).all())


def _sums(values: Ints, edges: Ints) -> Ints:
    """The sum of the values between each two edges."""
    running: Ints = np.concatenate([[0], values.cumsum()])[edges]
    return running[1:] - running[:-1]
