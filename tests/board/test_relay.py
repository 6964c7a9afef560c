import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

import gatord_py
from gatord_py.native import library_path
from tests import synthetic
from tests.packets import ACK, DISABLE, is_drained, selection
from tests.support import GATORD, Daemon, Network, connect, eventually, free_port, need, need_root, report, socket_name


@pytest.fixture
def relay():
    started = []

    def start(*arguments, **options):
        started.append(Daemon(*arguments, command=(GATORD, "relay"), **options))
        started[-1].wait_for_log("listening on")
        return started[-1]

    yield start
    for each in started:
        each.stop(signal.SIGKILL)


def test_real_arm_nn_across_two_namespaces_loses_nothing_in_a_2_s_stall(chain_app, network, serve, relay):
    need_root()
    need("nft")
    board = Network()
    network.run("ip", "link", "add", "wire", "type", "veth", "peer", "wire", "netns", board.holder.pid)
    for host, address in ((network, "192.0.2.1"), (board, "192.0.2.2")):
        host.run("sh", "-c", f"ip address add {address}/24 dev wire && ip link set wire up")
    daemon = serve("--tcp", "192.0.2.1:7000", "-o", "c", "--counters", "none", prefix=network.prefix)
    forwarder = relay("192.0.2.1:7000", prefix=board.prefix)
    app = board.start(chain_app, "runs=700", "copy=sent.bin")
    daemon.wait_for_log("connected")
    network.run(
        "nft", "add table inet stall; add chain inet stall incoming { type filter hook input priority 0; policy drop; }"
    )
    time.sleep(2)
    during = Path("c/stream-0001.bin").stat().st_size
    network.run("nft", "delete table inet stall")
    own = json.loads(app.communicate()[0])
    daemon.wait_for_log("left after")
    assert (forwarder.stop(), daemon.stop()) == (0, 0) and "dropped 0" in forwarder.log
    board.close()
    assert Path("c/stream-0001.bin").read_bytes() == Path("sent.bin").read_bytes()
    assert during < Path("sent.bin").stat().st_size / 2
    (stream,) = report("c")["streams"]
    assert (stream["peer"], stream["networks"][0]["inferences"]["count"]) == ("192.0.2.2", own["inferences"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("victim", ["relay", "server"])
def test_the_application_outlives_either_end(chain_app, network, serve, relay, victim, number):
    daemon = serve("--tcp", "7000", prefix=network.prefix)
    forwarder = relay("7000", prefix=network.prefix)
    app = network.start(chain_app, "runs=400")
    daemon.wait_for_log("connected")
    (forwarder if victim == "relay" else daemon).stop(number)
    assert app.poll() is None
    assert json.loads(app.communicate()[0])["inferences"] > 0 and app.returncode == 0


def test_a_program_with_the_library_is_forwarded_and_obeys_the_server(chain_app, network, serve, relay):
    daemon = serve("--tcp", "7000", "-o", "c", "--counters", "all", prefix=network.prefix)
    forwarder = relay("7000", prefix=network.prefix)
    network.run("env", f"LD_PRELOAD={library_path()}", chain_app, "profile=0", "runs=100", "pause_us=8000")
    daemon.wait_for_log("and 100 inferences")
    assert (forwarder.stop(), daemon.stop()) == (0, 0)
    assert len(gatord_py.open("c").streams[0].counters.samples) > 20
    assert (gatord_py.open("c").model.networks[0].inferences["cpu"] > 0).tolist() == [True] * 100


def librarys_packets_in(stream):
    return [packet for packet in synthetic.split(stream) if packet[3] >> 2 > 3]  # Arm NN's families are 0 to 3


def test_a_server_that_knows_only_arm_nn_s_packets_gets_no_others(chain_app, network, relay):
    need("socat")
    other_server = network.start("socat", "-u", "TCP-LISTEN:7000", "CREATE:arrived.bin")
    forwarder = relay("7000", prefix=network.prefix)
    network.run("env", f"LD_PRELOAD={library_path()}", chain_app, "profile=0", "runs=30")
    other_server.communicate(timeout=60)
    assert forwarder.stop() == 0 and not librarys_packets_in(Path("arrived.bin").read_bytes())
    assert gatord_py.open("arrived.bin").model.inference_count == 30


def test_commands_go_whole_and_overflow_is_dropped_as_whole_packets_and_counted(relay):
    name, data = socket_name(), synthetic.run_of(["a"] * 10, [[1] * 10] * 8000)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        forwarder = relay(f"127.0.0.1:{listener.getsockname()[1]}", "-n", name[1:], "--buffer", "1")
        with connect(name) as client:
            client.sendall(data[:5000])
            server = listener.accept()[0]
            server.sendall(ACK + selection(10000, 1, 2)[:11])
            assert client.recv(100) == ACK
            server.sendall(selection(10000, 1, 2)[11:] + DISABLE[:3])
            assert client.recv(100) == selection(10000, 1, 2)
            client.sendall(data[5000:])
        with server:
            arrived = b"".join(iter(lambda: server.recv(1 << 20), b""))
    forwarder.wait_for_log(f"forwarded {len(arrived)} bytes, dropped {len(data) - len(arrived)}")
    assert len(arrived) < len(data) and set(synthetic.split(arrived)) <= set(synthetic.split(data))
    assert forwarder.stop() == 1


def test_clients_that_are_still_queued_survive_the_stop(relay):
    forwarder = relay(free_port(), "-n", (name := socket_name())[1:])
    forwarder.process.send_signal(signal.SIGSTOP)
    os.waitpid(forwarder.process.pid, os.WUNTRACED)
    with connect(name) as first, connect(name) as second, connect(name) as third:
        forwarder.process.terminate()
        assert forwarder.stop(signal.SIGCONT) == 0
        assert all(map(is_drained, (first, second, third)))


def test_the_documented_socat_line(chain_app, network, serve):
    need("socat")
    daemon = serve("--tcp", "7000", prefix=network.prefix)
    socat = network.start(
        "socat",
        "ABSTRACT-LISTEN:gatord_namespace,unix-tightsocklen=0,fork",
        "TCP:127.0.0.1:7000",
        stderr=subprocess.DEVNULL,
    )
    eventually(lambda: "@gatord_namespace" in network.run("cat", "/proc/net/unix"))
    network.run(chain_app)
    daemon.wait_for_log("and 10 inferences")
    socat.terminate()
    socat.communicate()
