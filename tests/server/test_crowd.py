"""Many clients that are all ahead of the decoder."""

import asyncio
from pathlib import Path

import gatord_py
from gatord_py.capture.writing import store
from gatord_py.server import Received, Server
from gatord_py.server.intake.backlog import END, Backlog, MemoryBudget, OnDisk
from tests import synthetic
from tests.capture.recording import NAMES, delete_raw, noisy_stream, recording
from tests.support import connect, eventually, socket_name


async def test_every_client_is_known_before_any_is_decoded_at_length():
    streams, sizes = [synthetic.run_of(NAMES, [[1] * 10] * 20, pid=pid) for pid in range(1, 5)], []

    async def note(_, received):
        sizes.append(len(received.data))

    async with Server(socket=(name := socket_name())) as server:
        server.on(Received, note)
        for data in streams:
            with connect(name) as client:
                client.sendall(data)
        # The loop has not run yet, so all four are waiting when it does.
        eventually(lambda: server._shared.budget.used == sum(map(len, streams)))
        await server.settle()
    assert sizes[:4] == [4096] * 4 and server.model.inference_count == 80


async def test_chunks_on_disk_come_back_in_order_across_the_pieces_of_a_capture():
    data, waiting = bytes(range(251)) * 400, Backlog(MemoryBudget(), asyncio.get_running_loop())
    with recording("c") as made:
        file = made.connect().file
        for number, at in enumerate(range(0, len(data), 1000)):
            if number % 7 == 6:
                file.raw.end_piece()
            waiting.count(len(chunk := data[at : at + 1000]))
            waiting.put(chunk if number % 30 == 29 else OnDisk(file, file.write(chunk), len(chunk)))
            if number % 30 == 29:
                file.write(chunk)
        waiting.put(END)
        batches = []
        while await waiting.wait():
            batches.append(await waiting.take(9500))
    assert len(list(Path("c").glob("stream-0001.from-*"))) == 14
    assert b"".join(batches) == data and max(map(len, batches)) <= 9500
    assert (waiting.size, waiting.budget.used) == (0, 0)


def test_the_rows_that_wait_for_segments_are_bounded_and_all_are_stored(monkeypatch):
    monkeypatch.setattr(store, "_ALL_WAITING_ROWS", 1500)
    streams, most = [noisy_stream(100, pid=pid) for pid in range(1, 7)], 0  # 1,100 rows each
    with recording("c") as made:
        clients = [made.connect() for _ in streams]
        for at in range(0, len(streams[0]), 20_000):
            for client, data in zip(clients, streams, strict=True):
                client.send(data[at : at + 20_000])
                most = max(most, sum(each.maker.waiting_rows for each in made.writer.store._followed.values()))
        for client in clients:
            client.close()
    delete_raw("c")
    assert 1000 < most <= 1500
    assert [len(network.executions) for network in gatord_py.open("c").networks] == [1000] * 6
