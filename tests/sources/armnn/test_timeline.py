import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatord_py import wire
from gatord_py.analysis.report.build import build_report
from gatord_py.analysis.report.figures.backend_events import own_events
from gatord_py.analysis.report.query import Query
from gatord_py.capture.format.manifest import Manifest
from gatord_py.model import Model, Retention
from gatord_py.model.tables import Index
from gatord_py.sources.armnn import ArmnnSource
from gatord_py.sources.armnn.guid_ranges import GuidRanges
from tests import synthetic
from tests.sources.armnn.support import fed
from tests.support import opened, recorded
from tests.synthetic import END, START, Client, run_of


def totals(capture, network=0):
    return {row.name: row.total_ns for row in capture.report(warmup=0).networks[network].layers}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("thread_size", [4, 8])
@pytest.mark.parametrize("options", [{}, {"sequenced": True}, {"ids": (40, 3, 0, 1, 2)}])
def test_every_form_of_the_wire_gives_the_same_model(order, thread_size, options):
    client, thread = Client(order=order, thread_size=thread_size, **options), (1 << 8 * thread_size) - 5
    loaded = client.load(["a", "b"])
    for durations in ([10, 200], [30, 400]):
        client.infer(loaded, durations, thread=thread)
    capture = opened(bytes(client))
    assert totals(capture) == {"a": 40, "b": 600}
    assert capture.executions()["thread"].tolist() == [thread] * 4
    assert not capture.streams[0].loss.detected


def test_messages_with_no_directory_are_read_as_20_08_declares_them():
    packets = synthetic.split(run_of(["a"], [[7]]))
    assert totals(opened(packets[0] + b"".join(packets[2:]))) == {"a": 7}


def test_a_gap_in_sequence_numbers_is_certain_loss():
    client = Client(sequenced=True)
    client.load(["a"])
    next(client.sequence)
    client.entity()
    assert opened(bytes(client)).streams[0].loss.certain


def truth_of(name):
    columns = opened(recorded(name)).executions()
    return dict(
        zip(
            zip(columns["thread"].tolist(), columns["start_ns"].tolist(), strict=True),
            columns["layer"].tolist(),
            strict=True,
        )
    )


LOSSY = {
    name: truth_of(name)
    for name in (
        "resnet-20.08",
        "kws-23.08",
        "late-20.08",
        "late-truncated-23.08",
        "reactivated-20.08",
        "threads-23.08",
        "reloads-23.08",
        "old-20.05",
    )
}


@pytest.mark.parametrize("name", LOSSY)
@given(data=st.data())
def test_whatever_is_dropped_no_time_goes_to_the_wrong_layer(name, data):
    packets = synthetic.split(recorded(name))
    timeline = [at for at, each in enumerate(packets) if each[:4] == b"\0\0\1\4"]
    bursts = data.draw(st.lists(st.tuples(st.sampled_from(timeline), st.integers(1, 8)), min_size=1, max_size=4))
    dropped = {at for first, length in bursts for at in range(first, first + length)}.intersection(timeline)
    capture = opened(
        b"".join(each for at, each in enumerate(packets) if at not in dropped),
        most=data.draw(st.sampled_from([3000, 1 << 20])),
    )

    columns, truth = capture.executions(), LOSSY[name]
    found = dict(
        zip(
            zip(columns["thread"].tolist(), columns["start_ns"].tolist(), strict=True),
            columns["layer"].tolist(),
            strict=True,
        )
    )
    assert {key: layer for key, layer in found.items() if layer not in (truth[key], "(unattributed)")} == {}
    per_inference = len(truth) // opened(recorded(name)).model.inference_count
    assert all((network.inferences["executions"] == per_inference).all() for network in capture.networks)
    # Loss at either end of a stream, or of a spell with the timeline on, can leave no trace at all.
    if (
        name in ("resnet-20.08", "kws-23.08", "old-20.05")
        and found != truth
        and max(dropped) < timeline[-1]
        and timeline[1] not in dropped
    ):
        assert capture.streams[0].loss.detected


