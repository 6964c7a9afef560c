"""Where each inference that is under way has got to."""

from collections.abc import Iterator

import numpy as np

from gatord_py.model.ending import Unfinished
from gatord_py.model.tables import NONE
from gatord_py.sources.armnn.graph.structure import Structure
from gatord_py.sources.armnn.inferences.activities import Activities
from gatord_py.sources.armnn.subgraphs.progress import RunningNodes

_MOST = 16


def unfinished_inferences(waiting: Activities, nodes: RunningNodes, structure: Structure) -> list[Unfinished]:
    """An invoke can hold another, or one of Arm NN's inferences. Only a thread's innermost is told."""
    found = [*_invokes(nodes, structure), *_inferences(waiting, structure)]
    return list(dict(sorted(found, key=lambda each: each[1].start)).values())[:_MOST]


def _inferences(waiting: Activities, structure: Structure) -> Iterator[tuple[int, Unfinished]]:
    """Each with its thread."""
    rows = np.flatnonzero((waiting.is_inference == 1) & (waiting.start != NONE) & (waiting.end == NONE))
    for row in rows[:_MOST].tolist():
        if description := structure.descriptions.get(int(waiting.source[row])):
            own = waiting.select(np.flatnonzero(waiting.parent == waiting.guid[row]))
            running = own.source[(own.start != NONE) & (own.end == NONE)][-1:]
            layer = description.layers.get(int(structure.workloads.layers_of(running)[0])) if len(running) else None
            start = int(waiting.start[row])
            latest = int(np.append(own.start, own.end).max(initial=start))
            unfinished = Unfinished(description.network.number, layer.index if layer else NONE, start, latest)
            yield int(waiting.thread[row]), unfinished


def _invokes(nodes: RunningNodes, structure: Structure) -> Iterator[tuple[int, Unfinished]]:
    subgraphs = [each.network for each in structure.descriptions.values() if nodes and each.network.subgraph]
    for key, node in list(nodes.items()):
        # A node that ends just as its notice is read cannot take that back.
        if any(node.invoke_start in each.inferences["start"] for each in subgraphs):
            del nodes[key]
            continue
        number = known.network.number if (known := structure.descriptions.get(node.network)) else NONE
        yield node.thread, Unfinished(number, NONE, node.invoke_start, node.start, node.layer_name)
