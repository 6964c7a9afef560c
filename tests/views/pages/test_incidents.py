from playwright.sync_api import expect

from tests.incidents.support import bad_night
from tests.views.pages.live_support import Running
from tests.views.pages.reading import show_model


def test_a_saved_page_lists_its_incidents_and_draws_them_where_they_fell(page):
    night = bad_night()
    show_model(page, night.model, manifest=night.manifest)
    items = page.locator("#incidents li")
    assert [text.split(", ")[1].split(":")[0] for text in items.all_text_contents()] == ["frozen", "down", "silent"]
    frozen, down, silent = (bar.bounding_box()["width"] for bar in page.locator("#incident-bars rect").all())
    assert round(down / frozen) == 3 and round(silent / down) == 2
    assert page.locator("#overview .empty").count() == 2
    assert "It froze" in page.locator("#inference").inner_text()
    items.nth(1).get_by_role("button").click()
    expect(page.locator("#incident-bars .bar")).to_have_text(["down"])


def test_the_live_page_shows_a_freeze_and_opens_its_window_from_the_disk(page, start):
    name, _ = start("-o", "capture")
    client = Running(name, ["a", "b"], 41)
    client.infer(20, [1000, 2000])
    expect(page.locator("#layers")).to_be_visible()
    assert page.locator("#incidents").count() == 0
    client.infer(1, [1000, 3 * 10**9])
    expect(page.locator("#incidents li")).to_contain_text("(pid 41) froze for 3.00 s")
    page.locator("#incidents").get_by_role("button", name="Show it").click()
    expect(page.locator("#remarks .window")).to_contain_text("Window: from")
    expect(page.locator("#incidents li")).to_contain_text("froze for 3.00 s")
