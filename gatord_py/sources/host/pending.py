"""Samples on their way from the sampling thread to the model."""

from collections import defaultdict, deque

from gatord_py.model.series import SeriesKey, SeriesSet
from gatord_py.sources.host.process_sampler import Reading

_MOST_POINTS = 50_000  # they wait while a client sends nothing
_REPEAT_NS = 5 * 10**9


class PendingSamples:
    """One thread adds and another moves. A value that has not changed is kept only now and then."""

    def __init__(self) -> None:
        self._points: deque[tuple[SeriesKey, int, float]] = deque(maxlen=_MOST_POINTS)
        self._kept: dict[SeriesKey, tuple[int, float]] = {}  # the latest point of each series
        self._sampled_at = 0

    def __len__(self) -> int:
        return len(self._points)

    def add(self, now: int, readings: list[Reading]) -> None:
        kept = {}
        for key, value in readings:
            kept_at, old = kept[key] = self._kept.get(key, (0, value))
            if value != old and kept_at < self._sampled_at:
                self._points.append((key, self._sampled_at, old))  # so that the change is not spread backwards
            if value != old or now - kept_at > _REPEAT_NS:
                self._points.append((key, now, value))
                kept[key] = now, value
        self._kept, self._sampled_at = kept, now

    def finish(self) -> None:
        """Carry every series on to the last sample. Nothing may be added meanwhile."""
        for key, (kept_at, value) in self._kept.items():
            if kept_at < self._sampled_at:
                self._points.append((key, self._sampled_at, value))
                self._kept[key] = self._sampled_at, value

    def move_to(self, series: SeriesSet) -> None:
        columns: dict[SeriesKey, tuple[list[int], list[float]]] = defaultdict(lambda: ([], []))
        for _ in range(len(self._points)):
            key, time, value = self._points.popleft()
            times, values = columns[key]
            times.append(time)
            values.append(value)
        for key, (times, values) in columns.items():
            series.add(key, times, values)
