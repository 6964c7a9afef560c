"""Host samples as a reader wants them: rates in place of running totals, and the few that matter first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.report.figures.processes import machines_of
from gatord_py.model import Process, Stream, series
from gatord_py.model.series import SeriesKey, SeriesSet
from gatord_py.model.tables import Ints, Table

# The kernel adds to a total only every few milliseconds, so a rate over less than this is mostly noise.
_RATE_NS = 100_000_000


class Plot(NamedTuple):
    """Each value holds from its time, on the capture's one axis, to the next."""

    name: str
    unit: str
    part: str
    times: Ints
    values: NDArray[np.float64]

    @property
    def title(self) -> str:
        return f"{self.name}, {self.part}" if self.part else self.name


def inference_threads(stream: Stream) -> list[int]:
    return sorted(
        {thread for network in stream.networks for thread in np.unique(network.inferences["thread"]).tolist()}
    )


def thread_name(process: Process, thread: int) -> str:
    return process.host.threads.get(thread) or f"thread {thread}"


def busy_threads(process: Process) -> list[int]:
    """Those that ran while they were sampled, the busiest first."""
    used = {
        int(part): np.ptp(each["value"]) for part, each in process.series.parts(series.CPU_TIME) if part.isdecimal()
    }
    return sorted(filter(used.__getitem__, used), key=lambda thread: -used[thread])


def process_plots(stream: Stream, threads: list[int], others: Sequence[int] = ()) -> Iterator[Plot]:
    """Of `others` there is only their time on a core."""
    for plot in _process_plots(stream.process.series, threads, others):
        name = stream.process.host.threads.get(int(plot.part)) if plot.part else None
        yield plot._replace(part=plot.part and f"thread {plot.part}{f' ({name})' if name else ''}")


def _process_plots(sampled: SeriesSet, threads: list[int], others: Sequence[int]) -> Iterator[Plot]:
    for thread in threads:
        yield from _rate(sampled, series.WAITING.of(thread), "Waiting for a core", "%", 1e-4)
    yield from _rate(sampled, series.CPU_TIME, "CPU used", "cores", 1e-6)
    if resident := sampled.get(series.RESIDENT):
        yield Plot("Resident memory", "MB", "", resident["time"], resident["value"] / 1e6)
    yield from _rate(sampled, series.PAGE_FAULTS, "Page faults", "per second", 1)
    if (major := sampled.get(series.MAJOR_FAULTS)) and np.ptp(major["value"]):
        yield from _rate(sampled, series.MAJOR_FAULTS, "Page faults that read the disk", "per second", 1)
    for thread in (*threads, *others):
        yield from _rate(sampled, series.CPU_TIME.of(thread), "On a core", "%", 1e-4)
        if thread in threads and (core := sampled.get(series.CORE.of(thread))):
            yield Plot("Core", "", str(thread), core["time"], core["value"])


def machine_plots(streams: Sequence[Stream]) -> Iterator[Plot]:
    for machine, whose in machines_of(streams):
        for kind in (series.CPU_FREQUENCY, series.GPU_FREQUENCY, series.TEMPERATURE, series.THROTTLING):
            for part, table in machine.series.parts(kind):
                if kind != series.THROTTLING or table["value"].any():
                    label = whose + (f"cores {part}" if kind == series.CPU_FREQUENCY else part)
                    yield Plot(kind.name[0].upper() + kind.name[1:], kind.unit, label, table["time"], table["value"])


def _rate(sampled: SeriesSet, key: SeriesKey, name: str, unit: str, scale: float) -> Iterator[Plot]:
    """`scale` turns the total's rise in a second into the unit."""
    table = sampled.get(key, Table())
    if len(table) < 2:
        return
    kept = np.diff((table["time"] - table["time"][0]) // _RATE_NS, prepend=-1) > 0
    if kept.sum() > 1:
        kept[np.flatnonzero(kept)[-1]] = False  # the last stretch takes in what is left over
    kept[-1] = True
    times, totals = table["time"][kept], table["value"][kept]
    rates = np.diff(totals).clip(0) / np.diff(times) * 1e9 * scale
    if unit == "%":
        rates = rates.clip(max=100)  # a long wait is booked all at once, as it ends
    yield Plot(name, unit, key.part, times, np.append(rates, rates[-1]).round(3))
