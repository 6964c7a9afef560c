"""A long capture's overview, as a document."""

from gatord_py.analysis.report.figures.overview import HOUR, NetworkOverview, Overview, Stretch
from gatord_py.analysis.report.frames.cycles import title_of
from gatord_py.analysis.report.incidents.incident import format_span
from gatord_py.text import plural
from gatord_py.units import format_duration
from gatord_py.views.document import Document, Paragraph, Table, Tone

_MOST_ROWS = 12


def view(overview: Overview | None) -> Document:
    return [part for network in overview.networks for part in _network(network, overview)] if overview else []


def _network(network: NetworkOverview, overview: Overview) -> Document:
    unit, stretches = "hour" if overview.stretch_ns == HOUR else "minute", network.stretches
    noun = "frame" if network.frame else "inference"
    empty = sum(not each.count for each in stretches)
    ran_in = f"{len(stretches) - empty:,} of the {len(stretches):,} {unit}s" if empty else plural(len(stretches), unit)
    document: Document = [
        Paragraph(f"Overview of {title_of(network.number, is_frame=network.frame)}, by the {unit}", "heading"),
        Paragraph(
            f"It ran in {ran_in}{'' if empty else ','} from {_place(stretches[0], overview)} "
            f"to {_place(stretches[-1], overview)}. A usual {unit} has a median of "
            f"{format_duration(network.usual_median_ns)} and a p99 of {format_duration(network.usual_p99_ns)}."
        ),
    ]
    all_fit = len(stretches) <= _MOST_ROWS
    if shown := range(len(stretches)) if all_fit else network.worst:
        tones: list[Tone] = ["bad" if place in network.worst else "plain" for place in shown]
        header = [unit if all_fit else f"worst {unit}s", f"{noun}s", "median", "p99", "max", "longest gap"]
        document.append(Table(header, [_row(stretches[place]) for place in shown], tones))
    if not network.worst:
        return [*document, Paragraph(f"No {unit} stands out as slow.")]
    worst = stretches[network.worst[0]]
    return [*document, Paragraph(f"To look at the worst {unit}: --since {worst.since} --until {worst.until}", "point")]


def _place(stretch: Stretch, overview: Overview) -> str:
    return stretch.label if overview.wall_clock else stretch.since


def _row(stretch: Stretch) -> list[str]:
    return [
        stretch.label,
        f"{stretch.count:,}",
        *("" if ns is None else format_duration(ns) for ns in (stretch.median_ns, stretch.p99_ns, stretch.max_ns)),
        format_span(stretch.gap_ns),
    ]
