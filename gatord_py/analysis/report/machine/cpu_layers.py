"""What perf says of each layer: its time on a core and preempted, its functions and its hardware counts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gatord_py.analysis.report.figures.groups import NetworkGroup
from gatord_py.analysis.report.machine.cpu_samples import BETWEEN_LAYERS, ELSEWHERE, Join, joins_of, no_profile
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.frozen import frozen
from gatord_py.model.cpu_profile import HARDWARE_EVENTS, CpuProfile
from gatord_py.model.tables import Ints

_MOST_FUNCTIONS = 10
PREEMPTED, ASLEEP = "(waiting for a core)", "(asleep)"


@frozen
class FunctionShare:
    name: str
    share: float  # of the samples


def hottest(samples: Counter[str]) -> list[FunctionShare]:
    total = samples.total()
    return [FunctionShare(name, count / total) for name, count in samples.most_common(_MOST_FUNCTIONS)]


def functions_in(profile: CpuProfile, stacks: Ints) -> Counter[str]:
    """How many of these samples each function was running in."""
    found = Counter[str]()
    for stack, count in Counter(stacks.tolist()).items():
        found[profile.stacks[stack][-1]] += count
    return found


def stacks_by_place(join: Join) -> Iterator[tuple[int, list[str], int]]:
    """Each place and stack that occurs inside the inferences, with its number of samples."""
    places, stacks = join.places(join.profile.samples), join.profile.samples["stack"]
    inside = places != ELSEWHERE
    for (place, stack), count in Counter(zip(places[inside].tolist(), stacks[inside].tolist(), strict=True)).items():
        yield place, join.profile.stacks[stack], count


def _sums(places: Ints, values: Ints) -> Counter[int]:
    totals = np.bincount(places.astype(np.intp) - ELSEWHERE, values).astype(np.int64).tolist()
    return Counter({place: total for place, total in enumerate(totals, ELSEWHERE) if place != ELSEWHERE})


class _Totals:
    """Each is by place, over all of a group's runs."""

    def __init__(self, group: NetworkGroup) -> None:
        self.elapsed, self.off_core, self.preempted, self.helped = (Counter[int]() for _ in range(4))
        self.functions: dict[int, Counter[str]] = defaultdict(Counter)
        self.counts: dict[str, Counter[int]] = defaultdict(Counter)
        for join in joins_of(group):
            self._add(join)

    def _add(self, join: Join) -> None:
        load, profile = join.load, join.profile
        self.elapsed.update(_sums(join.layers, load.executions("duration")))
        self.elapsed[BETWEEN_LAYERS] += int(load.inferences("between").sum())
        for totals, only_preempted in ((self.off_core, False), (self.preempted, True)):
            each, in_all = join.off_core_ns(only_preempted)
            totals.update(_sums(join.layers, each))
            totals[BETWEEN_LAYERS] += max(in_all - int(each.sum()), 0)
        for place, stack, count in stacks_by_place(join):
            self.functions[place][stack[-1]] += count
        if join.workers:
            by_workers = np.isin(profile.samples["thread"], join.workers)
            self.helped.update(_sums(join.places(profile.samples), by_workers * profile.period_ns))
        places = join.places(profile.counts)
        for number in np.unique(profile.counts["event"]).tolist():
            counted = profile.counts["count"] * (profile.counts["event"] == number)
            self.counts[HARDWARE_EVENTS[number]].update(_sums(places, counted))


_known: "WeakKeyDictionary[NetworkGroup, _Totals]" = WeakKeyDictionary()  # a report asks for them several times


def _totals(group: NetworkGroup) -> _Totals:
    if group not in _known:
        _known[group] = _Totals(group)
    return _known[group]


def between_layers(group: NetworkGroup) -> dict[str, Any]:
    return extras(group).get(BETWEEN_LAYERS, {})


def extras(group: NetworkGroup) -> dict[int, dict[str, Any]]:
    """Fields of `Row`, by layer index, with `BETWEEN_LAYERS` for the time between them. Empty without perf."""
    totals, fields = _totals(group), {}
    for place, elapsed in totals.elapsed.items():
        cycles, instructions, misses = (
            totals.counts[name][place] if name in totals.counts else None for name in HARDWARE_EVENTS
        )
        fields[place] = {
            "on_core_ns": max(elapsed - totals.off_core[place], 0) + totals.helped[place],
            "preempted_ns": min(totals.preempted[place], elapsed),
            "functions": hottest(totals.functions[place]),
            "cycles": cycles,
            "instructions_per_cycle": instructions / cycles if cycles and instructions is not None else None,
            "cache_misses": misses,
        }
    return fields


def rows(group: NetworkGroup, query: Query, whole: int) -> list[Row]:
    """A row for each function. A layer's time on its core is shared among its functions as its samples were."""
    totals = _totals(group)
    if not totals.elapsed:
        raise no_profile()
    times: dict[str, float] = defaultdict(float)
    samples = Counter[str]()
    wanted = [index for index in group.order if query.wants(group.names[index])]
    for place in wanted:
        elapsed = totals.elapsed[place]
        off_core, functions = min(totals.off_core[place], elapsed), totals.functions[place]
        preempted, count = min(totals.preempted[place], off_core), functions.total()
        # A thread that sleeps while its workers run is waiting for their functions.
        asleep = max(off_core - preempted - totals.helped[place], 0)
        times[PREEMPTED] += preempted
        times[ASLEEP] += asleep
        samples.update(functions)
        for name, own in (functions or {"(too short to sample)": 1}).items():
            times[name] += (elapsed - preempted - asleep) * own / max(count, 1)
    return [
        Row(name=name, kind="group", covers=wanted, count=samples[name], total_ns=round(ns), share=ns / whole)
        for name, ns in times.items()
        if ns >= 1
    ]
