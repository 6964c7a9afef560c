"""What a program calls its channels, tracks and counters. It cannot make us keep more than so many of each."""

from typing import Any

import numpy as np

from gatord_py.model import Counter, Counters
from gatord_py.model.spans import LONGEST_TEXT, MOST_NAMES
from gatord_py.model.tables import NONE, Ints
from gatord_py.wire.annotations.decoder import Definition
from gatord_py.wire.annotations.schemas import Kind

CATEGORY = "annotations"
_DELTA_CLASSES = (1, 4)  # delta and incident; the others are absolute and activity


def distinct_rows(*columns: Ints) -> tuple[list[list[int]], Ints]:
    """The distinct rows of these columns, and each row's place among them."""
    order = np.lexsort(columns)
    rows = np.array(columns)[:, order]
    is_new = np.append(True, (rows[:, 1:] != rows[:, :-1]).any(axis=0))
    places = np.empty(len(order), np.int64)
    places[order] = np.cumsum(is_new) - 1
    return rows[:, is_new].T.tolist(), places


class Tracks:
    """Channels and groups belong to a thread. Views and their tracks belong to the process."""

    def __init__(self) -> None:
        self._names: dict[tuple[Kind, int, int], tuple[str, int]] = {}  # with a channel's group

    def define(self, definition: Definition) -> None:
        kind, thread, fields = definition
        key = kind, fields.get("view", thread), fields.get("channel", fields.get("group", fields.get("track", 0)))
        self._names[key] = fields.text[:LONGEST_TEXT], fields.get("group", 0)
        if len(self._names) > MOST_NAMES:  # threads come and go
            del self._names[next(iter(self._names))]

    def of_channel(self, thread: int, channel: int) -> str:
        name, group = self._names.get((Kind.CHANNEL_NAME, thread, channel), ("", NONE))
        return _joined(self._name(Kind.GROUP_NAME, thread, group), name)

    def of_job(self, view: int, track: int) -> str:
        return _joined(self._name(Kind.VIEW_NAME, view, 0), self._name(Kind.TRACK, view, track) or f"track {track}")

    def _name(self, *key: Any) -> str:
        return self._names.get(key, ("",))[0]


class CounterNames:
    """Gives each core of each counter a uid. A value may come before its definition, which another thread sent."""

    def __init__(self, counters: Counters) -> None:
        self._counters = counters
        self._defined: dict[int, dict[str, Any]] = {}  # fields of `Counter`, by the program's id
        self._per_core: set[int] = set()
        self._uids: dict[int, dict[int, int]] = {}  # by the program's id and by core

    def define(self, fields: Any) -> None:
        if len(self._defined) >= MOST_NAMES and fields.id not in self._defined:
            return
        self._defined[fields.id] = {
            "name": _joined(fields.title, fields.name)[:LONGEST_TEXT] or f"counter {fields.id}",
            "description": fields.description[:LONGEST_TEXT],
            "units": fields.units[:LONGEST_TEXT] or None,
            "absolute": fields.counter_class not in _DELTA_CLASSES,
            "multiplier": 1 / (fields.modifier & 0xFFFF_FFFF or 1),
        }
        if fields.per_core:
            self._per_core.add(fields.id)
        for core in self._uids.get(fields.id, ()):
            self._declare(fields.id, core)

    def uids(self, ids: Ints, cores: Ints) -> Ints:
        """NONE for a counter that there is no room for."""
        pairs, places = distinct_rows(ids, cores & 0xFFFF)
        uids: Ints = np.array([self._uid(*pair) for pair in pairs], np.int64)[places]
        return uids

    def _uid(self, counter: int, core: int) -> int:
        if core not in self._uids.get(counter, ()):
            if len(self._counters.by_uid) >= MOST_NAMES:
                return NONE
            self._uids.setdefault(counter, {})[core] = len(self._counters.by_uid)
            self._declare(counter, core)
        return self._uids[counter][core]

    def _declare(self, counter: int, core: int) -> None:
        uid, described = self._uids[counter][core], self._defined.get(counter, {"name": f"counter {counter}"})
        shown_core = core if core or counter in self._per_core else None
        self._counters.by_uid[uid] = Counter(
            uid, category=CATEGORY, core=shown_core, step=described.get("absolute", False), **described
        )


def _joined(*names: str) -> str:
    return ": ".join(filter(None, names))