def test_loss_at_the_very_end_shows_in_the_counter_if_the_timeline_was_left_on():
    packets = synthetic.split(recorded("kws-23.08"))
    inputs = [at for at, each in enumerate(packets) if len(each) == 164][::2]
    data = b"".join(each for at, each in enumerate(packets) if at < inputs[-2] or each[3] != 4)
    loss = opened(data, commands=[{"command": "acknowledge"}]).streams[0].loss
    assert (loss.certain, loss.missing_inferences) == (True, 2)
    assert not opened(data, commands=[{"command": "deactivate_timeline"}]).streams[0].loss.detected


def test_a_stream_that_stops_mid_inference_leaves_that_one_out():
    capture = opened(b"".join(synthetic.split(run_of([f"l{n}" for n in range(40)], [[5] * 40] * 3))[:-1]))
    loss = capture.streams[0].loss
    assert (capture.model.inference_count, loss.incomplete_inferences, loss.certain) == (2, 1, False)


def test_an_imported_output_is_unattributed_and_is_not_loss():
    client = Client()
    network, workloads, _ = client.load(["a"])
    for _ in range(5):
        client.infer((network, [*workloads, next(client.guids)]), [100, 7])
    capture = opened(bytes(client))
    assert capture.report(warmup=0).networks[0].unattributed.total_ns == 35
    assert totals(capture) == {"a": 500}
    assert not capture.streams[0].loss.detected


@pytest.mark.parametrize("size", [100, 1 << 20])
def test_asynchronous_workloads_join_the_inference_that_ended_before_them(size):
    client = Client()
    loaded = client.load([f"l{n}" for n in range(30)])
    for _ in range(3):
        client.infer(loaded, [10] * 30, between=1, ends_first=True)
    capture = opened(bytes(client), most=size)
    assert capture.networks[0].inferences["duration"].tolist() == [301] * 3
    assert not capture.streams[0].loss.detected


def test_layers_that_run_only_sometimes_are_not_loss():
    capture = opened(run_of(["a", "b"], [[1, 10], [1, None], [1, 10], [None, 10]]), most=100)
    assert totals(capture) == {"a": 3, "b": 30}
    assert not capture.streams[0].loss.detected


def test_one_network_loaded_twice_shares_layer_guids_but_not_time():
    client = Client()
    first = client.load(["a", "b"])
    second = client.load(["a", "b"], layers=first[2])
    client.infer(first, [1, 2])
    client.infer(second, [30, 40])
    assert [totals(opened(bytes(client)), each) for each in (0, 1)] == [{"a": 1, "b": 2}, {"a": 30, "b": 40}]


def test_an_npu_that_behaves_like_ethos_n():
    client = Client()
    for name in ("DMA", "DMA", "MCE"):
        client.mark(entity := client.entity(name=name), START)
        client.now += 50
        client.mark(entity, END)
    client.add(struct.pack("<IQIQ", 4, client.now, 1, next(client.guids)))
    counters = (wire.CounterRecord(0, 0, "Inferences run"), wire.CounterRecord(5, 5, "DriverLibraryNumLiveBuffers"))
    rest = [wire.CounterDirectory(categories=(wire.Category("c", counters),)), wire.PeriodicSelection(10000, (0, 5))]
    rest += [wire.PeriodicCapture(10**12, ((0, 0),)), wire.PeriodicCapture(10000, ((5, 3),))]
    reader = fed(ArmnnSource(Model()), bytes(client) + b"".join(each.build() for each in rest))
    reader.close()
    stream = reader.stream
    assert [(event.name, event.duration) for event in own_events(stream)] == [("DMA", 50), ("DMA", 50), ("MCE", 50)]
    assert reader.timeline.unlinked_events == 1
    assert stream.counters.samples["time"].tolist() == [10**12] * 2
    assert stream.counters.by_uid[5].absolute
    assert not stream.loss.detected


def test_per_job_captures_and_unknown_packets():
    job = synthetic.packet(3, 9, struct.pack("<QQHI", 5, 6, 7, 8))
    (stream,) = opened(run_of(["a"], [[1]]) + synthetic.packet(9, 9, b"abc") * 2 + job).streams
    assert [stream.counters.job_samples[name].tolist() for name in ("time", "object_id", "uid", "value", "after")] == [
        [5],
        [6],
        [7],
        [8],
        [True],
    ]
    assert (stream.unknown_packets, stream.error) == ({(9, 9): 2}, None)


