"""A daemon that is killed, runs out of room, or meets clients that misbehave."""

import random
import signal
import socket
import struct
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

import gatord_py
from gatord_py.errors import CaptureError
from tests import synthetic
from tests.support import cli, connect, need, need_root, opened, play, recorded, report, socket_name
from tests.test_server import ACK, OPENING
from tests.test_wire import looping_directory

GOOD = recorded("kws-23.08")
CAPPED = ["prlimit", "--data=1500000000", "--cpu=60"]


def good_streams(folder):
    return [path for path in Path(folder).glob("*.bin") if path.read_bytes() == GOOD]


def test_a_stream_cut_at_any_byte_opens_with_all_that_was_complete():
    client = synthetic.Client()
    loaded, ends = client.load(["a"]), []
    for _ in range(2):
        client.infer(loaded, [5])
        ends.append(len(bytes(client)))
    data = bytes(client)
    for size in range(len(data) + 1):
        capture = opened(data[:size], GOOD[:3000])
        assert capture.streams[0].inference_count == sum(end <= size for end in ends)
        assert capture.report().streams[0].bytes == size


@pytest.mark.parametrize("seed", range(4))
def test_after_sigkill_the_capture_opens_short_of_a_second_at_most(serve, seed):
    daemon = serve("--socket", name := socket_name(), "-o", "c")
    play(name, GOOD)
    client, sent = synthetic.Client(), []
    loaded, deadline = client.load(["a"] * 20), time.monotonic() + random.Random(seed).uniform(0, 1) + 0.6 * seed
    with connect(name) as connection:
        while time.monotonic() < deadline:
            client.infer(loaded, [5] * 20)
            connection.sendall(bytes(client))
            client.packets.clear()
            sent.append(time.monotonic())
        killed = time.monotonic()
        daemon.stop(signal.SIGKILL)
    streams = gatord_py.open("c").streams
    assert streams[0].inference_count == 20
    assert sum(moment < killed - 1 for moment in sent) <= sum(each.inference_count for each in streams[1:]) <= len(sent)
    serve("--socket", name, "-o", "c")
    play(name, GOOD)
    assert len(good_streams("c")) == 2


def test_a_full_disk(serve):
    need_root()
    need("mount")
    Path("disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1500k", "none", "disk"], check=True)
    try:
        daemon = serve("--socket", name := socket_name(), "-o", "disk/c")
        play(name, GOOD)
        for _ in range(2):
            assert play(name, synthetic.run_of(["a"] * 10, [[5] * 10] * 2000)) == ACK
        assert daemon.stop() == 2
        assert daemon.log.count("No space left") == 1 and daemon.log.count("and 2,000 inferences") == 2
        result = report("disk/c")
        assert len(good_streams("disk/c")) == 1 and not result["streams"][0]["loss"]["detected"]
        assert result["streams"][1]["loss"]["certain"] and "No space left" in " ".join(result["warnings"])
    finally:
        subprocess.run(["umount", "--lazy", "disk"], check=True)


def test_the_size_limit_stops_the_recording_and_deletes_nothing(serve):
    daemon = serve("--socket", name := socket_name(), "-o", "c", "--max-size", "600kB")
    for _ in range(4):
        play(name, GOOD)
    assert daemon.stop() == 2
    assert daemon.log.count("size limit of 600 kB") == 1 and daemon.log.count("and 20 inferences") == 4
    assert len(good_streams("c")) == 2 and sum(path.stat().st_size for path in Path("c").glob("*.bin")) <= 600_000


def test_rotation_deletes_the_oldest_streams(serve):
    daemon = serve("--socket", name := socket_name(), "-o", "c", "--max-size", "600kB", "--rotate")
    for _ in range(5):
        play(name, GOOD)
    assert daemon.stop() == 0
    assert [stream["file"] for stream in report("c")["streams"]] == ["stream-0004.bin", "stream-0005.bin"]
    assert len(good_streams("c")) == 2


