"""What the preloaded library measured of an inference, on the page."""

from pathlib import Path

from playwright.sync_api import expect

from tests.measured import MeasuredClient
from tests.views.pages.reading import show


def test_the_slowest_inference_has_its_own_thread_s_figures(page):
    client = MeasuredClient()
    loaded = client.load(["a", "b"])
    for number in range(9):
        if number == 5:
            client.measure(loaded, [9_000_000, 1000], cpu=2_000_000, switches=(1, 4), faults=(10, 2), cores=(0, 6))
        client.measure(loaded, [1_000_000, 1000])
    Path("stream.bin").write_bytes(bytes(client))
    show(page, "report", "stream.bin")
    expect(page.locator("#usage")).to_have_text(
        "Its thread ran for 2.00 ms on core 0, then core 6. "
        "Times put off its core: 4. Times asleep: 1. Page faults: 12."
    )
