"""What the daemon costs at full rate, beside the bare drain."""

import json
import os
import shutil
import subprocess
import time
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from threading import Event

import psutil

import gatord_py
from benchmarks import inputs
from benchmarks.measure import cpu_of_threads, cpu_so_far, send, server, show, yardstick
from gatord_py.native import library_path
from tests import synthetic

KINDS = ("drain", "serve")
PARTS = ("start-up", "decoding", "writing and sampling", "reading")
RUNS = 14_000


def _medians(rows):
    return [median(column) for column in zip(*rows, strict=True)]


def _whole_cpu(daemon):
    """Its own, and its socket holder's."""
    children = psutil.Process(daemon.process.pid).children()
    nanoseconds = sum(int(Path(f"/proc/{each.pid}/schedstat").read_text().split()[0]) for each in children)
    return cpu_so_far(daemon) + nanoseconds / 1e9


@contextmanager
def _profiled(daemon):
    """Yields a list that, after the block, has the CPU seconds in all, and then those of each of `PARTS`."""
    figures, start_up, (loop_before, *others_before) = [], _whole_cpu(daemon), cpu_of_threads(daemon)
    yield figures
    daemon.wait_for_log("left after")
    time.sleep(1)  # the departed client's table, and the last sync
    total, (loop, *others) = _whole_cpu(daemon), cpu_of_threads(daemon)
    decoding, writing = loop - loop_before, sum(others) - sum(others_before)
    # The reading thread has ended, so its time is what is left.
    figures += [total, start_up, decoding, writing, total - start_up - decoding - writing]


def _show_profile(seconds, unit):
    show(
        "the same: where that goes",
        ", ".join(f"{name} {each / unit:.2f}" for name, each in zip(PARTS, seconds, strict=True)),
    )


def replayed():
    path = inputs.usual()
    packets, results = synthetic.split(path.read_bytes()), {kind: [] for kind in KINDS}
    for _ in range(5):
        for kind in KINDS:
            with server(kind) as daemon, _profiled(daemon) as figures:
                seconds = send(packets)
            assert Path("out/stream-0001.bin").stat().st_size == path.stat().st_size
            results[kind].append((seconds, *figures))
    (drain_seconds, drain_cpu, *_), (seconds, cpu, *profile) = (_medians(results[kind]) for kind in KINDS)
    z = yardstick(path)
    show(
        "`serve -o`, 200 MB replayed: CPU",
        f"{cpu / z:.2f} Z (drain: {drain_cpu / z:.2f} Z)",
        "≤ 0.62 Z",
        cpu <= 0.62 * z,
    )
    _show_profile(profile, z)
    rate = f"{drain_seconds / seconds:.2f} of drain ({path.stat().st_size / 1e6 / seconds:,.0f} MB/s)"
    show("the same: throughput", rate)


def _run_application(*settings, preloaded):
    environment = os.environ | ({"LD_PRELOAD": str(library_path())} if preloaded else {})
    command = [inputs.application(), *inputs.USUAL, f"runs={RUNS}", *settings]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True).stdout)


def _server(kind):
    # A counter sample can abort Arm NN when it has no library, so the drain, like `serve`, then asks for none.
    return server(kind, *(["--no-counters"] if kind == "drain" else []))


def _inferences_lost():
    return RUNS - gatord_py.open("out").model.inference_count


def real():
    """`serve` beside Arm NN with the library, against the drain beside the same program without it."""
    results, lost = {kind: [] for kind in KINDS}, 0
    for _ in range(5):
        for kind in KINDS:
            with _server(kind) as daemon, _profiled(daemon) as figures:
                _run_application(preloaded=kind == "serve")
            results[kind].append(figures)
        lost += _inferences_lost()
    (drain_cpu, *_), (cpu, *profile) = (_medians(results[kind]) for kind in KINDS)
    work = "real Arm NN with the library, 50 layers, 200 µs apart: CPU"
    show(work, f"{cpu / drain_cpu:.2f} of drain without the library", "≤ 0.75", cpu <= 0.75 * drain_cpu)
    _show_profile(profile, drain_cpu)
    show(f"the same: inferences lost, of {5 * RUNS:,}", f"{lost:,}", "0", lost == 0)


def unprotected():
    """What the server does to an application that has no library."""
    failed, lost = Counter(), Counter()
    for _ in range(5):
        for kind in KINDS:
            Path("sent.bin").unlink(missing_ok=True)
            with _server(kind) as daemon:
                failed[kind] += _run_application("copy=sent.bin", preloaded=False)["failures"]
                daemon.wait_for_log("left after")
            lost[kind] += Path("sent.bin").stat().st_size - Path("out/stream-0001.bin").stat().st_size
    for work, counts in (
        (f"real Arm NN without the library: inferences that failed, of {5 * RUNS:,}", failed),
        ("the same: bytes lost", lost),
    ):
        show(work, f"{counts['serve']:,} (drain: {counts['drain']:,})", "≤ drain", counts["serve"] <= counts["drain"])


@contextmanager
def _watchers(port):
    from playwright.sync_api import sync_playwright

    done, direct = Event(), urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape():
        while not done.wait(0.5):
            direct.open(f"http://127.0.0.1:{port}/metrics").read()

    with sync_playwright() as playwright, ThreadPoolExecutor() as pool:
        tab = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        ).new_page()
        tab.goto(f"http://127.0.0.1:{port}/")
        scraper = pool.submit(scrape)
        try:
            yield
        finally:
            done.set()
        scraper.result()
        tab.get_by_text("step0").first.wait_for(state="attached")


def watched():
    lost = 0
    for _ in range(3):
        with server("serve", "--http", "9464") as daemon, _watchers(9464):
            _run_application(preloaded=True)
            daemon.wait_for_log("left after")
        lost += _inferences_lost()
    work = f"real Arm NN with the library, Chromium and a scraper: inferences lost, of {3 * RUNS:,}"
    show(work, f"{lost:,}", "0", lost == 0)


def crowd():
    path = inputs.usual(20)
    packets = synthetic.split(path.read_bytes())
    with server("serve") as daemon, ThreadPoolExecutor(64) as pool:
        # A pid each, or they would be judged as the runtimes of one process.
        list(pool.map(send, ([synthetic.metadata(pid), *packets[1:]] for pid in range(1, 65))))
        daemon.wait_for_log("left after", 64, seconds=120)
        cost, peak = _whole_cpu(daemon) / 64 / yardstick(path), daemon.peak_megabytes()
    show(
        "64 clients at once, 20 MB each",
        f"{cost:.2f} Z; {peak:.0f} MB",
        "≤ 1.5 Z, ≤ 120 MB",
        cost <= 1.5 and peak <= 120,
    )
