"""How each of a program's annotations has changed."""

import math
from collections.abc import Sequence
from dataclasses import replace

from gatord_py.analysis.gate.comparison import ADDED, CANNOT_TELL, FASTER, NO_SLOWER, REMOVED, SAME, SLOWER, Change
from gatord_py.analysis.gate.intervals import typical
from gatord_py.analysis.gate.judging import Bar, Figure, judge
from gatord_py.analysis.report.application.spans import stats_by_name
from gatord_py.analysis.report.figures.stats import Stats
from gatord_py.model import Stream

# Of the greatest total of any span. A span that takes less fails nothing, and with lone runs can double by chance.
_NOTABLE_SHARE = 0.05
_MOVED_SHARE = 0.8  # a span that waits loses what another gains. If a gain covers this much of its loss, it passes


class _Side:
    def __init__(self, streams: Sequence[Stream]) -> None:
        self.runs: dict[str, list[Stats]] = {}
        for stream in streams:
            for name, stats in stats_by_name([stream]).items():
                self.runs.setdefault(name, []).append(stats)
        self.totals = {name: typical([each.total_ns for each in runs]) for name, runs in self.runs.items()}

    def figure(self, name: str) -> Figure:
        medians = [float(each.median_ns or 0) for each in self.runs[name]]
        return Figure(medians, (self.runs[name][0].min_ns or 0, medians[0]))


def span_changes(base: Sequence[Stream], new: Sequence[Stream], bar: Bar, gain_ns: float) -> list[Change]:
    """Of their medians, the greatest total first. `gain_ns` is the most that any network became faster by."""
    before, after = _Side(base), _Side(new)
    totals = {name: max(each.totals.get(name, 0) for each in (before, after)) for name in before.runs | after.runs}
    greatest, whole = max(totals.values(), default=0), sum(totals.values())
    changes = []
    for name in sorted(totals, key=lambda name: -totals[name]):
        if name not in before.runs:
            changes.append(Change(name, ADDED, None, time := typical(after.figure(name).runs), time, label=name))
        elif name not in after.runs:
            changes.append(Change(name, REMOVED, time := typical(before.figure(name).runs), None, -time, label=name))
        else:
            # Bonferroni's correction, with half of the risk shared equally and half by time.
            own_bar = bar.raised(risk_share=(1 / len(totals) + totals[name] / (whole or 1)) / 2)
            is_notable = totals[name] >= _NOTABLE_SHARE * greatest
            if bar.lone_factor and not is_notable:
                own_bar = replace(own_bar, lone_factor=math.inf)
            change = judge(name, before.figure(name), after.figure(name), own_bar)
            changes.append(replace(change, fails=change.verdict == SLOWER and is_notable, notable=is_notable))
    # A span in which the program waits grows by what the rest has gained.
    gain_ns = max([gain_ns, *(-each.change_ns for each in changes if each.verdict == FASTER)])
    return [replace(each, fails=each.fails and gain_ns < _MOVED_SHARE * each.change_ns) for each in changes]


def verdict_of_spans(changes: Sequence[Change]) -> str:
    verdicts = {each.verdict for each in changes if each.notable}
    if any(each.fails for each in changes):
        return SLOWER
    if CANNOT_TELL in verdicts or not verdicts & {FASTER, SAME, NO_SLOWER}:
        return CANNOT_TELL
    return FASTER if FASTER in verdicts else SAME
