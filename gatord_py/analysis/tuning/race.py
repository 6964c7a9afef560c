"""Judging candidates that run by turns. As in the gate, the unit of evidence is a run: one process.

Each candidate has a first trial, which gives its outputs, and then a run in each round until it is dropped. Two
candidates are compared only on the rounds that both ran in, so that a machine's drift hits both alike.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from gatord_py.analysis.gate.compare import DEFAULT_THRESHOLD
from gatord_py.analysis.gate.comparison import CANNOT_TELL, FASTER, RUNS_AT_A_TIME, SAME, SLOWER, Change
from gatord_py.analysis.gate.intervals import typical
from gatord_py.analysis.gate.judging import CLEAR_FACTOR, Bar, Figure, judge
from gatord_py.analysis.tuning.agreement import Agreement
from gatord_py.analysis.tuning.timing import Timing

MOST_ROUNDS = 40
_RISK = 0.05
_LOOKS = 3  # stopping when the answer looks clear gives chance about this many tries
_PLAIN_FACTOR = 5  # no noise makes one run so much slower than another
# By the runs that it has had, how far above the leader's median a loser's quickest inference is.
_LOSING_FACTORS = (_PLAIN_FACTOR, 3, CLEAR_FACTOR)
_ROUNDS_TO_JUDGE = 3


@dataclass(eq=False)
class Entry:
    label: str
    settings: dict[str, Any]
    asks: tuple[int, ...] = ()  # smaller for one that asks less of the machine and of the user
    resolution_ns: int = 1
    trial: Timing | None = None
    outputs: Agreement | None = None
    runs: dict[int, Timing] = field(default_factory=dict)  # by round
    failure: str | None = None
    dropped: bool = False

    @property
    def timings(self) -> list[Timing]:
        return list(self.runs.values()) or ([self.trial] if self.trial else [])

    @property
    def median_ns(self) -> float:
        return typical([each.median_ns for each in self.timings])

    @property
    def is_sound(self) -> bool:
        """Whether it may be recommended."""
        return not self.failure and bool(self.outputs and self.outputs.agree)


class Race:
    def __init__(self, threshold: float = DEFAULT_THRESHOLD) -> None:
        self.entries: list[Entry] = []
        self.threshold = threshold
        self.rounds = 0

    @property
    def defaults(self) -> Entry | None:
        """The first entry that works, which is what `run` would use."""
        return next((each for each in self.entries if each.trial and not each.failure), None)

    @property
    def running(self) -> list[Entry]:
        return [each for each in self.entries if each.trial and not (each.failure or each.dropped)]

    @property
    def leader(self) -> Entry | None:
        sound = [each for each in self.entries if each.is_sound]
        return min(sound, key=lambda each: (each.dropped, each.median_ns), default=None)

    def change(self, base: Entry, new: Entry) -> Change:
        """Every candidate is a chance of a false gain, so they share the risk."""
        risk = _RISK / _LOOKS / max(sum(each.trial is not None for each in self.entries) - 1, 1)
        bar = Bar(self.threshold, 2 * max(base.resolution_ns, new.resolution_ns), risk, CLEAR_FACTOR)
        shared = sorted(base.runs.keys() & new.runs.keys())
        sides = [[each.runs[number] for number in shared] or each.timings[:1] for each in (base, new)]
        before, after = _figure(sides[0]), _figure(sides[1])
        change = judge(new.label, before, after, bar)
        if change.low is not None and change.verdict in (FASTER, SLOWER):
            return change
        # One or two runs give no useful interval, but can be too far apart to need one.
        for verdict, slow, quick in ((FASTER, before, after), (SLOWER, after, before)):
            if min(slow.runs) >= max(_PLAIN_FACTOR * max(quick.runs), max(quick.runs) + bar.effect_ns):
                return replace(change, verdict=verdict, low=None, high=None)
        return replace(change, verdict=CANNOT_TELL) if change.low is None else change

    def drop_losers(self) -> None:
        leader = self.leader
        for each in self.running:
            if leader and each is not leader and self._has_lost(each, leader):
                each.dropped = True

    def _has_lost(self, entry: Entry, leader: Entry) -> bool:
        rounds = len(entry.runs.keys() & leader.runs.keys())
        if entry is self.defaults:  # it stays until the gain over it has a fair interval
            return rounds >= RUNS_AT_A_TIME and self.change(entry, leader).verdict == FASTER and self._is_alone(leader)
        if not entry.is_sound and len(entry.runs) >= _ROUNDS_TO_JUDGE:
            return True
        if rounds >= _ROUNDS_TO_JUDGE and self.change(leader, entry).verdict == SLOWER:
            return True
        factor = _LOSING_FACTORS[min(len(entry.runs), len(_LOSING_FACTORS) - 1)]
        return min(min(each.times_ns) for each in entry.timings) > factor * leader.median_ns

    def _is_alone(self, leader: Entry) -> bool:
        """Whether every other candidate that may yet win has been shown to beat the defaults too."""
        defaults = self.defaults
        assert defaults
        others = [each for each in self.running if each.is_sound and each not in (leader, defaults)]
        return all(self.change(defaults, each).verdict == FASTER for each in others)

    @property
    def is_settled(self) -> bool:
        """Whether more rounds could change nothing. It looks only now and then, since each look is a risk."""
        if not self.running or self.rounds >= MOST_ROUNDS:
            return True
        if self.rounds % RUNS_AT_A_TIME or not self.rounds:
            return False
        leader = self.leader
        rivals = [each for each in self.running if each.is_sound and each is not leader]
        return not leader or all(self._is_decided(leader, each) for each in rivals)

    def _is_decided(self, leader: Entry, rival: Entry) -> bool:
        if rival is self.defaults:
            return self.change(rival, leader).verdict in (FASTER, SAME)
        change = self.change(leader, rival)
        cannot_win = rival.asks > leader.asks and change.low is not None and change.low > -self.threshold
        return cannot_win or change.verdict in (SLOWER, SAME)

    @property
    def best(self) -> Entry | None:
        """Of those that beat the defaults and that the fastest does not beat, the one that asks for least."""
        defaults = self.defaults
        winners = [each for each in self.entries if each.is_sound]
        if defaults and defaults.is_sound:
            gains = [each for each in winners if each is not defaults and self.change(defaults, each).verdict == FASTER]
            winners = gains or [defaults]
        winners = [each for each in winners if not each.dropped] or winners
        if not winners:
            return None
        fastest = min(winners, key=lambda each: each.median_ns)
        close = [each for each in winners if each is fastest or self.change(fastest, each).verdict != SLOWER]
        return min(close, key=lambda each: (each.asks, each.median_ns))


def _figure(timings: list[Timing]) -> Figure:
    first = sorted(timings[0].warm_ns)
    return Figure([each.median_ns for each in timings], (first[len(first) // 4], first[3 * len(first) // 4]))
