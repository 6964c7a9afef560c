"""The page's annotations and threads."""

from pathlib import Path

from tests.annotations.support import MS, annotated_run, opening, span
from tests.views.pages.reading import rows_of, show, show_model, tip_over


def test_spans_lie_above_the_inferences_of_their_thread(page):
    show_model(page, annotated_run().model)
    assert {row["span"]: row["median"] for row in rows_of(page, "#annotations")}["<b>resize"] == "9.00ms"
    lane = page.locator("#annotations .lane")
    assert lane.locator(".row-title").inner_text() == "detector · pid 40"
    markers, frames, inner, inferences, _ = (row.locator(".bar rect") for row in lane.locator(".row").all())
    assert [each.count() for each in (markers, frames, inner, inferences)] == [6, 6, 12, 5]
    assert tip_over(page, inner.first).startswith("<b>resize: 9.00 ms")
    frame, inference = frames.last.bounding_box(), inferences.last.bounding_box()
    assert frame["x"] < inference["x"] < inference["x"] + inference["width"] < frame["x"] + frame["width"]


def test_a_program_with_only_annotations_has_a_page_and_a_comparison(page):
    for name, ns in (("a", MS), ("b", 3 * MS)):
        Path(name).write_bytes(opening() + b"".join(span("step", n * 10 * MS, ns) for n in range(20_000)))
    show(page, "report", "a")
    assert rows_of(page, "#annotations")[0]["count"] == "20,000" and not page.locator("#remarks pre").count()
    assert "Only the latest and the longest" in page.locator("#annotations").inner_text()
    show(page, "compare", "a", "b")
    assert rows_of(page, "#comparison")[0]["verdict"] == "slower"
