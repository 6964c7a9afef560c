"""Incidents, as a document."""

from collections.abc import Sequence

from gatord_py.analysis.report.incidents.incident import Incident
from gatord_py.text import plural
from gatord_py.views.document import Document, Paragraph

MOST_IN_A_REPORT = 10


def sentence(incident: Incident) -> str:
    return f"{incident.when}, {incident.kind}: {incident.text}"


def window_options(incident: Incident) -> str:
    return f"--since {incident.since} --until {incident.until}"


def incident_list(incidents: Sequence[Incident], most: int | None = MOST_IN_A_REPORT) -> Document:
    if not incidents:
        return []
    document: Document = [Paragraph(plural(len(incidents), "incident"), "heading")]
    for incident in incidents[:most]:
        document += [Paragraph(sentence(incident), "point"), Paragraph(window_options(incident), "code")]
    if most and incidents[most:]:
        document.append(Paragraph(f"Add --incidents to list them all, with {len(incidents) - most:,} more.", "note"))
    return document
