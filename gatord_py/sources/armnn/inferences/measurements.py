"""What the preloaded library measured, kept until its inference is complete and then joined to it."""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gatord_py import limits
from gatord_py.model import Network
from gatord_py.model.gpu_times import GpuWork, with_gpu_times
from gatord_py.model.spans import SpanName
from gatord_py.model.tables import NONE, Ints, Mask, distinct, pick
from gatord_py.naming.gpu_layers import GPU_BACKEND, serves_gpu
from gatord_py.sources.armnn.batch import column
from gatord_py.sources.armnn.graph.labels import Labels
from gatord_py.sources.armnn.inferences.completed import Columns
from gatord_py.wire import Measurements
from gatord_py.wire.fields import Records
from gatord_py.wire.measurements import CORES, COUNTS, PartKind

# Measurements come just before their inference's end, so few are left waiting by a batch.
_MOST_WAITING = 4096
_MOST_WAITING_PARTS = 250_000
_LARGEST_COUNT, _LARGEST_CORE = np.iinfo(np.int32).max, np.iinfo(np.int16).max
_UNNAMED = SpanName("kernel", "(unnamed)")


class MeasurementJoin:
    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._held: _Held | None = None
        self._numbers = WeakKeyDictionary[Network, dict[int, int]]()  # of its kernels' names, by label
        self._on_gpu = WeakKeyDictionary[Network, _GpuUse]()

    def add(self, arrived: Measurements) -> None:
        if self._held and self._held.waiting.any():
            left = self._held.latest_waiting()
            arrived = Measurements(
                np.concatenate([left.usage, arrived.usage]),
                np.concatenate([left.part_counts, arrived.part_counts]),
                np.concatenate([left.parts, arrived.parts]),
            )
        self._held = _Held(arrived)

    def store(self, network: Network, inferences: Columns, executions: Columns) -> None:
        """Add complete inferences to their network, with whatever was measured of them."""
        spans, timed_on_gpu = None, 0
        if self._held:
            taken, measured = self._held.take(inferences["guid"])
            inferences = inferences | _usage_columns(taken.usage, measured, inferences["duration"])
            off_core, kernels = _sorted_out(taken, np.flatnonzero(measured), inferences["executions"])
            if len(off_core.rows):
                executions = executions | {"off_core": _off_core_column(off_core, executions["duration"])}
            if len(kernels.rows):
                runs = _KernelRuns(kernels, inferences["start"])
                if timed_on_gpu := len(distinct(kernels.owners[runs.on_gpu])):
                    executions = runs.retime(self._gpu_use(network).serving, inferences["executions"], executions)
                inferences["spans"] = np.bincount(kernels.owners.astype(np.intp), minlength=len(measured))
                spans = runs.spans(executions) | {"name": self._name_numbers(network, column(kernels.records, "name"))}
        network.add_inferences(inferences, executions, spans)
        if network in self._on_gpu:
            self._gpu_use(network).count(network, timed_on_gpu)

    def _gpu_use(self, network: Network) -> "_GpuUse":
        known = self._on_gpu.get(network)
        if known is None or len(known.serving) != len(network.layers) + 1:
            known = self._on_gpu[network] = _GpuUse(serves_gpu(network.layers), known.timed if known else 0)
        return known

    def _name_numbers(self, network: Network, labels: Ints) -> Ints:
        numbers, present = self._numbers.setdefault(network, {}), distinct(labels)
        for label in present.tolist():
            if label not in numbers and (text := self._labels.texts.get(label)):
                numbers[label] = network.spans.number(SpanName("kernel", text))
        found = [numbers[each] if each in numbers else network.spans.number(_UNNAMED) for each in present.tolist()]
        return np.array(found, np.int64)[present.searchsorted(labels)]


@dataclass
class _GpuUse:
    serving: Mask  # by layer
    timed: int  # how many inferences had times on the GPU
    mostly_timed: bool = False

    def count(self, network: Network, timed: int) -> None:
        """An inference has no times on the GPU if it ended before they did. A layer's times are what most are."""
        self.timed += timed
        if self.mostly_timed != (2 * self.timed > network.inference_count):
            self.mostly_timed = not self.mostly_timed
            for layer in network.layers:
                layer.timed_by_kernels = self.mostly_timed and layer.backend == GPU_BACKEND


