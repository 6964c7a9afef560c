"""Counter directories and captures, turned into the model's counters."""

import re
from collections.abc import Iterator

import numpy as np

from gatord_py.declared import Directory
from gatord_py.model import Counter, Counters
from gatord_py.model.tables import NONE, Ints
from gatord_py.sources.armnn.wrapping_clock import WrappingClock, has_time
from gatord_py.wire import JobCapture, PeriodicCaptures
from gatord_py.wire.well_known import RUNTIME_CATEGORY

# Ethos-N declares these levels as deltas.
_LEVEL_NAME = re.compile(r"live[ _]?(buffers|inferences)", re.IGNORECASE)


def counters_in(directory: Directory) -> Iterator[Counter]:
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


class CounterReader:
    def __init__(self, counters: Counters, clock: WrappingClock) -> None:
        self.first_time = self.latest_time = NONE  # of the samples that have a time of their own
        self._counters = counters
        self._clock = clock
        self._running_totals: dict[int, int] = {}  # by uid, for old clients that send totals in place of deltas

    def declare(self, directory: Directory) -> None:
        counters = self._counters
        if directory == counters.directory:
            return
        counters.directory = directory
        counters.by_uid = {counter.uid: counter for counter in counters_in(directory)}
        if directory.running_totals:
            own = [c.uid for c in counters.by_uid.values() if c.category == RUNTIME_CATEGORY][:5]
            self._running_totals = dict.fromkeys(own, 0) | self._running_totals

    def add(self, captures: PeriodicCaptures, timeline_time: int) -> None:
        if not len(captures.uid):
            return
        uids, values = captures.uid.astype(np.int64), captures.value.astype(np.int64)
        if self._running_totals:
            values = _as_deltas(uids, values, self._running_totals)
        self._counters.add_samples(self._times(captures.time, timeline_time), uids, values)

    def _times(self, times: Ints, timeline_time: int) -> Ints:
        """Ethos-N stamps its captures with the period. Those take the time of the capture before."""
        stamped = has_time(times, self._counters)
        known = self._clock.sample_times(times[stamped])
        times = np.concatenate([[self.latest_time], known])[stamped.cumsum()]
        if len(known):
            self.first_time = int(known[0]) if self.first_time == NONE else self.first_time
            self.latest_time = int(known[-1])
        # With no stamped capture to go by, the timeline's latest event is the nearest time.
        return np.where(times == NONE, max(timeline_time, 0), times)

    def add_job(self, capture: JobCapture) -> None:
        uids, values = np.array(capture.values, np.int64).reshape(-1, 2).T
        self._counters.job_samples.append(
            uid=uids,
            value=values,
            time=np.array(capture.time, np.uint64).astype(np.int64),
            object_id=np.array(capture.object_id, np.uint64),
            after=np.array(capture.after),
        )


def _as_deltas(uids: Ints, values: Ints, totals: dict[int, int]) -> Ints:
    """Turn the running totals of the counters in `totals` into deltas, and bring `totals` up to date."""
    deltas = values.copy()
    for uid, total in totals.items():
        rows = np.flatnonzero(uids == uid)
        # Packets can be out of order, and a total never falls.
        running = np.maximum.accumulate(np.append(total, values[rows]))
        deltas[rows], totals[uid] = np.diff(running), int(running[-1])
    return deltas
