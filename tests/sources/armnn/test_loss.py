"""Loss: all of it, and none invented."""

import struct

import pytest

import gatord_py
from gatord_py import limits, wire
from gatord_py.analysis.report.explanations import loss_statement, notes
from gatord_py.sources.armnn.graph import labels
from tests import synthetic
from tests.sources.armnn.support import decoded, timeline_packets, without
from tests.support import DATA, opened, recorded, saved
from tests.synthetic import END, START, Client, run_of

WHOLE = sorted(path for folder in ("arm", "delegate") for path in (DATA / folder).glob("*.bin"))


@pytest.mark.parametrize("path", [*WHOLE, *sorted(DATA.glob("delegate/*-x5"))], ids=lambda path: path.name)
def test_streams_that_lost_nothing_raise_no_alarm(path):
    assert [stream.loss.kinds for stream in gatord_py.open(path).streams if stream.loss.detected] == []


@pytest.mark.parametrize("size", [700, 1 << 20])
def test_a_real_32_bit_clock_is_unwrapped(size):
    stream = decoded(recorded("arm/chain-armhf-20.08"), size)
    starts, samples = stream.networks[0].inferences["start"], stream.counters.samples["time"]
    assert len(starts) == 40
    # The application paused 250 ms after each.
    assert all(0.24e9 < step < 0.3e9 for step in starts[1:] - starts[:-1])
    assert (samples[1:] >= samples[:-1]).all() and samples[0] < starts[0] < samples[-1]


@pytest.mark.parametrize("size", [300, 1 << 20])
@pytest.mark.parametrize(("pause", "sampled"), [(3 * 10**9, False), (5 * 10**9, True), (13 * 10**9, True)])
def test_a_32_bit_clock_keeps_long_layers_and_pauses(size, pause, sampled):
    client, starts = Client(clock_bits=32), []
    client.now = 2 * 10**9
    loaded = client.load(["a", "b"])
    if sampled:
        client.packets.append(wire.PeriodicCapture(client.time, ((0, 0),)).build())
    for _ in range(4):
        starts.append(client.now)
        client.infer(loaded, [3 * 10**9, 7])
        if sampled:  # one that was taken during the long layer, before its packet was sent
            client.packets.insert(-1, wire.PeriodicCapture(client.time, ((0, 0),)).build())
        for _ in range(pause // 10**8):
            client.now += 10**8
            if sampled:
                client.packets.append(wire.PeriodicCapture(client.time, ((0, 0),)).build())
    (network,) = decoded(bytes(client), size).networks
    assert network.inferences["start"].tolist() == starts
    assert network.executions["duration"].tolist() == [3 * 10**9, 7] * 4


def test_a_full_socket_is_evidence_unless_the_library_queues():
    assert decoded(run_of(["a"], [[1]]), full_reads=2).loss.kinds == ["socket_full"]
    assert not decoded(run_of(["a"], [[1]]), full_reads=0).loss.detected
    assert not decoded(run_of(["a"], [[1]], preloaded=True), full_reads=2).loss.detected


@pytest.mark.parametrize(("seconds", "full_reads", "lost"), [(1.2, None, False), (5, None, True), (5, 0, False)])
def test_counters_that_end_long_before_the_connection_are_evidence(seconds, full_reads, lost):
    samples = [wire.PeriodicCapture(10**12 + n * 10**7, ((0, 0),)) for n in range(101)]
    data = run_of(["a"], [[1]]) + b"".join(each.build() for each in [wire.PeriodicSelection(10000, (0,)), *samples])
    commands = [{"time": 100, "command": "periodic_selection", "period_us": 10000, "uids": [0]}]
    stream = decoded(data, commands=commands, started=100, ended=100 + seconds, full_reads=full_reads)
    assert stream.loss.kinds == (["counters_ended_early"] if lost else [])


@pytest.mark.parametrize("size", [2000, 1 << 20])
@pytest.mark.parametrize("described", [115, 50])
@pytest.mark.parametrize("inferences", [1, 3])
def test_an_inference_that_lost_whole_executions_is_not_complete(size, described, inferences):
    client = Client()
    network, workloads, _ = client.load([f"l{n}" for n in range(described)])
    workloads += [client.entity("workload") for _ in range(115 - described)]
    client.infer((network, workloads), [5] * 115, lost=range(40, 56))
    for _ in range(inferences - 1):
        client.infer((network, workloads), [5] * 115)
    stream = decoded(bytes(client), size)
    assert stream.networks[0].inferences["executions"].tolist() == [115] * (inferences - 1)
    assert (stream.loss.certain, stream.loss.incomplete_inferences) == (True, 1)


@pytest.mark.parametrize("name", ["late-20.08", "late-23.08", "late-truncated-23.08"])
def test_any_one_lost_packet_of_a_resent_structure_is_flagged(name):
    packets, timeline = timeline_packets(recorded(name))
    first_input = next(at for at in timeline if len(packets[at]) == 164)
    structure = [at for at in timeline if at < first_input]
    assert len(structure) >= 3
    assert [at for at in structure if not decoded(without(packets, at)).loss.detected] == []


def test_a_resend_cut_short_says_nothing_when_the_load_was_seen():
    packets, timeline = timeline_packets(recorded("reactivated-20.08"))
    last_of_resend = next(at for at in timeline if len(packets[at]) == 1220)
    stream = decoded(without(packets, last_of_resend))
    assert not stream.networks[0].inferences["unattributed"].any()
    assert not any("unattributed" in note for note in notes(stream, stream.loss))


def durations(stream):
    return [
        (layer.name, int(network.executions["duration"][layer.index]))
        for network in stream.networks
        for layer in network.layers
    ]


@pytest.mark.parametrize("second_pid", [77, 78])
def test_streams_joined_end_to_end_are_two(second_pid):
    joined = run_of(["a", "b"], [[1, 2]]) + run_of(["x", "y"], [[30, 40]], pid=second_pid)
    streams = opened(joined).streams
    assert [durations(each) for each in streams] == [[("a", 1), ("b", 2)], [("x", 30), ("y", 40)]]
    assert not any(each.error or each.loss.detected for each in streams)


def test_bare_streams_that_share_a_pid_and_guids_are_two_processes():
    packets, timeline = timeline_packets(run_of(["a"], [[1]] * 9, pid=1))
    capture = gatord_py.open(saved("both", b"".join(packets), without(packets, timeline[5])))
    assert capture.streams[0].process is not capture.streams[1].process
    assert [stream.loss.detected for stream in capture.streams] == [False, True]


def test_a_label_for_each_hardware_event_never_reaches_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "LABELS", 400)
    monkeypatch.setattr(labels, "_REMEMBERED_NAMES", 200)
    client = Client()
    loaded = client.load(["a"])
    boot, client.now = client.now, 1_800_000_000 * 10**9
    for number in range(1000):
        client.mark(entity := client.entity(name="name" if number == 5 else f"DMA {number}"), START)
        client.mark(entity, END)
    client.now = boot
    client.infer(loaded, [9])
    stream = decoded(bytes(client), 10_000)
    assert (stream.error, stream.loss.detected, stream.inference_count) == (None, False, 1)
    assert stream.entities[-1].name == "DMA 999"
    assert stream.entity_events.on_wall_clock().tolist() == [True] * 2000


