"""A stream's counters: what the directory says of them, their samples, and their exact totals."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatord_py.model.columns import NONE, Ints, Table, Totals
from gatord_py.model.legacy import as_deltas
from gatord_py.wire import CounterDirectory, CounterSet, Device, JobCapture, PeriodicCaptures, PeriodicSelection

RUNTIME_CATEGORY = "ArmNN_Runtime"
# Ethos-N declares these levels as deltas.
_LEVEL_NAME = re.compile(r"live[ _]?(buffers|inferences)", re.IGNORECASE)


@dataclass(frozen=True)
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

    @property
    def gatord_prefix(self) -> str:
        groups = [group.name for group in (self.device, self.counter_set) if group]
        return re.sub(r"\s", "_", "_".join(["ArmNN", self.category, *groups]))

    @property
    def gatord_name(self) -> str:
        return self.gatord_prefix + "_" + re.sub(r"\s", "_", self.name)

    def scaled(self, raw: int) -> int | float:
        """A raw value times the multiplier; an int when that is whole."""
        value = raw if self.multiplier == 1 else raw * self.multiplier
        return int(value) if value == int(value) else value


def counters_in(directory: CounterDirectory) -> Iterator[Counter]:
    devices = {device.uid: device for device in directory.devices}
    counter_sets = {counter_set.uid: counter_set for counter_set in directory.counter_sets}
    for category in directory.categories:
        for record in category.counters:
            for core, uid in enumerate(record.uids):
                yield Counter(
                    uid,
                    record.name,
                    category.name,
                    core if len(record.uids) > 1 else None,
                    record.description,
                    record.units,
                    record.absolute or bool(_LEVEL_NAME.search(record.name)),
                    record.step,
                    record.multiplier,
                    devices.get(record.device),
                    counter_sets.get(record.counter_set),
                )


class Counters:
    def __init__(self) -> None:
        self.directory: CounterDirectory | None = None
        self.by_uid: dict[int, Counter] = {}
        self.selection = PeriodicSelection()  # as the client last echoed it
        # Values are raw: see `Counter.scaled`.
        self.samples = Table(time=np.int64, uid=np.uint16, value=np.uint32)
        self.job_samples = Table(time=np.int64, uid=np.uint16, value=np.uint32, object_id=np.uint64, after=np.bool_)
        self.totals = Totals()  # by uid, over every periodic sample
        self.last = np.zeros(0, np.int64)  # by uid
        self._running_totals: dict[int, int] = {}
        self._latest_time = NONE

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

    def declare(self, directory: CounterDirectory) -> None:
        if directory == self.directory:
            return
        self.directory = directory
        self.by_uid = {counter.uid: counter for counter in counters_in(directory)}
        if directory.running_totals:
            own = [c.uid for c in self.by_uid.values() if c.category == RUNTIME_CATEGORY][:5]
            self._running_totals = dict.fromkeys(own, 0) | self._running_totals

    def add(self, captures: PeriodicCaptures, timeline_time: int) -> None:
        if not len(captures.uid):
            return
        uids, values = captures.uid.astype(np.int64), captures.value.astype(np.int64)
        if self._running_totals:
            values = as_deltas(uids, values, self._running_totals)
        self.samples.append(time=self._times(captures.time, timeline_time), uid=uids, value=values)
        self.totals.add(uids, values)
        if (extra := int(uids.max()) + 1 - len(self.last)) > 0:
            self.last = np.append(self.last, np.zeros(extra, np.int64))
        self.last[uids] = values

    def _times(self, times: Ints, timeline_time: int) -> Ints:
        """Ethos-N stamps its captures with the period. Those take the time of the capture before."""
        period = self.selection.period_us
        if period and (unstamped := (times == period) | (times == 1000 * period)).any():
            stamps = np.where(unstamped, NONE, times)
            latest = np.maximum.accumulate(np.append(self._latest_time, stamps))[1:]
            # With no stamped capture to go by, the timeline's latest event is the nearest time.
            self._latest_time = int(latest[-1])
            return np.where(unstamped, np.where(latest == NONE, max(timeline_time, 0), latest), times)
        self._latest_time = int(times[-1])
        return times

    def add_job(self, capture: JobCapture) -> None:
        uids, values = np.array(capture.values, np.int64).reshape(-1, 2).T
        self.job_samples.append(
            uid=uids,
            value=values,
            time=np.array(capture.time, np.uint64).astype(np.int64),
            object_id=np.array(capture.object_id, np.uint64),
            after=np.array(capture.after),
        )
