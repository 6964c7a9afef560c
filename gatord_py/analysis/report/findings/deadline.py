"""The inferences that missed `--deadline`, and what they had in common."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gatord_py.analysis.report.figures.misses import longest_streak, misses_of
from gatord_py.analysis.report.figures.stats import median
from gatord_py.analysis.report.finding import Finding, Subject, percent
from gatord_py.analysis.report.findings.reasons import inference_number, with_reason
from gatord_py.text import plural
from gatord_py.units import format_duration

_LEAST_ON_TIME = 3  # to set the late ones against


def find(subject: Subject) -> Iterator[Finding]:
    deadline, noun = subject.query.deadline_ns, subject.noun
    if deadline is None or not (misses := misses_of(subject.with_frozen, deadline)).missed:
        return
    late = {load: load.inferences("duration") > deadline for load in subject.with_frozen.loads}
    load = max(late, key=lambda each: len(longest_streak(late[each])))
    streak = longest_streak(late[load])
    text = (
        f"{misses.missed:,} of {plural(len(subject.with_frozen), noun)} ({percent(misses.share)}) "
        f"missed the deadline of {format_duration(deadline)}."
    )
    if len(streak) > 1:
        text += f" The longest streak was {len(streak):,}, from {noun} {inference_number(load, streak[0]):,}."
    elif misses.missed > 1:
        text += " No two came in a row."
    finding = Finding("deadline", text, dict(vars(misses)))

    late = {load: load.inferences("duration") > deadline for load in subject.loads}
    load = max(late, key=lambda each: np.count_nonzero(late[each]))
    latencies, slow, usual = load.inferences("duration"), np.flatnonzero(late[load]), np.flatnonzero(~late[load])
    if not len(slow):  # only one that froze, which is an incident and has no layer to blame
        yield finding
    elif len(usual) >= _LEAST_ON_TIME:
        gap = float(latencies[slow].mean()) - median(latencies[usual])
        # Each late one may have its spike in a different layer, which medians would miss.
        yield with_reason(subject, load, finding, slow, usual, gap, np.mean)
    else:
        over = median(latencies[slow]) - deadline
        text += f" That is its usual speed: the typical {noun} has {format_duration(over)} to lose."
        yield replace(finding, text=text, evidence=finding.evidence | {"at_stake_ns": over})
