"""Which network or frame of one capture is which of another."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable

from gatord_py.analysis.gate.layer_matching import kind_of
from gatord_py.analysis.report.figures.groups import NetworkGroup
from gatord_py.analysis.report.frames.cycles import Frame

_LEAST_LIKENESS = 0.5
# A changed network is looked for this far either way in load order, so that the cost stays linear.
_REACH = 16

Pair = tuple[NetworkGroup, NetworkGroup]


def match_networks(base: list[NetworkGroup], new: list[NetworkGroup]) -> list[Pair]:
    """The same subgraphs pair first, then those with the same names, in load order; then the likest; then the last."""
    pairs: list[Pair] = []
    base, new = _with_frames_undone(base, new), _with_frames_undone(new, base)
    same_kinds = _equal_by(lambda group: frozenset(_kinds(group).items()))
    for rule in (_equal_by(_subgraph), _equal_by(_names), same_kinds, _likest, _last_two):
        pairs += (found := rule(base, new))
        taken = {group for pair in found for group in pair}
        base, new = ([group for group in side if group not in taken] for side in (base, new))
    return sorted(pairs, key=lambda pair: pair[0].number)


def _with_frames_undone(groups: list[NetworkGroup], others: list[NetworkGroup]) -> list[NetworkGroup]:
    """A frame gives way to its networks if the other capture runs those same networks apart."""
    apart = {_names(other) for other in others}
    undone = []
    for group in groups:
        parts = group.parts if isinstance(group, Frame) and not group.subgraph else []
        if parts and _names(group) not in apart and apart.issuperset(map(_names, parts)):
            undone += parts
        else:
            undone.append(group)
    return undone


def _subgraph(group: NetworkGroup) -> Hashable:
    """The same on any backend. A network that is no subgraph is equal to no other."""
    return group.subgraph.identity if group.subgraph else group


def _names(group: NetworkGroup) -> Hashable:
    return tuple(layer.name for layer in group.layers)


def _kinds(group: NetworkGroup) -> Counter[str]:
    names = group.names
    return Counter(kind_of(each) for name in names for each in name.operators if each.role == "operator")


def _equal_by(
    key: Callable[[NetworkGroup], Hashable],
) -> Callable[[list[NetworkGroup], list[NetworkGroup]], list[Pair]]:
    def rule(base: list[NetworkGroup], new: list[NetworkGroup]) -> list[Pair]:
        waiting: dict[Hashable, deque[NetworkGroup]] = defaultdict(deque)
        for group in new:
            waiting[key(group)].append(group)
        return [(group, equals.popleft()) for group in base if (equals := waiting[key(group)])]

    return rule


def _likest(base: list[NetworkGroup], new: list[NetworkGroup]) -> list[Pair]:
    kinds = {group: _kinds(group) for group in (*base, *new)}
    candidates = [
        (2 * (kinds[a] & kinds[b]).total() / (kinds[a].total() + kinds[b].total() or 1), -abs(place - at), a, b)
        for place, a in enumerate(base)
        for at, b in enumerate(new[max(place - _REACH, 0) : place + _REACH], max(place - _REACH, 0))
    ]
    pairs, taken = [], set[NetworkGroup]()
    for likeness, _, a, b in sorted(candidates, key=lambda each: each[:2], reverse=True):
        if likeness >= _LEAST_LIKENESS and taken.isdisjoint((a, b)):
            pairs.append((a, b))
            taken |= {a, b}
    return pairs


def _last_two(base: list[NetworkGroup], new: list[NetworkGroup]) -> list[Pair]:
    """One model has taken another's place."""
    return [(base[0], new[0])] if len(base) == len(new) == 1 else []
