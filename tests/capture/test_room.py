"""What gives way when room runs short, and what never does."""

import gc
import shutil
from functools import cache
from pathlib import Path

import psutil
import pytest

import gatord_py
from gatord_py.capture.reading.opening import find, raw_streams
from gatord_py.capture.reading.reader import read_found
from gatord_py.capture.reading.window import Window
from tests import synthetic
from tests.capture.recording import command, figures, folder_size, noisy_durations, noisy_stream, record, recording
from tests.good_stream import GOOD
from tests.support import DATA, opened

COUNT = 4000


@cache
def long_stream():
    """11 MB, which takes about 110 kB as segments."""
    return noisy_stream(COUNT)


def latencies(capture):
    return capture.networks[-1].inferences["duration"].tolist()


def expected_latencies():
    return noisy_durations(COUNT).sum(axis=1).tolist()


@pytest.mark.parametrize(("limit", "chunk"), [(2_000_000, 60_000), (300_000, 1_000_000)])
def test_raw_bytes_give_way_within_one_connection_and_no_figure_changes(limit, chunk):
    data = long_stream()
    with recording("c", max_bytes=limit) as made:
        client = made.connect()
        for at in range(0, len(data), chunk):
            client.send(data[at : at + chunk], chunk)
            assert folder_size("c") <= limit
        client.close()
    assert made.writer.failure is None
    assert figures(gatord_py.open("c")) == figures(opened(data))


def test_dump_and_replay_get_the_opening_and_the_newest_packets_and_say_what_is_gone():
    record("c", data := long_stream(), chunk=50_001, max_bytes=4_000_000)
    (raw,) = raw_streams("c")[1]
    left, packets = synthetic.split(b"".join(raw.chunks())), synthetic.split(data)
    opening = len(synthetic.split(data[: raw.gap[0]]))
    assert left == packets[:opening] + packets[opening - len(left) :] and raw.size > 2_000_000
    assert raw.size + raw.gap[1] == len(data)
    # What is left is a stream that any server can read.
    newest = latencies(opened(b"".join(left)))[-500:]
    assert newest == expected_latencies()[-500:]
    assert f"of its {len(data) / 1e6:.1f} MB of raw bytes are left out" in raw.missing
    assert raw.missing in command("replay", "c", "--socket", "nobody", status=2).output


def test_the_oldest_raw_bytes_go_first():
    record("c", *[GOOD] * 8, max_bytes=1_000_000)
    kept = sorted(path.name for path in Path("c").glob("*.bin"))
    assert "stream-0008.bin" in kept and "stream-0001.bin" not in kept
    assert [stream.inference_count for stream in gatord_py.open("c").streams] == [20] * 8


def test_without_a_limit_every_byte_is_kept():
    record("c", long_stream())
    assert Path("c/stream-0001.bin").read_bytes() == long_stream()


def test_when_segments_fill_the_limit_recording_stops_and_says_so():
    writer = record("c", long_stream(), GOOD, max_bytes=80_000)
    assert "size limit of 80.0 kB" in writer.failure and folder_size("c") <= 80_000
    capture = gatord_py.open("c")
    kept = latencies(capture)
    assert len(capture.streams) == 1 and len(kept) > 1000 and kept == expected_latencies()[: len(kept)]
    assert capture.streams[0].loss.certain and "size limit" in " ".join(capture.report().warnings)


def test_rotation_goes_on_within_one_connection_and_times_do_not_shift():
    writer = record("c", GOOD, long_stream(), max_bytes=80_000, rotate=True)
    assert writer.failure is None and folder_size("c") <= 80_000
    capture, whole = gatord_py.open("c"), opened(long_stream())
    kept = latencies(capture)
    assert [stream.info.file for stream in capture.streams] == ["stream-0002.bin"]
    assert "stream-0001.bin" not in Path("c/manifest.json").read_text()
    assert len(kept) > 500 and kept == expected_latencies()[-len(kept) :]
    assert capture.networks[0].earlier_inferences == COUNT - len(kept)
    assert not capture.streams[0].loss.detected and "--rotate" in capture.manifest.notes[0]
    assert latencies(capture.select(since="21s")) == latencies(whole.select(since="21s")) != []


