"""Annotating programs against a real server."""

import asyncio
import json
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import gatord_py
from gatord_py import limits
from gatord_py.server import Peer, Server
from gatord_py.server.annotations import gatherer
from gatord_py.sources.host.perf import perf_problem
from tests.annotations.support import MS, build_program, message, opening, rows, span
from tests.capture.recording import delete_raw
from tests.support import cli, report, socket_name


@pytest.fixture(scope="module")
def marking(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("marking") / "marking")


def test_run_reports_a_program_that_has_annotations_and_no_arm_nn(network, marking):
    if problem := perf_problem():
        pytest.skip(problem)
    result = cli("run", "-o", "c", "--cpu", "--isolate", "--repeat", 2, "--", marking, 20, 10, prefix=network.prefix)
    assert "resize" in result.stdout and "shrink_picture" in result.stdout and "Nobody" not in result.stderr
    found = report("c")
    [resize], [first, second, *_] = found["spans"], found["threads"]
    assert (resize["name"], resize["count"], resize["threads"]) == ("resize", 40, ["resizer"])
    assert resize["min_ns"] >= 10 * MS and found["markers"] == [{"name": "ready", "count": 2}]
    for thread in (first, second):
        assert (thread["name"], thread["functions"][0]["name"]) == ("resizer", "shrink_picture")
        assert 190 * MS < thread["cpu_ns"] < 260 * MS and thread["thread"] != thread["pid"]

    cli("export", "c", "--to", "folded", "-o", "c.folded")
    stacks = [line.rpartition(" ") for line in Path("c.folded").read_text().splitlines()]
    assert sum(int(n) for stack, _, n in stacks if stack.startswith("resizer (thread)") and "shrink" in stack) > 250
    cli("export", "c", "--to", "chrome", "-o", "c.json")
    events = json.loads(Path("c.json").read_text())["traceEvents"]
    names = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    assert {names[each["tid"]] for each in events if each["name"] == "resize"} == {"resizer"}
    assert {names[each["tid"]] for each in events if each["name"] == "shrink_picture"} == {"resizer: functions"}
    delete_raw("c")
    assert report("c")["spans"] == found["spans"]


def test_only_a_server_on_arm_nn_s_own_socket_takes_them(network, serve, marking):
    serve("--socket", socket_name(), prefix=network.prefix)
    assert network.run(marking, 1, 1) == "not connected\n"
    daemon = serve("-o", "c", prefix=network.prefix)
    assert network.run(marking, 3, 1) == ""
    daemon.wait_for_log("client 1 left")
    assert daemon.stop() == 0 and "resize" in daemon.out
    assert [(each["name"], each["count"]) for each in report("c")["spans"]] == [("resize", 3)]


def test_another_server_that_has_them_does_not_stop_ours(network, chain_app):
    script = (
        "import socket,sys; s=socket.socket(1); s.bind('\\0streamline-annotate-parent'); print(flush=True); input()"
    )
    with network.start(sys.executable, "-c", script, stdin=-1) as other:
        other.stdout.readline()
        result = cli("run", "-o", "c", "--", chain_app, "runs=3", prefix=network.prefix)
        other.communicate("\n")
    assert "annotations are not recorded" in result.stderr and report("c")["networks"][0]["inferences"]["count"] == 3


def test_compare_exec_judges_a_program_by_its_spans(network, marking):
    sides = f"{marking} 5 1", f"{marking} 5 30"
    result = cli("compare", "--exec", *sides, "--repeat", 3, status=1, prefix=network.prefix)
    assert "Slower: the median of the span resize" in result.stdout


def connected(server, pid=40):
    ours, theirs = socket.socketpair()
    server.annotations.adopt(theirs, Peer("somewhere"), pid)
    ours.settimeout(30)
    return ours


async def test_a_process_is_one_stream_until_its_last_connection_closes_and_its_images_are_not_kept():
    async with Server(listeners=[], output="c") as server:
        with connected(server):
            for thread in (41, 42):
                with connected(server) as own:
                    own.sendall(opening(thread) + message(5, 1, b"photo\0", b"secret" * 500_000) + span("a", 5, thread))
                await server.settle()
            with connected(server, 50) as other:
                other.sendall(b"GET / HTTP/1.1\r\n\r\n")
                assert other.recv(1) == b""
            assert not any(stream.closed for stream in server.model.streams)
        await server.settle()
        assert [stream.closed for stream in server.model.streams] == [True]
    [stream] = gatord_py.open("c").streams
    assert (rows(stream), stream.annotations.images) == ([("a", 5, 41, 41), ("a", 5, 42, 42)], 2)
    assert b"secret" not in Path("c/stream-0001.bin").read_bytes()


async def test_threads_that_have_ended_make_room_and_one_too_many_is_closed_on(monkeypatch):
    monkeypatch.setattr(limits, "ANNOTATING_THREADS", 3)
    async with Server(listeners=[]) as server:
        with connected(server):
            for thread in range(50):
                with connected(server) as own:
                    own.sendall(opening(thread) + span("task", 5, 1))
            with connected(server), connected(server), connected(server) as refused:
                assert refused.recv(1) == b""
    [stream] = server.model.streams
    assert len(stream.spans.table) == 50 and stream.annotations.cut_short == "more than 3 threads annotated at once"


async def test_reading_goes_on_while_the_loop_stands_still_and_what_is_dropped_is_counted(monkeypatch):
    monkeypatch.setattr(gatherer, "MOST_UNDECODED_BYTES", 1 << 20)
    burst = b"".join(span("x" * 200, 1000 + 10 * each, 3) for each in range(1000))
    async with Server(listeners=[]) as server:
        with connected(server) as own:
            own.sendall(opening() + burst * 30)  # many times what a socket holds, and the loop cannot run meanwhile
        await server.settle()
    [stream] = server.model.streams
    kept, dropped = stream.spans.table, stream.annotations.dropped
    assert dropped > 30_000 and 0 <= 60_000 - dropped - 2 * len(kept) <= 4 and set(kept["duration"]) == {3}


async def test_a_server_that_is_cancelled_keeps_what_it_had_read():
    async def serving():
        async with Server(listeners=[], output="c") as server:
            own = stack.enter_context(connected(server))
            own.sendall(opening() + span("a", 5, 7))
            asyncio.current_task().cancel()
            await asyncio.sleep(60)

    with ExitStack() as stack:
        await asyncio.wait([asyncio.create_task(serving())])
    assert rows(gatord_py.open("c").streams[0]) == [("a", 5, 7, 41)]
