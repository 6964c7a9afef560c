"""Reading a page as its user does."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from gatord_py.analysis.report.query import Query
from gatord_py.api import Capture
from gatord_py.capture.format.manifest import Manifest
from gatord_py.cli.main import main
from gatord_py.views.page.html import report_page

NANOSECONDS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9, "min": 60e9, "h": 3600e9}


def show(page, *command):
    """Opens the page that a command writes."""
    Path("page.html").unlink(missing_ok=True)
    result = CliRunner().invoke(main, [*map(str, command), "-o", "page.html"])
    assert Path("page.html").exists(), (result.output, result.exception)
    _open(page)


def show_model(page, model, manifest=None, **options):
    """Opens the page of a model that was made in the test."""
    Path("page.html").write_text(report_page("made", Capture(model, manifest or Manifest()), Query(**options))[0])
    _open(page)


def _open(page):
    page.goto(Path("page.html").resolve().as_uri())
    page.wait_for_selector("body[data-ready]")


def time_in(text):
    """The first time in a text, in ns."""
    number, unit = re.search(r"(-?[\d,.]+) ?(ns|µs|ms|s|min|h)\b", text).groups()
    return float(number.replace(",", "")) * NANOSECONDS[unit]


def about(ns):
    """A page shows three digits."""
    return pytest.approx(ns, rel=0.006)


def rows_of(page, table):
    """Each row of a table, by the titles of its columns."""
    titles, *rows = page.locator(f"{table} table").first.evaluate(
        "table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return [dict(zip(titles, row, strict=True)) for row in rows if len(row) == len(titles)]


def layer_names(page):
    return [row["layer"] for row in rows_of(page, "#layers")]


def axis_labels(page, section):
    return page.locator(f"{section} .axis text").all_text_contents()


def press(page, section, name):
    page.locator(section).get_by_role("button", name=name, exact=True).click()


def tip_over(page, shape):
    shape.scroll_into_view_if_needed()
    box = shape.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.locator("#tooltip").inner_text()


def tips_by_keyboard(page, row, count):
    row.focus()
    tips = []
    for key in ["Home", *["ArrowRight"] * (count - 1)]:
        page.keyboard.press(key)
        tips.append(page.locator("#tooltip").inner_text())
    return tips


def drag_across(page, row, start, end):
    """From one fraction of its width to another."""
    row.scroll_into_view_if_needed()
    box = row.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 10, steps=2)
    page.mouse.up()
