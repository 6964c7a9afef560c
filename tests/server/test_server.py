"""The embedded server."""

import asyncio
import os
import socket
import struct
import sys
import threading
from pathlib import Path

import pytest

import gatord_py
from gatord_py import Server, limits, wire
from gatord_py.capture.writing.stream_file import StreamFile
from gatord_py.errors import ListenError, WaitTimeoutError
from gatord_py.server import Connected, Disconnected, Received, session
from gatord_py.server.intake import backlog, recorder
from gatord_py.server.unprotected import yielding
from tests import synthetic
from tests.packets import ACK, DISABLE, ENABLE, LIST, NPU, OPENING, selection
from tests.support import connect, eventually, opened, play, recorded, socket_name


async def answers(data, **options):
    async with Server(socket=(name := socket_name()), **options):
        return await asyncio.to_thread(play, name, data)


@pytest.mark.parametrize(
    ("options", "sent"),
    [
        ({"counters": "all"}, ACK + selection(10000, *range(11))),
        ({"timeline": True, "counters": ["none"]}, ACK + ENABLE),
        (
            {"timeline": False, "counters": ["core *", "4"], "period": "2.5ms"},
            ACK + DISABLE + selection(2500, 4, 7, 8, 9, 10),
        ),
        ({"counters": ["ArmNN_DemoNpu_npu0_npu_pmu_Core_busy", "SRAM used"]}, ACK + selection(10000, 6, 7, 8, 9, 10)),
    ],
)
async def test_what_a_client_is_sent(options, sent):
    assert await answers(OPENING, **options) == sent


async def test_the_timeline_switch_is_in_the_same_write_as_the_acknowledgement():
    async with Server(socket=(name := socket_name()), timeline=True):
        with connect(name) as client:
            client.sendall(synthetic.metadata(order=">"))
            # The loop is blocked here, and the answer comes all the same.
            assert client.recv(100) == synthetic.packet(0, 1, order=">") + synthetic.packet(0, 6, order=">")


async def test_a_counter_set_s_limit_is_kept(caplog):
    counters = tuple(wire.CounterRecord(2 * n, 2 * n + 1, f"c{n}", counter_set=1) for n in range(3))
    directory = wire.CounterDirectory((), (wire.CounterSet(1, "pmu", 2),), (wire.Category("x", counters),))
    assert await answers(synthetic.metadata() + directory.build(), counters="all") == ACK + selection(10000, 0, 1, 2, 3)
    assert "left out: c2" in caplog.text


@pytest.mark.parametrize(("timeline", "switch"), [(None, ENABLE), (True, ENABLE), (False, DISABLE)])
async def test_an_old_client_is_activated_unless_that_is_forbidden(timeline, switch):
    assert await answers(synthetic.split(recorded("old-20.05"))[0], timeline=timeline) == ACK + switch


async def test_live_and_offline_agree_and_the_capture_has_the_exact_bytes():
    names = ["kws-23.08", "late-20.08", "old-20.02", "threads-23.08"]
    async with Server(socket="a.sock", tcp=0, output="my café/") as server:
        await asyncio.gather(*(asyncio.to_thread(play, "a.sock", recorded(name)) for name in names))
        assert server.addresses[1].host == "127.0.0.1"
    assert not Path("a.sock").exists()
    assert sorted(path.read_bytes() for path in Path("my café").glob("*.bin")) == sorted(map(recorded, names))
    live = {
        stream.pid: [each.executions["duration"].tolist() for each in stream.networks]
        for stream in server.model.streams
    }
    for capture in (gatord_py.open("my café/"), opened(*map(recorded, names))):
        assert live == {
            stream.pid: [each.executions["duration"].tolist() for each in stream.networks] for stream in capture.streams
        }


