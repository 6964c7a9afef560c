"""What the page draws beneath the latency: the machine's samples and the clients' counters, thinned to a budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.report.figures.processes import by_process
from gatord_py.analysis.report.machine.series import Plot, busy_threads, inference_threads, machine_plots, process_plots
from gatord_py.analysis.report.page_data.axis import TimeAxis
from gatord_py.analysis.report.page_data.networks import extremes
from gatord_py.frozen import frozen
from gatord_py.model import Stream
from gatord_py.model.tables import Ints, distinct

MACHINE = "machine"  # the category of what was sampled on the host
_MOST_LINES = 256
_MOST_POINTS = 2000
_MOST_THREADS, _MOST_OTHER_THREADS = 8, 4


@frozen
class SeriesName:
    category: str
    title: str
    unit: str
    step: bool  # each value holds until the next


@dataclass
class Line:
    part: str  # which core, thread or sensor
    stream: int | None  # None if it is the machine's own
    at: list[int]
    values: list[float]


@dataclass
class Series:
    """Its figures are of every sample, however few the lines keep."""

    name: SeriesName
    lines: list[Line] = field(default_factory=list)
    least: float = np.inf
    greatest: float = -np.inf
    is_thinned: bool = False


def series_detail(
    streams: Sequence[Stream], axis: TimeAxis, ranges: dict[int | None, tuple[int, int]], points: int
) -> tuple[list[Series], int]:
    """The series, and how many lines were left out. `ranges` has when the inferences ran, by `Line.stream`."""
    found = list(_all_samples(streams, axis))
    # If there are too many lines, a series is left out whole rather than for the later runs.
    rank = {name: at for at, name in enumerate(dict.fromkeys(each[1] for each in found))}
    found.sort(key=lambda each: rank[each[1]])
    most = min(points // max(min(len(found), _MOST_LINES), 1), _MOST_POINTS)
    by_name: dict[SeriesName, Series] = {}
    for stream, name, part, times, values in found[:_MOST_LINES]:
        if not len(values):
            continue
        kept = _thinned(times, values, ranges.get(stream), most)
        series = by_name.setdefault(name, Series(name))
        series.lines.append(Line(part, stream, times[kept].tolist(), values[kept].tolist()))
        series.least, series.greatest = min(series.least, values.min()), max(series.greatest, values.max())
        series.is_thinned |= len(kept) < len(values)
    return list(by_name.values()), len(found[_MOST_LINES:])


def _thinned(times: Ints, values: NDArray[np.float64], busy: tuple[int, int] | None, most: int) -> Ints:
    """A line can go on long after the last inference, which must not cost it its detail while they ran."""
    if busy is None or len(values) <= most:
        return extremes(values, most)
    first, last = np.searchsorted(times, busy).tolist()
    return distinct(np.append(extremes(values, most // 4), first + extremes(values[first:last], most * 3 // 4)))


def _threads_to_draw(stream: Stream) -> tuple[list[int], list[int]]:
    inferring = inference_threads(stream)[:_MOST_THREADS]
    return inferring, [each for each in busy_threads(stream.process) if each not in inferring][:_MOST_OTHER_THREADS]


def _all_samples(
    streams: Sequence[Stream], axis: TimeAxis
) -> Iterator[tuple[int | None, SeriesName, str, Ints, NDArray[np.float64]]]:
    # The page shows the lines of the runs that have a latency, so annotations lend theirs to such a stream.
    owners = {
        stream: next((each for each in own if each.inference_count), stream) if stream.annotations else stream
        for own in by_process(streams)
        for stream in own
    }
    sampled = [stream for stream in streams if stream.clock.known and owners[stream] is stream]
    plots: list[tuple[int | None, Plot]] = [
        (stream.id, plot) for stream in sampled for plot in process_plots(stream, *_threads_to_draw(stream))
    ]
    plots += [(None, plot) for plot in machine_plots(sampled)]
    for owner, plot in plots:
        yield (
            owner,
            SeriesName(MACHINE, plot.name, plot.unit, True),
            plot.part,
            axis.place_unix(plot.times),
            plot.values,
        )
    for stream in streams:
        for counter, times, values in stream.counters.series():
            name = SeriesName(counter.category, counter.name, counter.units or "", counter.step)
            core = "" if counter.core is None else f"core {counter.core}"
            yield owners[stream].id, name, core, axis.place(stream, times), values
