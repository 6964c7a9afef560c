"""Frames: several networks as one piece of work.

An invoke of a TFLite subgraph is a frame, and the library measures it (`invokes.py`). Without the library, frames are
estimated: the delegate makes a network of each stretch of operators that it accepts, and ONNX Runtime makes one of each
operator, and one thread runs them in a fixed cycle. One pass through the cycle is a turn.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.figures.stats import Stats
from gatord_py.analysis.report.frames.invokes import Places, invokes_of
from gatord_py.analysis.report.frames.joined_network import joined_network
from gatord_py.model.tables import Ints
from gatord_py.naming.layer_names import LayerName

# The share of a network's inferences that must be followed by the next network's. Some may have been lost.
_REGULAR, _REGULAR_PARTITIONS = 0.85, 0.5


class Frame(NetworkGroup):
    """It reads like one network, whose inferences are the turns, and whose layers are those of all its networks.

    An inference also has `outside`: the time in the delegate around each part or, if it is estimated, between them.
    """

    def __init__(
        self,
        number: int,
        loads: list[Load],
        parts: list[NetworkGroup],
        outer: NetworkGroup | None = None,
        places: Places | None = None,
    ) -> None:
        super().__init__(number, loads)
        self.parts = parts  # Arm NN's networks
        self.outer = outer  # TFLite's subgraph, which holds them
        self.places = places or [(part, layer.index) for part in parts for layer in part.layers]

    @property
    def members(self) -> list[NetworkGroup]:
        return [*self.parts, self.outer] if self.outer else self.parts

    @property
    def initialises(self) -> bool:
        """Whether it is the subgraph that another one's CALL_ONCE runs, to set up the model's variables."""
        if not self.outer or any(load.earlier + len(load.network.inferences) > 1 for load in self.outer.loads):
            return False
        load = self.outer.loads[0]
        callers = (each for each in load.stream.networks if each.subgraph and each.subgraph != self.subgraph)
        return any(layer.name.startswith("CALL_ONCE:") for each in callers for layer in each.layers)

    def of_loads(self, loads: list[Load]) -> "Frame":
        return self if loads == self.loads else Frame(self.number, loads, self.parts, self.outer, self.places)

    def _names(self) -> list[LayerName]:
        """A name that several parts have, such as `input`, also says whose it is."""
        uses = Counter(readable for part in self.parts for readable in {name.readable for name in part.names})
        return [
            replace(name, readable=f"{name.readable} (network {part.number})") if uses[name.readable] > 1 else name
            for part, name in ((part, part.names[index]) for part, index in self.places)
        ]

    def _layer_stats(self) -> list[Stats]:
        if all(len(member) == len(self) for member in self.members):
            return [member.layer_stats[index] for member, index in self.places]
        return super()._layer_stats()


def frames_of(groups: Sequence[NetworkGroup]) -> list[Frame]:
    """Numbered from 1, with those that were measured first."""
    frames = [
        Frame(number, each.loads, each.partitions, each.subgraph, each.places)
        for number, each in enumerate(invokes_of(groups), 1)
    ]
    framed = {part for frame in frames for part in frame.parts}
    others = [group for group in groups if group not in framed and not group.subgraph]
    return frames + _estimated_frames(others, len(frames) + 1)


def _estimated_frames(groups: Sequence[NetworkGroup], first_number: int) -> list[Frame]:
    """Runs of the same cycle are taken together."""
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
    return [Frame(number, loads, list(parts)) for number, (parts, loads) in enumerate(by_parts.items(), first_number)]


def workloads_of(groups: Sequence[NetworkGroup]) -> list[NetworkGroup]:
    return with_frames(groups, frames_of(groups))


def with_frames(groups: Sequence[NetworkGroup], frames: Sequence[Frame]) -> list[NetworkGroup]:
    """The workloads: the frames, and then the networks that are in none.

    The delegate loads networks that never run: for every signature, and for the shapes before a resize.
    """
    framed = {part for frame in frames for part in frame.parts}
    measured = any(frame.outer for frame in frames)
    others = [group for group in groups if group not in framed and not group.subgraph]
    return [*frames, *(group for group in others if len(group) or not measured)]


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
    files = [model.sha256 if (model := load.network.source_model) else None for _, load in (first, second)]
    if share <= _REGULAR_PARTITIONS or first[0] is second[0] or (all(files) and files[0] != files[1]):
        return False
    before, after = operator_indices(first[0]), operator_indices(second[0])
    if not before and not after:
        return followed > 1 and share >= _REGULAR
    if not (before and after) or max(before) >= min(after) or files[0] != files[1]:
        return False
    # The delegate splits a model only where TFLite must run an operator in between.
    mentioned = _mentioned(first[0]), _mentioned(second[0])
    known_between = {index for each in mentioned for index in each if min(before) < index < min(after)}
    if len(known_between) == min(after) - min(before) - 1:
        return False
    # A model need not begin at operator 0. But its partitions are loaded in a row, before any of them runs.
    networks = first[1].network, second[1].network
    in_a_row = first[1].stream is second[1].stream and networks[1].number == networks[0].number + 1
    loaded_first = (networks[1].loaded_at or 0) <= int(tables[0]["start"][0])
    return in_a_row and loaded_first and mentioned[0].isdisjoint(mentioned[1])


def _mentioned(group: NetworkGroup) -> set[int]:
    """The operators of its constants too: those that unpack float16 weights come first in a model."""
    return {each.index for name in group.names for each in name.operators if each.index is not None}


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
