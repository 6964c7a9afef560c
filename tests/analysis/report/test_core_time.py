"""What the preloaded library measured of the thread, in the report and the exports."""

import json
from pathlib import Path

import pytest

import gatord_py
from tests.measured import OFF_CORE, MeasuredClient
from tests.support import DATA, cli
from tests.tiny_model import Graph

NAMES = ["input", "Conv2D:0:0", "Conv2D:0:1", "Conv2D:0:2", "out"]


def write_stream(backend, waited=900_000, switches=(0, 1)):
    """Three equal convolutions. The second is always off its core for `waited`. One inference in four is on core 1."""
    client = MeasuredClient()
    loaded = client.load(NAMES, [backend] * 5)
    for number in range(41):
        core, parts = 1 if number % 4 == 1 else 5, [(OFF_CORE, 2, None, 0, waited)] * bool(waited)
        durations = [0, 100_000, 100_000 + waited, 100_000, 0]
        client.measure(loaded, durations, parts, switches=switches, faults=(3, 0), cores=(core, core))
    Path("stream.bin").write_bytes(bytes(client))


def recorded(backend="CpuAcc"):
    write_stream(backend)
    graph = Graph([1, 16, 16, 8])
    for name in (None, None, "out"):
        graph.conv(8, name=name)
    return gatord_py.open("stream.bin").join(model=graph.save("m.tflite"))


def test_the_report_says_which_cores_were_used():
    (network,) = recorded().report().to_dict()["networks"]
    assert network["thread"] == {
        "inferences": 40,
        "cpu_ns": 12_000_000,
        "off_core_ns": 36_000_000,
        "voluntary_switches": 0,
        "involuntary_switches": 40,
        "minor_faults": 120,
        "major_faults": 0,
        "cores": [{"core": 5, "share": 0.75}, {"core": 1, "share": 0.25}],
    }
    shown = " ".join(cli("report", "stream.bin").stdout.split())
    assert "on a core for 25% of the latency: core 5 (75%) and core 1 (25%)." in shown


def test_a_layer_that_always_waits_for_a_core_is_not_inefficient():
    (network,) = recorded().report().to_dict()["networks"]
    assert "inefficient" not in [finding["kind"] for finding in network["findings"]]
    waiting = network["layers"][2]
    assert (waiting["median_ns"], waiting["off_core_ns"]) == (1_000_000, 36_000_000)
    assert waiting["gmacs_per_second"] == pytest.approx(16 * 16 * 8 * 8 * 9 / 100_000)


@pytest.mark.parametrize(("backend", "ns"), [("CpuAcc", 100_000), ("EthosNAcc", 1_000_000)])
def test_a_rate_is_the_same_in_a_layer_s_row_a_group_s_and_an_execution_s(backend, ns):
    capture, rate = recorded(backend), pytest.approx(16 * 16 * 8 * 8 * 9 / ns, rel=1e-3)
    assert capture.executions()["gmacs_per_second"][2] == rate
    for by in ("layer", "op", "backend"):
        (network,) = capture.report(by=by, layer="Conv2D:0:1").to_dict()["networks"]
        assert network["rows"][0]["gmacs_per_second"] == rate


@pytest.mark.parametrize(("switches", "ns"), [((0, 1), 100_000), ((1, 0), 1_000_000)])
def test_tflite_s_workers_work_while_the_thread_sleeps(switches, ns):
    write_stream("TFLite", switches=switches)
    (network,) = gatord_py.open("stream.bin").report().networks
    assert network.layers[2].working_ns == ns


def test_an_accelerator_works_while_the_thread_is_off_its_core():
    (network,) = recorded("EthosNAcc").report().to_dict()["networks"]
    assert network["layers"][2]["gmacs_per_second"] == pytest.approx(16 * 16 * 8 * 8 * 9 / 1_000_000)


def test_the_exports_have_each_inference_s_figures():
    assert recorded().executions()["off_core_ns"][:5].tolist() == [0, 0, 900_000, 0, 0]
    cli("export", "stream.bin", "--to", "chrome", "-o", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]

    def values(name):
        return [event["args"]["value"] for event in events if event["name"] == f"network 1: {name}"]

    assert values("time off a core (µs)") == [900] * 41 and values("core")[:3] == [5, 1, 5]


def test_a_stream_without_the_library_has_none_of_it():
    capture = gatord_py.open(DATA / "kws-23.08.bin")
    (network,) = capture.report().networks
    assert network.thread is None and network.layers[0].off_core_ns is None
    assert "off_core_ns" not in capture.executions()


def test_the_time_between_a_frames_networks_is_not_time_off_a_core():
    client = MeasuredClient()
    partitions = [client.load(["input", name, "output"]) for name in ("Convolution2d:0", "Softmax:2")]
    for _ in range(21):
        for loaded in partitions:
            client.measure(loaded, [0, 100_000, 0], cpu=90_000)
            client.now += 300_000
        client.now += 5_000_000
    Path("stream.bin").write_bytes(bytes(client))
    (frame,) = gatord_py.open("stream.bin").report().frames
    assert (frame.thread.cpu_ns, frame.thread.off_core_ns) == (20 * 180_000, 20 * 20_000)
