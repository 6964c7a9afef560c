"""A daemon that is killed, runs out of room, or meets clients that misbehave."""

import random
import socket
import struct
import threading
import time
from contextlib import ExitStack, suppress

import pytest

from tests import synthetic
from tests.good_stream import GOOD, good_streams
from tests.packets import OPENING, looping_directory
from tests.support import connect, need, socket_name

CAPPED = ["prlimit", "--data=1500000000", "--cpu=60"]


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
        daemon.wait_for_log("the limit of 8 clients is reached")

        def send(client):
            client.sendall(GOOD)
            client.shutdown(socket.SHUT_WR)

        for client in clients:
            threading.Thread(target=send, args=(client,)).start()
        daemon.wait_for_log("and 20 inferences", 100)
    assert daemon.stop() == 0
    assert len(good_streams("c")) == 100