async def test_handlers_conditions_and_commands():
    seen = []

    async def note(_, event):
        seen.append(type(event))

    async with Server(socket=(name := socket_name()), counters=["none"]) as server:
        for kind in (Connected, wire.StreamMetadata, wire.CounterDirectory, Disconnected):
            server.on(kind, note)
        with connect(name) as client:
            client.sendall(OPENING)
            await server.wait_for(lambda model: model.streams and model.streams[0].counters.directory)
            (connection,) = server.connections
            await connection.activate_timeline()
            await connection.request_directory()
            await connection.select_counters(["Inferences run"], "20ms")
            await connection.select_job_counters(9, [1])
            await connection.deactivate_timeline()
            job = synthetic.packet(0, 5, struct.pack("<QH", 9, 1))
            assert client.recv(1000) == ACK + ENABLE + LIST + selection(20000, 4) + job + DISABLE
            with pytest.raises(WaitTimeoutError, match=r"pid 21790, open.* 0 inferences, 11 counters"):
                await server.wait_for(lambda model: model.inference_count, timeout=0.05)
    assert seen == [Connected, wire.StreamMetadata, wire.CounterDirectory, Disconnected]


async def test_a_failing_or_hanging_handler_hurts_nobody(caplog):
    release = asyncio.Event()

    async def fail(*_):
        raise ValueError("mine")

    async def hang(*_):
        await release.wait()

    async with Server(socket=(name := socket_name())) as server:
        server.on(wire.TimelineMessages, fail)
        server.on(wire.StreamMetadata, hang)
        for _ in range(2):
            await asyncio.to_thread(play, name, NPU)
        assert server.model.inference_count == 40
        release.set()
    assert caplog.text.count("ValueError: mine") == 1


async def test_reading_goes_on_while_a_handler_blocks_the_loop():
    data, sent, sent_while_blocked = synthetic.run_of(["a"] * 10, [[1] * 10] * 2000), threading.Event(), []

    async def block(*_):
        sent_while_blocked.append(sent.wait(20))

    def send():
        with connect(name) as client:
            client.sendall(data)  # far more than a socket holds
            sent.set()

    async with Server(socket=(name := socket_name())) as server:
        server.on(Connected, block)
        await asyncio.to_thread(send)
        await server.wait_for(lambda model: model.inference_count == 2000)
    assert sent_while_blocked == [True]


async def test_a_backlog_waits_on_disk_while_the_loop_is_blocked(monkeypatch):
    data, read_back = synthetic.run_of(["a"] * 30, [[1] * 30] * 4000), []  # 32 MB: twice what memory may hold
    read, loop_thread = StreamFile.read, threading.current_thread()

    def read_off_the_loop(file, at, size):
        assert threading.current_thread() is not loop_thread
        read_back.append(size)
        return read(file, at, size)

    monkeypatch.setattr(StreamFile, "read", read_off_the_loop)
    async with Server(socket=(name := socket_name()), output="c") as server:
        with connect(name) as client:
            client.sendall(data)  # on the loop's own thread, so nothing is decoded meanwhile
        await server.settle()
    assert sum(read_back) > len(data) - (20 << 20)
    assert (server.model.inference_count, server.model.streams[0].loss.detected) == (4000, False)


async def test_with_no_capture_a_full_backlog_makes_reading_wait_and_loses_nothing():
    data = synthetic.run_of(["a"] * 30, [[1] * 30] * 4000)
    async with Server(socket=(name := socket_name())) as server:
        sender = threading.Thread(target=play, args=(name, data))
        sender.start()
        eventually(lambda: server.traffic.stalls)  # this blocks the loop
        assert sender.is_alive()
        await server.wait_for(lambda model: model.streams and model.streams[0].closed, timeout=60)
    sender.join()
    assert (server.model.inference_count, server.model.streams[0].loss.detected) == (4000, False)


@pytest.mark.parametrize("crowded_bytes", [0, 1 << 30], ids=["on disk", "in memory"])
async def test_a_client_that_is_slow_to_decode_gets_smaller_batches_and_loses_nothing(monkeypatch, crowded_bytes):
    monkeypatch.setattr(session, "_TURN_SECONDS", -1)  # every batch is too slow
    monkeypatch.setattr(backlog, "_CROWDED_BYTES", crowded_bytes)
    data, batches = synthetic.run_of(["a"] * 30, [[1] * 30] * 400), []  # 3.2 MB

    async def note(_, received):
        batches.append(received.data)

    async with Server(socket=(name := socket_name()), output="c") as server:
        server.on(Received, note)
        await asyncio.to_thread(play, name, data)
    assert b"".join(batches) == data and max(map(len, batches[6:])) <= 4096
    assert (server.model.inference_count, server.model.streams[0].loss.detected) == (400, False)


