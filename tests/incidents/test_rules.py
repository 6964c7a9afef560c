"""What is an incident, and what is not."""

import numpy as np
import pytest

from gatord_py.model import Loss
from gatord_py.views.documents.overview import view
from gatord_py.views.terminal import as_text
from tests.incidents.support import MIDNIGHT, MS, SECOND, Night, bad_night, steady, told
from tests.support import words

RATE = {"network": {"throughput": ">= 8"}}
KILLED, DONE = {"process_ended": True}, {"process_ended": True, "exit_status": 0}


def incidents(night, **options):
    return told(night.capture(**options).report().incidents)


def test_a_bad_night_is_told_in_order_and_each_window_shows_its_incident():
    capture = bad_night()
    found = capture.report().incidents
    assert told(found) == [("frozen", 100, 25), ("down", 200, 70), ("silent", 370, 140)]
    assert [(each.pid, each.layer, each.ongoing) for each in found] == [
        (100, None, False),
        (100, None, False),
        (101, None, True),
    ]
    for each in found:
        assert told([each])[0] in told(capture.report(since=each.since, until=each.until).incidents)


def test_a_freeze_stays_in_the_latency_and_out_of_the_layers():
    (network,) = bad_night().report().networks
    assert network.inferences.max_ns == 25 * SECOND + 10 * MS
    assert [(row.name, round(row.share, 3)) for row in network.layers] == [("heavy", 0.9), ("light", 0.1)]
    assert not any("light" in finding.text for finding in network.findings)
    assert "leave out 1 frozen inference" in network.notes[0]


def test_the_overview_has_the_empty_minutes_and_marks_the_maximum_and_the_gaps():
    overview = bad_night().report().overview
    (network,) = overview.networks
    assert [bool(each.count) for each in network.stretches] == [True] * 7 + [False] * 2
    assert [round(each.gap_ns / SECOND) for each in network.stretches] == [0, 0, 0, 70, 70, 0, 140, 140, 140]
    assert network.worst == [1, 6, 3]
    assert "It ran in 7 of the 9 minutes" in words(as_text(view(overview)))


def at(seconds):
    return f"2027-01-31T00:{seconds // 60:02}:{seconds % 60:02}Z"


@pytest.mark.parametrize(
    ("window", "rate"),
    [({}, 2749 / 509.9), ({"until": at(90)}, 10), ({"since": at(240), "until": at(300)}, 5), ({"since": at(450)}, 0)],
)
def test_a_served_rate_covers_the_whole_window(window, rate):
    (result,) = bad_night().check(RATE, **window).results
    assert float(result.measured) == pytest.approx(rate, abs=0.03) and result.passed == (rate >= 8)


def test_the_rate_of_a_repeated_command_leaves_out_the_time_between_its_runs():
    night = Night()
    for run in range(3):
        night.process(steady(300 * run, 300 * run + 100), 300 * run + 100, run=run + 1)
    capture = night.capture(command=["camera"])
    assert not capture.check(RATE).broken and not capture.report().incidents


def test_a_window_between_two_runs_says_so():
    window = bad_night().select(at(210), at(260)).manifest.window
    assert "between two runs" in window and "outside" not in window


def bursts(count, on, off):
    return [steady(start, start + on) for start in range(0, count * (on + off), on + off)]


CALM = {
    "it ends by itself": lambda night: night.process(steady(0, 200), 200, **DONE),
    "it tidies up first": lambda night: night.process(steady(0, 200), 215, **DONE),
    "it has no history": lambda night: night.process(steady(0, 50), 900),
    "short bursts, and then none": lambda night: night.process(bursts(30, 2, 3), 900),
    "long bursts": lambda night: night.process(bursts(3, 90, 30), 330),
    "one every ten seconds, and a late one": lambda night: night.process(
        [steady(0, 600, 10), steady(640, 900, 10)], 900
    ),
    "at random": lambda night: night.process(np.random.default_rng(0).exponential(3, 300).cumsum(), 900),
    "cron, with the library": lambda night: [night.process(steady(s, s + 90), s + 90, **DONE) for s in (0, 600)],
    "cron, without it": lambda night: [night.process(steady(s, s + 90), s + 90) for s in (0, 300, 600)],
    "cron, under timeout": lambda night: [night.process(steady(s, s + 90), s + 90, **KILLED) for s in (0, 300, 600)],
    "one of two workers ends": lambda night: [night.process(steady(0, end), end, **KILLED) for end in (200, 900)],
    "a slow warm-up": lambda night: night.process([[0], steady(9, 50)], 50, frozen={0: 8}),
    "two speeds": lambda night: night.process(steady(0, 900, 4), 900, frozen=dict.fromkeys(range(5, 200, 20), 3)),
    "what the library dropped": lambda night: night.process(
        [steady(0, 100), steady(130, 900)], 900, loss=Loss(True, True, missing_inferences=300)
    ),
    "the disk was full": lambda night: night.process(
        steady(0, 100), 900, loss=Loss().with_evidence("short_recording", "the disk was full")
    ),
}


@pytest.mark.parametrize("name", CALM)
def test_nothing_is_invented(name):
    night = Night()
    CALM[name](night)
    assert incidents(night, stopped=900) == []


def test_a_timeline_that_was_switched_off_is_no_silence():
    night = Night()
    stream = night.process([steady(0, 100), steady(200, 300)], 300)
    assert incidents(night) == [("silent", 100, 100)]
    stream.info.commands = [{"command": "deactivate_timeline", "time": MIDNIGHT + 99.9}]
    assert incidents(night) == []


def test_setting_the_date_is_no_silence():
    night = Night()
    clock = night.process([steady(0, 100), steady(100.5, 200)], 200 + 86_400).clock
    own, unix = (int(clock.readings[name][0]) + 100_200 * MS for name in ("own", "unix"))
    clock.add(own, unix)
    clock.add(own + 1, unix + 86_400 * SECOND)
    assert incidents(night) == []


def test_a_program_that_never_comes_back_is_down_only_if_it_was_not_done():
    for ending, expected in (
        (KILLED, [("down", 200, 700)]),
        ({"process_ended": True, "exit_status": 1}, [("down", 200, 700)]),
    ):
        night = Night()
        night.process(steady(0, 200), 200.4, **ending)
        assert incidents(night, stopped=900) == expected
        assert incidents(night, stopped=900, command=["camera"]) == []
        assert night.capture(900).report(app=100).incidents == []  # another pid may have taken its place


def test_two_silences_in_a_long_night_are_no_habit():
    night = Night()
    night.process([steady(0, 1000), steady(1020, 2000)], 20_000)
    assert incidents(night) == [("silent", 1000, 20), ("silent", 2000, 18_000)]
