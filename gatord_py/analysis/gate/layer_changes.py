"""How each layer of a network has changed."""

import math
from dataclasses import replace

from gatord_py.analysis.gate.comparison import ADDED, CANNOT_TELL, REMOVED, SLOWER, Change
from gatord_py.analysis.gate.intervals import typical
from gatord_py.analysis.gate.judging import Bar, Figure, judge
from gatord_py.analysis.gate.layer_matching import Match, match_layers
from gatord_py.analysis.gate.model_changes import facts_change
from gatord_py.analysis.gate.run_figures import RunFigures
from gatord_py.model.network import Layer
from gatord_py.naming.gpu_layers import not_their_own_times

_CONSTANTS = "(constants)"
# With one run a side, a layer's change must be this share of the latency. Small layers can double between runs.
_LONE_EFFECT_SHARE = 0.05


class _Side:
    def __init__(self, figures: RunFigures) -> None:
        self.layers, self.figures = figures.group.layers, figures.layers
        self.names = figures.group.names
        self.times = [typical(figure.runs) for figure in self.figures]
        self.untimed = not_their_own_times(self.layers, self.names)
        self.constants = [index for index, name in enumerate(self.names) if name.role == "constant"]

    def main(self, indices: list[int]) -> Layer:
        return self.layers[indices[0]]

    def time(self, indices: list[int]) -> float:
        return sum(self.times[index] for index in indices)

    def figure(self, indices: list[int]) -> Figure:
        return Figure.total(self.figures[index] for index in indices)

    def label(self, indices: list[int]) -> str:
        if indices is self.constants:
            return _CONSTANTS
        main, *others = (self.names[index] for index in indices)
        return " +".join([main.readable, *(each.main.function or each.op for each in others)])


def layer_changes(base: RunFigures, new: RunFigures, bar: Bar) -> list[Change] | None:
    """The biggest contribution first. None if these are different models."""
    before, after = _Side(base), _Side(new)
    matches = match_layers(base.group, new.group, before.times, after.times)
    if matches is None:
        return None
    if before.constants or after.constants:
        matches.append(Match(before.constants, after.constants))
    old_total, new_total = sum(before.times), sum(after.times)
    changes = []
    for match in matches:
        old_time, new_time = before.time(match.base), after.time(match.new)
        # Bonferroni's correction, with half of the risk shared equally and half by time.
        own_bar = bar.raised(risk_share=(1 / len(matches) + (old_time + new_time) / (old_total + new_total or 1)) / 2)
        if bar.lone_factor and len(base.runs) == len(new.runs) == 1:
            # What the other layers did shows how much slower this run was as a whole.
            others = (new_total - new_time) / max(old_total - old_time, 1) if 2 * old_time < old_total else 1
            large = abs(new_time - old_time) >= _LONE_EFFECT_SHARE * base.median.runs[0]
            own_bar = replace(own_bar, lone_factor=bar.lone_factor * max(others, 1) if large else math.inf)
        changes.append(_change(match, before, after, own_bar))
    return sorted(changes, key=lambda change: -abs(change.change_ns))


def _change(match: Match, before: _Side, after: _Side, bar: Bar) -> Change:
    side, indices = (after, match.new) if match.new else (before, match.base)
    name = _CONSTANTS if indices is side.constants else side.main(indices).name
    old = before.main(match.base) if match.base else None
    new = after.main(match.new) if match.new else None
    if old and new:
        change = judge(name, before.figure(match.base), after.figure(match.new), bar)
        computes = side.names[indices[0]].computes
        verdict = CANNOT_TELL if old.index in before.untimed or new.index in after.untimed else change.verdict
        change = replace(
            change,
            verdict=verdict,
            fails=verdict == SLOWER and computes,
            moved=bool(computes and old.backend and new.backend and old.backend != new.backend),
            facts_change=facts_change(old.facts, new.facts) if computes else None,
        )
    elif new:
        change = Change(name, ADDED, None, side.time(indices), side.time(indices))
    else:
        change = Change(name, REMOVED, side.time(indices), None, -side.time(indices))
    return replace(
        change,
        label=side.label(indices),
        base_name=old.name if old else None,
        base_backend=old.backend if old else None,
        backend=new.backend if new else None,
        index=new.index if new else None,
        base_index=old.index if old else None,
        base_parts=[before.layers[index].name for index in match.base],
        parts=[after.layers[index].name for index in match.new],
    )
