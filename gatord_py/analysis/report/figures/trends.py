"""Patterns in a series of latencies: warm-up, a step or a drift, two speeds, and a tail."""

from itertools import pairwise

import numpy as np

from gatord_py.analysis.report.figures.stats import median, median_of_each_row, robust_spread
from gatord_py.frozen import frozen
from gatord_py.model.tables import Ints, Mask

_SLOW_START = 1.2  # times the steady latency
_LEAST_SHIFT = 0.10  # of the latency before it
_SLOW_TAIL = 1.25  # times the median
_BLOCKS = 40
_LEAST_BLOCK = 5  # inferences
_LEAST_BLOCKS = 8
_LONGEST_WARM_UP = 50  # a slow start that lasts longer is a step or a drift
_EDGE_STEP = 1.5  # a step near either end rests on few inferences, so it must be large
_LEAST_HEAD, _LEAST_END = 3, 10  # inferences before such a step, or after it
_SECOND_SPEED = 1.2  # times the first
_RAREST_SPEED = 0.025  # anything rarer is a tail


def warm_up(latencies: Ints) -> tuple[int, float]:
    """How many of the first inferences were slow, and the latency after them."""
    if len(latencies) < 4:
        return 0, 0.0
    # Warm-up is over by the second quarter. The end of the run may be throttled.
    steady = latencies[max(len(latencies) // 4, 1) : len(latencies) // 2 + 2]
    level = median(steady)
    slow = latencies[: len(latencies) // 4 + 2] > max(_SLOW_START * level, level + 4 * robust_spread(steady))
    # One fast inference among slow ones does not end it.
    over = np.flatnonzero(~slow & ~np.append(slow[1:], False))
    lasted = int(over[0]) if slow[0] and len(over) else 0
    if lasted > min(max(len(latencies) // 20, 10), _LONGEST_WARM_UP):
        lasted = int(latencies[0] > _SLOW_START * latencies[1:lasted].max())
    # A run that keeps coming back to the speed at which it began was not warming up.
    if lasted and (is_slow := two_speeds(latencies[1:])) is not None:
        slower = latencies[:lasted] > _SLOW_START * median(latencies[1:][is_slow])
        lasted = int(np.argmin(np.append(slower, False)))
    return lasted, level


def two_speeds(latencies: Ints) -> Mask | None:
    """Which inferences are slow, if latency goes back and forth between two distinct levels."""
    count = len(latencies)
    if count < 20:
        return None
    # The split that leaves the least variance on its two sides, which is Otsu's method.
    logs = np.log(np.maximum(np.sort(latencies), 1))
    fewest = max(int(_RAREST_SPEED * count), min(count // 4, 8))
    sizes = np.arange(fewest, count - fewest + 1)
    cut = int(sizes[np.argmax(np.cumsum(logs - logs.mean())[sizes - 1] ** 2 / sizes / (count - sizes))])
    fast, slow = logs[:cut], logs[cut:]
    gap = median(slow) - median(fast)
    if gap < max(np.log(_SECOND_SPEED), 3 * (robust_spread(fast) + robust_spread(slow))):
        return None
    # A long tail also splits in two, but with few on its far side, and with no empty stretch before them.
    between, smaller = np.count_nonzero(np.abs(logs - median(fast) - gap / 2) < gap / 6), min(cut, count - cut)
    if between > smaller / 8 and smaller < max(count / 8, 30):
        return None
    is_slow: Mask = latencies > np.exp(median(fast) + gap / 2)
    rarer = min(np.count_nonzero(is_slow), np.count_nonzero(~is_slow))
    is_one_step = min(_best_cut(is_slow)[1], _best_cut(~is_slow)[1]) <= rarer / 4
    return None if rarer < fewest or is_one_step else is_slow


def _best_cut(is_after: Mask) -> tuple[int, int]:
    """The position that best parts False before it from True after it, and how many are then on the wrong side."""
    wrong = np.append(0, np.cumsum(np.where(is_after, 1, -1))) + np.count_nonzero(~is_after)
    return int(np.argmin(wrong)), int(wrong.min())


@frozen
class Shift:
    gradual: bool
    began: int  # the inference at which it began
    before: slice
    after: slice


def _shift(latencies: Ints) -> Shift | None:
    """A lasting change."""
    if len(latencies) < _LEAST_BLOCK * _LEAST_BLOCKS:
        return None
    if found := _shift_of_blocks(latencies):
        return found
    head, end = _unlike_the_rest(latencies, _LEAST_HEAD), _unlike_the_rest(latencies[::-1], _LEAST_END)
    if began := head or (end and len(latencies) - end):
        return Shift(False, began, slice(0, began), slice(began, None))
    return None


def shifts(latencies: Ints) -> list[Shift]:
    """A drift, or a step with any other on either side of it. Each lies between the levels next to it."""
    if not (found := _shift(latencies)) or found.gradual:
        return [found] if found else []
    edges = [0, found.began, len(latencies)]
    for start, stop in ((0, found.began), (found.began, len(latencies))):
        if (other := _shift_of_blocks(latencies[start:stop])) and not other.gradual:
            edges.append(start + other.began)
    levels = [slice(start, stop) for start, stop in pairwise(sorted(set(edges)))]
    return [Shift(False, after.start, before, after) for before, after in pairwise(levels)]


def shows_in_the_mean(latencies: Ints, found: Shift) -> bool:
    """Whether the mean moved at least half as far as the median did."""
    before, after = latencies[found.before], latencies[found.after]
    moved = median(after) - median(before)
    return bool((after.mean() - before.mean()) * np.sign(moved) >= abs(moved) / 2)


def one_stretch(is_slow: Mask) -> range | None:
    """Where the slow inferences are, if nearly all of them come together."""
    balance = np.append(0, np.cumsum(np.where(is_slow, 1, -1)))
    stop = int(np.argmax(balance - np.minimum.accumulate(balance)))
    start = int(np.argmin(balance[: stop + 1]))
    return range(start, stop) if balance[stop] - balance[start] >= 0.8 * np.count_nonzero(is_slow) else None


def _unlike_the_rest(latencies: Ints, fewest: int) -> int:
    """How many of the first inferences are at a level to which the others do not return. Blocks miss so few."""
    logs = np.log(np.maximum(latencies, 1))
    head, level = median(logs[:fewest]), median(logs)
    if abs(head - level) < max(np.log(_EDGE_STEP), 4 * robust_spread(logs)):
        return 0
    cut, wrong = _best_cut(np.abs(logs - level) < np.abs(logs - head))
    # Spikes among the others are slow too, but they are scattered.
    return cut if cut >= fewest and wrong <= cut / 4 + (len(logs) / 100 if head > level else 0) else 0


def _shift_of_blocks(latencies: Ints) -> Shift | None:
    """It is judged on medians of blocks, since neighbouring inferences move together."""
    size = max(len(latencies) // _BLOCKS, _LEAST_BLOCK)
    if (count := len(latencies) // size) < _LEAST_BLOCKS:
        return None
    blocks = median_of_each_row(latencies[: count * size].reshape(count, size), np.ones((count, size), bool))
    is_before = np.arange(count) < np.arange(3, count - 2)[:, None]  # a row for each place at which it may step
    before, after = (median_of_each_row(blocks, side)[:, None] for side in (is_before, ~is_before))
    levels = np.where(is_before, before, after)
    errors = np.abs(blocks - levels).sum(axis=1)
    cut = 3 + int(np.argmin(errors))
    # A drift may begin part-way: flat up to a knee, then a line.
    ramps = np.maximum(np.arange(count, dtype=np.float64) - np.arange(count - 5)[:, None], 0)
    ramps -= ramps.mean(axis=1, keepdims=True)
    slopes = (ramps * blocks).sum(axis=1) / (ramps * ramps).sum(axis=1)
    lines = blocks.mean() + ramps * slopes[:, None]
    knee = int(np.abs(blocks - lines).sum(axis=1).argmin())
    gradual = bool(np.abs(blocks - lines[knee]).sum() < errors.min())
    fit = lines[knee] if gradual else levels[cut - 3]
    change, residuals = abs(fit[-1] - fit[0]), blocks - fit
    if change < _LEAST_SHIFT * fit[0] or change < 6 * max(robust_spread(residuals), np.abs(residuals).mean()):
        return None
    if gradual:
        return Shift(True, knee * size, slice(0, max(knee, 2) * size), slice((count - 2) * size, None))
    near = slice((cut - 1) * size, (cut + 1) * size)
    is_after = np.abs(latencies[near] - fit[-1]) < np.abs(latencies[near] - fit[0])
    began = near.start + _best_cut(is_after)[0]
    return Shift(False, began, slice(0, began), slice(began, None))


def slowest_percent(latencies: Ints) -> Ints | None:
    """The slowest 1% of the inferences, if they stand apart from the usual scatter."""
    if len(latencies) < 100:
        return None
    slowest = np.argsort(latencies)[-(len(latencies) // 100) :]
    level = median(latencies)
    return (
        slowest if median(latencies[slowest]) > max(_SLOW_TAIL * level, level + 8 * robust_spread(latencies)) else None
    )
