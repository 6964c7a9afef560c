"""A trace's slices of the application itself: its annotations, and the functions that perf saw on each thread."""

from collections.abc import Iterator, Sequence

import numpy as np

from gatord_py.analysis.report.figures.processes import by_process
from gatord_py.analysis.report.figures.stretches import Stretches, rows_by_value
from gatord_py.analysis.report.machine.cpu_samples import all_inferences
from gatord_py.analysis.report.machine.series import thread_name
from gatord_py.model import Stream
from gatord_py.model.tables import Ints, Mask
from gatord_py.views.export.axis import Axis
from gatord_py.views.export.lanes import Lanes
from gatord_py.views.export.slices import INSTANT, Kind, Slices
from gatord_py.views.export.tracks import Track

_SPANS_AT_ONCE = 16_384


def application_slices(streams: Sequence[Stream], axis: Axis) -> Iterator[Slices]:
    for process in by_process(streams):
        yield from _functions(process[0], axis)
        for stream in process:
            yield from _annotations(stream, process, axis)


def _annotations(stream: Stream, process: Sequence[Stream], axis: Axis) -> Iterator[Slices]:
    """A span goes on its thread's own track, around any inferences, if it nests there. Otherwise it goes beside it."""
    table, names = stream.spans.table, stream.spans.names
    if not len(table):
        return
    kinds = [Kind(each.text, each.kind, {"track": each.track} if each.track else {}) for each in names]
    all_starts = axis.place(stream, table["start"][:]).clip(0)
    all_names, all_durations = table["name"][:].astype(np.int64), table["duration"][:]
    for thread, rows in rows_by_value(table["thread"][:]):
        rows = rows[np.lexsort((-all_durations[rows], all_starts[rows]))]
        kind, starts, durations = all_names[rows], all_starts[rows], all_durations[rows]
        is_marker = stream.spans.names_of("marker")[kind]
        beside = _cuts_an_inference(process, thread, starts, starts + durations, axis) & ~is_marker
        lanes = Lanes().assign(beside.astype(np.int64), starts, durations, np.ones(len(rows), bool)) * ~is_marker
        lanes = np.where(beside, lanes + 1 + lanes[~beside].max(initial=0), lanes)
        title = f"{thread_name(stream.process, thread)}: annotations"
        tracks = [Track(thread), *(Track(thread, title, lane + 1) for lane in range(lanes.max()))]
        durations = np.where(is_marker, INSTANT, durations)
        for first in range(0, len(rows), _SPANS_AT_ONCE):
            part = slice(first, first + _SPANS_AT_ONCE)
            none = np.zeros_like(starts[part])
            yield Slices(stream, kinds, tracks, kind[part], lanes[part], starts[part], durations[part], none, none)


def _cuts_an_inference(process: Sequence[Stream], thread: int, starts: Ints, ends: Ints, axis: Axis) -> Mask:
    cuts = np.zeros(len(starts), bool)
    for stream in (each for each in process if each.networks):
        begun, durations, threads = all_inferences(stream)
        inferring = Stretches.covering(axis.place(stream, begun[threads == thread]), durations[threads == thread])
        cuts |= (inferring.holding(starts) >= 0) | (inferring.holding(ends) >= 0)
    return cuts


def _functions(stream: Stream, axis: Axis) -> Iterator[Slices]:
    """Samples in a row that fell in one function make one slice."""
    if not (profile := stream.process.cpu):
        return
    numbers: dict[str, int] = {}
    innermost = np.array([numbers.setdefault(stack[-1], len(numbers)) for stack in profile.stacks], np.int64)
    kinds = [Kind(name, "function", {}) for name in numbers]
    for thread, rows in rows_by_value(profile.samples["thread"]):
        rows = rows[profile.samples["time"][rows] > axis.origin]
        if not len(rows):
            continue
        ends, kind = profile.samples["time"][rows] - axis.origin, innermost[profile.samples["stack"][rows]]
        before = np.append(0, ends[:-1])
        firsts = np.flatnonzero(np.append(True, (np.diff(kind) != 0) | (np.diff(ends) > 2 * profile.period_ns)))
        starts = np.maximum(ends - profile.period_ns, before)[firsts]
        durations = ends[np.append(firsts[1:], len(rows)) - 1] - starts
        tracks = [Track(thread, f"{thread_name(stream.process, thread)}: functions")]
        none = np.zeros_like(starts)
        yield Slices(stream, kinds, tracks, kind[firsts], none, starts, durations, none, none)
