"""Inferences that are known to be complete, on their way into the model."""

from typing import NamedTuple

import numpy as np

from gatord_py.model.tables import Ints
from gatord_py.sources.armnn.graph.structure import Description

Columns = dict[str, Ints]


class Completed(NamedTuple):
    """One network's, in the order of their GUIDs. The columns are those of `Network.add_inferences`."""

    description: Description
    inferences: Columns  # also `guid`, and `last`, the GUID of the link that ended it
    executions: Columns

    def latest(self) -> "Completed":
        first_row = len(self.executions["layer"]) - int(self.inferences["executions"][-1])
        return Completed(
            self.description,
            {name: values[-1:].copy() for name, values in self.inferences.items()},
            {name: values[first_row:].copy() for name, values in self.executions.items()},
        )


def merged(parts: list[Completed]) -> Completed:
    """Several batches of one network as one."""
    if len(parts) == 1:
        return parts[0]
    guids, counts = (np.concatenate([each.inferences[name] for each in parts]) for name in ("guid", "executions"))
    return Completed(
        parts[0].description,
        _sorted_by(guids, [each.inferences for each in parts]),
        _sorted_by(guids.repeat(counts.astype(np.intp)), [each.executions for each in parts]),
    )


def _sorted_by(keys: Ints, parts: list[Columns]) -> Columns:
    order = np.argsort(keys, kind="stable")
    return {name: np.concatenate([each[name] for each in parts])[order] for name in parts[0]}
