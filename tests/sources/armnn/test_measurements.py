"""The preloaded library's packets of measurements, joined to their inferences."""

import random

import pytest

import gatord_py
from gatord_py.sources.armnn.timeline import Timeline
from gatord_py.views.export import perfetto
from tests import synthetic
from tests.measured import CPU_KERNEL, GPU_KERNEL, OFF_CORE, MeasuredClient
from tests.sources.armnn.support import decoded
from tests.support import cli

NAMES = ["in", "Conv2D:0:0", "Softmax:0:1", "out"]


def kernels_of(network, inference):
    """(execution, name, start since the inference's, duration) of each."""
    table, first = network.spans.table, int(network.inferences["spans"][:inference].sum())
    rows = range(first, first + int(network.inferences["spans"][inference]))
    start = network.inferences["start"][inference]
    return [
        (
            table["execution"][row],
            network.spans.texts[table["name"][row]],
            table["start"][row] - start,
            table["duration"][row],
        )
        for row in rows
    ]


@pytest.mark.parametrize("size", [97, 5000, 1 << 20])
def test_each_inference_gets_its_own_figures_however_the_stream_is_cut(size):
    client = MeasuredClient()
    loaded = client.load(NAMES, ["CpuAcc"] * 4)
    for number in range(60):
        if number % 7 == 3:
            client.infer(loaded, [10, 1000, 500, 10])
            continue
        parts = [
            (CPU_KERNEL, 1, "im2col", 20, 100),
            (CPU_KERNEL, 1, "gemm", 200, 700 + number),
            (OFF_CORE, 2, None, 0, number),
        ]
        client.measure(loaded, [10, 1000, 500, 10], parts, 1400 + number, (1, number), (2 * number, 3), (number % 2, 5))
    stream = decoded(bytes(client), size)
    (network,) = stream.networks
    assert not stream.loss.detected and not stream.unknown_packets
    for number in range(60):
        columns = [
            "cpu",
            "voluntary_switches",
            "involuntary_switches",
            "minor_faults",
            "major_faults",
            "first_core",
            "last_core",
        ]
        found = [network.inferences[name][number] for name in columns]
        off_core = network.executions["off_core"][4 * number : 4 * number + 4].tolist()
        if number % 7 == 3:
            assert (found, off_core, kernels_of(network, number)) == ([-1] * 7, [0] * 4, [])
        else:
            assert found == [1400 + number, 1, number, 2 * number, 3, number % 2, 5] and off_core == [0, 0, number, 0]
            assert kernels_of(network, number) == [(1, "im2col", 20, 100), (1, "gemm", 200, 700 + number)]


def test_measurements_do_not_keep_inferences_from_the_steady_state(monkeypatch):
    joined, join = [], Timeline.join
    monkeypatch.setattr(Timeline, "join", lambda *given: joined.append(len(given[1].events)) or join(*given))
    client, chance = MeasuredClient(), random.Random(1)
    loaded = client.load(NAMES, ["CpuAcc"] * 4)
    for _ in range(3000):
        client.measure(loaded, [10, 1000, 500, 10], [(CPU_KERNEL, 1, "gemm", 20, 5)] * chance.randrange(4))
    assert decoded(bytes(client), 1 << 16).inference_count == 3000
    assert 0 < sum(joined) < 3000  # of 30,000


GPU_RUN = [
    (GPU_KERNEL, 1, "im2col", 150, 1000),
    (GPU_KERNEL, 1, "gemm", 1200, 3000),
    (GPU_KERNEL, 2, "softmax", 4300, 500),
]


