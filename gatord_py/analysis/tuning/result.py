"""The result of tuning a model."""

from collections.abc import Sequence
from dataclasses import field
from statistics import median
from typing import Any

import numpy as np

from gatord_py.analysis.report.build import SCHEMA, JsonResult, Report
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.analysis.tuning.agreement import Agreement
from gatord_py.analysis.tuning.race import Entry, Race
from gatord_py.errors import ExitStatus
from gatord_py.frozen import frozen

DEFAULTS, FAILED = "defaults", "failed"
_NO_OUTPUTS = Agreement(False, None, 0.0, "", 0)


@frozen
class Candidate:
    label: str
    settings: dict[str, Any]
    verdict: str  # against the defaults, as `compare` gives it; or DEFAULTS, or FAILED
    outputs: Agreement
    median_ns: int | None = None
    p99_ns: int | None = None
    first_result_ns: int | None = None
    peak_memory_bytes: int | None = None
    cores_used: float | None = None
    change: float | None = None  # of the median, from the defaults'. `low` and `high` bound it
    low: float | None = None
    high: float | None = None
    runs: int = 0
    inferences: int = 0
    dropped: bool = False  # before the end, as a clear loser
    failure: str | None = None


@frozen
class LeftOut:
    what: str
    why: str


@frozen
class LayerGain:
    label: str
    defaults_ns: int
    best_ns: int | None  # None where the best's runner does not time it apart from others


@frozen
class Tuning(JsonResult):
    schema: int = SCHEMA
    model: str = ""
    machine: str = ""
    candidates: list[Candidate] = field(default_factory=list)  # fastest first
    best: int | None = None  # places in `candidates`
    defaults: int | None = None
    threshold: float = 0.05
    reference: str | None = None  # the label of what the outputs are compared with
    own_inputs: bool = False
    layers: list[LayerGain] = field(default_factory=list)  # the largest gain first
    lines: dict[str, str] = field(default_factory=dict)  # to paste, by what they are for
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    interrupted: bool = False

    @property
    def status(self) -> ExitStatus:
        return ExitStatus.NO_DATA if self.best is None else ExitStatus.OK


def ranked(race: Race) -> list[Entry]:
    timed = [each for each in race.entries if each.timings and not each.failure]
    return [*sorted(timed, key=lambda each: each.median_ns), *(each for each in race.entries if each not in timed)]


def candidate(race: Race, entry: Entry) -> Candidate:
    outputs, timings, defaults = entry.outputs or _NO_OUTPUTS, entry.timings, race.defaults
    if entry.failure or not defaults:
        return Candidate(entry.label, entry.settings, FAILED, outputs, failure=entry.failure)
    times = [time for each in timings for time in each.warm_ns]
    first, cores = _middle([each.first_result_ns for each in timings]), _middle([each.cores for each in timings])
    change = None if entry is defaults else race.change(defaults, entry)
    return Candidate(
        entry.label,
        entry.settings,
        change.verdict if change else DEFAULTS,
        outputs,
        round(entry.median_ns),
        round(float(np.percentile(times, 99))),
        None if first is None else round(first),
        max((each.peak_memory_bytes for each in timings if each.peak_memory_bytes), default=None),
        cores,
        *((change.change, change.low, change.high) if change else (None, None, None)),
        runs=len(timings),
        inferences=len(times),
        dropped=entry.dropped and entry is not defaults,
    )


def _middle(values: Sequence[float | None]) -> float | None:
    known = [each for each in values if each is not None]
    return median(known) if known else None


def layer_gains(defaults: Report, best: Report) -> list[LayerGain]:
    """Layers are joined by the model's operators, since two runners fuse and name them differently."""
    before, after = _by_operator(defaults), _by_operator(best)
    gains = [
        LayerGain(
            max(rows, key=_time).label, sum(map(_time, rows)), sum(map(_time, after[key])) if key in after else None
        )
        for key, rows in before.items()
    ]
    return sorted(gains, key=lambda each: (each.best_ns or 0) - each.defaults_ns)


def _time(row: Row) -> int:
    return round(row.median_ns or 0)


def _by_operator(report: Report) -> dict[int, list[Row]]:
    rows: dict[int, list[Row]] = {}
    for row in (row for workload in report.workloads for row in workload.layers):
        if row.facts and row.facts.operator_index is not None and row.count and not row.enqueue_only:
            rows.setdefault(row.facts.operator_index, []).append(row)
    return rows