def notice(client, text):
    client.commit()
    client.add(struct.pack("<IQ", 0, 0xE761746F72642D70) + synthetic.string(text))
    client.commit()


def test_what_the_library_dropped_is_certain_loss_with_its_own_advice():
    client = Client(preloaded=True)
    client.infer(client.load(["a"]), [1])
    notice(client, "gatord-py dropped bytes=1000")
    notice(client, "gatord-py dropped bytes=3000")
    stream = decoded(bytes(client))
    assert (stream.loss.kinds, stream.loss.certain, stream.loss.dropped_bytes) == (["announced_drop"], True, 3000)
    statement = loss_statement(stream.loss, stream)
    assert "server stops reading" in statement and "LD_PRELOAD" not in statement


def test_loss_without_the_library_advises_it():
    stream = decoded(recorded("dropped-20.08"))
    assert "LD_PRELOAD=$(gatord-py preload)" in loss_statement(stream.loss, stream)


@pytest.mark.parametrize("clock_bits", [32, 64])
def test_time_held_by_the_library_is_booked_to_no_layer(clock_bits):
    client = Client(preloaded=True, clock_bits=clock_bits)
    loaded = client.load(["a", "b"])
    notice(client, f"gatord-py waited start={client.time} ns=500")
    client.now += 500
    client.infer(loaded, [10, 20])
    notice(client, f"gatord-py waited start={client.time + 15} ns=7000")
    client.infer(loaded, [10, 7020])
    stream = decoded(bytes(client))
    assert stream.networks[0].executions["duration"].tolist() == [10, 20, 10, 20]
    assert stream.networks[0].inferences["between"].tolist() == [0, 7000]
    assert (stream.loss.detected, stream.loss.waited_ns, stream.loss.waited_in_inferences_ns) == (False, 7500, 7000)
    assert "held for 7.50 µs" in notes(stream, stream.loss)[0]
