"""The live page keeps its place as data leaves the server's memory."""

import os
import sys

import pytest
from playwright.sync_api import expect

from tests.support import ROOT, free_port, socket_name
from tests.views.pages.live_support import Running
from tests.views.pages.reading import axis_labels, press, tips_by_keyboard

MS = 10**6


@pytest.fixture
def watch(page, serve):
    """Starts a server that holds 100 to 150 of the client's inferences. The slowest of the first 20 is number 11."""
    clients = []

    def watch(*output):
        name, port = socket_name(), free_port()
        command = (sys.executable, "-m", "tests.views.pages.live_support")
        serve(name, port, *output, command=command, env=os.environ | {"PYTHONPATH": str(ROOT)})
        page.goto(f"http://127.0.0.1:{port}/")
        clients.append(running := Running(name, ["a", "b"], 11))
        for count, ns in ((10, MS), (1, 5 * MS), (9, MS)):
            running.infer(count, [MS, ns])
        expect(page.locator("#summary")).to_contain_text("19 inferences")
        return running

    yield watch
    for running in clients:
        running.socket.close()


def move_on(page, running):
    running.infer(980, [MS, MS])
    expect(page.locator("#summary")).to_contain_text("999 inferences")
    expect(page.locator("#summary")).to_contain_text("findings included, covers only the latest 100.")


def in_timeline(page):
    return page.locator("#timeline .plot").first.locator(".bar")


def test_what_was_zoomed_to_stays_after_it_has_left_memory(page, watch):
    running = watch()
    page.locator("#latency .marker").click(force=True)
    press(page, "#over-time", "Zoom in")
    before = [axis_labels(page, "#over-time"), axis_labels(page, "#timeline"), page.locator("#latency .point").count()]

    move_on(page, running)
    after = [axis_labels(page, "#over-time"), axis_labels(page, "#timeline"), page.locator("#latency .point").count()]
    assert after == before
    expect(page.locator("#timeline")).not_to_contain_text("left the server's memory")
    expect(page.locator("#timeline .bar.chosen")).to_have_text("Inference 11")
    layers = tips_by_keyboard(page, page.locator("#timeline").get_by_label("The layers of"), 4)
    assert "b: 5.00 ms" in [tip.splitlines()[0] for tip in layers]

    for _ in range(12):
        press(page, "#timeline", "Later")
    expect(in_timeline(page)).to_have_count(0)
    expect(page.locator("#timeline")).to_contain_text("left the server's memory")
    expect(page.locator("#timeline")).not_to_contain_text("Nothing ran")


def test_a_stretch_that_the_page_never_had_is_read_from_the_disk(page, watch):
    running = watch("capture")
    page.locator("#latency .marker").click(force=True)
    link, labels = page.url, axis_labels(page, "#timeline")
    press(page, "#timeline", "Reset")
    move_on(page, running)

    page.goto("about:blank")
    page.goto(link.replace("&inference=", "&ignored="))
    expect(page.locator("#inference h2")).to_contain_text("the slowest of the latest 100")
    expect(in_timeline(page).nth(1)).to_have_text("Inference 11")
    assert axis_labels(page, "#timeline") == labels

    page.goto(link)
    expect(page.locator("#inference h2")).to_have_text("Inference 11")
    for _ in range(4):
        press(page, "#over-time", "Zoom out")
    expect(page.locator("#latency .point")).to_have_count(999)
    expect(page.locator("#status")).to_have_text("Live")
