"""Joining beginnings to ends, a batch at a time."""

import numpy as np

from gatord_py.model.tables import NONE, Ints

_MOST_WAITING = 16_384
_OWNER, _KEY, _TIME, _NAME, _THREAD = range(5)


class Pairing:
    """An event belongs to a channel of a thread, or to a job of a view. One whose name is NONE is an end."""

    def __init__(self, on_channels: bool) -> None:
        """A channel's events come in order, and any of them ends a span. A job's end may be sent before its start."""
        self._on_channels = on_channels
        self._waiting: Ints = np.empty((5, 0), np.int64)
        self._given_up = 0

    @property
    def unfinished(self) -> int:
        return self._given_up + _beginnings(self._waiting)

    def add(self, owner: Ints, key: Ints, time: Ints, name: Ints, thread: Ints) -> dict[str, Ints]:
        """The spans that are now whole."""
        events = np.hstack([self._waiting, np.array([owner, key, time, name, thread], np.int64)])
        begins = events[_NAME] != NONE
        by_time = () if self._on_channels else (events[_TIME],)
        order = np.lexsort((*by_time, events[_KEY], events[_OWNER]))
        events, begins = events[:, order], begins[order]
        same = (events[_OWNER, 1:] == events[_OWNER, :-1]) & (events[_KEY, 1:] == events[_KEY, :-1])
        firsts = np.flatnonzero(same & begins[:-1] & (self._on_channels | ~begins[1:]))

        waits = begins | (not self._on_channels)
        waits[firsts] = False
        waits[firsts + 1] &= begins[firsts + 1]
        self._waiting = events[:, waits]
        if self._waiting.shape[1] > _MOST_WAITING:
            by_age = self._waiting[:, np.argsort(self._waiting[_TIME], kind="stable")]
            self._given_up += _beginnings(by_age[:, :-_MOST_WAITING])
            self._waiting = by_age[:, -_MOST_WAITING:]

        firsts = firsts[np.argsort(events[_TIME, firsts], kind="stable")]
        starts, names, threads = events[_TIME:, firsts]
        return {"start": starts, "duration": events[_TIME, firsts + 1] - starts, "name": names, "thread": threads}

    def forget(self) -> None:
        """Some events were lost, so the next to come may not belong to those that wait."""
        self._waiting = self._waiting[:, :0]


def _beginnings(events: Ints) -> int:
    return int((events[_NAME] != NONE).sum())