def endless(message):
    yield synthetic.metadata()
    for block in range(1500):
        yield b"".join(
            synthetic.packet(1, 1, b"".join(map(message, range(at, at + 100))))
            for at in range(1000 * block, 1000 * block + 1000, 100)
        )


def slowly():
    for byte in OPENING[:30]:
        yield bytes([byte])
        time.sleep(0.05)


def never_finishing():
    client = synthetic.Client()
    for _ in range(150):
        for _ in range(1000):
            client.relate(client.entity("inference"), "child", client.entity("workload_execution"))
        yield bytes(client)
        client.packets.clear()


def changing_directories():
    yield OPENING
    for number in range(1500):
        yield synthetic.split(OPENING)[1].replace(b"DMA reads", b"DMA %05d" % number)


MISBEHAVIOUR = {
    "nothing": (lambda: [], None),
    "a byte at a time": (slowly, "cut short"),
    "garbage": (lambda: [random.Random(0).randbytes(100_000)], "not an Arm NN profiling stream"),
    "a 4 GB length": (lambda: [OPENING + struct.pack("<II", 3 << 26, 0xFFFFFFFF)], "over the limit"),
    "endless labels": (
        lambda: endless(lambda n: struct.pack("<IQ", 0, 1 << 63 | n) + synthetic.string(str(n))),
        "limit of 100,000 different labels",
    ),
    "endless GUIDs": (lambda: endless(lambda n: struct.pack("<IQ", 1, n * 1_000_003)), None),
    "endless inferences that never end": (never_finishing, None),
    "looping offsets": (lambda: [synthetic.metadata() + synthetic.packet(0, 2, looping_directory())], "overlap"),
    "never reading commands": (changing_directories, None),
}


@pytest.mark.parametrize("case", MISBEHAVIOUR)
def test_a_misbehaving_client_hurts_no_other(serve, case):
    need("prlimit")
    chunks, complaint = MISBEHAVIOUR[case]
    daemon = serve("--socket", name := socket_name(), "-o", "c", prefix=CAPPED)
    with connect(name) as good, connect(name) as bad:
        good.sendall(GOOD[:100_000])
        with suppress(ConnectionError):
            for chunk in chunks():
                bad.sendall(chunk)
            if complaint and complaint != "cut short":
                while bad.recv(65536):  # the server lets go of it
                    pass
        good.sendall(GOOD[100_000:])
    daemon.wait_for_log(" left after ", 1 if case == "nothing" else 2)
    assert daemon.peak_megabytes() < 200
    assert daemon.stop() == 0
    assert "and 20 inferences" in daemon.log and len(good_streams("c")) == 1
    assert daemon.log.count("ERROR") == bool(complaint) and (complaint or "") in daemon.log


def test_more_clients_than_file_descriptors(serve):
    need("prlimit")
    daemon = serve("--socket", name := socket_name(), "-o", "c", prefix=[*CAPPED, "--nofile=64"])
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(name)) for _ in range(100)]
        daemon.wait_for_log("the limit of 10 clients is reached")

        def send(client):
            client.sendall(GOOD)
            client.shutdown(socket.SHUT_WR)

        for client in clients:
            threading.Thread(target=send, args=(client,)).start()
        daemon.wait_for_log("and 20 inferences", 100)
    assert daemon.stop() == 0
    assert len(good_streams("c")) == 100


def test_a_manifest_from_a_later_release_or_that_points_elsewhere_is_refused():
    Path("c").mkdir()
    for text, cause in (
        ('{"format": 2}', "needs a newer"),
        ('{"format": 1, "streams": [{"file": "../x"}]}', "in the same folder"),
    ):
        Path("c/manifest.json").write_text(text)
        with pytest.raises(CaptureError, match=cause):
            gatord_py.open("c")
    cli("run", "--isolate", "-o", "c", "--force", "--", "true", status=2)
    assert Path("c/manifest.json").read_text() == text
