"""The inferences that took longer than a deadline."""

import numpy as np

from gatord_py.analysis.report.figures.groups import NetworkGroup
from gatord_py.frozen import frozen
from gatord_py.model.tables import Mask


@frozen
class Misses:
    deadline_ns: int
    missed: int
    share: float  # of the inferences
    longest_streak: int  # misses in a row, within one load


def misses_of(group: NetworkGroup, deadline_ns: int) -> Misses:
    late = [load.inferences("duration") > deadline_ns for load in group.loads]
    missed = sum(map(np.count_nonzero, late))
    streak = max(len(longest_streak(each)) for each in late)
    return Misses(deadline_ns, int(missed), float(missed / max(len(group), 1)), streak)


def longest_streak(is_late: Mask) -> range:
    """Its rows; of several, the first."""
    starts, stops = np.flatnonzero(np.diff(is_late, prepend=False, append=False)).reshape(-1, 2).T
    if not len(starts):
        return range(0)
    longest = np.argmax(stops - starts)
    return range(starts[longest], stops[longest])
