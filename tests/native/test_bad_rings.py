"""Each side treats what the other writes in a ring as input."""

import fcntl
import mmap
import os
import random
import socket
import struct
import subprocess
from contextlib import contextmanager

import pytest

from gatord_py.address import UnixAddress
from gatord_py.launch.isolate import private_namespace
from gatord_py.server import Server
from gatord_py.server.intake.listeners import Listener
from tests.launch.support import preloaded
from tests.support import connect, recorded, socket_name

# From native/ring.h.
BLOCK, LANES_AT = 1 << 18, 4096
BLOCKS_AT, BLOCK_TABLE = LANES_AT + 64 * BLOCK, 16 + 64 * 16
SIZE = BLOCKS_AT + 4 * BLOCK
STREAM = recorded("kws-23.08")


@contextmanager
def handed_over(name, size=SIZE, seals=fcntl.F_SEAL_SHRINK, descriptors=lambda memory, bell: [memory, bell]):
    """A client's mapping, and a function that rings its doorbell."""
    memory = os.memfd_create("ring", os.MFD_ALLOW_SEALING)
    os.ftruncate(memory, size)
    fcntl.fcntl(memory, fcntl.F_ADD_SEALS, seals)
    fcntl.flock(memory, fcntl.LOCK_EX)
    bell, button = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    with bell, button, mmap.mmap(memory, size) as mapping:
        with connect(name) as connection:
            socket.send_fds(connection, [b"\0"], descriptors(memory, bell.fileno()))
        os.close(memory)
        yield mapping, lambda: button.send(b"!", socket.MSG_DONTWAIT)


def write_stream(mapping, data):
    """Into the blocks in reverse order."""
    struct.pack_into("<4H", mapping, BLOCK_TABLE, 3, 2, 1, 0)
    for number, at in enumerate(range(0, len(data), BLOCK)):
        mapping.seek(BLOCKS_AT + (3 - number) * BLOCK)
        mapping.write(data[at : at + BLOCK])
    struct.pack_into("<I", mapping, 0, len(data))


@pytest.fixture
async def server():
    rings = Listener.bind(UnixAddress(socket_name()))
    listener = Listener.bind(UnixAddress(socket_name()))
    listener.rings = rings
    async with Server(listeners=[listener], host=False) as running:
        running.rings = rings.address.name
        yield running


async def assert_still_serves(server):
    await server.settle()
    with handed_over(server.rings) as (mapping, _):
        write_stream(mapping, STREAM)
    await server.settle()
    stream = server.model.streams[-1]
    assert (stream.bytes, stream.error) == (len(STREAM), None) and stream.inference_count
    assert not server.connections


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ({"seals": 0}, "not sealed"),
        ({"size": 4096}, "not the size of a ring"),
        ({"size": BLOCKS_AT + 3 * BLOCK}, "not the size of a ring"),
        ({"descriptors": lambda memory, _: [memory]}, "did not send"),
        ({"descriptors": lambda _, bell: [bell, bell]}, "Invalid argument"),
        ({"descriptors": lambda memory, _: [memory, memory]}, "not a socket"),
    ],
)
async def test_a_bad_hand_over_is_refused_with_its_cause(server, caplog, fault, complaint):
    descriptors = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    with handed_over(server.rings, **fault):
        await server.settle()
    assert complaint in caplog.text and not server.model.streams
    assert len(os.listdir("/proc/self/fd")) == descriptors  # noqa: PTH208
    await assert_still_serves(server)


async def test_a_ring_that_claims_too_much_keeps_what_came_before(server, caplog):
    with handed_over(server.rings) as (mapping, ring_doorbell):
        write_stream(mapping, STREAM)
        await server.wait_for(lambda model: model.streams and model.streams[0].bytes == len(STREAM))
        struct.pack_into("<I", mapping, 0, 1 << 31)
        ring_doorbell()
        await server.wait_for(lambda model: model.streams[0].closed)
    assert "more than fit" in caplog.text and server.model.inference_count


@pytest.mark.parametrize("seed", range(5))
async def test_noise_in_the_header_and_holes_in_the_memory(server, caplog, seed):
    noise = random.Random(seed)
    with handed_over(server.rings) as (mapping, _):
        write_stream(mapping, STREAM)
        mapping[4:LANES_AT] = noise.randbytes(LANES_AT - 4)
        mapping.madvise(mmap.MADV_REMOVE, BLOCKS_AT + noise.randrange(4) * BLOCK, BLOCK)
    await assert_still_serves(server)
    assert "bug" not in caplog.text and "failed" not in caplog.text


async def test_a_client_that_never_hands_over_does_not_hold_up_the_stop():
    with Listener.bind(UnixAddress(socket_name())) as listener:
        listener.rings = Listener.bind(UnixAddress(socket_name()))
        with connect(listener.rings.address.name):
            async with Server(listeners=[listener], host=False) as server:
                await server.settle()
    assert not server.model.streams


def test_nothing_that_a_server_writes_changes_the_program(habits):
    noise = random.Random(1)
    with private_namespace() as namespace, namespace.listener as listener:
        command = [*namespace.prefix, habits, "obey", "20"]
        environment = preloaded() | {"GATORD_PY_PRELOAD_RING_MB": "1"}
        with subprocess.Popen(command, env=environment, stdin=-1, stdout=-1, text=True) as app:
            listener.rings.socket.settimeout(60)
            with listener.rings.socket.accept()[0] as connection:
                memory, bell = socket.recv_fds(connection, 1, 2)[1]
            with pytest.raises(PermissionError):
                os.ftruncate(memory, 0)
            for _ in range(200):
                print(5, file=app.stdin, flush=True)
                written, commands_read = struct.unpack("<2I", os.pread(memory, 8, 0))
                header = bytearray(noise.randbytes(LANES_AT + 1000))
                # Positions that are nearly right reach further into the library than wild ones.
                near = (written - noise.randrange(-99, 9999), commands_read + noise.randrange(600))
                struct.pack_into("<2I", header, 8, *(position % (1 << 32) for position in near))
                for at in range(BLOCK_TABLE + 2048, BLOCK_TABLE + 2048 + 512, 8):
                    struct.pack_into(
                        "<2I", header, at, noise.choice((3, 4, 6, 6, 7)) << 16, noise.choice((0, 0, 8, 704))
                    )
                os.pwrite(memory, header, 0)
                assert app.stdout.readline().startswith("longest")
            assert (app.communicate(timeout=60)[0], app.returncode) == ("ended obey\n", 0)
        os.close(memory)
        os.close(bell)
