"""Incidents, as the page's script takes them."""

from collections.abc import Sequence
from typing import Any

from gatord_py.analysis.report.incidents.incident import Incident
from gatord_py.views.documents.incidents import sentence, window_options


def incident_views(incidents: Sequence[Incident], unix_zero: int | None = None) -> list[dict[str, Any]]:
    """With `unix_zero`, each has its place on the page's axis."""
    return [
        {
            "kind": each.kind,
            "text": sentence(each),
            "options": window_options(each),
            "since": each.since,
            "until": each.until,
            "at": each.start_unix_ns - unix_zero if each.start_unix_ns and unix_zero else None,
            "duration": each.duration_ns,
        }
        for each in incidents
    ]
