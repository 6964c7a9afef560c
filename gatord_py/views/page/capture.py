"""What the page shows of one capture, or of one client of the live server."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gatord_py.analysis.report.application.spans import has_annotations
from gatord_py.analysis.report.build import build_report, plain, selected_groups
from gatord_py.analysis.report.explanations import why_no_inferences
from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.frames.cycles import Frame, workloads_of
from gatord_py.analysis.report.page_data.annotations import annotation_lanes
from gatord_py.analysis.report.page_data.axis import TimeAxis
from gatord_py.analysis.report.page_data.networks import inference_bars
from gatord_py.analysis.report.page_data.series import MACHINE, Series, series_detail
from gatord_py.analysis.report.query import Query
from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.reading.window_times import format_unix
from gatord_py.model import Stream
from gatord_py.text import plural
from gatord_py.units import format_number
from gatord_py.views.documents import overview
from gatord_py.views.documents.application import span_table, thread_table
from gatord_py.views.documents.machine import machine_lines
from gatord_py.views.documents.pipeline import pipeline_tables
from gatord_py.views.documents.report import counter_table, first_few
from gatord_py.views.page.incidents import incident_views
from gatord_py.views.page.subject import keys_of, parts_of, subject_view
from gatord_py.views.page.tables import blocks_of

EXECUTIONS = 60_000  # in the inferences that a saved page shows with their layers
LIVE_EXECUTIONS = 15_000
_MOST_SUBJECTS = 12
_SERIES_AT_FIRST = 3  # of the machine's, and as many of the counters
_NEIGHBOUR_NETWORKS, _NEIGHBOUR_INFERENCES = 4, 100
_ROUGH = (
    "The runs are placed only roughly against one another, since a client was remote or its clock was not recorded."
)


class CaptureView:
    """The graph and the charts need every layer, so the options that cut a table are kept from the report."""

    def __init__(self, streams: Sequence[Stream], manifest: Manifest, query: Query) -> None:
        self._streams, self._query = streams, query
        self._groups = workloads_of(selected_groups(streams, query))
        whole = replace(query, by="layer", sort=None, top=0, layer=())
        self.report = build_report(streams, manifest, whole, per_stream=False)
        self._places = {part.number: at for at, group in enumerate(self._groups) for part in parts_of(group)}

    def key_of_network(self, number: int) -> str:
        return keys_of(self._groups[self._places[number]])[-1]

    def data(
        self,
        title: str,
        executions: int = EXECUTIONS,
        first: Sequence[int] = (),
        neighbours: Sequence[Stream] = (),
        axis_zero: int | None = None,
    ) -> dict[str, Any]:
        """If not all networks can be shown, those numbered in `first` are. `neighbours` appear in the timeline only."""
        report, reports = self.report, self.report.workloads
        axis = TimeAxis(self._streams, neighbours, axis_zero)
        ran = sorted(
            (at for at, group in enumerate(self._groups) if len(group)), key=lambda at: -reports[at].inferences.total_ns
        )
        wanted = [self._places[number] for number in first if len(self._groups[self._places[number]])]
        shown = sorted(list(dict.fromkeys(wanted + ran))[:_MOST_SUBJECTS])
        subjects = [
            subject_view(self._groups[at], reports[at], self._query, axis, executions // len(shown))
            | {"overview": self._overview(self._groups[at], axis)}
            for at in shown
        ]
        notes = first_few(report.notes)
        if len(shown) < len(ran):
            notes = [*notes, f"This page has {len(shown)} of {len(ran):,} networks. --network picks any other."]
        return {
            "title": title,
            "tags": report.tags,
            "window": report.window,
            "warnings": first_few(report.warnings),
            "notes": notes,
            "incidents": incident_views(report.incidents, axis.unix_zero),
            "advice": None if subjects or has_annotations(self._streams) else self._why_nothing_is_shown(),
            "started": axis.unix_zero and format_unix(axis.unix_zero),
            "clients": _client_names([*self._streams, *neighbours]),
            "subjects": subjects,
            "neighbours": [view for stream in neighbours for view in _neighbour(stream, axis)],
            **self._series(subjects, axis, executions // 4),
            "annotations": self._annotations(axis, executions // 5),
            "threads": blocks_of(thread_table(report, self._query)[1:]),  # the sections have headings of their own
            "machine": blocks_of(pipeline_tables(report.pipelines) + machine_lines(report.machine)),
            "counters": blocks_of(counter_table(report.counters, self._query)),
        }

    def _overview(self, group: NetworkGroup, axis: TimeAxis) -> dict[str, Any] | None:
        whole, wanted = self.report.overview, (group.number, isinstance(group, Frame))
        own = [each for each in whole.networks if (each.number, each.frame) == wanted] if whole else []
        if not (whole and own):
            return None
        ends = np.array([(stretch.start_ns, stretch.end_ns) for stretch in own[0].stretches])
        places = (axis.place_unix(ends) if whole.wall_clock else ends).tolist()
        stretches = [
            vars(stretch) | {"start": start, "end": end, "is_worst": at in own[0].worst}
            for at, (stretch, (start, end)) in enumerate(zip(own[0].stretches, places, strict=True))
        ]
        return {"stretches": stretches, "document": blocks_of(overview.view(replace(whole, networks=own)))}

    def _annotations(self, axis: TimeAxis, most: int) -> dict[str, Any]:
        lanes, is_thinned = annotation_lanes(self._streams, axis, most)
        tables = blocks_of(span_table(self.report, self._query)[1:])
        return {"lanes": plain(lanes), "is_thinned": is_thinned, "tables": tables}

    def _why_nothing_is_shown(self) -> str:
        if any(stream.inference_count for stream in self._streams):
            return "No inference is left by these options."
        return why_no_inferences(self._streams)

    def _series(self, subjects: list[dict[str, Any]], axis: TimeAxis, points: int) -> dict[str, Any]:
        ranges: dict[int | None, tuple[int, int]] = {}
        for inference in (each for subject in subjects for each in subject["detail"]["inferences"]):
            start, end = inference["at"], inference["at"] + inference["duration"]
            for owner in (inference["stream"], None):
                earliest, latest = ranges.get(owner, (start, end))
                ranges[owner] = min(earliest, start), max(latest, end)
        all_series, left_out = series_detail(self._streams, axis, ranges, points)

        notable = {(each.category, each.name) for each in self.report.counters if each.notable}
        machine = [each for each in all_series if each.name.category == MACHINE]
        counters = [each for each in all_series if (each.name.category, each.name.title) in notable]
        at_first = {each.name for each in machine[:_SERIES_AT_FIRST] + counters[-_SERIES_AT_FIRST:]}
        notes = [_ROUGH] if axis.is_rough else []
        if left_out:
            notes.append(f"There was no room for {plural(left_out, 'more line')}.")
        return {"series": [_series_view(each, each.name in at_first) for each in all_series], "series_notes": notes}


def program_of(stream: Stream) -> str:
    return stream.metadata.process_name if stream.metadata else ""


def client_name(stream: Stream) -> str:
    name = f"{program_of(stream) or 'client'} #{stream.id}{' (annotations)' if stream.annotations else ''}"
    return name if stream.info.peer.startswith("local") else f"{name} at {stream.info.peer}"


def client_title(stream: Stream) -> str:
    return f"{client_name(stream)}, pid {stream.pid}"


def _client_names(streams: Sequence[Stream]) -> dict[int, str]:
    """By stream id. Each says no more than tells it from the others, and two streams can share a pid."""
    streams, annotated = ([each for each in streams if bool(each.annotations) == wanted] for wanted in (False, True))
    return _distinct_names(streams) | _distinct_names(annotated)


def _distinct_names(streams: Sequence[Stream]) -> dict[int, str]:
    names = {stream.id: f"pid {stream.pid}" if stream.pid else "" for stream in streams}
    if len(set(map(program_of, streams))) > 1:
        names = {stream.id: f"{program_of(stream)} {names[stream.id]}".strip() for stream in streams}
    if all(names.values()) and len(set(names.values())) == len(names):
        return names
    return {number: f"{name} stream {number}".strip() for number, name in names.items()}


def _series_view(series: Series, at_first: bool) -> dict[str, Any]:
    least, greatest = format_number(series.least), format_number(series.greatest)
    figures = f"always {least}" if least == greatest else f"from {least} to {greatest}"
    if series.is_thinned:
        figures += ", thinned to the extremes of each stretch"
    return vars(series.name) | {
        "key": f"{series.name.category}/{series.name.title}",
        "figures": figures,
        "at_first": at_first,
        "lines": [vars(line) for line in series.lines],
    }


def _neighbour(stream: Stream, axis: TimeAxis) -> list[dict[str, Any]]:
    """The latest inferences of another client, as subjects that have no layers."""
    views = []
    for network in stream.networks[-_NEIGHBOUR_NETWORKS:]:
        load = Load(stream, network, 0, len(network.inferences))
        bars = inference_bars(load, np.arange(max(len(load) - _NEIGHBOUR_INFERENCES, 0), len(load)), axis)
        views.append(
            {"label": "Another client", "noun": "Inference", "layers": [], "detail": {"inferences": list(bars)}}
        )
    return views
