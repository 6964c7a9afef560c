import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import free_port, need, socket_name

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]


# Not for the whole session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(scope="package")
def browser():
    need("chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def watched_tab(browser, **options):
    """Fails the test if the page throws, opens a dialog, breaks its policy or asks another site for anything."""
    with browser.new_context(**options) as context:
        tab, complaints, requests = context.new_page(), [], []
        tab.set_default_timeout(60_000)
        tab.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        tab.on("pageerror", lambda error: complaints.append(str(error)))
        tab.on("dialog", lambda dialog: complaints.append(dialog.message))
        tab.on("request", lambda request: requests.append(request.url))
        yield tab
        assert [text for text in complaints if not text.startswith("Failed to load resource")] == []
        assert [url for url in requests if not url.startswith(tab.url.partition("#")[0])] == []


@pytest.fixture
def page(browser):
    yield from watched_tab(browser, viewport={"width": 1280, "height": 800})


@pytest.fixture
def phone(browser):
    yield from watched_tab(browser, viewport={"width": 390, "height": 780}, has_touch=True, is_mobile=True)


@pytest.fixture
def start(page, serve):
    """Starts a server, at the same addresses each time."""
    name, port = socket_name(), free_port()

    def start(*options):
        daemon = serve("--socket", name, "--http", port, *options)
        if page.url == "about:blank":
            page.goto(f"http://127.0.0.1:{port}/")
        return name, daemon

    return start
