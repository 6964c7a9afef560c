"""A stream's counters: what the directory says of them, their samples, and their exact totals."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gatord_py.declared import CounterSet, Device, Directory, Selection
from gatord_py.frozen import frozen
from gatord_py.model.tables import Ints, Table, Totals


@frozen
class Counter:
    """One uid. A per-core counter is one of these for each core."""

    uid: int
    name: str
    category: str = ""
    core: int | None = None
    description: str = ""
    units: str | None = None
    absolute: bool = False
    step: bool = False
    multiplier: float = 1.0
    device: Device | None = None
    counter_set: CounterSet | None = None

    def scaled(self, raw: int) -> int | float:
        """A raw value times the multiplier; an int when that is whole."""
        value = raw if self.multiplier == 1 else raw * self.multiplier
        return int(value) if value == int(value) else value


def _no_samples() -> Table:
    return Table(time=np.int64, uid=np.uint16, value=np.int64)


def _no_job_samples() -> Table:
    return Table(time=np.int64, uid=np.uint16, value=np.uint32, object_id=np.uint64, after=np.bool_)


@dataclass(eq=False)
class Counters:
    directory: Directory | None = None
    by_uid: dict[int, Counter] = field(default_factory=dict)
    selection: Selection = field(default_factory=Selection)  # as the client last echoed it
    samples: Table = field(default_factory=_no_samples)  # values are raw: see `Counter.scaled`
    job_samples: Table = field(default_factory=_no_job_samples)
    totals: Totals = field(default_factory=Totals)  # by uid, over every periodic sample
    last: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # by uid

    def __iter__(self) -> Iterator[Counter]:
        """The declared counters by uid, and any that has samples but no declaration."""
        for uid in sorted({*self.by_uid, *self.totals.used()}):
            yield self.by_uid.get(uid) or Counter(uid, f"uid {uid}")

    def find(self, name: str, core: int | None = None) -> Counter | None:
        return next((c for c in self.by_uid.values() if (c.name, c.core) == (name, core)), None)

    def total(self, name: str) -> int | float:
        """The sum of every sample of the counters of this name, over all cores. 0 if there are none."""
        return sum(c.scaled(self.totals[c.uid][1]) for c in self.by_uid.values() if c.name == name)

    def series(self) -> Iterator[tuple[Counter, Ints, NDArray[np.float64]]]:
        """Each counter that has samples, with their times and scaled values."""
        order = np.argsort(self.samples["uid"], kind="stable")
        edges = np.append(0, np.cumsum(np.bincount(self.samples["uid"], minlength=0x10000)))
        for counter in self:
            if len(rows := order[edges[counter.uid] : edges[counter.uid + 1]]):
                yield counter, self.samples["time"][rows], self.samples["value"][rows] * counter.multiplier

    def add_samples(self, times: Ints, uids: Ints, values: Ints) -> None:
        if not len(uids):
            return
        self.samples.append(time=times, uid=uids, value=values)
        self.totals.add(uids, values)
        if (extra := int(uids.max()) + 1 - len(self.last)) > 0:
            self.last = np.append(self.last, np.zeros(extra, np.int64))
        self.last[uids] = values
