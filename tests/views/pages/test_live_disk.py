"""The live page, showing the capture on disk."""

import random

from playwright.sync_api import expect

from tests.support import play
from tests.synthetic import run_of
from tests.views.pages.live_support import Running
from tests.views.pages.reading import layer_names, press, rows_of

SECOND = 10**9


def test_it_reads_what_an_earlier_server_left_on_disk(page, start):
    name, daemon = start("-o", "capture")
    play(name, run_of(["wanted"], [[5000]] * 3, pid=11))
    play(name, run_of(["other"], [[5000]] * 3, pid=22))
    daemon.stop()
    start("-o", "capture")
    page.reload()
    page.get_by_label("since").fill("soon")
    press(page, "#clients", "Read")
    expect(page.locator("#clients")).to_contain_text("'soon' is not a clock time")
    page.get_by_label("since").fill("")
    page.get_by_label("app", exact=True).fill("11")
    press(page, "#clients", "Read")
    expect(page.locator("#status")).to_have_text("From the capture on disk")
    assert layer_names(page)[0] == "wanted"
    page.reload()
    expect(page.locator("#graph")).to_contain_text("wanted")
    expect(page.get_by_label("app", exact=True)).to_have_value("11")
    press(page, "#clients", "Back to live")
    expect(page.locator("#advice")).to_contain_text("No client is connected")


def test_after_a_restart_the_client_is_on_disk_for_the_page_and_for_a_link(page, start):
    name, daemon = start("-o", "capture")
    play(name, run_of(["other"], [[5000]] * 3, pid=11))
    play(name, run_of(["wanted", "too"], [[5000, 1000]] * 3, pid=11))
    page.locator("#clients button", has_text="#2").click()
    press(page, "#layers", "too")
    link = page.url
    page.get_by_label("since").fill("soon")
    press(page, "#clients", "Read")
    expect(page.locator("#read-error")).to_be_visible()
    daemon.stop()

    start("-o", "capture")
    expect(page.locator("#clients")).to_contain_text("What this page showed before is on disk.")
    assert page.locator("#read-error").count() == 0
    press(page, "#clients", "Show it")
    expect(page.locator("#graph")).to_contain_text("wanted")

    page.goto("about:blank")
    page.goto(link)
    expect(page.locator("#status")).to_have_text("From the capture on disk")
    expect(page.locator("#layers .chosen")).to_contain_text("too")


def test_a_minute_opens_for_its_own_client_and_a_slow_read_gives_way_to_a_later_choice(page, start):
    name, _ = start("-o", "capture")
    other, wanted = Running(name, ["other"], 11), Running(name, ["wanted"], 11)
    with other.socket, wanted.socket:
        complete = page.locator("#clients tr", has=page.get_by_role("cell", name="41", exact=True))
        for number, running, slowest in ((1, other, 90_000_000), (2, wanted, 9_000_000)):
            for count, ns in ((20, 2_000_000), (1, slowest), (20, 2_000_000)):
                running.infer(count, [ns], pause=10 * SECOND)
            expect(complete).to_have_count(number)  # two that begin together may be numbered in either order
        page.locator("#clients button", has_text="#2").click()
        expect(page.locator("#graph")).to_contain_text("wanted")
        page.locator("#overview .worst").click()
        expect(page.locator("#status")).to_have_text("From the capture on disk")
        assert layer_names(page)[0] == "wanted" and page.locator("#latency .point").count() == 6
        expect(page.locator("#summary")).to_contain_text("max 9.00ms")

        held = []
        page.route("**/api/page/recorded*", lambda route: held.append(route))
        press(page, "#clients", "Read")
        expect(page.locator("#notice")).to_contain_text("Reading the capture")
        with page.expect_event("requestfailed", lambda request: "recorded" in request.url):
            page.locator("#clients button", has_text="#1").click()
        expect(page.locator("#status")).to_have_text("Live")
        assert layer_names(page)[0] == "other" and page.locator("#notice").count() == 0


def test_a_full_capture_is_not_called_a_loss_of_inferences(page, start):
    name, daemon = start("-o", "capture", "--max-size", "1MB")
    noise = random.Random(0)
    running = Running(name, list("abcdefgh"), 11)
    with running.socket:
        sent = 0
        while "is short" not in daemon.log:
            for _ in range(500):
                running.client.infer(running.loaded, [noise.getrandbits(36) for _ in range(8)])
            running.infer(0, [])
            sent += 500
        running.infer(1, [1000] * 8)
        expect(page.locator("#clients")).to_contain_text(f"{sent + 1:,}")
        expect(page.locator("#remarks")).to_contain_text("The capture on disk is short")
        expect(page.locator("#remarks")).not_to_contain_text("arrive")
        assert rows_of(page, "#clients")[0]["loss"] == "none"
