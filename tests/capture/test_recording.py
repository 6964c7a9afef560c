"""A real server recording through a kill, a full disk and the size limit."""

import os
import random
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest

import gatord_py
from tests import synthetic
from tests.capture.recording import NAMES, figures, folder_size, noisy_durations, noisy_stream
from tests.good_stream import GOOD
from tests.support import DATA, connect, eventually, opened, play, socket_name

BURST = 600  # inferences, of 2.8 kB each


def test_a_stream_cut_at_any_byte_opens_with_all_that_was_complete():
    client = synthetic.Client()
    loaded, ends = client.load(["a"]), []
    for _ in range(2):
        client.infer(loaded, [5])
        ends.append(len(bytes(client)))
    data = bytes(client)
    for size in range(0, len(data) + 1, 7):
        capture = opened(data[:size], GOOD[:3000])
        assert capture.streams[0].inference_count == sum(end <= size for end in ends)
        assert capture.report().streams[0].bytes == size


@pytest.fixture
def in_memory():
    """A capture folder for which a busy disk cannot hold the server up."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        Path("c").symlink_to(folder)
        yield


def running_time(pid):
    """A clock that stands still while the server waits for a core, so that a busy machine cannot fail the test."""
    waiting = max(int(path.read_text().split()[1]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return time.monotonic() - waiting / 1e9


@pytest.mark.parametrize(
    ("seed", "options"), [(0, ()), (1, ("--max-size", "1MB")), (2, ("--max-size", "1MB", "--rotate"))]
)
def test_after_sigkill_the_capture_opens_short_of_a_second_at_most(in_memory, serve, seed, options):
    """Under the small limit the stream's first bytes have given way, so only its segments can save it."""
    daemon = serve("--socket", name := socket_name(), "-o", "c", *options)
    client, sent = synthetic.Client(), []
    loaded, slow_seconds = client.load(NAMES), random.Random(seed).uniform(2, 2.5)
    with connect(name) as connection:
        # A burst fills the limit. The trickle after it is too small to make a segment, so only the clock can.
        while len(sent) <= BURST or sent[-1] < sent[BURST] + slow_seconds:
            client.infer(loaded, [1 + len(sent)] * len(NAMES))
            connection.sendall(bytes(client))
            client.packets.clear()
            sent.append(running_time(daemon.process.pid))
            time.sleep(0.25 if len(sent) > BURST else 0)
        killed = running_time(daemon.process.pid)
        daemon.stop(signal.SIGKILL)
    due = sum(moment < killed - 1 for moment in sent)
    assert due > BURST and (Path("c/stream-0001.bin").stat().st_size < 10**6) == bool(options)
    found = gatord_py.open("c").networks[0].inferences["duration"].tolist()
    assert due <= len(found) <= len(sent) and found == [len(NAMES) * (1 + each) for each in range(len(found))]

    daemon = serve("--socket", name := socket_name(), "-o", "c", *options)
    play(name, GOOD)
    assert daemon.stop() == 0
    assert [stream.inference_count for stream in gatord_py.open("c").streams] == [len(found), 20]


def test_one_connection_far_larger_than_the_limit_is_recorded_whole_and_can_be_read_meanwhile(serve):
    daemon = serve("--socket", name := socket_name(), "-o", "c", "--max-size", "2MB", "--no-host")
    data, latencies = noisy_stream(4000), noisy_durations(4000).sum(axis=1).tolist()
    with connect(name) as connection:
        for at in range(0, len(data), 1 << 20):
            connection.sendall(data[at : at + (1 << 20)])
            for network in gatord_py.open("c").networks:
                assert network.inferences["duration"].tolist() == latencies[: len(network.inferences)]
    daemon.wait_for_log("left after")
    assert daemon.stop() == 0 and folder_size("c") <= 2_000_000
    assert figures(gatord_py.open("c"))["networks"] == figures(opened(data))["networks"]


def test_a_disk_that_something_else_fills(small_disk, serve):
    daemon = serve("--socket", name := socket_name(), "-o", "disk/c", "--no-host")
    play(name, GOOD)
    eventually(lambda: any(Path("disk/c").glob("segments/stream*")))
    disk = os.statvfs("disk")
    Path("disk/other").write_bytes(bytes(max(disk.f_bavail - 4, 0) * disk.f_frsize))
    for _ in range(2):
        play(name, noisy_stream(6000))
    assert daemon.stop() == 2
    assert daemon.log.count("is short, because") == 1 and daemon.log.count("and 6,000 inferences") == 2
    capture = gatord_py.open("disk/c")
    assert capture.streams[0].inference_count == 20 and not capture.streams[0].loss.detected
    assert "recording stopped" in " ".join(capture.report().warnings)


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_capture_of_each_format_opens_whole_and_is_added_to(serve, name):
    shutil.copytree(DATA / name, "c")
    before = figures(gatord_py.open("c"))["streams"]
    daemon = serve("--socket", address := socket_name(), "-o", "c")
    play(address, GOOD)
    assert daemon.stop() == 0
    *kept, added = figures(gatord_py.open("c"))["streams"]
    assert kept == before and added["networks"][0]["inferences"]["count"] == 19
