"""Figures for each counter."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from gatord_py.frozen import frozen
from gatord_py.model import Stream

Number = int | float
_OWN_CATEGORY = "ArmNN_Runtime"


@frozen
class CounterReport:
    """Values are raw values times the multiplier."""

    category: str
    name: str
    core: int | None
    units: str | None
    uid: int
    kind: str  # delta or absolute
    description: str
    device: str | None
    counter_set: str | None
    multiplier: float
    samples: int
    total: Number
    last: Number | None = None
    min: Number | None = None
    mean: float | None = None
    max: Number | None = None
    notable: bool = True  # False of one of Arm NN's own, if the timeline already shows all that it counted


def counter_reports(stream: Stream) -> list[CounterReport]:
    totals, lasts = stream.counters.totals, stream.counters.last
    reports = []
    for counter in stream.counters:
        count, total, *extremes = totals[counter.uid]
        report = CounterReport(
            counter.category,
            counter.name,
            counter.core,
            counter.units,
            counter.uid,
            "absolute" if counter.absolute else "delta",
            counter.description,
            counter.device.name if counter.device else None,
            counter.counter_set.name if counter.counter_set else None,
            counter.multiplier,
            count,
            counter.scaled(total),
        )
        if count:
            least, greatest = sorted(map(counter.scaled, extremes))
            last = counter.scaled(int(lasts[counter.uid]))
            report = replace(report, last=last, min=least, mean=report.total / count, max=greatest)
        if counter.category == _OWN_CATEGORY:
            report = replace(report, notable=_adds_to_timeline(report, stream))
        reports.append(report)
    return reports


def _adds_to_timeline(counter: CounterReport, stream: Stream) -> bool:
    if not stream.inference_count:
        return counter.total > 0
    if not stream.closed:
        return False  # the counters may be ahead of the timeline
    if counter.name == "Inferences run":
        return stream.untimed_inferences > 0
    return counter.name == "Network loads" and counter.total > len(stream.networks) + stream.retired_networks


def combined(reports: Iterable[CounterReport]) -> list[CounterReport]:
    """The counters that have samples, each over all the streams that have it."""
    same: dict[object, list[CounterReport]] = defaultdict(list)
    for report in reports:
        if report.samples:
            same[report.category, report.device, report.name, report.core].append(report)
    merged = []
    for each in same.values():
        samples, total = sum(r.samples for r in each), sum(r.total for r in each)
        least, greatest = min(r.min or 0 for r in each), max(r.max or 0 for r in each)
        report = replace(each[-1], samples=samples, total=total, min=least, mean=total / samples, max=greatest)
        merged.append(replace(report, notable=any(r.notable for r in each)))
    return merged
