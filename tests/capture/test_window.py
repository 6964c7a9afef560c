"""`--since`, `--until` and `--app`, and the overview that points to them."""

import json
import time
from datetime import datetime, timezone
from pathlib import Path

import pytest

import gatord_py
from gatord_py.analysis.report.figures import overview
from gatord_py.analysis.report.figures.groups import groups_of
from gatord_py.analysis.report.query import Query
from gatord_py.capture.format.segment_file import StoredSegment
from gatord_py.errors import UsageError
from gatord_py.model import Retention
from gatord_py.views.documents.overview import view
from gatord_py.views.terminal import as_text
from tests import synthetic
from tests.capture.recording import command, delete_raw, figures, recording
from tests.support import opened, words

SECOND = 10**9
# 23:50 on 30 January in India, where hours do not begin when Unix time's do.
START = int(datetime(2027, 1, 30, 18, 20, tzinfo=timezone.utc).timestamp())
SLOW_MINUTE = 12


@pytest.fixture(autouse=True)
def _in_india_with_small_segments(monkeypatch):
    monkeypatch.setattr("gatord_py.capture.writing.segment_writer._FILE_ROWS", 100)
    monkeypatch.setenv("TZ", "IST-5:30")
    time.tzset()
    yield
    monkeypatch.undo()  # a test may have set another zone since
    time.tzset()


