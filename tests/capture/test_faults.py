"""A disk that is full for a while, a date that goes back, a bug in storing, and very many streams."""

import os
import subprocess
from pathlib import Path

import pytest

import gatord_py
from gatord_py.capture.format import packing, segment
from gatord_py.capture.format.segment_file import StoredSegment
from gatord_py.capture.writing import allowance, outbox
from gatord_py.capture.writing.segment_maker import NewRows
from gatord_py.model.series import TEMPERATURE
from tests import synthetic
from tests.capture.recording import NAMES, command, figures, noisy_durations, noisy_stream, record, recording
from tests.good_stream import GOOD

SECOND = 10**9


def fill_the_disk():
    with Path("disk/other").open("ab", buffering=0) as other, pytest.raises(OSError, match="No space"):
        while True:
            other.write(bytes(4096))


def in_thirds(count):
    data = noisy_stream(count)
    return [data[len(data) * third // 3 : len(data) * (third + 1) // 3] for third in range(3)]


def send_slowly(made, client, data):
    for at in range(0, len(data), 100_000):
        client.send(data[at : at + 100_000], 100_000)
        made.tick()


def through_a_full_disk(**options):
    """Three short runs, and then one of 1,200 inferences, in whose middle third the disk is full."""
    record("disk/c", *[noisy_stream(3)] * 3, **options)
    before, during, after = in_thirds(1200)
    with recording("disk/c", **options) as made:
        client = made.connect()
        send_slowly(made, client, before)
        fill_the_disk()
        send_slowly(made, client, during)
        made.play(noisy_stream(4))
        Path("disk/other").unlink()
        send_slowly(made, client, after)
        client.close()
    return made.writer, gatord_py.open("disk/c")


ROOMS = [{}, {"max_bytes": 4 * 10**9}, {"max_bytes": 4 * 10**9, "rotate": True}]


@pytest.mark.parametrize("options", ROOMS, ids=["run", "serve", "rotate"])
def test_a_disk_that_is_full_for_a_moment_costs_no_inference(small_disk, caplog, options):
    subprocess.run(["mount", "-o", "remount,size=16m", "disk"], check=True)
    recorder, capture = through_a_full_disk(**options)
    assert [stream.inference_count for stream in capture.streams] == [3, 3, 3, 1200, 4]
    assert capture.streams[3].networks[0].executions["duration"].tolist() == noisy_durations(1200).ravel().tolist()
    assert recorder.failure is None and not any(stream.loss.detected for stream in capture.streams)
    assert Path("disk/c/stream-0001.bin").read_bytes() == noisy_stream(3)
    assert caplog.text.count("is full. Raw bytes are left out") == 1


@pytest.mark.parametrize("options", ROOMS, ids=["run", "serve", "rotate"])
def test_a_disk_that_is_full_for_longer_costs_only_that_time_and_says_so(small_disk, monkeypatch, options):
    subprocess.run(["mount", "-o", "remount,size=16m", "disk"], check=True)
    monkeypatch.setattr(outbox, "_MOST_WAITING_ROWS", 3000)
    recorder, capture = through_a_full_disk(**options)
    stream, sent = capture.streams[3], noisy_durations(1200).sum(axis=1).tolist()
    kept = stream.networks[0].inferences["duration"].tolist()
    assert 800 <= len(kept) < 1200 and kept[:399] == sent[:399] and kept[-400:] == sent[-400:]
    said = f"recording stopped, and missed {1200 - len(kept)} inferences: the disk is full"
    assert stream.loss.evidence == [said] and recorder.failure == said and said in " ".join(capture.report().warnings)
    assert [each.inference_count for each in capture.streams[:3]] == [3, 3, 3]


def test_a_stream_that_begins_on_a_full_disk_is_described_once_there_is_room(small_disk, monkeypatch):
    monkeypatch.setattr(outbox, "_MOST_WAITING_ROWS", 0)
    during, *later = in_thirds(90)
    with recording("disk/c", max_bytes=4 * 10**9, rotate=True) as made:
        fill_the_disk()
        client = made.connect()
        send_slowly(made, client, during[:-1])
        Path("disk/other").unlink()
        send_slowly(made, client, b"".join([during[-1:], *later]))
        client.close()
    capture = gatord_py.open("disk/c")
    (stream,) = capture.streams
    assert [layer.name for layer in stream.networks[0].layers] == NAMES and 60 <= stream.inference_count < 90
    assert f"missed {90 - stream.inference_count} inferences" in stream.loss.evidence[0] and not capture.manifest.notes


def test_on_a_disk_that_stays_full_rotation_goes_on_in_the_room_that_the_capture_has(small_disk, monkeypatch):
    monkeypatch.setattr(allowance, "_PATIENCE_SECONDS", 0)
    before, *later = in_thirds(3000)
    with recording("disk/c", max_bytes=4 * 10**9, rotate=True) as made:
        client = made.connect()
        send_slowly(made, client, before)
        fill_the_disk()
        send_slowly(made, client, b"".join(later))
        client.close()
    assert made.writer.failure is None and gatord_py.open("disk/c").model.inference_count == 3000


def set_dates_back_to_front():
    for age, path in enumerate(sorted(Path("c").rglob("stream-*"))):
        os.utime(path, (0, 4 * 10**9 - 100 * age))


def test_rotation_drops_the_oldest_whatever_the_dates_of_the_files():
    for _ in range(12):
        record("c", noisy_stream(400), chunk=200_000, max_bytes=150_000, rotate=True)
        set_dates_back_to_front()
    streams = gatord_py.open("c").streams
    assert 3 < len(streams) < 12 and [each.info.run for each in streams] == list(range(13 - len(streams), 13))


def test_the_oldest_raw_bytes_give_way_whatever_the_dates_of_the_files():
    for _ in range(8):
        record("c", GOOD, max_bytes=1_000_000)
        set_dates_back_to_front()
    kept = [Path(f"c/stream-000{number}.bin").exists() for number in range(1, 9)]
    assert kept == sorted(kept) and kept[-2] and not kept[0]


def test_an_archive_says_that_rotation_dropped_a_beginning():
    record("c", noisy_stream(4000), chunk=200_000, max_bytes=100_000, rotate=True)
    command("export", "c", "--to", "archive", "-o", "a.zip")
    notes = ["The beginning of stream-0001.bin has been dropped by --rotate."]
    assert gatord_py.open("a.zip").manifest.notes == gatord_py.open("c").manifest.notes == notes


def test_storing_goes_on_after_an_exception(monkeypatch, caplog):
    calls, of_machines = [], NewRows.of_machines
    monkeypatch.setattr(
        NewRows, "of_machines", lambda *given: calls.append(1) or (1 // (len(calls) - 1), of_machines(*given))[1]
    )
    with recording("c") as made:
        made.play(GOOD)
        made.model.streams[0].process.machine.series.add(TEMPERATURE, [SECOND], [40])
        for _ in range(2):
            made.writer.store.tick(made.model)
        made.settle()
        assert list(Path("c/segments").glob("machine.*"))
    assert "storing met a bug" in caplog.text and "ZeroDivisionError" in caplog.text


def many_streams(count, **options):
    """Stream i begins i seconds after noon, UTC."""
    with recording("c", **options) as made:
        for number in range(count):
            client = made.connect(started=NOON + number, ended=NOON + number + 0.5)
            client.stream.process.host.name = f"app{number}"
            client.send(synthetic.run_of(NAMES[:2], [[5, 5]] * 2, pid=number + 1))
            client.stream.clock.add(int(client.stream.networks[0].inferences["start"][0]), (NOON + number) * SECOND)
            client.close()
            if number % 10 == 0:
                made.writer.sync()


NOON = 1_798_804_800  # of 1 January 2027


def test_many_small_streams_keep_within_the_limit_on_disk():
    many_streams(200, max_bytes=500_000, rotate=True)
    assert 300_000 < sum(path.stat().st_blocks * 512 for path in Path("c").rglob("*") if path.is_file()) <= 500_000
    assert gatord_py.open("c").streams[-1].pid == 200


def test_a_window_reads_only_its_own_streams(monkeypatch):
    many_streams(60)
    whole, read, contents = gatord_py.open("c"), set(), StoredSegment.contents
    monkeypatch.setattr(StoredSegment, "contents", lambda self: read.add(self.file.path) or contents(self))
    for window, numbers in (
        ({"since": "12:00:20Z", "until": "12:00:23Z"}, [21, 22, 23]),
        ({"since": "-12.5s", "until": "-10.5s", "app": "app47"}, [48]),
        ({"since": "13:00Z"}, []),
    ):
        read.clear()
        capture = gatord_py.open("c", **window)
        assert [stream.id for stream in capture.streams] == numbers and len(read) <= 6
        assert figures(capture) == figures(whole, **window)
    assert "lies outside it" in gatord_py.open("c", since="12:00:20Z", until="12:00:23Z", app="app5").manifest.window


def test_a_small_segment_cannot_ask_for_much_memory():
    body = packing.compress(b'{"parts":{},"tables":[],"more":[' + b"{}," * 2_000_000 + b"{}]}")
    with pytest.raises(ValueError, match="too many values"):
        segment.read_contents(segment.Summary(contents=len(body)), body)
