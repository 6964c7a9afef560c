"""Whatever happens around it, the server keeps serving, stops when told to, and harms no client."""

import asyncio
import os
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from gatord_py import Server, limits
from gatord_py.capture.writing.stream_file import StreamFile
from gatord_py.errors import UsageError
from gatord_py.server.client import Client
from gatord_py.server.states import State
from tests import synthetic
from tests.good_stream import GOOD, good_streams
from tests.packets import ACK, NPU, is_drained, receive
from tests.support import GATORD, cli, connect, eventually, play, socket_name

# To the server, a stream that gives this process's own pid is Arm NN itself.
AS_ARM_NN = synthetic.metadata(os.getpid())


def is_listening(name):
    try:
        connect(name).close()
    except ConnectionRefusedError:
        return False
    return True


def server_threads():
    return [each.name for each in threading.enumerate() if each.name.startswith("gatord-")]


async def test_clients_pass_through_every_state_and_all_reach_the_end(monkeypatch):
    lives, handle = {}, Client.handle

    def noting(client, event):
        life = lives.setdefault(client, [client.state])
        handle(client, event)
        life += [client.state] if client.state is not life[-1] else []

    monkeypatch.setattr(Client, "handle", noting)
    with ExitStack() as sockets:
        async with Server(socket=(name := socket_name())) as server:
            await asyncio.to_thread(play, name, GOOD)
            _silent, running = (sockets.enter_context(connect(name)) for _ in range(2))
            running.sendall(synthetic.metadata())
            await server.wait_for(lambda model: [bool(each.metadata) for each in model.streams].count(True) == 2)
            await server.wait_for(lambda model: model.streams[0].closed)
    assert sorted(" ".join(state.name for state in life) for life in lives.values()) == [
        "OPENING OPENING_LATE RELEASED CLOSED",
        "OPENING STREAMING CLOSED",
        "OPENING STREAMING SWITCHED_OFF RELEASED CLOSED",
    ]
    assert {state for life in lives.values() for state in life} == set(State)


@pytest.mark.parametrize("options", [["--echo"], ["--log-format", "json"]], ids=["output", "log"])
def test_a_pipe_that_nobody_reads_stops_neither_the_serving_nor_the_exit(options):
    name, pipe = socket_name(), subprocess.PIPE
    command = [GATORD, "serve", "--socket", name, "-o", "c", *options]
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, pipesize=4096) as daemon:
        try:
            eventually(lambda: is_listening(name), 60)
            for _ in range(5):
                play(name, GOOD)
            cli("health", "--socket", name, "--timeout", "60s")
            daemon.terminate()
            assert daemon.wait(60) == 0
        finally:
            daemon.kill()
    assert len(good_streams("c")) == 5


async def test_health_needs_an_answer_from_the_loop():
    async with Server(socket=(name := socket_name())):
        assert "timed out" in cli("health", "--socket", name, "--timeout", "0.3s", status=1).stderr  # blocks the loop
        await asyncio.to_thread(cli, "health", "--socket", name, "--timeout", "60s")


@contextmanager
def no_new_threads():
    def refuse(_):
        raise RuntimeError("can't start new thread")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        yield


async def test_a_client_waits_until_there_is_a_thread_to_read_it(caplog):
    async with Server(socket=(name := socket_name())) as server:
        with no_new_threads(), connect(name) as client:
            client.sendall(NPU[:50_000])
            eventually(lambda: "can't start new thread" in caplog.text)
        await server.settle()
        assert server.model.streams[0].bytes == len(NPU[:50_000])


async def test_with_no_thread_to_the_end_the_server_still_stops_and_keeps_the_bytes():
    with ExitStack() as stack:
        async with Server(socket=(name := socket_name()), output="c"):
            stack.enter_context(no_new_threads())
            stack.enter_context(connect(name)).sendall(synthetic.metadata())
    assert Path("c/stream-0001.bin").read_bytes() == synthetic.metadata()


