"""Why a layer is slow: its facts, kernels and functions, and the machine."""

import re

from playwright.sync_api import expect

from gatord_py.model import Model, series
from tests.host_support import MS, Run
from tests.support import DATA
from tests.views.pages.reading import about, press, rows_of, show, show_model, time_in, tip_over, tips_by_keyboard


def test_facts_and_kernels_stand_under_their_layer(page):
    source = DATA / "builtin" / "kws-cpuacc-details-arm64-23.08.json"
    show(page, "report", source)
    row = next(row for row in rows_of(page, "#layers") if row["layer"] == "Conv2D:0:2 +RELU")
    # A 1x1 convolution from 64 channels to 64, over 25x5 positions.
    assert (row["output"], row["MACs"]) == ("1x25x5x64", "512k")
    assert float(row["GMAC/s"]) == about(25 * 5 * 64 * 64 / time_in(row["median"]))

    press(page, "#layers", "Softmax:0:12")
    kernel = rows_of(page, "#layer-details")[0]["kernel"]
    assert "Softmax" in kernel and re.search(rf"NeonKernelTimer/\d+: {re.escape(kernel)}_#", source.read_text())
    bars = page.locator("#inference").get_by_label("The kernels of").last.locator(".chosen")
    assert tip_over(page, bars.last).endswith("in Softmax:0:12")
    page.get_by_label("Search layers").fill(kernel)
    assert [row["layer"] for row in rows_of(page, "#layers")] == ["Softmax:0:12"]
    expect(page.locator("#graph")).not_to_contain_text("Constant:")


def test_a_finding_leads_to_its_layer_and_that_to_its_functions(page):
    run = Run(("conv", "b", "c", "d")).with_perf()

    def convolve():
        run.work(6 * MS, function="Convolve")
        run.work(4 * MS, function="<Decode>")

    for _ in range(10):
        run.infer(convolve, MS, MS, MS)
    show_model(page, run.model)
    press(page, "#findings", "Show conv")
    assert [list(row.values()) for row in rows_of(page, "#layer-details")] == [["Convolve", "60%"], ["<Decode>", "40%"]]
    show_model(page, run.model, by="function")
    assert rows_of(page, "#groups")[0]["function"] == "Convolve"


def test_the_machine_is_drawn_under_the_latency_at_the_same_moment(page):
    # The client's clock is far from the machine's, which must not show.
    run = Run(ahead=330 * MS)
    for megahertz, each in ((2000, 10 * MS), (1000, 20 * MS)):
        run.levels[series.CPU_FREQUENCY.of("0 1")] = megahertz
        for _ in range(20):
            run.infer(each, each, each)
    show_model(page, run.model)
    expect(page.locator("#machine")).to_contain_text("1,000 to 2,000 MHz")
    press(page, "#over-time", "CPU frequency")
    tips = tips_by_keyboard(page, page.locator("#series").get_by_label("CPU frequency"), 26)
    fall = next(tip for tip in tips if "1,000 MHz" in tip)
    first_slow = tip_over(page, page.locator("#latency .point").nth(19))
    assert fall.startswith("CPU frequency, cores 0 1: ") and first_slow.startswith("Inference 21")
    assert 0 <= time_in(fall.splitlines()[1]) - time_in(first_slow.splitlines()[1]) <= 26 * MS


def test_a_preempted_inference_is_put_down_to_its_wait_and_a_slow_layer_is_not(page):
    run = Run().with_perf()

    def interrupted():
        run.work(5 * MS)
        run.wait(40 * MS)

    for middle in [*[5 * MS] * 5, interrupted, *[5 * MS] * 5, 30 * MS]:
        run.infer(5 * MS, middle, 5 * MS)
    show_model(page, run.model)
    expect(page.locator("#wait")).to_contain_text("It was preempted: it waited for a core for 40.0 ms")
    assert rows_of(page, "#differences")[0]["where the wait fell"] == "b"
    press(page, "#inference", "Faster")
    assert page.locator("#wait").count() == 0 and rows_of(page, "#differences")[0]["largest differences"] == "b"


def test_each_run_has_one_colour_of_its_own_in_all_the_stacked_charts(page):
    model = Model()
    for _ in range(10):
        run = Run(model=model)
        for _ in range(4):
            run.infer(30 * MS, 30 * MS, 30 * MS)
    show_model(page, model)

    def colours(shapes):
        return shapes.evaluate_all("shapes => shapes.map(shape => shape.getAttribute('stroke'))")

    of_runs = colours(page.locator("#latency .point"))[:10]
    assert len(set(of_runs)) == 10
    charts = page.locator("#series .plot").all()
    assert len(charts) == 3 and [colours(chart.locator(".line")) for chart in charts] == [of_runs] * 3
