"""When a process was inferring, in few enough numbers to keep for hours, and whether that work was steady."""

from typing import NamedTuple

import numpy as np

from gatord_py.model.tables import EMPTY, Ints

SECOND = 10**9
HISTORY_NS, HISTORY_INFERENCES = 60 * SECOND, 30  # what steady work must have lasted
_JOINED_NS = SECOND // 5
# A rest is a pause of this length and of this many mean periods. Steady work spends less than this share in rests.
_REST_NS, _REST_PERIODS, _MOST_RESTING = 2 * SECOND, 10, 0.1


class History(NamedTuple):
    """Some steady work."""

    since: int  # a window must begin by this time to hold enough of it
    longest_pause_ns: int
    period_ns: float


class Activity(NamedTuple):
    """Spells of work in order of time. Inferences that overlap, or nearly touch, are one spell."""

    starts: Ints = EMPTY
    ends: Ints = EMPTY
    counts: Ints = EMPTY  # of inferences

    def joined(self) -> "Activity":
        """From spells, or inferences, in any order. There must be at least one."""
        starts, ends, counts = self
        if (starts[1:] < starts[:-1]).any():
            order = np.argsort(starts, kind="stable")
            starts, ends, counts = starts[order], ends[order], counts[order]
        reach = np.maximum.accumulate(ends)
        firsts = np.append(0, np.flatnonzero(starts[1:] - reach[:-1] > _JOINED_NS) + 1)
        return Activity(starts[firsts], reach[np.append(firsts[1:], len(starts)) - 1], np.add.reduceat(counts, firsts))

    def plus(self, other: "Activity") -> "Activity":
        return Activity(*map(np.append, self, other)).joined()

    def latest(self, spells: int) -> "Activity":
        return Activity(*(column[-spells:] for column in self))

    @property
    def pauses(self) -> Ints:
        """After each spell but the last."""
        return self.starts[1:] - self.ends[:-1]

    def steady_up_to(self, last: int) -> History | None:
        """The work that ended with this spell, if it was long and even enough to expect more."""
        end = int(self.ends[last])
        counted = np.cumsum(self.counts[max(last - HISTORY_INFERENCES, 0) : last + 1][::-1])
        if counted[-1] < HISTORY_INFERENCES:
            return None
        with_enough_time = int(np.searchsorted(self.starts, end - HISTORY_NS, "right")) - 1
        first = min(with_enough_time, last - int(np.searchsorted(counted, HISTORY_INFERENCES)))
        if first < 0:
            return None
        length = end - int(self.starts[first])
        period = length / int(self.counts[first : last + 1].sum())
        pauses = self.starts[first + 1 : last + 1] - self.ends[first:last]
        if pauses[pauses > max(_REST_NS, _REST_PERIODS * period)].sum() > _MOST_RESTING * length:
            return None
        since = max(int(self.starts[first]), min(int(self.ends[first]), end - HISTORY_NS) - HISTORY_NS // 10)
        return History(since, int(pauses.max(initial=0)), period)
