"""Holding each minute of a server's work to the budgets that `check` reads."""

from collections import Counter
from dataclasses import replace
from weakref import WeakKeyDictionary

from gatord_py.analysis.gate.budget_file import Budgets
from gatord_py.analysis.gate.budgets import Check, check
from gatord_py.analysis.monitor.received import loss_in_memory
from gatord_py.analysis.report.build import SCHEMA, build_report
from gatord_py.analysis.report.query import Query
from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.reading.window_times import format_unix
from gatord_py.errors import UsageError
from gatord_py.model import Loss, Model, Stream, StreamInfo
from gatord_py.model.window.cut import Selection, cut
from gatord_py.model.window.extent import extent_of

_MOST_LIMITS = 256


class MinuteBudgets:
    def __init__(self, model: Model, budgets: Budgets, tags: dict[str, str]) -> None:
        self.latest: Check | None = None
        self.broken_minutes: Counter[tuple[str, str]] = Counter()  # by subject and statistic
        self._model, self._budgets, self._tags = model, budgets, tags
        self._earlier_loss: WeakKeyDictionary[Stream, Loss] = WeakKeyDictionary()

    def judge(self, since: int, until: int) -> Check:
        """Times are Unix ns. If memory no longer holds all of that, the part that it holds is judged."""
        extents = [each for each in map(extent_of, self._model.streams) if each.unix and each.unix[1] >= since]
        for extent in extents:
            trimmed = [each.inferences for each in extent.stream.networks if each.inferences.dropped]
            since = max([since, *(extent.to_unix(int(table["start"][0])) for table in trimmed)])
        until = max(until, since + 1)
        selection = Selection(
            {each.stream: (each.from_unix(since), each.from_unix(until)) for each in extents},
            {each.stream: each.origin for each in extents},
            {each.stream: (since, until) for each in extents},
        )
        parts = cut(self._model, selection).streams if extents else []
        streams = [replace(part, loss=self._new_loss(each.stream)) for part, each in zip(parts, extents, strict=True)]
        window = f"From {format_unix(since // 10**9 * 10**9)} to {format_unix(until // 10**9 * 10**9)}."
        served = [StreamInfo(started=since / 1e9, ended=until / 1e9)]
        manifest = Manifest(self._tags, options={"addresses": []}, streams=served, window=window, bounds=[since, until])
        try:
            self.latest = check(streams, build_report(streams, manifest, Query(), False), self._budgets, window)
        except UsageError as error:  # a rule names what did not run in this minute
            self.latest = Check(SCHEMA, [], [str(error)], [], window)
        for result in self.latest.results:
            if (key := (result.subject, result.statistic)) in self.broken_minutes or len(
                self.broken_minutes
            ) < _MOST_LIMITS:
                self.broken_minutes[key] += 0
        self.broken_minutes.update(self.broken & self.broken_minutes.keys())
        return self.latest

    @property
    def broken(self) -> set[tuple[str, str]]:
        """In the latest minute. As for `check`, none is if it cannot tell."""
        results = self.latest.broken if self.latest and not self.latest.reasons else []
        return {(result.subject, result.statistic) for result in results}

    def _new_loss(self, stream: Stream) -> Loss:
        """A stream's loss is of its whole life, and must not cloud every later minute."""
        loss = loss_in_memory(stream)
        earlier, self._earlier_loss[stream] = self._earlier_loss.get(stream, Loss()), loss
        if loss == earlier:
            return Loss()
        return replace(
            loss,
            incomplete_inferences=max(loss.incomplete_inferences - earlier.incomplete_inferences, 0),
            missing_inferences=max(loss.missing_inferences - earlier.missing_inferences, 0),
        )
