"""Choosing which of a client's counters to sample."""

import logging
from collections import defaultdict
from collections.abc import Iterable

from gatord_py.model import Counter, Stream
from gatord_py.naming.counter_names import gatord_name
from gatord_py.text import matches, nearest, printable
from gatord_py.wire import CounterSet

log = logging.getLogger("gatord_py")

ALL_COUNTERS, NO_COUNTERS = "all", "none"

_MISSPELT = 0.7  # a name that is this like another

Wanted = str | int | Iterable[str | int]


def patterns_of(wanted: Wanted) -> list[str]:
    """Names, globs and uids, as text. One alone stands for a list of one."""
    return [str(each).strip() for each in ([wanted] if isinstance(wanted, str | int) else wanted)]


def choose_counters(stream: Stream, patterns: list[str]) -> tuple[int, ...]:
    """The uids to sample, given the most wanted pattern first. What cannot be had is logged."""
    counters = list(stream.counters.by_uid.values())
    chosen: dict[Counter, None] = {}
    for pattern in patterns:
        found = [counter for counter in counters if _is_meant(counter, pattern)]
        if not found and pattern.casefold() not in (ALL_COUNTERS, NO_COUNTERS):
            names = [name for counter in counters for name in _names(counter)]
            problem = f"no counter matches {pattern!r}{nearest(pattern, names)}"
            if stream.metadata and stream.metadata.from_ring and not nearest(pattern, names, _MISSPELT):
                problem = f"{pattern!r} is none of Arm NN's own counters; a backend's come as a client of their own"
            _warn(stream, problem)
        chosen.update(dict.fromkeys(found))
    return _within_set_limits(stream, chosen)


def _names(counter: Counter) -> tuple[str, ...]:
    return counter.name, f"{counter.category}/{counter.name}", gatord_name(counter)


def _is_meant(counter: Counter, pattern: str) -> bool:
    if pattern.casefold() in (ALL_COUNTERS, str(counter.uid)):
        return True
    return any(matches(name, pattern) for name in _names(counter))


def _within_set_limits(stream: Stream, chosen: Iterable[Counter]) -> tuple[int, ...]:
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
    for group, names in left_out.items():
        listed = ", ".join(list(names)[:10])
        _warn(stream, f"the set {group.name!r} allows {group.count} counters at once; left out: {listed}")
    return tuple(sorted(uids))


def _warn(stream: Stream, problem: str) -> None:
    log.warning("client %d: %s", stream.id, printable(problem))
