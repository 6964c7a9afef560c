"""The library sends most inferences as repeats. Nothing that reads its stream is to notice."""

import asyncio
from pathlib import Path

import pytest

import gatord_py
from gatord_py import wire
from gatord_py.server import Server
from tests import synthetic
from tests.sources.armnn.support import made_whole
from tests.support import cli, need, socket_name

RUNS, LAYERS = 1100, 50  # past the point at which a shape is sent again


@pytest.fixture(scope="module")
def recorded(chain_app, tmp_path_factory):
    """The folder that holds its capture, `c`."""
    folder = tmp_path_factory.mktemp("repeats")
    program = chain_app, "profile=0", f"layers={LAYERS - 2}", f"runs={RUNS}", "pause_us=0"
    cli("run", "--isolate", "-o", folder / "c", "--", *program)
    return folder


def links_of_inferences(data):
    """By GUID. Arm NN drops some of its own packets when it is busy."""
    batches = [each for each in wire.Decoder().feed(data) if isinstance(each, wire.TimelineMessages)]
    return {link[2]: link for each in batches for link in each.relationships.tolist() if link[1] in (0, 1)}


def test_repeats_become_the_messages_that_arm_nn_wrote(harness, chain_app):
    harness.run([chain_app, "profile=1", "layers=2", "runs=40", "copy=own.bin"])
    sent = b"".join(harness.capture().bytes_of(harness.capture().streams[0]).chunks())
    ours, armnns = links_of_inferences(made_whole(sent)), links_of_inferences(Path("own.bin").read_bytes())
    assert len(made_whole(sent)) > 2 * len(sent) and len(armnns) > 200 and armnns.items() <= ours.items()


def test_an_execution_takes_few_bytes(recorded):
    sent = (recorded / "c/stream-0001.bin").read_bytes()
    assert len(sent) < 14 * RUNS * LAYERS
    assert sum(packet[:4] == b"\0\0\1\xc0" for packet in synthetic.split(sent)) == 2
    assert gatord_py.open(recorded / "c").model.inference_count == RUNS


def test_threads_that_infer_at_the_same_time_send_repeats_too(harness, chain_app):
    harness.run([chain_app, "profile=0", "layers=300", "threads=3", "runs=300", "pause_us=0"])
    (stream,) = harness.capture().streams
    assert stream.inference_count == 900 and stream.bytes < 60 * 900 * 302 and not stream.loss.detected


def test_dump_lists_every_event(recorded):
    assert cli("dump", recorded / "c").stdout.count(" event time=") == 1 + RUNS * (2 + 2 * LAYERS)
    cli("dump", "--strict", "--quiet", recorded / "c")


def test_an_apc_export_has_every_execution(recorded):
    cli("export", recorded / "c", "--to", "apc", "-o", "c.apc")
    exported, own = (gatord_py.open(each).model.networks[0].executions for each in ("c.apc", recorded / "c"))
    assert len(own) == RUNS * LAYERS and (exported["start"] == own["start"]).all()


async def test_a_handler_of_timeline_messages_gets_every_event(recorded):
    events = []

    async def count(_, messages):
        events.append(len(messages.events))

    async with Server(socket=(name := socket_name())) as server:
        server.on(wire.TimelineMessages, count)
        _, writer = await asyncio.open_unix_connection(name.replace("@", "\0").ljust(108, "\0"))
        writer.write((recorded / "c/stream-0001.bin").read_bytes())
        await server.wait_for(lambda model: model.inference_count == RUNS, 60)
        writer.close()
    assert sum(events) == 1 + RUNS * (2 + 2 * LAYERS)


def test_a_replay_gives_measurements_only_to_a_server_that_asks(recorded, network, serve):
    need("socat")
    Path("acknowledgement").write_bytes(synthetic.packet(0, 1))
    other_server = network.start("socat", "TCP-LISTEN:7000", "SYSTEM:cat acknowledgement; cat >arrived.bin")
    daemon = serve("--socket", name := socket_name(), "-o", "c", prefix=network.prefix)
    for address in (("--socket", name), ("--tcp", 7000)):
        cli("replay", recorded / "c", *address, "--speed", "max", prefix=network.prefix)
    other_server.communicate(timeout=60)
    assert daemon.stop() == 0
    assert {packet[3] >> 2 for packet in synthetic.split(Path("arrived.bin").read_bytes())} <= {0, 1, 3}
    assert gatord_py.open("arrived.bin").model.inference_count == RUNS
    assert (gatord_py.open("c").model.networks[0].inferences["cpu"] > 0).sum() == RUNS
