"""A TFLite subgraph's invokes, with each partition opened up into the layers of the Arm NN network that ran in it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.frames.joined_network import joined_network
from gatord_py.model import Network
from gatord_py.model.tables import Ints, Mask, Table

Places = list[tuple[NetworkGroup, int]]  # by layer index: the network that the layer is from, and its index there
_OF_ALL_PARTS = ("executions", "spans", "unattributed")


class Invokes(NamedTuple):
    subgraph: NetworkGroup
    partitions: list[NetworkGroup]
    places: Places
    loads: list[Load]


def invokes_of(groups: Sequence[NetworkGroup]) -> Iterator[Invokes]:
    """One for each subgraph that ran. A partition whose network is not among the groups stays one layer."""
    known = {(load.stream, load.network.number): (group, load) for group in groups for load in group.loads}
    for subgraph in groups:
        alike = defaultdict(list)
        for load in subgraph.loads:
            if load.network.subgraph and len(load.network.inferences):
                found = {
                    each.layer: known.get((load.stream, each.network)) for each in load.network.subgraph.partitions
                }
                inner = {layer: each for layer, each in found.items() if each and len(each[1].network.inferences)}
                if not (opened := _opened(load, {layer: part for layer, (_, part) in inner.items()})):
                    inner, opened = {}, _unopened(load)
                alike[tuple((layer, group) for layer, (group, _) in inner.items())].append(opened)
        for partitions, loads in alike.items():
            yield Invokes(subgraph, [group for _, group in partitions], _places(subgraph, dict(partitions)), loads)


def _places(subgraph: NetworkGroup, partitions: dict[int, NetworkGroup]) -> Places:
    return [
        place
        for index in range(len(subgraph.layers))
        for place in (
            [(partitions[index], layer.index) for layer in partitions[index].layers]
            if index in partitions
            else [(subgraph, index)]
        )
    ]


def _unopened(load: Load) -> Load:
    own = load.network.inferences
    inferences = Table.of({name: own[name][:] for name in own.names} | {"outside": np.zeros(len(own), np.int64)})
    inferences.dropped = own.dropped
    return replace(load, network=replace(load.network, inferences=inferences))


def _opened(load: Load, partitions: dict[int, Load]) -> Load | None:
    """None if no invoke has all its partitions' inferences."""
    network, count = load.network, len(load.network.layers)
    rows = np.flatnonzero(network.inferences["executions"] == count)
    if not (partitions and len(rows)):
        return None
    inner_rows, whole, overhead = {}, np.ones(len(rows), bool), np.zeros(len(rows), np.int64)
    for layer, partition in partitions.items():
        starts, durations = (network.executions[name][load.edges[rows] + layer] for name in ("start", "duration"))
        inner_rows[layer], found = _inferences_inside(partition.network.inferences, starts, starts + durations)
        overhead += np.maximum(durations - partition.network.inferences["duration"][inner_rows[layer]], 0)
        whole &= found
    if not whole.any():
        return None

    # The layers are cut into stretches: each partition, and each run of TFLite's own layers.
    cuts = sorted({0, count, *partitions, *(layer + 1 for layer in partitions)})
    stretches = _by_stretch(network, cuts)
    parts, turns = [], []
    for place, (first, after) in enumerate(pairwise(cuts)):
        own = replace(network, layers=network.layers[first:after], inferences=stretches)
        parts.append(partitions.get(first) or Load(load.stream, own, 0, len(stretches)))
        turns.append(inner_rows[first] if first in partitions else rows * (len(cuts) - 1) + place)
    joined, rows = joined_network(parts, np.stack(turns, axis=1)[whole]), rows[whole]

    columns = {name: network.inferences[name][rows] for name in network.inferences.names}
    columns |= {name: joined.inferences[name] for name in _OF_ALL_PARTS}
    columns["between"] = columns["between"] + joined.inferences["between"]
    joined.inferences = Table.of(columns | {"outside": overhead[whole]})
    joined.number, joined.subgraph, joined.source_model = network.number, network.subgraph, network.source_model
    joined.earlier_inferences = load.earlier + int(rows[0]) if load.earlier else 0
    _connect(joined, network, partitions)
    return Load(load.stream, joined, min(int(np.count_nonzero(rows < load.first)), len(rows) - 1), len(rows))


def _inferences_inside(inferences: Table, starts: Ints, ends: Ints) -> tuple[Ints, Mask]:
    """The row of the inference that began in each span, and whether one did. Only one invoke runs it at a time."""
    rows = np.searchsorted(inferences["start"], starts).clip(max=len(inferences) - 1)
    began = inferences["start"][rows]
    return rows, (starts <= began) & (began <= ends)


def _by_stretch(network: Network, cuts: list[int]) -> Table:
    """The subgraph's inferences, as if each stretch of each invoke were one. They share out its executions."""
    own, sizes = network.inferences, np.diff(cuts)
    executions = np.tile(sizes, (len(own), 1))
    executions[:, 0] += own["executions"] - cuts[-1]
    columns = {name: np.zeros(executions.size, own[name][:0].dtype) for name in own.names}
    return Table.of(columns | {"executions": executions.ravel()})


def _connect(joined: Network, subgraph: Network, partitions: dict[int, Load]) -> None:
    """It is not known which of a partition's inputs and outputs is which, so each stands for all."""
    entries: list[list[int]] = []
    exits: list[list[int]] = []
    position = 0
    for layer in subgraph.layers:
        if layer.index in partitions:
            inner = partitions[layer.index].network.layers
            read = {source for each in inner for source in each.inputs}
            entries.append([position + each.index for each in inner if not each.inputs and each.name == "<Unnamed>"])
            exits.append([position + each.index for each in inner if each.index not in read])
            position += len(inner)
        else:
            entries.append([position])
            exits.append([position])
            position += 1
        for entry in entries[-1]:
            joined.layers[entry].inputs = [each for source in layer.inputs for each in exits[source]]
