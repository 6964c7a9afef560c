"""The charts of a saved report."""

from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import DATA, expected, saved
from tests.synthetic import Client, run_of
from tests.views.pages.reading import (
    about,
    axis_labels,
    drag_across,
    press,
    rows_of,
    show,
    time_in,
    tip_over,
    tips_by_keyboard,
)

NAMES = ["first", "second", "third"]
TIMES = [20_000, 50_000, 30_000]


def test_each_bar_has_its_own_label_and_tooltip_for_mouse_and_keyboard(page):
    show(page, "report", saved("c", run_of(NAMES, [TIMES] * 4)))
    wanted = ["first: 20.0 µs", "second: 50.0 µs", "third: 30.0 µs"]
    bars = page.locator("#inference .bar")
    assert bars.all_text_contents() == NAMES * 2
    assert [tip_over(page, bar).splitlines()[0] for bar in bars.all()] == wanted * 2
    in_timeline = tips_by_keyboard(page, page.locator("#timeline").get_by_label("The layers of"), 4)
    assert [tip.splitlines()[0] for tip in in_timeline] == [*wanted, wanted[0]]


def test_a_lone_inference_is_compared_with_nothing(page):
    show(page, "report", saved("c", run_of(NAMES, [TIMES])))
    expect(page.locator("#inference h2")).to_have_text("Inference 1")
    assert page.locator("#inference .bar").all_text_contents() == NAMES
    assert page.locator("#differences, #histogram").count() == 0


def test_log_axes_label_whole_times_where_they_belong(page):
    show(page, "report", saved("c", run_of(["only"], [[ns] for ns in (40_000, 40_000, 200_000, 900_000)])))
    assert axis_labels(page, "#histogram") == ["50 µs", "100 µs", "200 µs", "500 µs"]
    point = page.locator("#latency .point").nth(1)
    assert tip_over(page, point).startswith("Inference 3: 200 µs")
    label = page.locator("#latency .gutter").get_by_text("200 µs").bounding_box()
    assert label["y"] < point.bounding_box()["y"] + 4 < label["y"] + label["height"]


def test_an_inference_is_set_against_each_layers_own_median(page):
    # In the inference of median latency, "a" happens to be slow and "b" fast.
    times = [[100, 100], [100, 100], [100, 101], [190, 20], [101, 115], [190, 140]]
    show(page, "report", saved("c", run_of(["a", "b"], np.array(times) * 1000)))
    medians = {row["layer"]: time_in(row["median"]) for row in rows_of(page, "#layers") if row["layer"] in "ab"}
    differences = rows_of(page, "#differences")
    assert {row["largest differences"]: time_in(row["median"]) for row in differences} == medians
    assert (differences[0]["largest differences"], differences[0]["difference"]) == ("a", "+89.0 µs")


def test_runs_are_told_apart_and_share_one_axis(page):
    streams = []
    for pid, minutes in ((11, 0), (22, 3)):
        client = Client(pid=pid)
        client.now += minutes * 60 * 10**9
        loaded = client.load(NAMES)
        for _ in range(3):
            client.infer(loaded, [10**9] * 3)
        streams.append(bytes(client))
    show(page, "report", saved("c", *streams))
    assert page.locator("#latency .row-title button").all_text_contents() == ["pid 11", "pid 22"]
    assert tips_by_keyboard(page, page.locator("#latency .plot"), 4)[::2] == [
        "Inference 2 of pid 11: 3.00 s\nbegan at 3.00 s",
        "Inference 2 of pid 22: 3.00 s\nbegan at 183 s",
    ]
    lanes = page.locator("#timeline .row-title").all_text_contents()
    assert lanes == ["Network 1 · pid 11 · thread 1", "Network 1 · pid 22 · thread 1"]


def test_the_timeline_follows_the_chosen_network(page):
    show(page, "report", DATA / "threads-23.08.bin")
    page.get_by_label("Network", exact=True).select_option(index=1)
    lanes = page.locator("#timeline .row-title")
    assert [text.split(" · ")[0] for text in lanes.all_text_contents()] == ["Network 2"]
    press(page, "#timeline", "Other networks too")
    assert [text.split(" · ")[0] for text in lanes.all_text_contents()] == ["Network 2", "Network 1", "Network 3"]


