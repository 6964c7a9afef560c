"""Inferences that far outlasted the rest. The whole process stood still, so they say nothing of any layer."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.model import Network
from gatord_py.model.tables import EMPTY, Ints

SHORTEST_FREEZE_NS = 2 * 10**9
_TIMES_THE_USUAL = 10
_FEWEST_OTHERS = 3
# More than this many, and more than this share, are not freezes but a second speed.
_MOST_FREEZES, _MOST_FROZEN_SHARE = 5, 0.01


def freeze_limit(network: Network) -> int:
    """An inference that lasts this long is frozen. The network must have an inference to judge by."""
    usual = int(np.percentile(network.inferences["duration"], 90, method="lower"))
    return max(SHORTEST_FREEZE_NS, _TIMES_THE_USUAL * usual)


def frozen_rows(network: Network) -> Ints:
    """Never its very first inference, which may have had kernels to compile."""
    durations = network.inferences["duration"]
    if len(durations) <= _FEWEST_OTHERS or durations.max() < SHORTEST_FREEZE_NS:
        return EMPTY
    rows = np.flatnonzero(durations >= freeze_limit(network))
    if not (network.earlier_inferences or network.inferences.dropped):
        rows = rows[rows > 0]
    return rows if len(rows) <= max(_MOST_FREEZES, _MOST_FROZEN_SHARE * len(durations)) else EMPTY


def without_freezes(group: NetworkGroup) -> NetworkGroup:
    """The group itself if it has none, or nothing else."""
    loads = [part for load in group.loads for part in _around_freezes(load)]
    return group.of_loads(loads) if any(map(len, loads)) else group


def _around_freezes(load: Load) -> Iterator[Load]:
    rows = [row for row in (frozen_rows(load.network) - load.first).tolist() if 0 <= row < len(load)]
    if not rows:
        yield load
        return
    for before, after in pairwise([-1, *rows, len(load)]):
        if before + 1 < after:
            yield load.narrowed(before + 1, after)
