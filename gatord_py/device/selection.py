"""Which counters the server has asked for."""

import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import field

from gatord_py.device.registry import Directory
from gatord_py.frozen import frozen
from gatord_py.wire import PeriodicSelection

_SHORTEST_PERIOD_US = 10_000


@frozen
class Selection:
    period_us: int = 0
    uids: tuple[int, ...] = ()
    backends: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # the active ones, with their own ids

    @classmethod
    def validated(cls, asked: PeriodicSelection, directory: Directory) -> "Selection":
        uids = tuple(sorted({uid for uid in asked.uids if uid < len(directory.owners)}))
        backends = defaultdict(list)
        for backend, local_id in (directory.owners[uid] for uid in uids if asked.period_us):
            backends[backend].append(local_id)
        period = asked.period_us and max(asked.period_us, _SHORTEST_PERIOD_US)
        return cls(period, uids, {backend: tuple(ids) for backend, ids in backends.items()})

    def changed_backends(self, before: "Selection") -> list[str]:
        """Those whose counters differ from before, or are now sampled at another period."""
        return [
            name
            for name in {**before.backends, **self.backends}
            if before.backends.get(name) != self.backends.get(name) or before.period_us != self.period_us
        ]


class SelectionHolder:
    """The current selection. Hold `lock` to act on it without its changing."""

    def __init__(self) -> None:
        self.lock = threading.Condition()
        self._selection = Selection()

    def get(self) -> Selection:
        return self._selection

    def swap(self, selection: Selection) -> Selection:
        with self.lock:
            before, self._selection = self._selection, selection
            self.lock.notify_all()
        return before