def test_the_timelines_buttons_keep_to_the_data_and_a_zoomed_bar_keeps_its_label(page):
    show(page, "report", saved("c", run_of(NAMES, [TIMES] * 9)))
    whole = axis_labels(page, "#timeline")
    for name in ("Zoom in", "Zoom in", "Later"):
        press(page, "#timeline", name)
    moved = axis_labels(page, "#timeline")
    for name in ("Zoom in", "Zoom out", "Earlier", "Later"):
        press(page, "#timeline", name)
    assert whole != moved == axis_labels(page, "#timeline")

    later = page.locator("#timeline").get_by_role("button", name="Later")
    for _ in range(6):
        later.press("Enter")
    expect(later).to_be_disabled()
    assert page.locator("#timeline .bar").all_text_contents()[-1] == "third"
    press(page, "#timeline", "Reset")
    assert axis_labels(page, "#timeline") == whole

    row = page.locator("#timeline").get_by_label("The layers of")
    drag_across(page, row, 0.04, 0.045)
    assert row.locator(".bar").all_text_contents() == ["second"]
    assert row.locator("text").bounding_box()["x"] == pytest.approx(640, abs=60)


def test_a_point_opens_its_inference_and_the_buttons_step_by_slowness(page):
    show(page, "report", saved("c", run_of(["only"], [[ns * 1000] for ns in (9, 30, 10, 40, 20)])))
    title = page.locator("#inference h2")
    expect(title).to_have_text("Inference 4, the slowest")
    page.locator("#latency .point").nth(1).click()
    expect(title).to_have_text("Inference 3")
    press(page, "#inference", "Slower")
    expect(title).to_have_text("Inference 5")


def test_counters_have_names_units_and_figures_and_leave_the_latencies_room(page):
    show(page, "report", DATA / "npu-counters-20.08.bin", "--warmup", "0")
    plot, points = page.locator("#latency .plot").bounding_box(), page.locator("#latency .point")
    assert points.last.bounding_box()["x"] - points.first.bounding_box()["x"] > 0.85 * plot["width"]
    expect(page.locator("#series")).to_contain_text("no sample in this stretch")
    for _ in range(2):
        press(page, "#over-time", "Zoom out")
    tip = tips_by_keyboard(page, page.locator("#series").get_by_label("Core busy"), 1)[0]
    assert tip.startswith("Core busy, core 0: 3,000 microseconds")
    expect(page.locator("#series")).to_contain_text("SRAM used (bytes)from 1,000 to 1,049")
    expect(page.locator("#series")).to_contain_text("core 3")
    assert [row["max"] for row in rows_of(page, "#counters") if row["counter"] == "SRAM used"] == ["1,049"]
    press(page, "#over-time", "Core busy")
    expect(page.locator("#series")).not_to_contain_text("core 3")


def test_counters_alone_are_drawn_with_advice(page):
    show(page, "report", DATA / "counters-only-20.08.bin")
    expect(page.locator("#series")).to_contain_text("Inferences run")
    expect(page.locator("#remarks")).to_contain_text("timeline off")


def test_a_long_capture_opens_with_an_overview_that_points_to_its_worst_minute(page):
    client = Client()
    loaded = client.load(["only"])
    for step in range(60):
        client.now = 10**12 + step * 10 * 10**9
        client.infer(loaded, [9_000_000 if step // 6 == 7 else 2_000_000])
    show(page, "report", saved("c", bytes(client)))
    expect(page.locator("main section").nth(1)).to_contain_text("by the minute")  # just under the findings
    worst = page.locator("#overview .worst")
    assert tip_over(page, worst).startswith("7min to 8min\nInferences: 6, median 9.00 ms")
    worst.click()
    assert axis_labels(page, "#over-time")[1] == "430 s" and page.locator("#latency .point").count() == 7


def test_a_real_report_is_small_and_its_tooltips_agree_with_the_oracle(page):
    show(page, "report", DATA / "resnet-20.08.bin", "--warmup", "0")
    assert Path("page.html").stat().st_size < 150_000
    slowest = expected("resnet-20.08")["networks"][0]["inferences"]["max_ns"]
    assert time_in(tip_over(page, page.locator("#latency .marker"))) == about(slowest)


def test_many_executions_are_thinned_to_under_2_mb_and_keep_the_outlier(page):
    times = np.random.default_rng(0).integers(900_000, 1_100_000, (2001, 50))
    times[1400, 7] *= 20
    show(page, "report", saved("c", run_of([f"l{index}" for index in range(50)], times.tolist())))
    assert Path("page.html").stat().st_size < 2_000_000
    expect(page.locator("#over-time")).to_contain_text("of 2,000 inferences")
    expect(page.locator("#inference h2")).to_contain_text("Inference 1,401")
    assert rows_of(page, "#differences")[0]["largest differences"] == "l7"
