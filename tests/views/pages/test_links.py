"""Getting from one thing to another: by a link in the page, or by the page's own address."""

from playwright.sync_api import expect

from tests.support import DATA, saved
from tests.synthetic import run_of
from tests.views.pages.reading import axis_labels, layer_names, press, rows_of, show, time_in


def test_a_reload_keeps_the_network_the_layer_the_inference_and_the_zooms(page):
    def view():
        texts = page.locator("#summary h2, #layers .chosen, #inference h2").all_text_contents()
        return texts, axis_labels(page, "#over-time"), axis_labels(page, "#timeline")

    show(page, "report", DATA / "threads-23.08.bin")
    page.get_by_label("Network", exact=True).select_option(index=1)
    page.locator("#layers .link").nth(1).click()
    press(page, "#inference", "Faster")
    press(page, "#over-time", "Zoom in")
    before = view()
    page.reload()
    assert view() == before and before[0][0].startswith("Network 2") and len(before[0]) == 3


def test_a_damaged_link_still_opens_the_page(page):
    show(page, "report", DATA / "threads-23.08.bin")
    page.goto(page.url + "#layer=999&inference=x&timeline=5_Infinity&over-time=9_1&disk=1&side=7&client=%")
    page.reload()
    expect(page.locator("#inference h2")).to_contain_text("the slowest")
    page.goto(page.url.partition("#")[0] + "#network=<b>")
    expect(page.locator("#remarks")).to_contain_text("not among those shown")


def test_show_works_during_a_search_and_details_open_on_screen(page):
    names = ["hot", *(f"cold-{number}" for number in range(40))]
    show(page, "report", saved("c", run_of(names, [[900_000, *range(2000, 1960, -1)]] * 4)))
    page.get_by_label("Search layers").fill("cold-3")
    press(page, "#findings", "Show hot")
    expect(page.locator("#layer-details")).to_be_in_viewport(ratio=1)
    expect(page.get_by_label("Search layers")).to_have_value("")
    press(page, "#layers", "hot")

    page.locator("#layers").get_by_role("button", name="cold-14").evaluate("row => row.scrollIntoView(false)")
    press(page, "#layers", "cold-14")
    expect(page.locator("#layer-details")).to_be_in_viewport(ratio=0.99)


def test_a_layer_that_the_table_leaves_out_still_has_details(page):
    show(page, "report", saved("c", run_of(["hot", "cold"], [[900_000, 2000]] * 4)), "--layer", "cold")
    press(page, "#findings", "Show hot")
    expect(page.locator("#layer-details")).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#layer-details")).to_contain_text("900 µs")


def test_details_say_what_feeds_a_layer_and_lead_there(page):
    show(page, "report", DATA / "resnet-20.08.bin")
    addition = next(name for name in layer_names(page) if name.startswith("Add"))
    press(page, "#layers", addition)
    sources = page.locator("#connections div", has_text="Fed by").get_by_role("button")
    expect(sources).to_have_count(2)  # a residual block joins two branches
    source = sources.first.inner_text()
    sources.first.click()
    expect(page.locator("#layers .chosen")).to_contain_text(source)
    expect(page.locator("#connections div", has_text="Feeds")).to_contain_text(addition)


def test_on_a_phone_a_comparison_shows_its_change_and_opens_the_right_one_of_two_namesakes(phone):
    def runs(name, ns):
        return saved(
            name, *(run_of(["twin", "b", "twin"], [[90_000 + pid, 5000, ns]] * 12, pid=pid) for pid in range(1, 6))
        )

    show(phone, "compare", runs("base", 20_000), runs("new", 60_000))
    slower = phone.locator("#comparison tr", has_text="twin").first
    expect(slower.get_by_role("cell", name="+200%", exact=True)).to_be_in_viewport(ratio=1)
    expect(slower.get_by_role("cell", name="slower")).to_be_in_viewport(ratio=1)

    def chosen_median():
        return time_in(
            phone.locator("#layers .chosen td").nth(list(rows_of(phone, "#layers")[0]).index("median")).inner_text()
        )

    slower.get_by_role("button").tap()
    expect(phone.locator("#layer-details")).to_be_in_viewport()
    assert chosen_median() == 60_000
    phone.get_by_label("Capture").select_option(index=0)
    phone.reload()
    assert chosen_median() == 20_000
