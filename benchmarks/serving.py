"""The server under strain: what it loses, how soon it answers, and its memory. The drain is the control."""

import json
import multiprocessing
import os
import shutil
import subprocess
import time
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from threading import Event

import gatord_py
from benchmarks import inputs
from benchmarks.measure import ARMNN, cpu_so_far, parts_parser, resident_megabytes, run_parts, send, server, show
from gatord_py.device import ProfilingService
from gatord_py.native import library_path
from tests import synthetic
from tests.python_device import chain, infer
from tests.support import connect, recorded

KINDS = ("drain", "serve")
RUNS = 14_000


def _run_application(*settings, preloaded):
    environment = os.environ | ({"LD_PRELOAD": str(library_path())} if preloaded else {})
    command = [inputs.application(), *inputs.USUAL, f"runs={RUNS}", *settings]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True).stdout)


def _server(kind):
    # A counter sample can abort Arm NN when it has no library, so the drain, like `serve`, then asks for none.
    return server(kind, *(["--no-counters"] if kind == "drain" else []))


def _inferences_lost():
    return RUNS - gatord_py.open("out").model.inference_count


def unprotected(_):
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


def watched(_):
    lost = 0
    for _ in range(3):
        with server("serve", "--http", "9464") as daemon, _watchers(9464):
            _run_application(preloaded=True)
            daemon.wait_for_log("left after")
        lost += _inferences_lost()
    work = f"real Arm NN with the library, Chromium and a scraper: inferences lost, of {3 * RUNS:,}"
    show(work, f"{lost:,}", "0", lost == 0)


def _cost_of_each(clients, packets):
    """CPU seconds for each client, without start-up, and the peak megabytes."""
    with server("serve") as daemon, ThreadPoolExecutor(clients) as pool:
        before = cpu_so_far(daemon)
        # A pid each, or they would be judged as the runtimes of one process.
        list(pool.map(send, ([synthetic.metadata(pid + 1), *packets[1:]] for pid in range(clients))))
        daemon.wait_for_log("left after", clients, seconds=120)
        return (cpu_so_far(daemon) - before) / clients, daemon.peak_megabytes()


def crowd(_):
    packets = synthetic.split(inputs.usual(20).read_bytes())
    (alone, _), (each, peak) = _cost_of_each(1, packets), _cost_of_each(64, packets)
    measured = f"each costs {each / alone:.2f} of what it does alone; {peak:.0f} MB"
    show("64 clients at once, 20 MB each", measured, "≤ 120 MB", peak <= 120)


def _acknowledgements(count):
    times = []
    for _ in range(count):
        began = time.perf_counter()
        with connect(ARMNN) as client:
            client.sendall(synthetic.metadata())
            client.recv(8)
            times.append(1000 * (time.perf_counter() - began))
        time.sleep(0.005)
    return times


def _flood(path, ready):
    packets = synthetic.split(path.read_bytes())
    ready.set()
    for _ in range(8):
        send(packets)


def acknowledgement(_):
    path, times = inputs.usual(), {}
    for kind in KINDS:
        with server(kind):
            times[kind, False], times[kind, True] = _acknowledgements(200), []
            flood = multiprocessing.get_context("fork").Process(
                target=_flood, args=(path, ready := multiprocessing.Event())
            )
            flood.start()
            ready.wait()
            while flood.is_alive():
                times[kind, True] += _acknowledgements(5)
    for name, flooded in (("acknowledgement", False), ("the same, while another client floods", True)):
        ours, drain = (
            f"{median(each):.2f} ms, p90 {quantiles(each, n=10)[-1]:.2f} ms"
            for each in (times[kind, flooded] for kind in KINDS[::-1])
        )
        show(name, f"median {ours} (drain: {drain})", "p90 ≤ 2 ms", quantiles(times["serve", flooded], n=10)[-1] <= 2)


def memory(_):
    path = inputs.usual(2000)
    with server("serve") as daemon, path.open("rb") as stream, connect(ARMNN) as client:
        sizes = []
        while chunk := stream.read(20_000_000):
            client.sendall(chunk)
            time.sleep(0.03)
            sizes.append(resident_megabytes(daemon))
        client.close()
        daemon.wait_for_log("left after")
        _show_memory("`serve -o` over 2 GB", sizes, daemon)
    with server("serve") as daemon:
        short, sizes = synthetic.split(recorded("odd-names-20.08")), []
        for number in range(1, 10_001):
            send([synthetic.metadata(number), b"".join(short[1:])])
            if number % 100 == 0:
                sizes.append(resident_megabytes(daemon))
        daemon.wait_for_log("left after", 10_000)
        _show_memory("`serve -o` over 10,000 short connections", sizes, daemon)
        show("the same: CPU for each", f"{cpu_so_far(daemon) / 10:.1f} ms")


def _show_memory(work, sizes, daemon):
    early, late, peak = (
        median(sizes[len(sizes) // 5 : 2 * len(sizes) // 5]),
        median(sizes[-len(sizes) // 5 :]),
        daemon.peak_megabytes(),
    )
    show(
        work,
        f"{early:.0f} MB early, {late:.0f} MB late, {peak:.0f} MB at most",
        "flat, ≤ 120 MB",
        peak <= 120 and late <= 1.1 * early,
    )


def device(_):
    def microseconds_a_span():
        with ProfilingService() as service:
            time.sleep(0.1)
            network = chain(service, 20)
            began = time.process_time()
            for _ in range(100):
                infer(network, 100)
                time.sleep(0.005)
        assert not service.dropped.spans
        return (time.process_time() - began) / 200_000 * 1e6

    with server("serve"):
        active = microseconds_a_span()
    show(
        "a span of the Python device, sending included",
        f"{active:.2f} µs ({microseconds_a_span():.2f} µs with no server)",
        "< 5 µs",
        active < 5,
    )


if __name__ == "__main__":
    parts = (unprotected, watched, crowd, acknowledgement, memory, device)
    run_parts(parts_parser(__doc__, parts), parts)
