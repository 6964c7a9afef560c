"""What the page shows of a comparison."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from gatord_py.analysis.gate.comparison import Change, Comparison, NetworkChange
from gatord_py.analysis.report.query import Query
from gatord_py.api import Capture
from gatord_py.views.documents.verdicts import comparison_document, worst_first
from gatord_py.views.page.capture import EXECUTIONS, CaptureView
from gatord_py.views.page.tables import blocks_of

_LEADING = ("", "change", "verdict")  # on a phone, only these columns are in sight


def comparison_data(captures: Sequence[tuple[str, Capture]], comparison: Comparison, warmup: int) -> dict[str, Any]:
    """`captures` are the base and the new one, with their titles."""
    networks = worst_first(comparison)
    pairs = [(network.base_networks[0], network.networks[0]) for network in networks]
    views = [CaptureView(capture.streams, capture.manifest, Query(warmup=warmup)) for _, capture in captures]
    blocks = blocks_of(comparison_document(comparison, every_layer=True))
    # The document has a table for each network, in this order, but may leave the last ones out.
    for table, network, pair in zip((block for block in blocks if "rows" in block), networks, pairs, strict=False):
        table["pair"] = [view.key_of_network(number) for view, number in zip(views, pair, strict=True)]
        _add_values_and_layers(table, network)
        _lead_with_the_change(table)
    titles = [title for title, _ in captures]
    if PurePath(titles[0]).name != PurePath(titles[1]).name:
        titles = [PurePath(title).name for title in titles]  # a tab has no room for their folders
    sides = [
        view.data(titles[side], EXECUTIONS // 2, first=[pair[side] for pair in pairs])
        for side, view in enumerate(views)
    ]
    return {"captures": sides, "comparison": blocks}


def _add_values_and_layers(table: dict[str, Any], network: NetworkChange) -> None:
    for row, change in zip(table["rows"], [*network.latencies, *network.layers], strict=True):
        row["values"] = [change.label, change.verdict, change.base_ns, change.new_ns, change.change, change.low]
        if _is_a_layer(change):
            row["layers"] = [change.base_index, change.index]


def _is_a_layer(change: Change) -> bool:
    """Not a latency, nor all the constants together."""
    return change.name in (*change.parts, *change.base_parts)


def _lead_with_the_change(table: dict[str, Any]) -> None:
    titles = [column["title"] for column in table["columns"]]
    order = list(dict.fromkeys([*map(titles.index, _LEADING), *range(len(titles))]))
    table["columns"] = [table["columns"][at] for at in order]
    for row in table["rows"]:
        row["cells"], row["values"] = [row["cells"][at] for at in order], [row["values"][at] for at in order]
