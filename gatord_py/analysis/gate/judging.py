"""Whether one figure has changed. The unit of evidence is a run: one process, from start to exit."""

from collections.abc import Iterable
from dataclasses import replace

from gatord_py.analysis.gate.comparison import CANNOT_TELL, FASTER, NO_SLOWER, SAME, SLOWER, Change
from gatord_py.analysis.gate.intervals import change_interval, typical
from gatord_py.frozen import frozen

# One run of a program can be over half as slow again as the next, so lone runs must differ by more than that.
CLEAR_FACTOR = 1.75


@frozen
class Figure:
    """One statistic, such as a layer's median time, in each run of one side."""

    runs: list[float]
    # Two percentiles of the first run, which a few slow inferences cannot move. Used with one run a side.
    band: tuple[float, float] | None = None

    @classmethod
    def total(cls, figures: Iterable["Figure"]) -> "Figure":
        first, *others = figures
        if not others:
            return first
        runs = [sum(times) for times in zip(*(each.runs for each in (first, *others)), strict=True)]
        lows, highs = zip(*(each.band or (0, 0) for each in (first, *others)), strict=True)
        return cls(runs, (sum(lows), sum(highs)))


@frozen
class Bar:
    """What a change must clear to count."""

    threshold: float
    effect_ns: float
    risk: float  # of calling no change a change
    # With one run a side, the factor by which they must differ. None lets the threshold alone decide.
    lone_factor: float | None

    def raised(self, *, threshold: float = 0, risk_share: float = 1) -> "Bar":
        return replace(self, threshold=max(self.threshold, threshold), risk=self.risk * risk_share)


def judge(name: str, base: Figure, new: Figure, bar: Bar, label: str = "") -> Change:
    before, after = typical(base.runs), typical(new.runs)
    change = (after - before) / max(before, 1)
    interval = change_interval(base.runs, new.runs, bar.risk)
    low, high = interval or (change, change)
    # A change matters only if it passes both the relative and the absolute minimum.
    matters = max(bar.threshold, bar.effect_ns / max(before, 1))
    factor = None if interval else bar.lone_factor
    if change >= matters and low > 0 and _stands_clear(new, base, factor):
        verdict = SLOWER
    elif change <= -matters and high < 0 and (factor is None or before >= CLEAR_FACTOR * after):
        verdict = FASTER
    elif high > matters:
        verdict = CANNOT_TELL
    else:
        verdict = SAME if low >= -matters else NO_SLOWER
    low_bound, high_bound = interval or (None, None)
    return Change(
        name, verdict, before, after, after - before, change, low_bound, high_bound, matters, label=label or name
    )


def _stands_clear(slow: Figure, quick: Figure, factor: float | None) -> bool:
    """Whether one lone run is slower than another by more than runs of one program ever are."""
    if factor is None:
        return True
    if not (slow.band and quick.band):
        return False
    far_apart = slow.runs[0] >= factor * quick.runs[0] and slow.band[0] >= factor * quick.band[0]
    return far_apart and slow.band[0] > quick.band[1]
