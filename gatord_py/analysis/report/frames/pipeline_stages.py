"""The stages of a Python pipeline as they lay in time, and the streams that came from one process."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.report.figures.groups import Load
from gatord_py.analysis.report.figures.stretches import Stretches, rows_by_value
from gatord_py.model import Stream
from gatord_py.model.pipeline import outer_stages
from gatord_py.model.tables import Ints


def system_process(stream: Stream) -> object:
    """Equal for the Python device and Arm NN in one process, provided that their clocks can be aligned."""
    if stream.clock.exact:
        return stream.info.run, stream.info.peer, stream.pid
    return stream.process


def true_durations(load: Load) -> Ints:
    """Of each execution, with the stages that it held. The model has only a stage's own time."""
    durations, events = load.executions("duration"), load.stream.entity_events
    if not (entities := outer_stages(load.stream)):
        return durations
    starts, threads, table = load.executions("start"), load.executions("thread"), events.table
    opening = [event_class for event_class in events.class_names if events.begins(event_class)]
    # The device sends each end straight after its start.
    begins = np.isin(table["entity"], entities) & np.isin(table["event_class"], opening)
    rows = np.flatnonzero(begins[:-1] & ~begins[1:] & (table["entity"][:-1] == table["entity"][1:]))
    rows = rows[np.isin(table["time"][rows], starts)]
    names = {entity.guid: entity.name for entity in load.stream.entities}
    keys = zip(
        table["time"][rows].tolist(), table["thread"][rows].tolist(), table["entity"][rows].tolist(), strict=True
    )
    ends = {
        (start, thread, names[guid]): end
        for (start, thread, guid), end in zip(keys, table["time"][rows + 1], strict=True)
    }
    durations, layers = durations.copy(), load.executions("layer")
    for row in np.flatnonzero(np.isin(starts, table["time"][rows]) & (layers >= 0)).tolist():
        if end := ends.get((starts[row], threads[row], load.network.layers[layers[row]].name)):
            durations[row] = end - starts[row]
    return durations


def innermost(layers: NDArray[Any], starts: Ints, durations: Ints, times: Ints) -> Ints:
    """For each time, the row of the shortest of one thread's stages that it is in, or -1."""
    found = np.full(len(times), -1)
    for _, rows in rows_by_value(layers):
        held = Stretches(starts[rows], durations[rows]).holding(times)
        better = (held >= 0) & ((found < 0) | (durations[rows[held]] < durations[found]))
        found[better] = rows[held[better]]
    return found