@pytest.mark.parametrize("rotate", [False, True])
def test_format_1_and_undecoded_bytes_are_never_given_up(rotate):
    shutil.copytree(DATA / "format-1", "c")
    broken, unknown = GOOD[:20_000] + b"\xff" * 5000, noisy_stream(3) + synthetic.packet(9, 9, b"mine")
    record("c", broken, unknown, long_stream(), max_bytes=150_000 if rotate else 400_000, rotate=rotate)
    assert Path("c/stream-0001.bin").read_bytes() == (DATA / "format-1/stream-0001.bin").read_bytes()
    assert [Path(f"c/stream-000{number}.bin").read_bytes() for number in (2, 3)] == [broken, unknown]
    capture = gatord_py.open("c")
    assert capture.streams[0].inference_count == 5 and latencies(capture)[-100:] == expected_latencies()[-100:]


def test_good_streams_are_not_rotated_away_for_one_that_cannot_fit():
    writer = record("c", *[GOOD] * 8, GOOD[:20_000] + b"\xff" * 3_000_000, GOOD, max_bytes=1_000_000, rotate=True)
    streams = gatord_py.open("c").streams
    assert [stream.inference_count for stream in (*streams[:8], streams[9])] == [20] * 9
    assert streams[8].info.short == writer.failure is not None


@pytest.mark.parametrize("rotate", [False, True])
def test_a_disk_that_is_smaller_than_the_limit(small_disk, rotate):
    Path("disk/another file").write_bytes(bytes(600_000))
    writer = record("disk/c", *[long_stream()] * 4, chunk=500_000, max_bytes=4 * 10**9, rotate=rotate)
    capture = gatord_py.open("disk/c")
    if rotate:
        assert writer.failure is None and latencies(capture) == expected_latencies()
    else:
        assert "the disk is full" in writer.failure and capture.streams[0].inference_count == COUNT


def test_a_report_that_is_under_way_survives_rotation():
    with recording("c", max_bytes=250_000, rotate=True) as made:
        made.play(long_stream(), 500_000)
        found = find("c")
        made.play(long_stream(), 500_000)
        made.play(long_stream(), 500_000)
    capture = read_found(found, Window()).model
    assert not list(Path("c/segments").glob("stream-0001.*"))
    assert capture.networks[0].executions["duration"].tolist() == noisy_durations(COUNT).ravel().tolist()


def test_a_stream_that_ends_inside_a_packet_keeps_only_its_end():
    record("c", data := long_stream()[:2_000_001], GOOD, long_stream()[:2_000_000], max_bytes=3_000_000)
    kept = {path.name: path.read_bytes() for path in Path("c").glob("stream-0001.*")}
    assert sum(map(len, kept.values())) < 150_000 and any(data.endswith(each) for each in kept.values())
    stream = gatord_py.open("c").streams[0]
    assert "cut short" in stream.error and stream.inference_count == opened(data).model.inference_count


def test_after_a_kill_the_next_server_finishes_the_segments_so_that_raw_bytes_can_give_way():
    data = noisy_stream(700)
    with recording("live", max_bytes=3_000_000) as made:
        client = made.connect()
        client.stream.process.host.name = "camera"
        client.send(data[:1_000_000], 500_000)
        made.tick()
        client.file.write(data[1_000_000:])
        made.writer.sync()
        shutil.copytree("live", "c")
    with recording("c", max_bytes=3_000_000) as made:
        assert made.writer._recovery.thread.join(60)
        made.play(long_stream(), 500_000)
    assert not Path("c/stream-0001.bin").exists()
    capture = gatord_py.open("c", app="camera")
    assert capture.networks[0].executions["duration"].tolist() == noisy_durations(700).ravel().tolist()
    assert not capture.streams[0].loss.detected


def test_reading_a_capture_that_is_being_recorded_leaves_no_file_open():
    with recording("c") as made:
        made.play(noisy_stream(1000))
        made.writer.sync()
        gc.disable()
        try:
            assert gatord_py.open("c").model.inference_count == 1000
            held = [
                each.path
                for each in psutil.Process().open_files()
                if each.path.startswith(str(Path("c/segments").resolve()))
            ]
        finally:
            gc.enable()
    assert held == []
