"""What the preloaded library announces: what it dropped or could not record, where an invoke is, and its end.

Captures from 0.2.0 hold two more notices: bytes that it dropped, and time for which it held the application.
"""

import re

import numpy as np

from gatord_py import limits
from gatord_py.model.tables import EMPTY, NONE, Ints, pick
from gatord_py.sources.armnn.batch import column
from gatord_py.sources.armnn.graph.labels import NOTICE
from gatord_py.sources.armnn.inferences.completed import Columns
from gatord_py.sources.armnn.subgraphs.progress import RunningNodes
from gatord_py.sources.armnn.wrapping_clock import WrappingClock
from gatord_py.text import printable
from gatord_py.wire import TimelineMessages

_JOINED_LATE, _ENDED, _LIMIT = "gatord-py joined late", "gatord-py ended", "gatord-py limit "
_NO_KERNELS = "gatord-py no kernels"
_EXITED = re.compile(r"gatord-py exited status=([0-9]{1,3})")
_DROPPED_INFERENCES = re.compile(r"gatord-py dropped inferences=([0-9]{1,18})")
_DROPPED = re.compile(r"gatord-py dropped bytes=([0-9]{1,18})")
_WAITED = re.compile(r"gatord-py waited(?: start=(-?[0-9]{1,20}))? ns=([0-9]{1,18})")
_REMEMBERED_WAITS = 4096


class Notices:
    def __init__(self) -> None:
        self.dropped_inferences = 0
        self.limit: str | None = None  # the latest that left something unrecorded, in words
        self.joined_late = self.kernels_declined = self.process_ended = False
        self.exit_status: int | None = None
        self.running_nodes = RunningNodes()
        self.dropped_bytes = 0
        self.waited_ns = 0
        self.waited_in_inferences_ns = 0
        self._starts = self._stops = EMPTY  # of the latest waits, each sorted

    def read(self, messages: TimelineMessages, event_times: Ints, clock: WrappingClock) -> None:
        rows = np.flatnonzero(column(messages.labels, "guid") == NOTICE)
        if not len(rows):
            return
        events_before = np.searchsorted(messages.starts("event"), messages.starts("label")[rows])
        waits = []
        for row, nearby in zip(rows.tolist(), pick(event_times, events_before - 1).tolist(), strict=True):
            text = messages.label_text(row)
            if text == _ENDED:
                self.process_ended = True
            elif text == _JOINED_LATE:
                self.joined_late = True
            elif text == _NO_KERNELS:
                self.kernels_declined = True
            elif exited := _EXITED.fullmatch(text):
                self.exit_status = int(exited[1])
            elif text.startswith(_LIMIT):
                self.limit = printable(text.removeprefix(_LIMIT)[:200])
            elif dropped := _DROPPED_INFERENCES.fullmatch(text):
                self.dropped_inferences = max(self.dropped_inferences, int(dropped[1]))  # each is the total so far
            elif dropped := _DROPPED.fullmatch(text):
                self.dropped_bytes = max(self.dropped_bytes, int(dropped[1]))
            elif (waited := _WAITED.fullmatch(text)) and int(waited[2]) < limits.SPAN_NS:
                self.waited_ns += int(waited[2])
                if waited[1] is None:  # the thread was between inferences
                    continue
                start = clock.near(int(waited[1]), None if nearby == NONE else nearby)
                if 0 <= start < 1 << 62:
                    waits.append((start, start + int(waited[2])))
            else:
                self.running_nodes.read(text)
        starts, stops = np.array(waits, np.int64).reshape(-1, 2).T
        self._starts = np.sort(np.append(self._starts[-_REMEMBERED_WAITS:], starts))
        self._stops = np.sort(np.append(self._stops[-_REMEMBERED_WAITS:], stops))

    def without_waits(self, inferences: Columns, executions: Columns) -> Columns:
        """The executions, each less the time for which it was held. A wait is announced before what it held ends."""
        if not len(self._stops) or self._stops[-1] <= inferences["start"].min():
            return executions
        self.waited_in_inferences_ns += int(self._held(inferences).sum())
        return executions | {"duration": executions["duration"] - self._held(executions)}

    def _held(self, spans: Columns) -> Ints:
        starts, durations = spans["start"], spans["duration"]
        # Several threads can wait at once, and a notice does not say whose wait it was.
        return np.asarray(np.minimum(self._waited_by(starts + durations) - self._waited_by(starts), durations))

    def _waited_by(self, times: Ints) -> Ints:
        return _time_since_each(self._starts, times) - _time_since_each(self._stops, times)


def _time_since_each(moments: Ints, times: Ints) -> Ints:
    """For each time, the sum of its distances from the sorted moments before it."""
    passed = np.searchsorted(moments, times)
    total: Ints = passed * times - np.append(0, moments.cumsum())[passed]
    return total
