"""What the two trace formats share: who gets which track, and the counters."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.report.figures.groups import groups_of
from gatord_py.analysis.report.figures.processes import system_process
from gatord_py.analysis.report.machine.series import Plot, busy_threads, machine_plots, process_plots
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.flat_tables import sampled_streams
from gatord_py.model import Stream
from gatord_py.model.tables import NONE, Ints
from gatord_py.views.export.axis import Axis

_LARGEST_ID = (1 << 31) - 1
_TRACED_USAGE = ("cpu", "voluntary_switches", "involuntary_switches", "minor_faults", "major_faults", "first_core")


class Track(NamedTuple):
    """A thread's own track has no name."""

    thread: int = 0
    name: str = ""
    lane: int = 0  # tells tracks of one name apart


class CounterTrack(NamedTuple):
    stream: Stream | None  # None for the machine's
    name: str
    unit: str
    times: Ints
    values: NDArray[np.float64]


class Ids:
    """Trace viewers take pids and thread ids to be unique and of 31 bits. Any that is not gets a spare one."""

    def __init__(self) -> None:
        self._given: dict[object, int] = {}
        self._used: set[tuple[str, int]] = set()
        self._spare = _LARGEST_ID

    def process(self, stream: Stream | None) -> int:
        return self._id("process", stream and system_process(stream), (stream and stream.pid) or 0)

    def thread(self, stream: Stream, track: Track) -> int:
        return self._id("thread", (system_process(stream), track), 0 if track.name else track.thread)

    def _id(self, kind: str, key: object, wanted: int) -> int:
        if key not in self._given:
            if not 0 < wanted < self._spare or (kind, wanted) in self._used:
                self._spare = wanted = self._spare - 1
            self._given[key] = wanted
            self._used.add((kind, wanted))
        return self._given[key]


def process_name(stream: Stream | None) -> str:
    if stream is None:
        return "the machine"
    metadata = stream.metadata
    name = (metadata and metadata.process_name) or stream.process.host.name or (metadata and metadata.software)
    estimated = " (its place in time is an estimate)" if stream.clock.known and not stream.clock.exact else ""
    return f"{name or 'unknown'}{estimated}"


def counter_tracks(streams: Sequence[Stream], axis: Axis) -> Iterator[CounterTrack]:
    clients = Counter(system_process(stream) for stream in streams if not stream.annotations)
    for stream in streams:
        # Two clients in one process have counters of the same name.
        whose = f" [stream {stream.id}]" if clients[system_process(stream)] > 1 else ""
        for counter, times, values in stream.counters.series():
            name = counter.name if counter.core is None else f"{counter.name} (core {counter.core})"
            yield CounterTrack(stream, name + whose, counter.units or "", axis.place(stream, times).clip(0), values)
    yield from _usage_tracks(streams, axis)
    plots = [(None, plot) for plot in machine_plots(streams)]
    for owner, plot in [*_process_plots(streams), *plots]:
        name = f"{plot.title} ({plot.unit})" if plot.unit else plot.title
        yield CounterTrack(owner, name, plot.unit, plot.times - axis.origin, plot.values)


def _usage_tracks(streams: Sequence[Stream], axis: Axis) -> Iterator[CounterTrack]:
    """What the preloaded library read of each inference's thread, from that inference's start."""
    for group in groups_of(streams, Query(warmup=0)):
        for load in group.loads:
            rows = np.flatnonzero(load.inferences("cpu") != NONE)
            if not len(rows):
                continue
            rows = rows[np.argsort(load.inferences("start")[rows], kind="stable")]
            start, duration, cpu, slept, preempted, minor, major, core = (
                load.inferences(name)[rows] for name in ("start", "duration", *_TRACED_USAGE)
            )
            times = axis.place(load.stream, start).clip(0)
            for name, unit, values in (
                ("time off a core", "µs", (duration - cpu) / 1000),
                ("times asleep", "", slept),
                ("times put off a core", "", preempted),
                ("page faults", "", minor + major),
                ("core", "", core),
            ):
                title = f"network {group.number}: {name}" + (f" ({unit})" if unit else "")
                yield CounterTrack(load.stream, title, unit, times, values.astype(np.float64))


def _process_plots(streams: Sequence[Stream]) -> Iterator[tuple[Stream, Plot]]:
    for stream in sampled_streams(streams):
        yield from ((stream, plot) for plot in process_plots(stream, busy_threads(stream.process)))
