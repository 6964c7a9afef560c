"""Where each inference that is under way has got to."""

import numpy as np

from gatord_py.model.ending import Unfinished
from gatord_py.model.tables import NONE
from gatord_py.sources.armnn.activities import Activities
from gatord_py.sources.armnn.structure import Structure

_MOST = 16


def unfinished_inferences(waiting: Activities, structure: Structure) -> list[Unfinished]:
    found = []
    rows = np.flatnonzero((waiting.is_inference == 1) & (waiting.start != NONE) & (waiting.end == NONE))
    for row in rows[:_MOST].tolist():
        if description := structure.descriptions.get(int(waiting.source[row])):
            own = waiting.select(np.flatnonzero(waiting.parent == waiting.guid[row]))
            running = own.source[(own.start != NONE) & (own.end == NONE)][-1:]
            layer = description.layers.get(int(structure.workloads.layers_of(running)[0])) if len(running) else None
            start = int(waiting.start[row])
            latest = int(np.append(own.start, own.end).max(initial=start))
            found.append(Unfinished(description.network.number, layer.index if layer else NONE, start, latest))
    return found
