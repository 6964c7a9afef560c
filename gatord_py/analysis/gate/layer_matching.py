"""Which layers of one network do the work of which layers of another.

Backends and front ends cut one model into layers in different ways. So each layer is taken apart into the
operators whose work it does, the two lists of operators are aligned, and layers that share an operator go together.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gatord_py.analysis.report.figures.groups import NetworkGroup
from gatord_py.errors import UsageError
from gatord_py.naming.layer_names import OTHER, Operator

# Two networks are one model if this share of their operators is common to both, or all but a couple are.
_SAME_MODEL_SHARE = 0.75
_FEW_OPERATORS = 2
_MOST_CELLS = 100_000_000
_MATCH, _SKIP_BASE, _SKIP_NEW = range(3)

Pairs = list[tuple[int, int]]  # positions in two lists of steps


class Step(NamedTuple):
    """One operator's work, within one layer."""

    kind: str
    layer: int
    operator: Operator
    context: object  # what tells it from others of its kind: its shapes, or else the kinds that feed it
    share: float  # of the network's time


class Match(NamedTuple):
    """Layer indices. One side is empty for a layer that was added or removed."""

    base: list[int]
    new: list[int]


def kind_of(operator: Operator) -> str:
    """The same for one operator in every front end and backend, wherever it stands in the model."""
    return operator.name if operator.op == OTHER else operator.family


def match_layers(
    base: NetworkGroup, new: NetworkGroup, base_times: Sequence[float], new_times: Sequence[float]
) -> list[Match] | None:
    """Every layer but the constants. None if these are different models."""
    old_steps, new_steps = _steps(base, base_times), _steps(new, new_times)
    if [step.operator for step in old_steps] == [step.operator for step in new_steps]:
        pairs = [(position, position) for position in range(len(old_steps))]
    else:
        pairs = _with_leftovers(old_steps, new_steps, _align(old_steps, new_steps))
        same_file = base.subgraph and new.subgraph and base.subgraph.checksums == new.subgraph.checksums
        if not (same_file or _is_same_model(old_steps, new_steps, pairs)):
            return None
    return _connected(old_steps, new_steps, pairs)


def _steps(group: NetworkGroup, times: Sequence[float]) -> list[Step]:
    """In the model's order, since backends run parallel branches in different orders."""
    names, whole = group.names, sum(times) or 1
    placed, index = [], -1
    for layer in (group.layers[each] for each in group.order):
        name = names[layer.index]
        fed_by = tuple(kind_of(names[each].main) for each in layer.inputs if names[each].computes)
        context = repr(layer.facts.output_shape) if layer.facts else fed_by
        for operator in name.operators if name.role != "constant" else ():
            index = index if operator.index is None else operator.index
            place = {"input": -2, "output": np.inf}.get(operator.role, index), operator.role != "operator"
            step = Step(kind_of(operator), layer.index, operator, context, times[layer.index] / whole)
            placed.append((place if operator.index is not None else (place[0], True), step))
    return [step for _, step in sorted(placed, key=lambda each: each[0])]


def _is_same_model(base: list[Step], new: list[Step], pairs: Pairs) -> bool:
    def count(steps: Iterable[Step]) -> int:
        # Front ends add and drop reshapes at will.
        return sum(step.operator.role == "operator" and step.kind != "Reshape" for step in steps)

    total, common = count((*base, *new)), count(step for a, b in pairs for step in (base[a], new[b]))
    return common > 0 and (common >= _SAME_MODEL_SHARE * total or total - common <= _FEW_OPERATORS)


def _with_leftovers(base: list[Step], new: list[Step], pairs: Pairs) -> Pairs:
    """Adds the operators that only changed places with a parallel branch, and those that the optimiser split."""
    paired_base, paired_new = ({pair[side] for pair in pairs} for side in (0, 1))
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for position, step in enumerate(new):
        if position not in paired_new:
            waiting[step.operator.name].append(position)
    for position, step in enumerate(base):
        if position not in paired_base and (same := waiting[step.operator.name]):
            pairs.append((position, same.popleft()))
    pairs += _pieces(new, base, [(b, a) for a, b in pairs])
    return sorted(pairs + [(a, b) for b, a in _pieces(base, new, pairs)])


def _pieces(split: list[Step], whole: list[Step], pairs: Pairs) -> Pairs:
    """CpuAcc runs a reduction as a layer for each axis, and those have lost its number.

    Takes the pairs so far as (split, whole), and gives the further ones as (whole, split).
    """
    partners = dict(pairs)
    taken = set(partners.values())
    lone = [at for at, step in enumerate(whole) if step.kind == "Reduce" and at not in taken]
    found: Pairs = []
    owner = None
    for position, step in enumerate(split):
        if step.kind == "Reduce" and step.operator.index is None:
            if position in partners:
                owner = partners[position]
                continue
            if step.operator.name.endswith("_0"):
                owner = lone.pop(0) if lone else None
            if owner is not None:
                found.append((owner, position))
    return found


def _align(base: list[Step], new: list[Step]) -> Pairs:
    """The longest common subsequence. Among repeats of one kind, context and then time break the tie."""
    if len(base) * len(new) > _MOST_CELLS:
        raise UsageError("networks that differ are matched only up to 10,000 operators a side")
    codes: dict[object, int] = {}

    def coded(step: Step) -> list[int]:
        return [codes.setdefault(key, len(codes)) for key in (step.kind, step.context, step.operator.index)]

    kinds, contexts, indices = np.array([coded(step) for step in new]).reshape(-1, 3).T
    log_shares = np.log([max(step.share, 1e-9) for step in new])
    best, moves = np.zeros(len(new) + 1), np.empty((len(base), len(new)), np.int8)
    for row, step in enumerate(base):
        kind, context, index = coded(step)
        closeness = np.exp(-np.abs(log_shares - np.log(max(step.share, 1e-9))))
        weight = 1 + 0.1 * (contexts == context) + 0.2 * closeness + 0.05 * (indices == index)
        # An activation or a copy must not pull the model's own operators out of line.
        weight *= 1 if step.operator.role == "operator" else 0.1
        matched = np.where(kinds == kind, best[:-1] + weight, -1)
        reached = np.maximum.accumulate(np.maximum(matched, best[1:]))
        moves[row] = np.select([reached == best[1:], reached == matched], [_SKIP_BASE, _MATCH], _SKIP_NEW)
        best[1:] = reached
    pairs, row, column = [], len(base) - 1, len(new) - 1
    while row >= 0 and column >= 0:
        move = int(moves[row, column])
        if move == _MATCH:
            pairs.append((row, column))
        row, column = row - (move != _SKIP_NEW), column - (move != _SKIP_BASE)
    return pairs


def _connected(base: list[Step], new: list[Step], pairs: Pairs) -> list[Match]:
    """Group the layers that paired steps tie together. A layer is (side, index) here."""
    neighbours: dict[tuple[int, int], list[tuple[int, int]]] = {
        (side, step.layer): [] for side, steps in enumerate((base, new)) for step in steps
    }
    for a, b in pairs:
        neighbours[0, base[a].layer].append((1, new[b].layer))
        neighbours[1, new[b].layer].append((0, base[a].layer))
    matches = []
    for first in list(neighbours):
        match, waiting = Match([], []), deque([first])
        while waiting:
            if (layer := waiting.popleft()) in neighbours:
                match[layer[0]].append(layer[1])
                waiting += neighbours.pop(layer)
        if match.base or match.new:
            matches.append(match)
    return matches