async def test_the_accepting_thread_outlives_an_exception_and_so_does_the_client(caplog):
    answers = [True]

    def admit(_):
        if not caplog.text:
            raise MemoryError("mine")
        return answers.pop()

    async with Server(socket=(name := socket_name()), admit=admit) as server:
        with connect(name) as unlucky:
            eventually(lambda: "the accepting thread failed" in caplog.text)
            assert is_drained(unlucky)
        await asyncio.to_thread(play, name, NPU)
        assert server.model.inference_count == 20


async def test_the_recording_thread_outlives_an_exception_and_the_capture_says_it_is_short(monkeypatch, caplog):
    async with Server(socket=(name := socket_name()), output="c") as server:
        with monkeypatch.context() as patch:
            patch.setattr(StreamFile, "write", lambda *_: 1 // 0)
            await asyncio.to_thread(play, name, NPU)
        await asyncio.to_thread(play, name, GOOD)
    assert "the recording thread failed" in caplog.text and "ZeroDivisionError" in server.capture.failure
    assert [stream.inference_count for stream in server.model.streams] == [20, 20]
    assert len(good_streams("c")) == 1


async def test_cancelling_the_exit_leaves_no_task_or_thread_and_keeps_client_and_capture():
    tasks, threads = asyncio.all_tasks(), server_threads()
    server = await Server(socket=(name := socket_name()), output="c").__aenter__()
    with connect(name) as client:
        client.sendall(AS_ARM_NN)
        await server.wait_for(lambda model: model.streams)
        leaving = asyncio.create_task(server.__aexit__(None, None, None))
        await asyncio.sleep(0)
        leaving.cancel()
        with pytest.raises(asyncio.CancelledError):
            await leaving
        assert asyncio.all_tasks() == tasks and server.model.streams[0].closed
        assert not is_listening(name) and is_drained(client)
    assert server.holder.wait_for_clients(60)
    assert set(server_threads()) <= set(threads)
    assert Path("c/stream-0001.bin").read_bytes() == AS_ARM_NN


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
async def test_a_forked_child_does_not_keep_the_socket_bound():
    parents_end, childs_end = socket.socketpair()
    with parents_end, childs_end:
        async with Server(socket=(name := socket_name())):
            if (child := os.fork()) == 0:
                childs_end.send(b"!")
                childs_end.recv(1)
                os._exit(0)
            parents_end.recv(1)
        try:
            async with Server(socket=name):
                assert await asyncio.to_thread(play, name, synthetic.metadata()) == ACK
        finally:
            parents_end.send(b"!")
            os.waitpid(child, 0)


async def test_entering_a_server_again_is_refused_in_words():
    async with Server(socket=(name := socket_name())) as server:
        with pytest.raises(UsageError, match="only once"):
            await server.__aenter__()
        assert await asyncio.to_thread(play, name, synthetic.metadata()) == ACK
    with pytest.raises(UsageError, match="only once"):
        await server.__aenter__()


def test_a_killed_server_leaves_arm_nn_open_even_in_the_queue_and_frees_its_address(serve):
    daemon = serve("--socket", name := socket_name())
    with ExitStack() as stack:

        def client(metadata):
            made = stack.enter_context(connect(name))
            made.sendall(metadata)
            return made

        served, other_served = client(AS_ARM_NN), client(synthetic.metadata(software="Simulator"))
        daemon.wait_for_log(" connected: ", 2)
        play(name, synthetic.metadata())  # once this is answered, the loop has dealt with those two
        daemon.process.send_signal(signal.SIGSTOP)
        os.waitpid(daemon.process.pid, os.WUNTRACED)
        queued, other_queued = client(AS_ARM_NN), client(synthetic.metadata(software="Simulator"))
        daemon.stop(signal.SIGKILL)
        assert is_drained(served) and is_drained(queued)
        # Other clients are closed on, so that they can connect to the next server.
        assert receive(other_served, 100) == ACK and receive(other_queued, 100) == b""
        assert not is_listening(name)


async def test_a_client_for_which_there_was_no_room_survives_the_stop(monkeypatch):
    monkeypatch.setattr(limits, "CONNECTIONS", 1)
    with ExitStack() as stack:
        async with Server(socket=(name := socket_name())):
            clients = [stack.enter_context(connect(name)) for _ in range(3)]
            for client in clients:
                client.sendall(AS_ARM_NN)
        assert all(map(is_drained, clients))
