"""The HTML page. A saved report carries its data; the live page is the same one, and fetches it."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

from gatord_py.analysis.gate.comparison import Comparison
from gatord_py.analysis.report.build import Report
from gatord_py.analysis.report.query import Query
from gatord_py.api import Capture
from gatord_py.views.page.capture import CaptureView
from gatord_py.views.page.comparison import comparison_data

ENCODER = json.JSONEncoder(separators=(",", ":"))
_MAIN_SCRIPT = "main.js"


def report_page(title: str, capture: Capture, query: Query) -> tuple[str, Report]:
    """The page, and the report that it shows."""
    view = CaptureView(capture.streams, capture.manifest, query)
    return render({"captures": [view.data(title)]}), view.report


def comparison_page(captures: Sequence[tuple[str, Capture]], comparison: Comparison, warmup: int) -> str:
    """`captures` are the base and the new one, with their titles."""
    return render(comparison_data(captures, comparison, warmup))


def render(data: dict[str, Any] | None) -> str:
    """With no data it is the live page."""
    assets = files(__package__) / "assets"
    scripts = [each for each in assets.iterdir() if each.name.endswith(".js")]
    scripts.sort(key=lambda each: (each.name == _MAIN_SCRIPT, each.name))
    script = "\n".join(['"use strict";', *(each.read_text(encoding="utf-8") for each in scripts)])
    return Template((assets / "page.html").read_text(encoding="utf-8")).substitute(
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        connect="'self'" if data is None else "'none'",
        style=(assets / "page.css").read_text(encoding="utf-8"),
        # No name can close the element that holds it.
        data=ENCODER.encode(data).replace("<", "\\u003c"),
        script=script,
    )
