"""The saved page and the live one work in a second browser."""

from pathlib import Path

from tests.support import cli, eventually, free_port, need, play, recorded, socket_name
from tests.views.pages.firefox_support import ENTER, HOME, RIGHT, TAB, running_firefox


def test_the_pages_work_in_firefox(serve):
    need("firefox-esr")
    name, port = socket_name(), free_port()
    serve("--socket", name, "--http", port, "-o", "capture")
    play(name, recorded("resnet-20.08"))
    cli("report", "capture", "-o", "page.html")
    with running_firefox() as firefox:
        for url in (Path("page.html").resolve().as_uri(), f"http://127.0.0.1:{port}/"):
            firefox.call("Navigate", url=url)
            eventually(lambda: "Latency: median" in firefox.text("main"))

            # By way of the contents to the timeline, and there to its second inference.
            firefox.press(*[TAB] * 5, ENTER, TAB, TAB, HOME, RIGHT, ENTER)
            assert firefox.text("#tooltip").startswith("Inference 3:")
            firefox.press(TAB, HOME)
            assert "its median is" in firefox.text("#tooltip")

            firefox.click("#layers tbody .link")
            assert "Fed by" in firefox.text("#layer-details")
            firefox.call("Refresh")
            eventually(lambda: "Fed by" in firefox.text("main"))
            assert firefox.text("#inference h2").startswith("Inference 3")
