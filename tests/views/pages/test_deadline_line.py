from tests.host_support import MS, Run
from tests.views.pages.reading import show_model


def test_the_line_lies_between_those_that_missed_and_the_rest(page):
    run = Run()
    for number in range(21):
        run.infer(MS, MS, 40 * MS if number in (5, 6) else 20 * MS)
    show_model(page, run.model, deadline="33ms")
    level = page.locator("#latency .deadline path").bounding_box()["y"]
    assert sum(point.bounding_box()["y"] < level for point in page.locator("#latency .point").all()) == 2
    assert page.locator("#latency .deadline").text_content().startswith("deadline, 33")
