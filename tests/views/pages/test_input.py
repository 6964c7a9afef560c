"""Real keys and taps."""

import pytest
from playwright.sync_api import expect

from tests.support import DATA, saved
from tests.synthetic import run_of
from tests.views.pages.reading import axis_labels, press, show

NAMES = ["first", "second", "third"]


def section_in_focus(page):
    return page.evaluate("document.activeElement.closest('section')?.id")


def test_a_chart_takes_only_its_own_keys(page):
    show(page, "report", saved("c", run_of(NAMES, [[20_000] * 3] * 5)))
    page.evaluate("taken = []; addEventListener('keydown', key => key.defaultPrevented && taken.push(key.key))")
    for section in ("#over-time", "#inference", "#timeline", "#histogram"):
        page.locator(f"{section} .plot").first.click()
        clicked = page.evaluate_handle("document.activeElement")
        for key in ("Control+f", "F5", "Control+ArrowUp", "ArrowRight", "Tab"):
            page.keyboard.press(key)
        assert clicked.evaluate("row => row.matches('.plot') && row !== document.activeElement")
    assert set(page.evaluate("taken")) == {"ArrowRight"}


def test_the_timeline_is_a_few_keys_away(page):
    show(page, "report", DATA / "resnet-20.08.bin")
    tabs = 0
    while section_in_focus(page) != "timeline":
        page.keyboard.press("Tab")
        tabs += 1
        assert tabs <= 25
    page.reload()
    for key in [*["Tab"] * 5, "Enter", "Tab", "Tab", "Home"]:
        page.keyboard.press(key)
    assert section_in_focus(page) == "timeline"
    expect(page.locator("#tooltip")).to_contain_text("Inference 2")


def test_the_arrow_keys_reach_every_row_of_a_table_and_of_the_graph(page):
    show(page, "report", saved("c", run_of(NAMES, [[30_000, 20_000, 10_000]] * 3)))
    page.get_by_label("Search layers").focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#layers .chosen")).to_contain_text("second")
    for key in ("Tab", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    assert page.locator("#layers .chosen").count() == 0
    press(page, "#contents", "Graph")
    for key in ("Tab", "End", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#layers .chosen")).to_contain_text("third")


def test_enter_leaves_the_cursor_on_the_inference_that_it_opened(page):
    show(page, "report", saved("c", run_of(NAMES, [[20_000] * 3] * 12)))
    page.locator("#timeline .plot").first.focus()
    for key in ("Home", *["ArrowRight"] * 5, "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#inference h2")).to_have_text("Inference 7")
    expect(page.locator("#tooltip")).to_contain_text("Inference 7")
    outline, bar = (page.locator(each).bounding_box() for each in ("#highlight", "#timeline .bar.chosen rect"))
    assert (outline["x"], outline["y"]) == pytest.approx((bar["x"], bar["y"]), abs=4)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#tooltip")).to_contain_text("Inference 8")


def test_the_first_tap_on_each_chart_shows_its_tooltip(phone):
    show(phone, "report", saved("c", run_of(NAMES, [[20_000 + 900 * step] * 3 for step in range(5)])))
    shapes = {"#latency .point": "began at", "#histogram rect": "took from", "#inference .bar": "first: "}
    for shape, words in shapes.items():
        phone.locator(shape).first.tap()
        expect(phone.locator(".plot:focus").locator(shape.split()[1]).first).to_be_attached()
        expect(phone.locator("#tooltip")).to_be_in_viewport()
        expect(phone.locator("#tooltip")).to_contain_text(words)


def test_a_tap_on_a_layers_bar_zooms_to_it_and_zooming_in_keeps_it(phone):
    show(phone, "report", saved("c", run_of(NAMES, [[10_000, 80_000, 10_000]] * 3)))
    row = phone.locator("#timeline").get_by_label("The layers of")
    whole = axis_labels(phone, "#timeline")
    row.locator(".bar").last.tap()
    assert axis_labels(phone, "#timeline") != whole
    expect(row.locator(".chosen")).to_have_text("third")
    assert row.locator(".chosen").bounding_box()["width"] > row.bounding_box()["width"] / 4

    press(phone, "#timeline", "Reset")
    for _ in range(5):
        phone.locator("#timeline").get_by_role("button", name="Zoom in").tap()
    expect(row.locator(".chosen")).to_have_text("third")
    phone.get_by_role("button", name="Details").tap()
    expect(phone.locator("#layer-details")).to_be_in_viewport(ratio=1)
