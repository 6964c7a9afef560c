"""A description is stored once for a file, and still rotation and damage cost only their own rows."""

from pathlib import Path

import pytest

import gatord_py
from gatord_py.capture.format.segment_file import SegmentFile
from gatord_py.capture.writing import segment_writer
from tests.capture.recording import contents, delete_raw, recording
from tests.support import opened, recorded

DATA = recorded("kws-23.08")


def in_ten_segments(monkeypatch):
    monkeypatch.setattr(segment_writer.SegmentWriter, "_merge", lambda *_: None)
    with recording("c") as made:
        client, size = made.connect(), len(DATA) // 10 + 1
        for at in range(0, len(DATA), size):
            client.send(DATA[at : at + size])
            made.tick()
        client.close()
    delete_raw("c")
    return sorted(Path("c/segments").iterdir())


def described(capture):
    (stream,) = capture.streams
    return stream.counters.by_uid, contents(stream.networks[0].layers)


def test_a_file_holds_what_does_not_change_only_twice(monkeypatch):
    (path,) = in_ten_segments(monkeypatch)
    summaries = [each.summary for each in SegmentFile(path).segments]
    assert len(summaries) >= 10
    assert [sum(part in each.parts for each in summaries) for part in ("counters", "info")] == [2, 2]
    assert contents(gatord_py.open("c").streams) == contents(opened(DATA).streams)


def test_damage_to_any_one_segment_leaves_the_descriptions(monkeypatch):
    (path,) = in_ten_segments(monkeypatch)
    intact, whole = path.read_bytes(), opened(DATA)
    for each in SegmentFile(path).segments:
        lost = each.load().tables.get(("network 1", "inferences"), ())
        path.write_bytes(intact[: each.body_at] + b"damage" + intact[each.body_at + 6 :])
        capture = gatord_py.open("c")
        assert described(capture) == described(whole)
        assert capture.model.inference_count == whole.model.inference_count - len(lost)
        path.write_bytes(intact)


@pytest.mark.parametrize("rows", [1, 300])
def test_each_file_can_be_read_when_the_earlier_ones_have_gone(monkeypatch, rows):
    monkeypatch.setattr(segment_writer, "_FILE_ROWS", rows)
    paths = in_ten_segments(monkeypatch)
    assert len(paths) > 2
    for path in paths[:-1]:
        path.unlink()
        assert described(gatord_py.open("c")) == described(opened(DATA))