def paced(count, seconds_apart, pid=77):
    """Inference i takes 100,000 + i ns, but a millisecond more in the slow minute."""
    client = synthetic.Client(pid)
    loaded = client.load(["a"])
    for number in range(count):
        client.now = 10**12 + number * seconds_apart * SECOND
        client.infer(loaded, [100_000 + number + (10**6 if number * seconds_apart // 60 == SLOW_MINUTE else 0)])
    return bytes(client)


def numbers(capture):
    return [
        duration % 10**6 - 100_000 for each in capture.networks for duration in each.inferences["duration"].tolist()
    ]


def camera(path="c", count=1200, seconds_apart=1):
    """By default twenty minutes across midnight, and then another application."""
    with recording(path, max_bytes=300_000) as made:
        for name, pid, inferences, start in (
            ("camera", 77, count, START),
            ("door", 88, 5, START + count * seconds_apart + 60),
        ):
            client = made.connect(started=start, ended=start + inferences * seconds_apart)
            client.stream.clock.add(10**12, start * SECOND)
            client.stream.process.host.name = name
            client.send(paced(inferences, seconds_apart, pid), 20_000)
            client.close()
    delete_raw(path)


WINDOWS = [
    ({"since": "00:02", "until": "00:03"}, range(720, 780)),
    ({"since": "23:59:30", "until": "0:00:10"}, range(570, 610)),
    ({"since": "2027-01-31", "until": "2027-01-31 00:00:02.5"}, range(600, 603)),
    ({"since": "2027-01-30T18:21Z", "until": "2027-01-30T19:21:05+01:00"}, range(60, 65)),
    ({"since": datetime(2027, 1, 31, 0, 9, 58), "app": 77}, range(1198, 1200)),
    ({"until": "23:51"}, range(60)),
    ({"since": "-2min", "app": "CAM*"}, range(1145, 1200)),
    ({"since": "3m ago", "until": "-2m"}, range(1085, 1145)),
    ({"since": "1m", "until": "90s", "app": "./bin/camera"}, range(60, 90)),
    ({"app": "door"}, range(5)),
    ({"since": "2027-02-01"}, []),
]


def test_windows_choose_the_same_inferences_on_disk_and_in_memory():
    camera()
    whole = gatord_py.open("c")
    for window, expected in WINDOWS:
        read, selected = gatord_py.open("c", **window), whole.select(**window)
        assert numbers(read) == numbers(selected) == list(expected), window
        assert figures(read) == figures(selected) == figures(whole, **window), window
    assert len(numbers(whole)) == 1205


def test_a_window_is_stated_and_only_its_segments_are_read(monkeypatch):
    camera()
    read, contents = [], StoredSegment.contents
    monkeypatch.setattr(StoredSegment, "contents", lambda self: read.append(self) or contents(self))
    capture = gatord_py.open("c", since="00:02", until="00:03", app="camera")
    assert capture.manifest.window == "Window: from 2027-01-31 00:02:00 IST to 2027-01-31 00:03:00 IST, only camera."
    assert 0 < sum(each.summary.rows for each in set(read)) < 1000
    # The first inference of a window is no warm-up.
    assert capture.report().networks[0].inferences.count == 60
    outside = gatord_py.open("c", since="2027-02-01").manifest.window
    assert "from 2027-01-30 23:50:00 IST to 2027-01-31 00:11:04 IST" in outside


def test_commands_take_a_window_and_state_it():
    camera()
    window = ("--since", "00:02", "--until", "00:03")
    result = json.loads(command("report", "c", "--format", "json", *window).stdout)
    assert result["networks"][0]["inferences"]["count"] == 60 and "00:02:00" in result["window"]
    assert "00:02:00" in command("report", "c", *window).output
    assert "00:02:00" in command("export", "c", "--to", "csv", "-o", "a.csv", *window).output
    assert len(Path("a.csv").read_text().splitlines()) == 1 + 60
    assert "lies outside it" in words(command("report", "c", "--since", "2027-02-01", status=3).output)


def test_format_1_is_placed_by_when_it_connected_and_a_bare_stream_says_that_it_cannot_be():
    assert numbers(opened(paced(100, 1), started=START).select(since="23:51")) == list(range(60, 100))
    bare = opened(paced(100, 1))
    assert numbers(bare.select(since="-10s")) == list(range(90, 100))
    with pytest.raises(UsageError, match="does not say when it was made"):
        bare.select(since="14:02")


@pytest.mark.parametrize(
    ("window", "cause"),
    [
        ({"since": "10"}, "such as 14:02"),
        ({"since": "25:00"}, "hour must be"),
        ({"since": "2027-02-30"}, "is not a time"),
        ({"since": "9999-01-01"}, "the year must be"),
        ({"since": "2s", "until": "1s"}, "is empty"),
        ({"since": "-1s", "until": "-2s"}, "is empty"),
        ({"since": "23:52", "until": "23:51"}, "is empty"),
        ({"app": "cameras"}, r"has unnamed \(pid 77\)"),
    ],
)
def test_a_window_that_makes_no_sense_names_the_cause(window, cause):
    with pytest.raises(UsageError, match=cause):
        opened(paced(200, 1), started=START).select(**window)


def overview_of(capture):
    return overview.build(groups_of(capture.streams, Query(warmup=0)))


def test_the_overview_points_to_the_worst_minute():
    camera()
    capture = gatord_py.open("c", app="camera")
    (network,) = overview_of(capture).networks
    assert [each.count for each in network.stretches] == [60] * 20 and network.worst == [SLOW_MINUTE]
    worst = network.stretches[SLOW_MINUTE]
    assert (worst.label, worst.median_ns, worst.max_ns) == ("2027-01-31 00:02", 1_100_749.5, 1_100_779)
    assert numbers(capture.select(worst.since, worst.until)) == list(range(720, 780))
    assert "--since 2027-01-31T00:02+05:30" in words(as_text(view(overview_of(capture))))


def test_the_overview_goes_by_local_hours_or_by_offsets_and_a_short_capture_has_none():
    camera(count=300, seconds_apart=61)
    stretches = overview_of(gatord_py.open("c", app="camera")).networks[0].stretches
    assert [(each.label[-5:], each.count) for each in stretches[:2]] == [("23:00", 10), ("00:00", 59)]
    steady = overview_of(opened(paced(80, 5)))
    assert [each.since for each in steady.networks[0].stretches[:2]] == ["0min", "1min"]
    assert "No minute stands out" in as_text(view(steady))
    assert overview_of(opened(paced(200, 1))) is None


def test_compare_and_check_take_a_window_and_state_it():
    camera()
    Path("budgets.toml").write_text('[[network]]\nmedian = "500us"\n')
    slow, usual = ("--since", "00:02", "--until", "00:03"), ("--since", "00:03", "--app", "camera")
    assert "00:02:00" in command("check", "c", *slow, status=1).output
    assert "only camera" in words(command("check", "c", *usual).output)
    assert "00:03:00" in command("compare", "c", "c", *usual).output
    assert gatord_py.open("c").check("budgets.toml", since="00:02", until="00:03").status == 1


def test_times_do_not_shift_as_old_detail_leaves_memory():
    with recording("c", retention=Retention(executions=200)) as made:
        client = made.connect()
        client.send(paced(600, 1), 20_000)
        live = gatord_py.Capture(made.model, made.writer.manifest)
        assert client.stream.networks[0].inferences.dropped > 400
        assert numbers(live.select(since="590s", until="595s")) == list(range(590, 595))
        assert (
            live.executions(since="590s")["inference"].tolist()
            == opened(paced(600, 1)).executions()["inference"][590:].tolist()
        )


def record_runs(*starts, count=100):
    """A run of `count` seconds from each of these Unix times. Run i has the pid 100 + i."""
    for number, start in enumerate(starts):
        with recording("c") as made:
            client = made.connect(started=start, ended=start + count)
            client.stream.clock.add(10**12, start * SECOND)
            client.send(paced(count, 1, 100 + number))
            client.close()


def by_pid(capture):
    return {stream.pid: stream.inference_count for stream in capture.streams}


@pytest.mark.parametrize("back", [50, 3600, START - 1000])
def test_the_last_seconds_are_the_latest_run_s_after_the_date_was_set_back(back):
    record_runs(START - 200, START, START - back)
    for capture in (lambda **window: gatord_py.open("c", **window), gatord_py.open("c").select):
        assert by_pid(capture(since="-5s")) == {102: 5}
        assert by_pid(capture(since="-109.5s")) == {101: 11, 102: 100}


def test_a_live_capture_that_is_ahead_of_the_date_counts_back_from_its_end():
    record_runs(int(time.time()) + 3600)
    with recording("c"):
        assert by_pid(gatord_py.open("c", since="-5s")) == {100: 5}


@pytest.mark.parametrize(("hour", "zone"), [(0, "CEST"), (1, "CET")])
def test_a_window_in_the_hour_that_the_end_of_summer_time_repeats(monkeypatch, hour, zone):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    record_runs(int(datetime(2027, 10, 31, hour, 28, 30, tzinfo=timezone.utc).timestamp()))
    since, until = (f"2027-10-31 02:29:{second} {zone}" for second in ("00", "10"))
    for window in (("02:29", "02:29:10"), ("2027-10-31 02:29", "2027-10-31 02:29:10"), (since, until)):
        capture = gatord_py.open("c", since=window[0], until=window[1])
        assert (
            numbers(capture) == list(range(30, 40)) and capture.manifest.window == f"Window: from {since} to {until}."
        )
    assert numbers(gatord_py.open("c", until=f"02:29:00 {zone}")) == list(range(30))
    with pytest.raises(UsageError, match="PST is not this machine's time zone"):
        gatord_py.open("c", since="02:29 PST")


def test_a_deeply_nested_budget_file_is_bad_input():
    record_runs(START)
    for text in ("a = " + "[" * 5000, "a = " + "{b = " * 5000, "[[network]]\nmedian" + ".a" * 3000 + " = 1"):
        Path("budgets.toml").write_text(text)
        assert "budgets.toml" in command("check", "c", status=2).output
