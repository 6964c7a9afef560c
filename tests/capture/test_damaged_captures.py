"""A damaged manifest or segment costs only itself."""

import json
import random
import shutil
from pathlib import Path

import pytest

import gatord_py
from gatord_py.capture.format.segment_file import SegmentFile
from gatord_py.errors import CaptureError
from tests.capture.recording import delete_raw, figures, noisy_durations, noisy_stream, record, recording
from tests.good_stream import GOOD
from tests.support import opened


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 0x55
    path.write_bytes(data)


@pytest.mark.parametrize("text", [None, "", "{", "[1]", '{"format": 1, "streams": [{"file": "../x"}]}'])
def test_a_damaged_manifest_blocks_neither_reading_nor_recording(text):
    record("c", GOOD, GOOD)
    before = figures(gatord_py.open("c"))
    Path("c/manifest.json").unlink()
    if text is not None:
        Path("c/manifest.json").write_text(text)
    capture = gatord_py.open("c")
    assert "manifest.json" in capture.manifest.warnings[0]
    assert figures(capture) | {"warnings": []} == before
    record("c", GOOD)
    capture = gatord_py.open("c")
    assert [stream.info.run for stream in capture.streams] == [1, 2, 3] and not capture.manifest.warnings
    assert text is None or Path("c/manifest.json.damaged").read_text() == text


def test_a_later_format_and_another_program_s_manifest_are_refused_and_left_alone():
    Path("c").mkdir()
    for text, cause in (('{"format": 4}', "needs a newer"), ('{"name": "a web page"}', "not a capture's manifest")):
        Path("c/manifest.json").write_text(text)
        with pytest.raises(CaptureError, match=cause):
            gatord_py.open("c")
        with pytest.raises(CaptureError, match=cause):
            record("c", GOOD)
        assert Path("c/manifest.json").read_text() == text


@pytest.mark.parametrize("at", [2, 30, -5])
def test_a_damaged_segment_costs_nothing_while_the_raw_bytes_are_there(at):
    record("c", GOOD)
    flip(Path("c/segments/stream-0001.000001.seg"), at)
    capture = gatord_py.open("c")
    assert figures(capture) | {"notes": []} == figures(opened(GOOD))
    assert "000001.seg is damaged" in capture.manifest.notes[0]


@pytest.mark.parametrize("harm", ["summary", "columns", "cut", "deleted"])
def test_a_damaged_segment_costs_only_itself(harm):
    record("c", noisy_stream(2000), GOOD, max_bytes=200_000)
    delete_raw("c")
    _, path, *later = sorted(Path("c/segments").glob("stream-0001.*"))
    assert later
    held = [each.load().tables["network 1", "inferences"] for each in SegmentFile(path).segments]
    if harm == "deleted":
        path.unlink()
    elif harm == "cut":
        path.write_bytes(path.read_bytes()[:-9])
    else:
        flip(path, 30 if harm == "summary" else -5)
    lost = {"summary": held[:1], "deleted": held}.get(harm, held[-1:])
    latencies = noisy_durations(2000).sum(axis=1).tolist()
    del latencies[lost[0].first : lost[-1].first + len(lost[-1])]
    damaged, other = gatord_py.open("c").streams
    assert damaged.networks[0].inferences["duration"].tolist() == latencies
    assert damaged.loss.certain and ("missing" if harm == "deleted" else path.name) in damaged.loss.evidence[0]
    assert other.inference_count == 20 and not other.loss.detected


def test_a_kill_in_the_middle_of_any_write_leaves_all_that_came_before():
    with recording("live") as made:
        client, data, counts = made.connect(), noisy_stream(40), [0]
        for at in range(0, len(data), 30_000):
            client.send(data[at : at + 30_000])
            made.tick()
            counts.append(client.stream.inference_count)
        made.writer.sync()
        shutil.copytree("live", "c")
    delete_raw("c")
    path = Path("c/segments/stream-0001.000001.seg")
    whole, ends = path.read_bytes(), [each.body_at + each.body_size for each in SegmentFile(path).segments]
    Path("c/segments/.stream-0001.000001.seg.new").write_bytes(whole[:100])  # from a merge
    for size in range(ends[0], len(whole) + 1, 97):
        path.write_bytes(whole[:size])
        (stream,) = gatord_py.open("c").streams
        assert stream.inference_count == counts[sum(end <= size for end in ends)]


def test_whatever_byte_is_damaged_no_figure_is_wrong():
    record("c", noisy_stream(300), max_bytes=40_000)
    delete_raw("c")
    files, chance = sorted(Path("c/segments").iterdir()), random.Random(1)
    true = set(noisy_durations(300).sum(axis=1).tolist())
    for _ in range(60):
        path = chance.choice(files)
        flip(path, at := chance.randrange(path.stat().st_size))
        (stream,) = gatord_py.open("c").streams
        found = stream.networks[0].inferences["duration"].tolist()
        assert set(found) <= true and (len(found) == 300 or stream.loss.certain)
        flip(path, at)


def test_the_manifest_says_format_3():
    record("c", GOOD)
    manifest = json.loads(Path("c/manifest.json").read_text())
    assert (manifest["format"], manifest["streams"][0]["file"]) == (3, "stream-0001.bin")


def test_a_stream_that_is_still_being_recorded_is_not_taken_for_one_that_was_cut_off():
    with recording("c") as made:
        made.connect().send(GOOD[:100_001])
        made.writer.sync()
        capture = gatord_py.open("c")
        assert capture.model.inference_count > 0 and capture.report().warnings == []
    assert "cut short" in gatord_py.open("c").report().warnings[0]
