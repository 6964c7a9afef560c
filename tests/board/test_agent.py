"""The agent by itself, on this machine."""

import asyncio
import fcntl
import os
import random
import signal
import socket
import struct
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatord_py.address import UnixAddress
from gatord_py.errors import ProtocolError
from gatord_py.launch.board import agent as agent_module
from gatord_py.launch.board.agent import Agent
from gatord_py.launch.board.clients import BoardListener
from gatord_py.launch.board.link import Link, LinkLostError
from gatord_py.launch.board.processes import Output, Process, execute
from gatord_py.launch.targets.target import Command
from gatord_py.native import agent_path
from gatord_py.server.intake import ring
from gatord_py.wire.agent_frames import ANY_ENDING, GREETING, FrameReader, Kind, Manner, build_frame
from tests import synthetic
from tests.support import connect, eventually, socket_name


@asynccontextmanager
async def started(**options):
    link = Link([str(agent_path())])
    link.read_through(GREETING)
    async with Agent("here", link, **options) as agent:
        yield agent


async def listening(agent, manner):
    name, clients = socket_name(), asyncio.Queue()
    await BoardListener(agent, manner, clients.put_nowait).listen(UnixAddress(name).sockaddr)
    return name, clients


async def all_of(client):
    near_end, ours = socket.socketpair()
    await client.join(near_end)
    with ours:
        return await asyncio.to_thread(lambda: b"".join(iter(lambda: ours.recv(1 << 20), b"")))


def megabytes(agent):
    return int(Path(f"/proc/{agent.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


@given(
    st.lists(st.tuples(st.sampled_from(Kind), st.integers(0, 2**32 - 1), st.binary(max_size=40))), st.integers(1, 50)
)
def test_frames_are_the_same_however_they_are_cut(frames, size):
    data, reader = b"".join(build_frame(*each) for each in frames), FrameReader()
    assert [each for at in range(0, len(data), size) for each in reader.feed(data[at : at + size])] == frames


def test_text_in_place_of_a_frame_is_refused():
    with pytest.raises(ProtocolError, match="Segmentation"):
        list(FrameReader().feed(b"Segmentation fault\n"))


async def test_plain_bytes_go_both_ways():
    async with started() as agent:
        name, clients = await listening(agent, Manner.BYTES)
        near_end, ours = socket.socketpair()
        with connect(name) as theirs, ours:
            client = await clients.get()
            await client.join(near_end)
            ours.sendall(b"down")
            theirs.sendall(b"up")
            assert [await asyncio.to_thread(each.recv, 9) for each in (theirs, ours)] == [b"down", b"up"]
            assert client.pid == os.getpid()
        await client.ended.wait()


@pytest.mark.parametrize("manner", [Manner.PACKETS, Manner.BYTES])
async def test_with_a_stalled_link_the_queue_is_bounded_the_client_never_waits_and_drops_are_counted(manner):
    opening, *packets = synthetic.split(synthetic.run_of(["a"] * 10, [[1] * 10] * 400))
    data = opening + b"".join(packets) * (70_000_000 // sum(map(len, packets)))
    async with started() as agent:
        name, clients = await listening(agent, manner)
        with connect(name) as theirs:
            theirs.sendall(data)  # the loop stands still meanwhile
        assert 30 < megabytes(agent) < 45
        client = await clients.get()
        arrived = await all_of(client)
        await agent.ping()
        assert megabytes(agent) < 6
    assert len(arrived) > 32_000_000 and 0 < client.dropped_there == len(data) - len(arrived)
    assert data.startswith(arrived) and (manner is Manner.BYTES or synthetic.split(arrived)[-1] in packets)


async def test_files_are_read_by_pattern():
    for name in ("a1/x", "a2/x", "a2/y", "b/x", "a*/x"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(name * 3000)
    async with started() as agent:
        files = await agent.read([f"{Path.cwd()}/a{ANY_ENDING}/x", "a*/x", "missing", "b"])
    names = {f"{Path.cwd()}/{name}": name for name in ("a1/x", "a2/x", "a*/x")} | {"a*/x": "a*/x"}
    assert files == {path: name.encode() * 3000 for path, name in names.items()}


async def test_a_command_starts_clean_on_its_cores_and_its_cost_is_told():
    script = "grep -E 'SigIgn|SigBlk|Cpus_allowed_list' /proc/$$/status; ls /proc/self/fd; "
    script += "head -c 30000000 /dev/zero | sort >/dev/null"
    output, core = bytearray(), max(os.sched_getaffinity(0))
    async with started() as agent:
        process = await execute(agent, "/bin/sh", Command(["sh", "-c", script], cores=[core]), 60, output.extend)
    blocked, ignored, *rest = output.decode().split()[1:6:2]
    assert (int(ignored, 16), rest) == (0, [str(core)]) and not int(blocked, 16) & 1 << signal.SIGTERM - 1
    assert output.decode().split()[6:] == ["0", "1", "2", "3"]
    assert (
        process.account.peak_kilobytes > 29_000
        and 0 < process.account.cpu_us * 1000 < 1.1 * process.account.duration_ns
    )


async def test_each_end_gives_up_on_a_silent_link(monkeypatch):
    async with started(patience_seconds=1) as agent:
        process = Process(agent)
        Output(agent, process.output_number, print)
        await process.start("/bin/sleep", Command(["sleep", "1000"]))
        eventually(lambda: not Path(f"/proc/{process.pid}").exists())  # and the loop sends nothing meanwhile
        await agent.lost.wait()
    monkeypatch.setattr(agent_module, "_PING_SECONDS", 0.1)
    async with started(patience_seconds=1) as agent:
        os.kill(agent.pid, signal.SIGSTOP)
        with pytest.raises(LinkLostError, match="nothing came for 1 s"):
            await agent.ping()


async def test_whatever_a_ring_holds_the_agent_goes_on():
    chance = random.Random(1)
    async with started() as agent:
        name, clients = await listening(agent, Manner.RINGS)
        for number in range(60):
            memory = os.memfd_create("ring", os.MFD_ALLOW_SEALING)
            os.ftruncate(memory, chance.choice([ring.BLOCKS_AT + 4 * ring.BLOCK_BYTES] * 4 + [0, ring.BLOCKS_AT + 5]))
            header = [chance.choice([0, 0, 1, 3, 70_000, chance.getrandbits(32)]) for _ in range(1024)]
            os.pwrite(memory, struct.pack("<1024I", *header), 0)
            fcntl.fcntl(memory, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK if number % 9 else 0)
            with connect(name) as theirs, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as doorbell:
                socket.send_fds(theirs, [b"!"], [memory, doorbell.fileno(), memory][: chance.choice([2, 2, 2, 1, 3])])
            os.close(memory)
            await asyncio.wait_for((await clients.get()).ended.wait(), 20)
        await agent.ping()
        assert len(list(Path(f"/proc/{agent.pid}/fd").iterdir())) == 5