def test_20_02_is_read_by_shape_on_any_platform_and_in_any_order():
    data = recorded("old-20.02")
    # Another platform's std::hash: every undeclared label and class gets another GUID.
    for guid in (
        10420554295983197538,
        14196220359693045352,
        14761340794127440397,
        15026600058430441282,
        17170418158534996719,
    ):
        assert struct.pack("<Q", guid) in data
        data = data.replace(struct.pack("<Q", guid), struct.pack("<Q", guid ^ 0x55AA))
    packets = synthetic.split(data)
    buffers = [b"".join(packets[at : at + 60]) for at in range(1, len(packets), 60)]
    newest_first = [each for at in range(0, len(buffers), 5) for each in reversed(buffers[at : at + 5])]
    capture = opened(packets[0] * 200 + b"".join(newest_first), most=700)
    assert totals(capture) == totals(opened(recorded("old-20.02")))
    assert not capture.streams[0].loss.detected


def test_equal_pids_are_one_process_only_on_one_peer_at_one_time():
    source, data = ArmnnSource(Model()), synthetic.metadata(pid=1)
    lives = [("board1", 0, 5), ("board1", 4, 6), ("board2", 4, 6), ("board1", 7, 8)]
    processes = [fed(source, data, peer=peer, started=a, ended=b).stream.process for peer, a, b in lives]
    assert [processes.index(each) for each in processes] == [0, 0, 2, 3]


def test_a_bounded_model_keeps_exact_totals_and_states_its_window():
    model = Model(Retention(executions=300))
    stream = fed(ArmnnSource(model), run_of(["a", "b"], [[n, 5] for n in range(1, 2001)]), size=20_000).stream
    (network,) = build_report([stream], Manifest(), Query()).networks
    assert len(stream.networks[0].executions) <= 450
    assert (network.layers[0].count, network.layers[0].total_ns, network.layers[0].min_ns) == (
        1999,
        sum(range(2, 2001)),
        2,
    )
    assert network.window == len(stream.networks[0].inferences) < 200
    assert network.first_inference_ns == 6


def test_per_inference_workloads_are_not_kept():
    client = Client()
    network, workloads, layers = client.load(["input", "a"])
    for _ in range(500):
        client.infer((network, [client.workload(layers[0]), workloads[1]]), [3, 4])
    for size in (157, 1 << 20):
        capture = opened(bytes(client), most=size)
        structure = fed(ArmnnSource(Model()), bytes(client), size).timeline.structure
        assert totals(capture) == {"input": 1500, "a": 2000}
        assert len(structure.workloads.owners) + len(structure.entities.declared) < 12


def test_departed_streams_and_idle_networks_are_let_go():
    model, client = Model(Retention(departed_streams=3, networks=4)), Client()
    for _ in range(10):
        client.infer(client.load(["a"]), [1])
    source = ArmnnSource(model)
    for _ in range(6):
        fed(source, bytes(client), size=500, started=1, ended=0).close()
    assert (len(model.streams), len(model.networks), model.inference_count) == (3, 12, 60)


guids = st.lists(st.integers(0, 300) | st.integers(-(1 << 63), (1 << 63) - 1))


@given(guids.map(lambda each: list(set(each))), guids)
def test_the_join_finds_what_a_dict_does(keys, others):
    wanted = [*keys, *others]
    found = Index(np.array(keys, np.int64)).find(np.array(wanted, np.int64))
    assert found.tolist() == [keys.index(each) if each in keys else -1 for each in wanted]


@given(st.lists(st.sets(st.integers(0, 60))), st.integers(0, 60), st.integers(0, 20))
def test_guid_ranges_count_what_a_set_does(batches, start, width):
    ranges = GuidRanges()
    for batch in batches:
        ranges.add(np.array(list(batch), np.int64))
    assert ranges.missing(np.array([start]), np.array([start + width]))[0] == len(
        set(range(start, start + width)).difference(*batches)
    )
