"""A program's annotations as the page draws them: a lane for each thread, thinned to a budget."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gatord_py.analysis.report.figures.processes import by_process
from gatord_py.analysis.report.figures.stretches import rows_by_value
from gatord_py.analysis.report.machine.series import thread_name
from gatord_py.analysis.report.page_data.axis import TimeAxis
from gatord_py.model import Stream
from gatord_py.model.tables import EMPTY, Ints, distinct
from gatord_py.model.window.ranges import pieces

_MOST_LANES, _MOST_ROWS = 32, 8


@dataclass
class Bar:
    name: str
    at: int
    duration: int
    track: str


@dataclass
class Lane:
    streams: list[int]  # of its process, its own first
    thread: str  # the id, as inferences give it
    name: str
    rows: list[list[Bar]]  # a span is in a lower row than those that it lies in or overlaps
    markers: list[Bar]


def annotation_lanes(streams: Sequence[Stream], axis: TimeAxis, most: int) -> tuple[list[Lane], bool]:
    """The lanes, and whether they leave something out."""
    annotated = [(each, own) for own in by_process(streams) for each in own if len(each.spans.table)][:_MOST_LANES]
    lanes = []
    for stream, process in annotated:
        rows, table = _kept(stream, max(most // len(annotated), 4)), stream.spans.table
        names, durations, starts = (
            table["name"][rows],
            table["duration"][rows],
            axis.place(stream, table["start"][rows]),
        )
        for thread, own in rows_by_value(table["thread"][rows]):
            ids = list(dict.fromkeys(each.id for each in (stream, *process)))
            lanes.append(lane := Lane(ids, str(thread), thread_name(stream.process, thread), [], []))
            for row in own[np.lexsort((-durations[own], starts[own]))].tolist():
                name = stream.spans.names[names[row]]
                bar = Bar(name.text, int(starts[row]), int(durations[row]), name.track)
                (lane.markers if name.kind == "marker" else _row_for(bar, lane.rows)).append(bar)
    drawn = sum(len(row) for lane in lanes[:_MOST_LANES] for row in (*lane.rows, lane.markers))
    return lanes[:_MOST_LANES], drawn < sum(len(stream.spans.table) for stream in streams)


def _row_for(bar: Bar, rows: list[list[Bar]]) -> list[Bar]:
    """The first that has room. If there is none, it is one that is not drawn."""
    for row in rows:
        if row[-1].at + row[-1].duration <= bar.at:
            return row
    if len(rows) == _MOST_ROWS:
        return []
    rows.append([])
    return rows[-1]


def _kept(stream: Stream, most: int) -> Ints:
    """All the latest, and from before them the longest spans and evenly spread markers."""
    table, is_marker = stream.spans.table, stream.spans.names_of("marker")
    if len(table) <= most:
        return np.arange(len(table))
    longest, markers = EMPTY, [EMPTY]
    for rows in pieces(table):
        own = np.argsort(-table["duration"][rows], kind="stable")[: most // 4] + rows.start
        longest = np.append(longest, own)
        markers.append(_spread(np.flatnonzero(is_marker[table["name"][rows]]) + rows.start, most // 4))
    longest = longest[np.argsort(-table["duration"][longest], kind="stable")[: most // 4]]
    latest = np.arange(len(table) - most // 2, len(table))
    return distinct(np.concatenate([longest, _spread(np.concatenate(markers), most // 4), latest]))


def _spread(rows: Ints, most: int) -> Ints:
    return rows[:: max(-(-len(rows) // most), 1)]
