"""Frames: networks that one thread runs in a fixed cycle, as one piece of work.

The TFLite delegate makes a network of each stretch of operators that it accepts, and ONNX Runtime makes one of each
operator. Nothing in the stream says that they belong together. One pass through the cycle is a turn.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.figures.stats import Stats
from gatord_py.analysis.report.frames.joined_network import joined_network
from gatord_py.model.tables import Ints
from gatord_py.naming.layer_names import LayerName

# The share of a network's inferences that must be followed by the next network's. Some may have been lost.
_REGULAR, _REGULAR_PARTITIONS = 0.85, 0.5


class Frame(NetworkGroup):
    """It reads like one network, whose inferences are the turns and whose layers are those of all its `parts`.

    An inference lasts from the first start to the last end, and also has `outside`: the time between the parts.
    """

    def __init__(self, number: int, loads: list[Load], parts: list[NetworkGroup]) -> None:
        super().__init__(number, loads)
        self.parts = parts

    def of_loads(self, loads: list[Load]) -> "Frame":
        return self if loads == self.loads else Frame(self.number, loads, self.parts)

    @cached_property
    def places(self) -> list[tuple[NetworkGroup, int]]:
        """By layer index: the network that the layer is from, and its index there."""
        return [(part, layer.index) for part in self.parts for layer in part.layers]

    def _names(self) -> list[LayerName]:
        """A name that several parts have, such as `input`, also says whose it is."""
        uses = Counter(readable for part in self.parts for readable in {name.readable for name in part.names})
        return [
            replace(name, readable=f"{name.readable} (network {part.number})") if uses[name.readable] > 1 else name
            for part in self.parts
            for name in part.names
        ]

    def _layer_stats(self) -> list[Stats]:
        if all(len(part) == len(self) for part in self.parts):
            return [stats for part in self.parts for stats in part.layer_stats]
        return super()._layer_stats()


def frames_of(groups: Sequence[NetworkGroup]) -> list[Frame]:
    """Numbered from 1. Runs of the same cycle are taken together."""
    by_process = defaultdict(list)
    for group in groups:
        for load in group.loads:
            if len(load.network.inferences):
                by_process[load.stream.process].append((group, load))
    by_parts = defaultdict(list)
    for members in by_process.values():
        for cycle, turns in _cycles(members) if len(members) > 1 else ():
            parts, loads = zip(*(members[member] for member in cycle), strict=True)
            by_parts[parts].append(_frame_load(loads, turns))
    return [Frame(number, loads, list(parts)) for number, (parts, loads) in enumerate(by_parts.items(), 1)]


def workloads_of(groups: Sequence[NetworkGroup]) -> list[NetworkGroup]:
    return with_frames(groups, frames_of(groups))


def with_frames(groups: Sequence[NetworkGroup], frames: Sequence[Frame]) -> list[NetworkGroup]:
    """The workloads: the frames, and then the networks that are in none."""
    framed = {part for frame in frames for part in frame.parts}
    return [*frames, *(group for group in groups if group not in framed)]


def _frame_load(loads: Sequence[Load], turns: Ints) -> Load:
    """A turn is left out as warm-up if any of its inferences is. The last always stays."""
    warm = int(np.count_nonzero((turns < [load.first for load in loads]).any(axis=1)))
    return Load(loads[0].stream, joined_network(loads, turns), min(warm, len(turns) - 1), len(turns))


def _cycles(members: list[tuple[NetworkGroup, Load]]) -> Iterator[tuple[list[int], Ints]]:
    """Each cycle, as positions in `members`, and its turns: for each, the row of each network's inference."""
    tables = [load.network.inferences for _, load in members]
    starts, threads = (np.concatenate([table[name] for table in tables]) for name in ("start", "thread"))
    order = np.lexsort((starts, threads))
    member = np.repeat(np.arange(len(tables)), list(map(len, tables)))[order]
    row = np.concatenate([np.arange(len(table)) for table in tables])[order]
    starts, threads = starts[order], threads[order]

    changes = np.flatnonzero((member[1:] != member[:-1]) & (threads[1:] == threads[:-1]))
    followed = Counter(zip(member[changes].tolist(), member[changes + 1].tolist(), strict=True))
    successors = {a: b for (a, b), count in followed.items() if _leads_to(members[a], members[b], count)}
    # Once old inferences have been let go, it is no longer known which network ran first.
    whole = not any(load.earlier for _, load in members)
    by_beginning = sorted(range(len(tables)), key=lambda each: int(tables[each]["start"][0]) if whole else each)

    positions = np.split(np.argsort(member, kind="stable"), np.cumsum(list(map(len, tables))))
    for cycle in _chains(successors, by_beginning):
        firsts = positions[cycle[0]]
        turns = firsts[firsts <= len(member) - len(cycle), None] + np.arange(len(cycle))
        turns = turns[(member[turns] == cycle).all(axis=1) & (threads[turns[:, 0]] == threads[turns[:, -1]])]
        if len(turns):
            yield cycle, row[turns[np.argsort(starts[turns[:, 0]], kind="stable")]]


def _leads_to(first: tuple[NetworkGroup, Load], second: tuple[NetworkGroup, Load], followed: int) -> bool:
    """Whether the second network is the next part of the first one's work. It came straight after so many times."""
    tables = first[1].network.inferences, second[1].network.inferences
    counts = list(map(len, tables))
    share = followed / (min(counts) if any(table.dropped for table in tables) else max(counts))
    models = {model.sha256 for _, load in (first, second) if (model := load.network.source_model)}
    if share <= _REGULAR_PARTITIONS or first[0] is second[0] or len(models) > 1:
        return False
    before, after = operator_indices(first[0]), operator_indices(second[0])
    if not before and not after:
        return followed > 1 and share >= _REGULAR
    # Each whole model numbers its operators from 0, so only partitions of one model carry on where the last left off.
    return bool(before and after) and max(before) < min(after)


def operator_indices(group: NetworkGroup) -> list[int]:
    """Those of the model file whose work the network does."""
    return [each.index for name in group.names if name.computes for each in name.operators if each.index is not None]


def _chains(successors: dict[int, int], by_beginning: list[int]) -> Iterator[list[int]]:
    """A chain that closes on itself begins with the network that ran first."""
    led_to, taken = set(successors.values()), set()
    for member in sorted(by_beginning, key=lambda each: each in led_to):
        chain = []
        while member >= 0 and member not in taken:
            taken.add(member)
            chain.append(member)
            member = successors.get(member, -1)
        if len(chain) > 1:
            yield chain


def title_of(number: int, *, is_frame: bool) -> str:
    """What a frame or a network is called. The two are numbered apart."""
    return f"{'frame' if is_frame else 'network'} {number}"