class _Held:
    def __init__(self, measurements: Measurements) -> None:
        self._all = measurements
        guids = column(measurements.usage, "inference")
        self._order = guids.argsort(kind="stable")
        self._sorted_guids = guids[self._order]
        self._first_parts = measurements.part_counts.cumsum() - measurements.part_counts
        self.waiting = np.ones(len(measurements.usage), bool)

    def take(self, guids: Ints) -> tuple[Measurements, Mask]:
        """The measurements of those inferences that have them, and which those are."""
        places = self._sorted_guids.searchsorted(guids).clip(max=len(self._order) - 1)
        measured = self._sorted_guids[places] == guids
        found = self._order[places[measured]]
        self.waiting[found] = False
        return self._select(found), measured

    def latest_waiting(self) -> Measurements:
        rows = np.flatnonzero(self.waiting)[-_MOST_WAITING:]
        from_the_end = self._all.part_counts[rows][::-1].cumsum()[::-1]
        return self._select(rows[from_the_end <= _MOST_WAITING_PARTS])

    def _select(self, rows: Ints) -> Measurements:
        counts = self._all.part_counts[rows]
        parts = (self._first_parts[rows] - (counts.cumsum() - counts)).repeat(counts.astype(np.intp))
        return Measurements(self._all.usage.take(rows), counts, self._all.parts.take(parts + np.arange(len(parts))))


def _usage_columns(usage: Records, measured: Mask, durations: Ints) -> Columns:
    columns = {"cpu": column(usage, "cpu").clip(0, durations[measured])}
    columns |= {name: np.minimum(column(usage, name), _LARGEST_COUNT) for name in COUNTS}
    columns |= {name: np.where(usage[name] > _LARGEST_CORE, NONE, column(usage, name)) for name in CORES}
    if measured.all():
        return columns
    places = np.where(measured, measured.cumsum() - 1, NONE)
    return {name: pick(values, places) for name, values in columns.items()}


class _Parts(NamedTuple):
    records: Records
    owners: Ints  # each one's inference, and
    rows: Ints  # its execution, among those being stored

    def select(self, chosen: Ints | Mask) -> "_Parts":
        return _Parts(self.records[chosen], self.owners[chosen], self.rows[chosen])


def _sorted_out(taken: Measurements, inferences: Ints, counts: Ints) -> tuple[_Parts, _Parts]:
    """The times off a core, and the kernels in the order of their executions. What cannot be true is left out."""
    records, owners = taken.parts, inferences.repeat(taken.part_counts.astype(np.intp))
    parts = _Parts(records, owners, (counts.cumsum() - counts)[owners] + records["execution"])
    sound = (records["execution"] < counts[owners]) & ((records["start"] | records["duration"]) < limits.SPAN_NS)
    off_core = records["kind"] == PartKind.OFF_CORE.value
    kernels = parts if (kept := sound & ~off_core).all() else parts.select(kept)
    if (kernels.rows[1:] < kernels.rows[:-1]).any():
        kernels = kernels.select(kernels.rows.argsort(kind="stable"))
    return parts.select(np.flatnonzero(sound & off_core)), kernels


def _off_core_column(parts: _Parts, durations: Ints) -> Ints:
    off_core = np.zeros_like(durations)
    off_core[parts.rows] = np.minimum(column(parts.records, "duration"), durations[parts.rows])
    return off_core


class _KernelRuns:
    def __init__(self, parts: _Parts, inference_starts: Ints) -> None:
        records = parts.records
        self.on_gpu: Mask = records["kind"] == PartKind.GPU_KERNEL.value
        self._rows, self._places = parts.rows, column(records, "execution")
        self._start = inference_starts[parts.owners] + column(records, "start")
        self._duration = column(records, "duration")

    def retime(self, serving: Mask, counts: Ints, executions: Columns) -> Columns:
        """The executions with the GPU's times. A layer's kernels are moved up, as its time leaves out their gaps."""
        rows, durations = self._rows[self.on_gpu], self._duration[self.on_gpu]
        firsts = np.flatnonzero(np.diff(rows, prepend=NONE))
        busy, begun = np.zeros_like(executions["duration"]), executions["start"].copy()
        busy[rows[firsts]], begun[rows[firsts]] = np.add.reduceat(durations, firsts), self._start[self.on_gpu][firsts]
        work = GpuWork(begun, busy, serving[executions["layer"]])
        start, duration = with_gpu_times(counts, executions["start"], executions["duration"], work)
        before = durations.cumsum() - durations
        self._start[self.on_gpu] = start[rows] + before - before[firsts].repeat(np.diff(firsts, append=len(rows)))
        retimed = {"start": start, "duration": duration}
        if "off_core" in executions:  # a thread that waits for the GPU is off its core, and that wait has gone
            left = np.maximum(executions["off_core"] - (executions["duration"] - duration), 0)
            retimed["off_core"] = np.where(busy > 0, 0, left)
        return executions | retimed

    def spans(self, executions: Columns) -> Columns:
        """The library's clock is not quite Arm NN's, so each kernel is kept within its execution."""
        earliest, room = executions["start"][self._rows], executions["duration"][self._rows]
        duration = np.minimum(self._duration, room)
        return {
            "start": self._start.clip(earliest, earliest + room - duration),
            "duration": duration,
            "thread": executions["thread"][self._rows],
            "execution": self._places,
        }