@pytest.mark.parametrize(("pid", "yields"), [(os.getpid(), True), (1, False)], ids=["Arm NN itself", "a replay"])
async def test_the_core_is_yielded_only_for_arm_nn_without_the_library(monkeypatch, pid, yields):
    calls, metadata, rest = [], synthetic.metadata(pid), b"".join(synthetic.split(recorded("kws-23.08"))[1:])
    monkeypatch.setattr(yielding, "_yield_core", lambda: calls.append(None))
    monkeypatch.setattr(recorder, "_SHORT_WRITE_BYTES", 1000)
    async with Server(socket=(name := socket_name()), output="c") as server:
        with connect(name) as client:
            client.sendall(metadata)
            await server.wait_for(lambda model: model.streams, timeout=60)
            client.sendall(rest)
        await server.settle()
    assert bool(calls) is yields and sys.getprofile() is None
    assert Path("c/stream-0001.bin").read_bytes() == metadata + rest and server.model.inference_count == 20


async def test_a_live_client_is_switched_off_before_it_is_closed_on(caplog):
    caplog.set_level("INFO", "gatord_py")
    async with Server(socket=(name := socket_name()), counters=["none"]) as server:
        client = connect(name)
        client.sendall(NPU)
        await server.wait_for(lambda model: model.inference_count == 20)
    with client:
        assert b"".join(iter(lambda: client.recv(100), b"")) == ACK + DISABLE + selection(0)
    assert "client 1 is still running, but is no longer profiled" in caplog.text


async def test_a_client_that_will_not_go_quiet_is_never_closed_on():
    errors, sent, stop = [], [], threading.Event()

    def chatter():
        with connect(name) as client:
            try:
                client.sendall(OPENING)
                while not stop.wait(0.002):
                    client.sendall(synthetic.packet(3, 0, bytes(8 + 6 * 500)))
                    sent.append(6 * 500)
            except OSError as error:
                errors.append(error)

    async with Server(socket=(name := socket_name())) as server:
        (thread := threading.Thread(target=chatter, daemon=True)).start()
        await server.wait_for(lambda model: model.streams)
    # More than a socket holds, so somebody must still be reading.
    enough = sum(sent) + 4 * int(Path("/proc/sys/net/core/wmem_default").read_text())
    try:
        eventually(lambda: errors or sum(sent) > enough, 60)
    finally:
        stop.set()
    thread.join()
    assert errors == []


async def test_a_stale_socket_file_is_replaced_and_a_live_one_or_another_file_never():
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind("s")
    async with Server(socket="s"):
        with pytest.raises(ListenError, match="taken by pid"):
            await Server(socket="s").__aenter__()
        assert await asyncio.to_thread(play, "s", synthetic.metadata()) == ACK
    Path("s").write_text("mine")
    with pytest.raises(ListenError, match="not a socket"):
        await Server(socket="s").__aenter__()
    assert Path("s").read_text() == "mine"


async def test_a_silent_client_is_dropped_after_the_handshake_time(monkeypatch, caplog):
    monkeypatch.setattr(limits, "HANDSHAKE_SECONDS", 0.2)
    async with Server(socket=(name := socket_name())) as server:
        with connect(name) as client:
            assert await asyncio.to_thread(client.recv, 1) == b""
    assert "no stream metadata within" in caplog.text
    assert server.model.streams == []


async def test_an_unsupported_client_is_named_and_still_recorded(caplog):
    data = synthetic.metadata(software="Armnn 19.11") + bytes(3_000_000)
    await answers(data, output="c")
    assert "'Armnn 19.11'" in caplog.text
    assert Path("c/stream-0001.bin").read_bytes() == data
