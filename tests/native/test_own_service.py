"""Programs in which Arm NN's own profiling service is on."""

import json
import signal
import socket
import subprocess

import pytest

import gatord_py
from gatord_py.launch.isolate import private_namespace
from tests.launch.support import preloaded
from tests.native.support import compiled
from tests.support import Daemon, cli, opened

ACKNOWLEDGEMENT = bytes.fromhex("00000100 00000000")


@pytest.fixture(scope="module")
def accelerator(tmp_path_factory):
    return compiled("accelerator.cpp", tmp_path_factory.mktemp("native") / "accelerator")


def assert_unharmed(app, runs):
    said = json.loads(app.communicate(timeout=120)[0])
    assert (app.returncode, said["inferences"], said["failures"]) == (0, runs, 0)


def test_at_full_rate_it_keeps_its_buffers_and_is_reported_once(harness, chain_app):
    said = json.loads(harness.run([chain_app, "profile=1", "pause_us=0", "layers=50", "runs=500"]).stdout)
    (stream,) = harness.model.streams
    assert (said["failures"], stream.inference_count, stream.loss.detected) == (0, 500, False)
    assert stream.counters.total("Inferences run") == 500


def test_its_own_copy_of_the_timeline_is_still_written_and_has_the_same_times(harness, chain_app):
    harness.run([chain_app, "profile=1", "layers=2", "runs=5", "copy=own.bin"])
    ours, own = harness.model.streams[0], gatord_py.open("own.bin").streams[0]
    assert ours.counters.directory == own.counters.directory
    assert (ours.metadata.software, ours.metadata.pid) == (own.metadata.software, own.metadata.pid)
    assert [each.name for each in ours.networks[0].layers] == [each.name for each in own.networks[0].layers]
    ours, own = (stream.networks[0].executions["duration"] for stream in (ours, own))
    assert len(ours) == len(own) == 20 and abs(ours - own).max() < 1e6  # the library takes its own time out


def test_beside_a_server_that_takes_no_ring_it_sends_what_it_would_have_and_survives_a_close(chain_app):
    with private_namespace() as namespace, namespace.listener as listener:
        listener.rings.close()
        command = [*namespace.prefix, chain_app, "profile=1", "layers=2", "runs=60"]
        with subprocess.Popen(command, env=preloaded(), stdout=subprocess.PIPE) as app:
            listener.socket.settimeout(60)
            with listener.socket.accept()[0] as client:
                received = client.recv(1)
                client.sendall(ACKNOWLEDGEMENT)
                received += client.recv(20_000, socket.MSG_WAITALL)
            assert_unharmed(app, 60)
    (stream,) = opened(received).streams
    assert stream.inference_count > 3 and not stream.metadata.preloaded


def test_it_outlives_its_server_and_is_picked_up_by_the_next(chain_app, network, serve):
    first = serve("--no-host", prefix=network.prefix)
    with network.start(chain_app, "profile=1", "runs=100000", env=preloaded()) as app:
        first.wait_for_log("connected")
        first.stop(signal.SIGKILL)
        second = serve("--no-host", "-o", "c", prefix=network.prefix)
        second.wait_for_log("connected")
        assert second.stop() == 0 and app.poll() is None
        app.kill()
    assert len(gatord_py.open("c").streams[0].networks[0].layers) == 10


@pytest.mark.parametrize(
    ("options", "arguments", "service"),
    [
        ([], [], "off"),
        (["--counters", "Inferences run"], [], "off"),
        (["--counters", "Temperature", "--counters", "Inferences run"], [], "on"),
        ([], ["profile"], "on"),
    ],
)
def test_a_backend_s_counters_need_the_service(accelerator, options, arguments, service):
    assert f"service {service}" in cli("run", "--isolate", "-o", "c", *options, accelerator, *arguments).stdout
    streams = gatord_py.open("c").streams
    assert sum(stream.inference_count for stream in streams) == 100
    assert sum(stream.counters.total("Inferences run") for stream in streams) == 100
    assert len({id(stream.process) for stream in streams}) == 1
    assert not any(stream.loss.detected for stream in streams)
    series = [each for stream in streams for each in stream.counters.series()]
    readings = {value for counter, _, values in series if counter.name == "Temperature" for value in values}
    assert readings == ({42} if service == "on" else set())


def test_a_server_never_switches_the_service_on(accelerator, network):
    daemon = Daemon("--counters", "all", "--no-host", prefix=network.prefix)
    try:
        daemon.wait_for_log("listening on")
        assert network.run(accelerator, env=preloaded()) == "service off\n"
    finally:
        daemon.stop()
