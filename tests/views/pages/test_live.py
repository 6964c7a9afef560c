"""The live page, beside a real server."""

import signal

from playwright.sync_api import expect

from tests.support import play, recorded
from tests.synthetic import run_of
from tests.views.pages.live_support import Running
from tests.views.pages.reading import axis_labels, layer_names, press, rows_of, time_in


def test_clients_are_listed_apart_and_the_chosen_one_stays_chosen(page, start):
    name, _ = start()
    expect(page.locator("#advice")).to_contain_text("No client is connected")
    expect(page.locator("#status")).to_have_text("Waiting for a client")
    fast, slow = Running(name, ["a", "b"], 11), Running(name, ["a", "b"], 22)
    with fast.socket, slow.socket:
        fast.infer(5, [1000, 2000])
        expect(page.locator("#summary")).to_contain_text("4 inferences")
        slow.infer(9, [90_000, 2000])
        expect(page.locator("#clients tr", has_text="connected")).to_have_count(2)
        play(name, recorded("dropped-20.08"))
        play(name, recorded("counters-only-20.08"))
        expect(page.locator("#clients tr", has_text="gone")).to_have_count(2)
        clients = [[row[title] for title in ("state", "timeline", "loss")] for row in rows_of(page, "#clients")]
        assert clients == [*[["connected", "on", "none"]] * 2, ["gone", "off", "none"], ["gone", "on", "suspected"]]
        assert [row["pid"] for row in rows_of(page, "#clients")[:2]] == ["11", "22"]
        assert time_in(rows_of(page, "#layers")[0]["median"]) == 2000

        page.locator("#clients button", has_text="#4").click()
        expect(page.locator("#advice")).to_contain_text("timeline off")
        page.locator("#clients button", has_text="#2").click()
        expect(page.locator("#summary")).to_contain_text("8 inferences")
        assert time_in(rows_of(page, "#layers")[0]["median"]) == 90_000
        expect(page.locator("#status")).to_have_text("Live")

        slow.socket.close()
        expect(page.locator("#status")).to_have_text("This client has gone")
        for pid in range(33):
            play(name, run_of([f"other-{pid}"], [[5]] * 2, pid=pid))
        expect(page.locator("#advice")).to_contain_text("left the server's memory")
        assert page.locator("#layers").count() == 0
        assert rows_of(page, "#clients")[0]["pid"] == "11"


def test_an_update_leaves_what_the_user_chose(page, start):
    name, _ = start()
    names = [f"layer-{number}" for number in range(210)]
    running = Running(name, names, 11)
    with running.socket:
        running.infer(6, [1000] * 210)
        expect(page.locator("#summary")).to_contain_text("5 inferences")
        page.locator("#latency .point").nth(2).click()
        press(page, "#over-time", "Zoom in")
        press(page, "#layers", "Show all")
        press(page, "#layers", "layer-3")
        zooms = axis_labels(page, "#over-time"), axis_labels(page, "#timeline")

        page.locator("#summary p").first.select_text()
        selected = page.evaluate("getSelection().toString()")
        running.infer(6, [*[1000] * 209, 900_000])
        expect(page.locator("#status")).to_have_text("Paused while text is selected")
        assert page.evaluate("getSelection().toString()") == selected != ""
        page.locator("#graph").scroll_into_view_if_needed()
        expect(page.locator("#notice")).to_be_in_viewport()

        press(page, "#notice", "Resume")
        expect(page.locator("#summary")).to_contain_text("11 inferences")
        assert (axis_labels(page, "#over-time"), axis_labels(page, "#timeline")) == zooms
        assert layer_names(page)[0] == "layer-209" and set(names) <= set(layer_names(page))
        expect(page.locator("#inference h2")).to_have_text("Inference 4")
        expect(page.locator("#layers .chosen")).to_contain_text("layer-3")

        page.locator("#summary h2").dblclick(position={"x": 10, "y": 10})
        assert page.evaluate("getSelection().toString()").strip() == "Network"
        running.infer(1, [1000] * 210)
        expect(page.locator("#summary")).to_contain_text("12 inferences")


def test_a_stale_page_says_so_and_a_restart_leaves_nothing_of_before(page, start):
    name, daemon = start()
    play(name, run_of(["before"], [[5000]] * 3))
    expect(page.locator("#graph")).to_contain_text("before")
    expect(page.locator("#advice")).to_contain_text("No client is connected. Start the application with LD_PRELOAD")
    alert = page.get_by_role("alert")

    page.route("**/api/page*", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    expect(alert).to_contain_text("Not live. The answer was 502")
    assert page.title().startswith("Out of date")
    daemon.process.send_signal(signal.SIGSTOP)
    page.unroute("**/api/page*")
    expect(alert).to_contain_text("The server does not answer")
    daemon.stop(signal.SIGKILL)
    expect(alert).to_contain_text("The server has stopped")

    start()
    expect(page.locator("#clients")).to_contain_text("restarted. It was not recording")
    assert alert.count() == page.locator("#latency").count() == 0
    play(name, recorded("counters-only-20.08"))  # with nothing to show, it does not keep the view
    expect(page.locator("#advice")).to_contain_text("timeline off")
    play(name, run_of(["after"], [[7000]] * 3))
    expect(page.locator("#graph")).to_contain_text("after")


def test_a_client_chosen_while_the_server_is_down_leaves_the_figures_and_opens_later(page, start):
    name, _ = start()
    play(name, run_of(["first"], [[5000]] * 3, pid=11))
    expect(page.locator("#graph")).to_contain_text("first")
    play(name, run_of(["second"], [[5000]] * 3, pid=22))
    expect(page.locator("#clients")).to_contain_text("#2")

    page.route("**/api/page*", lambda route: route.abort())
    page.locator("#clients button", has_text="#2").click()
    expect(page.get_by_role("alert")).to_contain_text("will be shown when the server answers")
    assert layer_names(page)[0] == "first"
    expect(page.locator("#clients .chosen")).to_contain_text("#1")
    page.unroute("**/api/page*")
    expect(page.locator("#graph")).to_contain_text("second")


def test_a_reload_keeps_the_client_and_its_network(page, start):
    name, _ = start()
    play(name, recorded("threads-23.08"))
    play(name, run_of(["newest"], [[5000]] * 3))
    page.locator("#clients button", has_text="#1").click()
    page.get_by_label("Network", exact=True).select_option(index=2)
    page.reload()
    expect(page.locator("#summary h2")).to_contain_text("Network 3")
    expect(page.locator("#clients .chosen")).to_contain_text("#1")
