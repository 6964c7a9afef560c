"""Each client's times land at the right Unix time, whichever clock it uses."""

import time

import numpy as np
import pytest

from gatord_py.model import Model, StreamInfo
from gatord_py.sources.host import clocks
from gatord_py.wire import StreamMetadata

SECOND = 10**9


class Clocks:
    """The raw clock is 330 ms ahead, and gains 100 parts in a million."""

    CLOCK_REALTIME, CLOCK_MONOTONIC_RAW = time.CLOCK_REALTIME, time.CLOCK_MONOTONIC_RAW
    CLOCK_BOOTTIME = time.CLOCK_BOOTTIME

    def __init__(self):
        self.now, self.boot = 5000 * SECOND, 1_800_000_000 * SECOND

    def monotonic_ns(self):
        return self.now

    def time_ns(self):
        return self.now + self.boot

    def raw(self):
        return self.now + self.now // 10_000 + 330_000_000

    def clock_gettime_ns(self, clock):
        return self.time_ns() if clock == self.CLOCK_REALTIME else self.raw()


@pytest.fixture
def machine(monkeypatch):
    monkeypatch.setattr(clocks, "time", made := Clocks())
    monkeypatch.setattr(clocks, "AXIS", clocks.Axis())
    return made


def errors(machine, software, own_clock, local=True, midway=lambda: None):
    """How far from their true Unix times a minute's samples are put, and the clock. Each arrives 0.2 s late."""
    stream, recorder, truth = Model().open_stream(StreamInfo()), clocks.ClockRecorder(clocks.AXIS), []
    stream.metadata = StreamMetadata(1, software=software)
    for second in range(60):
        machine.now += 800_000_000
        stream.counters.samples.append(time=[own_clock()], uid=0, value=0)
        truth.append(machine.time_ns())
        machine.now += 200_000_000
        if second == 30:
            midway()
        recorder.update(stream, local, last=second == 59)
    return np.abs(stream.clock.to_unix(stream.counters.samples["time"]) - truth), stream.clock


@pytest.mark.parametrize(
    ("software", "clock"),
    [
        ("Armnn .0..0", "raw"),
        ("Armnn 22.0", "raw"),
        ("Armnn 26.0", "raw"),
        ("Armnn 28.0", "raw"),
        ("Armnn 29.0", "monotonic_ns"),
        ("gatord-py device", "monotonic_ns"),
    ],
)
def test_a_local_client_is_placed_exactly(machine, software, clock):
    wrong_by, recorded = errors(machine, software, getattr(machine, clock))
    assert recorded.exact and wrong_by.max() <= 2 and len(recorded.readings) <= 8


def test_a_32_bit_client_whose_times_lack_their_high_bits(machine):
    lacking = (machine.raw() + SECOND + 2**31) // 2**32 * 2**32
    wrong_by, recorded = errors(machine, "Armnn 22.0", lambda: machine.raw() - lacking)
    assert recorded.exact and wrong_by.max() <= 2


@pytest.mark.parametrize("local", [False, True])
def test_a_client_on_another_clock_is_placed_by_arrival(machine, local):
    wrong_by, recorded = errors(machine, "Armnn 33.0", lambda: machine.now + 86_400 * SECOND, local)
    assert not recorded.exact and wrong_by.max() <= 200_000_000


@pytest.mark.parametrize("step", [3600, -3600])
def test_setting_the_date_stretches_nothing_and_time_never_runs_backwards(machine, step):
    def set_date():
        machine.boot += step * SECOND

    wrong_by, recorded = errors(machine, "Armnn 33.0", machine.monotonic_ns, midway=set_date)
    assert wrong_by[:31].max() == 0 and (np.diff(recorded.readings["unix"]) > 0).all()
    assert wrong_by[31:].max() == (0 if step > 0 else 3600 * SECOND)


@pytest.mark.parametrize("gain", [-100e-6, 100e-6])
def test_a_board_s_drifting_clock_is_followed_for_an_hour_through_stalls_of_the_link(machine, gain):
    def board():
        return 7 * SECOND + int(machine.now * (1 + gain))

    reported, random, wrong_by = clocks.ReportedClocks(), np.random.default_rng(1), []
    for report in range(720):
        asked_at = machine.now
        machine.now += 4 * SECOND if report % 50 == 9 else int(random.integers(500_000, 3_000_000))
        reported.update(asked_at, board(), board(), board())
        machine.now = asked_at + 5 * SECOND
        wrong_by.append(board() + reported.offset() - machine.time_ns())
    assert np.abs(wrong_by).max() < 8_000_000 and np.abs(np.diff(wrong_by)).max() < 2_000_000