def test_a_gpu_layer_lasts_as_long_as_its_kernels_and_the_copy_keeps_the_rest_of_its_wait():
    client = MeasuredClient()
    loaded = client.load(NAMES, ["GpuAcc"] * 4)
    for _ in range(3):
        client.measure(loaded, [100, 30, 20, 4850], [*GPU_RUN, (OFF_CORE, 3, None, 0, 4750)])
    (network,) = decoded(bytes(client)).networks
    assert (network.executions["start"][-4:] - network.inferences["start"][-1]).tolist() == [0, 150, 4300, 4800]
    assert network.executions["duration"].tolist() == [100, 4000, 500, 200] * 3
    assert network.executions["off_core"].tolist() == [0, 0, 0, 100] * 3
    assert network.inferences["duration"].tolist() == [5000] * 3 and network.inferences["between"].tolist() == [200] * 3
    assert kernels_of(network, 2) == [(1, "im2col", 150, 1000), (1, "gemm", 1150, 3000), (2, "softmax", 4300, 500)]
    assert all(layer.timed_by_kernels for layer in network.layers)


def test_a_few_inferences_with_gpu_times_do_not_pass_the_rest_off_as_timed():
    client = MeasuredClient()
    loaded = client.load(NAMES, ["GpuAcc"] * 4)
    client.measure(loaded, [100, 30, 20, 4850], GPU_RUN)
    for _ in range(5):
        client.measure(loaded, [100, 30, 20, 5])
    for size in (200, 1 << 20):
        assert not any(layer.timed_by_kernels for layer in decoded(bytes(client), size).networks[0].layers)


def test_figures_that_cannot_be_true_are_bounded_or_left_out():
    client, huge = MeasuredClient(), (1 << 64) - 1
    loaded = client.load(NAMES, ["CpuAcc"] * 4)
    parts = [
        (CPU_KERNEL, 2, "late", 10**9, 10**9),
        (CPU_KERNEL, 4, "a", 0, 1),
        (GPU_KERNEL, 1, "b", huge, 1),
        (CPU_KERNEL, 1, None, 10, 5),
    ]
    client.measure(loaded, [10, 1000, 500, 10], parts, cpu=10**12, cores=((1 << 32) - 1, 2))
    (network,) = decoded(bytes(client)).networks
    assert kernels_of(network, 0) == [(1, "(unnamed)", 10, 5), (2, "late", 1010, 500)]
    assert [network.inferences[name][0] for name in ("cpu", "first_core", "last_core")] == [1520, -1, 2]


def test_a_packet_of_the_wrong_length_is_a_fault_after_which_earlier_inferences_stay():
    client = MeasuredClient()
    client.measure(client.load(NAMES), [10, 1000, 500, 10])
    good = bytes(client)
    stream = decoded(good + synthetic.packet(48, 0, bytes(44)))
    assert "measurements is malformed" in stream.error
    assert stream.networks[0].inferences["cpu"].tolist() == [1520]


def test_dump_lists_them(tmp_path):
    client = MeasuredClient()
    client.measure(client.load(NAMES), [10, 1000, 500, 10], faults=(17, 0))
    (tmp_path / "stream.bin").write_bytes(bytes(client))
    (line,) = [line for line in cli("dump", tmp_path / "stream.bin").stdout.splitlines() if "measurements" in line]
    assert "minor_faults=17" in line


@pytest.mark.parametrize("seed", range(12))
def test_any_measurements_at_all_can_be_reported_and_exported(seed, tmp_path):
    client, chance = MeasuredClient(), random.Random(seed)
    loaded = client.load(NAMES, [chance.choice(["GpuAcc", "CpuAcc"]) for _ in NAMES])

    def number():
        return chance.getrandbits(chance.choice([0, 8, 12, 12, 44, 64]))

    for _ in range(20):
        parts = [
            (chance.randrange(4), chance.randrange(5), chance.choice(["a", "b", None]), number(), number())
            for _ in range(chance.randrange(8))
        ]
        client.measure(loaded, [10, 1000, 500, 10], parts, number(), cores=(number() % (1 << 32), 0))
    (tmp_path / "stream.bin").write_bytes(bytes(client))
    capture = gatord_py.open(tmp_path / "stream.bin")
    for by in ("layer", "kernel"):
        (network,) = capture.report(by=by).networks
        assert network.inferences.count == 19 and all(row.total_ns >= 0 for row in network.rows)
    perfetto.write(tmp_path / "trace", capture.streams, lambda _: None)
