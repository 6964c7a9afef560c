"""The capture's one axis, and where on it a client's clock stands."""

import re
import time
from collections import deque
from typing import Protocol

from gatord_py.model import Stream

_SECOND = 10**9
_READING_NS = 10 * _SECOND
_STEP_NS = _SECOND // 10
_PRECISE_NS = 5000
_LAST_ABI_WITH_RAW_CLOCK = 28  # Arm NN 22.02
_WRAP_NS = 1 << 32
_WRAPPED_BELOW_NS = 4 * _WRAP_NS  # a 32-bit client's first times are near 0, however long the machine has been up
_EARLY_NS = 600 * _SECOND  # a client does not wait for a server that is slow to accept it
_MOST_DRIFT = 200e-6  # between two machines' crystals
_REPORTS_KEPT = 12


def ahead_of_monotonic(clock: int) -> int:
    """How far a clock is ahead of CLOCK_MONOTONIC. It is read again if this thread lost its core meanwhile."""
    for _ in range(10):
        before, reading, after = time.monotonic_ns(), time.clock_gettime_ns(clock), time.monotonic_ns()
        if after - before < _PRECISE_NS:
            break
    return reading - (before + after) // 2


class Clocks(Protocol):
    """One machine's."""

    def monotonic_ns(self) -> int: ...

    def ahead(self, clock: int) -> int:
        """How far CLOCK_MONOTONIC_RAW or CLOCK_BOOTTIME is ahead of CLOCK_MONOTONIC."""

    def offset(self) -> int:
        """What to add to CLOCK_MONOTONIC to be on the axis."""


class Axis:
    """Unix time that never runs backwards. It follows the date forwards, as when a board first reaches NTP."""

    def __init__(self) -> None:
        self._offset = ahead_of_monotonic(time.CLOCK_REALTIME)

    def monotonic_ns(self) -> int:
        return time.monotonic_ns()

    def ahead(self, clock: int) -> int:
        return ahead_of_monotonic(clock)

    def offset(self) -> int:
        if time.time_ns() - time.monotonic_ns() > self._offset + _STEP_NS:
            self._offset = ahead_of_monotonic(time.CLOCK_REALTIME)
        return self._offset

    def now(self) -> int:
        return time.monotonic_ns() + self.offset()


AXIS = Axis()


class ReportedClocks:
    """Another machine's, put on our axis whatever date it has. They are out by the quickest round trip at most."""

    def __init__(self) -> None:
        self._lead = 0  # of its CLOCK_MONOTONIC over ours
        self._leads: deque[int] = deque(maxlen=_REPORTS_KEPT)  # none is less than the true one
        self._asked_at = 0
        self._ahead: dict[int, int] = {}

    def update(self, asked_at: int, monotonic: int, raw: int, boot: int) -> None:
        """Its clocks were read some time after `asked_at`, which is on our CLOCK_MONOTONIC."""
        self._ahead = {time.CLOCK_MONOTONIC_RAW: raw - monotonic, time.CLOCK_BOOTTIME: boot - monotonic}
        self._leads.append(monotonic - asked_at)
        # It moves no faster than crystals drift, so that a slow link cannot stretch or reorder what is measured.
        most = int((asked_at - self._asked_at) * _MOST_DRIFT)
        best = min(self._leads)
        self._lead = min(max(best, self._lead - most), self._lead + most) if len(self._leads) > 1 else best
        self._asked_at = asked_at

    def monotonic_ns(self) -> int:
        return time.monotonic_ns() + self._lead

    def ahead(self, clock: int) -> int:
        return self._ahead[clock]

    def offset(self) -> int:
        return AXIS.offset() - self._lead


class ClockRecorder:
    """Adds readings to one stream's clock."""

    def __init__(self, clocks: Clocks) -> None:
        self._clocks = clocks
        self._connected = clocks.monotonic_ns()
        self._raw_ahead_at_first = clocks.ahead(time.CLOCK_MONOTONIC_RAW)
        self._uses_raw = False
        self._wrapped_ns = 0  # what a 32-bit client's times lack
        self._axis_offset = clocks.offset()
        self._due = 0

    def update(self, stream: Stream, on_that_machine: bool, last: bool) -> None:
        if time.monotonic_ns() < self._due and not last:
            return
        # Annotations are on the raw clock by definition, and a program may give a job any time at all.
        newest = self._connected + self._raw_ahead_at_first if stream.annotations else _newest_time(stream)
        if newest is None:
            return
        self._due = time.monotonic_ns() + _READING_NS
        if not stream.clock.known and (on_that_machine or stream.annotations):
            self._begin_exact(stream, newest)
        if stream.clock.exact:
            self._read(stream)
        else:
            _estimate(stream, newest)

    def _begin_exact(self, stream: Stream, newest: int) -> None:
        """Leaves the clock inexact if the client's times are not that machine's after all."""
        self._uses_raw = bool(stream.annotations) or _uses_raw_clock(stream)
        connected, now = self._connected, self._clocks.monotonic_ns()
        if self._uses_raw:
            connected += self._raw_ahead_at_first
            now += self._clocks.ahead(time.CLOCK_MONOTONIC_RAW)
            if newest < _WRAPPED_BELOW_NS and not stream.annotations:
                self._wrapped_ns = (now - newest) // _WRAP_NS * _WRAP_NS
        if not connected - _EARLY_NS <= newest + self._wrapped_ns <= now + _STEP_NS:
            return
        stream.clock.exact = True
        stream.clock.add(connected - self._wrapped_ns, self._connected + self._axis_offset)

    def _read(self, stream: Stream) -> None:
        now, offset = self._clocks.monotonic_ns(), self._clocks.offset()
        own = now - self._wrapped_ns + (self._clocks.ahead(time.CLOCK_MONOTONIC_RAW) if self._uses_raw else 0)
        if offset - self._axis_offset > _STEP_NS // 2:
            # The date was set. Two readings side by side keep that from being spread over what came before.
            stream.clock.add(own - 1, now - 1 + self._axis_offset)
        self._axis_offset = offset
        stream.clock.add(own, now + offset)


def _uses_raw_clock(stream: Stream) -> bool:
    release = re.match(r"Armnn (\d{0,9})", stream.metadata.software if stream.metadata else "")
    return bool(release and int(release[1] or 0) <= _LAST_ABI_WITH_RAW_CLOCK)


def _newest_time(stream: Stream) -> int | None:
    tables = [network.inferences for network in stream.networks if len(network.inferences)]
    times = [int(table["start"][-1] + table["duration"][-1]) for table in tables]
    times += filter(None, stream.counters.samples["time"][-1:].tolist())
    times += [each.latest for each in stream.unfinished]
    return max(times, default=None)


def _estimate(stream: Stream, newest: int) -> None:
    """Take the newest time that has arrived to be now. Later estimates may only follow the clocks' drift."""
    offset, readings = AXIS.now() - newest, stream.clock.readings
    if len(readings):
        last_own, last_unix = int(readings["own"][-1]), int(readings["unix"][-1])
        if newest - last_own < _READING_NS:
            return
        last_offset, drift = last_unix - last_own, int((newest - last_own) * _MOST_DRIFT)
        offset = min(max(offset, last_offset - drift), last_offset + drift)
    stream.clock.add(newest, newest + offset)
