"""Segments give back all that was decoded."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import gatord_py
from gatord_py.capture.format import packing
from gatord_py.capture.format.segment_file import SegmentFile
from gatord_py.capture.reading import loading, stored_table
from gatord_py.capture.writing import segment_writer
from gatord_py.model import Retention
from gatord_py.model.series import CPU_TIME, TEMPERATURE
from tests import synthetic
from tests.capture.recording import (
    NAMES,
    contents,
    delete_raw,
    figures,
    folder_size,
    noisy_durations,
    noisy_stream,
    record,
    recording,
)
from tests.support import DATA, opened, recorded

STREAMS = sorted(
    str(path.relative_to(DATA)) for path in DATA.rglob("*.bin") if not path.with_name("manifest.json").exists()
)


@pytest.mark.parametrize("name", STREAMS)
def test_segments_give_the_same_model_and_report_as_raw_bytes(name):
    data = (DATA / name).read_bytes()
    record("c", data, chunk=50_000, max_bytes=10**9)
    delete_raw("c")
    stored, decoded = gatord_py.open("c"), opened(data)
    assert contents(stored.streams) == contents(decoded.streams)
    assert figures(stored) == figures(decoded)


@pytest.mark.parametrize("name", ["kws-23.08", "threads-23.08", "npu-counters-20.08", "delegate/split"])
@pytest.mark.parametrize("by", ["layer", "op", "thread"])
def test_tables_that_stay_on_disk_give_the_same_report(monkeypatch, name, by):
    monkeypatch.setattr(loading, "MOST_ROWS_IN_MEMORY", 0)
    monkeypatch.setattr("gatord_py.model.window.ranges.PIECE_ROWS", 100)
    with recording("c") as made:
        client = made.connect()
        for at in range(0, len(data := recorded(name)), 20_000):
            client.send(data[at : at + 20_000])
            made.tick()
        client.close()
    stored = gatord_py.open("c")
    assert isinstance(stored.networks[0].executions, stored_table.StoredTable)
    assert figures(stored, by=by) == figures(opened(data), by=by)
    assert figures(stored, by=by, since="1ms") == figures(opened(data), by=by, since="1ms")
    assert contents(stored.streams) == contents(opened(data).streams)


def test_what_the_live_model_lets_go_is_stored_first():
    client, durations = synthetic.Client(), noisy_durations(600)
    for network in range(30):
        loaded = client.load(NAMES)
        for row in durations[20 * network :][:20]:
            client.infer(loaded, row)
    record("c", bytes(client), retention=Retention(executions=50, networks=2), chunk=300_000)
    delete_raw("c")
    networks = gatord_py.open("c").networks
    assert np.concatenate([each.executions["duration"] for each in networks]).tolist() == durations.ravel().tolist()


def test_an_execution_takes_under_five_bytes_even_in_many_small_segments():
    with recording("c") as made:
        client, data = made.connect(), noisy_stream(3000)
        for at in range(0, len(data), 60_000):
            client.send(data[at : at + 60_000])
            made.tick()
        client.close()
    assert folder_size("c/segments") < 5 * 3000 * len(NAMES)
    assert gatord_py.open("c").networks[0].executions["duration"].tolist() == noisy_durations(3000).ravel().tolist()


def test_a_long_recording_that_is_stored_on_every_beat_leaves_few_segments_to_read(monkeypatch):
    monkeypatch.setattr(segment_writer, "_FILE_ROWS", 120_000)
    data, beats = noisy_stream(30_000), 60
    with recording("c") as made:
        client, size = made.connect(), len(data) // beats + 1
        for at in range(0, len(data), size):
            client.send(data[at : at + size], size)
            made.tick()
        client.close()
    *full, _ = sorted(Path("c/segments").glob("stream-*"))
    assert [len(SegmentFile(path).segments) for path in full] == [1, 1]
    delete_raw("c")
    assert gatord_py.open("c").model.inference_count == 30_000


@pytest.mark.parametrize("ending", ["closed", "killed", "raw gone"])
def test_host_samples_and_clocks_come_back(ending):
    with recording("c") as made:
        client = made.connect()
        client.send(noisy_stream(5))
        for second in range(100):
            client.stream.process.series.add(CPU_TIME.of(7), [second * 10**9], [second * 900])
            made.model.machine().series.add(TEMPERATURE, [second * 10**9], [40 + second / 7])
            client.stream.clock.add(second, second + 10**18)
            made.tick()
        client.stream.process.host.peak_memory, client.stream.clock.exact = 123, True
        if ending != "killed":
            client.close()
    if ending == "raw gone":
        delete_raw("c")
    (stream,) = gatord_py.open("c").streams
    assert stream.process.series[CPU_TIME.of(7)]["value"].tolist() == [second * 900 for second in range(100)]
    assert stream.process.machine.series[TEMPERATURE]["value"].tolist() == [40 + second / 7 for second in range(100)]
    assert stream.clock.readings["unix"].tolist() == [second + 10**18 for second in range(100)]
    assert (stream.process.host.peak_memory, stream.clock.exact, stream.inference_count) == (123, True, 5)


def test_two_runtimes_of_one_process_stay_one_process():
    first, second = (recorded(f"two-runtimes-{name}-23.08") for name in "ab")
    with recording("c") as made:
        clients = [made.connect(), made.connect()]
        for client, data in zip(clients, (first, second), strict=True):
            client.send(data)
        for client in clients:
            client.close()
    assert Path("c/stream-0002.bin").read_bytes() == second
    delete_raw("c")
    streams = gatord_py.open("c").streams
    assert streams[0].process is streams[1].process and streams[0].process.streams == [1, 2]
    assert [(each.inference_count, each.loss.detected) for each in streams] == [(15, False)] * 2


@given(st.data(), st.sampled_from(["start", "time", "value"]), st.integers(1, 5), st.integers(1, 60))
def test_any_column_comes_back_exactly(data, name, period, rows):
    dtype = data.draw(st.sampled_from(["int64", "uint64", "int32", "uint16", "int8", "bool", "float64"]))
    columns = {name: data.draw(arrays.arrays(dtype, rows)), "duration": data.draw(arrays.arrays("int64", rows))}
    packed = packing.pack(name, columns, period, packing.new_compressor())
    unpacked = packing.unpack(*packed, rows, lambda: columns["duration"])
    assert unpacked.dtype == dtype
    np.testing.assert_array_equal(unpacked, columns[name])
