"""Choosing which of a client's counters to sample."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from gatord_py.model import Counter
from gatord_py.text import matches, nearest
from gatord_py.wire import CounterSet

NO_COUNTERS = "none"


class Choice(NamedTuple):
    uids: tuple[int, ...]
    problems: list[str]


def _names(counter: Counter) -> tuple[str, ...]:
    return counter.name, f"{counter.category}/{counter.name}", counter.gatord_name


def choose_counters(available: Iterable[Counter], wanted: Iterable[str | int] | None) -> Choice:
    """`wanted` holds names, globs and uids, the most wanted first; None means all."""
    counters = list(available)
    chosen: dict[Counter, None] = dict.fromkeys(counters) if wanted is None else {}
    problems = []
    for pattern in (str(each).strip() for each in wanted or ()):
        found = [c for c in counters if pattern == str(c.uid) or any(matches(name, pattern) for name in _names(c))]
        if not found and pattern != NO_COUNTERS:
            names = [name for counter in counters for name in _names(counter)]
            problems.append(f"no counter matches {pattern!r}{nearest(pattern, names)}")
        chosen.update(dict.fromkeys(found))

    # A per-core counter takes one of its set's places, however many cores it has.
    placed: dict[CounterSet, set[int]] = defaultdict(set)
    left_out: dict[CounterSet, dict[str, None]] = defaultdict(dict)
    uids = []
    for counter in chosen:
        if (group := counter.counter_set) and group.count:
            first_uid = counter.uid - (counter.core or 0)
            if first_uid not in placed[group] and len(placed[group]) >= group.count:
                left_out[group][counter.name] = None
                continue
            placed[group].add(first_uid)
        uids.append(counter.uid)
    problems += [
        f"the set {group.name!r} allows {group.count} counters at once; left out: {', '.join(list(names)[:10])}"
        for group, names in left_out.items()
    ]
    return Choice(tuple(sorted(uids)), problems)
