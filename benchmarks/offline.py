"""Commands that read a large stream. Z is the CPU time that zlib takes to compress it, at level 1."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks import inputs
from benchmarks.measure import cost_of, parts_parser, run_parts, show, yardstick
from gatord_py.model import Model, StreamInfo
from gatord_py.sources.armnn import ArmnnSource
from tests.support import GATORD

_READ = """
import sys, time
from gatord_py import open
began = time.process_time()
open(sys.argv[1])
print(time.process_time() - began)
"""


def _commands(path):
    """The arguments of each, and its target in Z."""
    exports = {
        f"`export --to {form}`": (["export", path, "--to", form, "-o", "x", "--force"], 4)
        for form in ("perfetto", "csv", "parquet")
    }
    return exports | {
        "HTML report": (["report", path, "-o", "x.html", "--force"], 4),
        "`compare`, of two such": (["compare", path, path], 4),
        "`export --to chrome`": (["export", path, "--to", "chrome", "-o", "x", "--force"], None),
        "`export --to apc`": (["export", path, "--to", "apc", "-o", "x", "--force"], None),
        "`report` on that .apc": (["report", "x.apc"], None),
        "`report --by op`": (["report", path, "--by", "op"], None),
        "`check --init`": (["check", path, "--init", "--force"], None),
    }


def read(_):
    path = inputs.usual()
    z, size = yardstick(path), path.stat().st_size / 1e6
    reading = median(float(subprocess.check_output([sys.executable, "-c", _READ, path])) for _ in range(3)) / z
    show(f"Z for {size:.0f} MB", f"{z:.2f} s")
    show("`gatord_py.open`, 200 MB", f"{reading:.2f} Z")
    cost, allowed = cost_of(GATORD, "report", path, repeats=5), 60 + 0.15 * size
    show("`report`, 200 MB: CPU", f"{cost.cpu / z:.2f} Z", "≤ 0.5 Z", cost.cpu <= z / 2)
    show("`report`, 200 MB: memory", f"{cost.megabytes:.0f} MB", f"≤ {allowed:.0f} MB", cost.megabytes <= allowed)


def commands(_):
    path = inputs.usual()
    for name, (arguments, target) in _commands(path).items():
        ratio = cost_of(GATORD, *arguments).cpu / yardstick(path)
        show(f"{name}, 200 MB", f"{ratio:.1f} Z", f"≤ {target} Z" if target else "", target and ratio <= target)
    columns = cost_of(sys.executable, "-c", "import sys, gatord_py; gatord_py.open(sys.argv[1]).executions()", path)
    show("`open(…).executions()`, 200 MB", f"{columns.cpu / yardstick(path):.1f} Z")


def dump(_):
    path = inputs.usual(50)
    for flags, target in (([], 15), (["--strict", "-q"], 5)):
        ratio = cost_of(GATORD, "dump", path, *flags, repeats=1).cpu / yardstick(path)
        show(f"`{' '.join(['dump', *flags])}`, 50 MB", f"{ratio:.1f} Z", f"≤ {target} Z", ratio <= target)


def small_packets(_):
    path = inputs.one_message_a_packet()
    ratio = cost_of(GATORD, "report", path).cpu / yardstick(path)
    size = path.stat().st_size / 1e6
    show(f"`report`, one message a packet, {size:.0f} MB", f"{ratio:.2f} Z", "≤ 2 Z", ratio <= 2)
    path.unlink()


def small_reads(_):
    """What a server pays for each read of a slow client: mostly the fixed cost of a batch."""
    data, size = inputs.usual(20).read_bytes(), 32 << 10
    reader = ArmnnSource(Model()).open(StreamInfo())
    began = time.process_time()
    for at in range(0, len(data), size):
        reader.feed(data[at : at + size])
        reader.publish()
    show("decoding a read of 32 kB", f"{(time.process_time() - began) / (len(data) / size) * 1000:.2f} ms")


def shapes(_):
    streams = {
        "3 layers": inputs.real("layers=3", "runs=60000", "pause_us=100"),
        "2,000 layers": inputs.many_layers(),
        "8 threads": inputs.real("layers=20", "threads=8", "runs=3000", "pause_us=2000"),
        "a label in every packet": inputs.a_label_in_every_packet(),
        "one message a packet": inputs.one_message_a_packet(20),
    }
    for name, path in streams.items():
        others = _commands(path)
        ratios = [
            cost_of(GATORD, *arguments, repeats=1).cpu / yardstick(path)
            for arguments in (["report", path], *(others[key][0] for key in list(others)[:5]))
        ]
        show(
            f"{name}, {path.stat().st_size / 1e6:.0f} MB: `report`; Perfetto, CSV, Parquet, HTML, `compare`",
            "{:.1f} Z; {:.1f}, {:.1f}, {:.1f}, {:.1f}, {:.1f} Z".format(*ratios),
        )


def growth(_):
    small, large = inputs.usual(), inputs.usual(2000)
    scale = large.stat().st_size / small.stat().st_size
    for name, arguments in {
        "`report`": lambda path: ["report", path],
        **{key: lambda path, key=key: _commands(path)[key][0] for key in list(_commands(""))[:5]},
    }.items():
        before, after = (cost_of(GATORD, *arguments(path)) for path in (small, large))
        show(
            f"{name}, {scale:.1f} times the stream",
            f"{after.cpu / before.cpu:.1f} times the CPU; {after.megabytes:.0f} MB",
            "linear",
            after.cpu / before.cpu <= 1.2 * scale,
        )
    Path("x").unlink()
    shutil.rmtree("x.apc", ignore_errors=True)


def page(_):
    from playwright.sync_api import sync_playwright

    cost_of(GATORD, "report", inputs.usual(280), "-o", "million.html", "--force", repeats=1)
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        ).new_page()
        began = time.perf_counter()
        tab.goto(Path("million.html").resolve().as_uri())
        tab.wait_for_selector("body[data-ready]")
        seconds, size = time.perf_counter() - began, Path("million.html").stat().st_size / 1e6
    show(
        "HTML report of a million executions",
        f"{size:.1f} MB, open in {seconds:.1f} s",
        "< 2 MB, ≤ 2 s",
        size < 2 and seconds <= 2,
    )


if __name__ == "__main__":
    parts = (read, commands, page, shapes, growth, dump, small_packets, small_reads)
    run_parts(parts_parser(__doc__, parts), parts)
