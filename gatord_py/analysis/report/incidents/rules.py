"""Which of all that happened to some processes is an incident. Where the evidence could mean either, none is."""

import signal
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gatord_py.analysis.report.finding import with_and
from gatord_py.analysis.report.incidents.activity import SECOND
from gatord_py.analysis.report.incidents.incident import Incident, format_span, incident
from gatord_py.analysis.report.incidents.lives import Life, Stuck
from gatord_py.model.tables import Ints
from gatord_py.text import printable, shortened
from gatord_py.units import format_duration

SHORTEST_GAP_NS = 5 * SECOND  # of silence or downtime
_TIMES_THE_LONGEST_PAUSE = 10
_WINDING_DOWN_NS = 20 * SECOND  # a program may take this long to end after its last inference
_HABIT_SHARE = 0.1
_NOTICED_AFTER_NS = SECOND // 2  # on average, since a ring is read once a second
_DYING_NS = 3 * SECOND  # a crash can seem to stand still for this long, while its core is dumped
_SIGNALS = {each.value: each.name for each in signal.Signals}


class Watch(NamedTuple):
    """For how long somebody was looking."""

    served_until: Mapping[int, int]  # by run, if a server was waiting for any program that might come
    now: int | None = None  # if the recording goes on, the time up to which all has arrived


def incidents_of(lives: Sequence[Life], watch: Watch) -> list[Incident]:
    """In order of time."""
    found: list[Incident] = []
    by_program = defaultdict(list)
    for life in lives:
        found += own_incidents(life, watch)
        if life.run in watch.served_until and life.started and len(life.activity.starts):
            by_program[life.run, life.program].append(life)
    for own in by_program.values():
        found += downtime(own, watch)
    return sorted(found, key=lambda each: each.start_unix_ns or 0)


def own_incidents(life: Life, watch: Watch) -> Iterator[Incident]:
    """All but downtime."""
    yield from (*_freezes(life, watch), *_death(life), *_silences(life, watch))


def _watched_until(life: Life, watch: Watch) -> int:
    return min(life.ended or watch.now or 0, life.window_end)


def _lasting(duration_ns: int, ongoing: bool, watch: Watch) -> str:
    return format_span(duration_ns) + ("" if not ongoing else " so far" if watch.now else " or more")


def _has_left(life: Life) -> bool:
    return life.left and (life.ended or 0) <= life.window_end


def _in_layers(stuck: Sequence[Stuck]) -> str:
    names = list(dict.fromkeys(shortened(printable(each.layer.readable), 48) for each in stuck if each.layer))
    return f", in layer{'s' * (len(names) > 1)} {with_and(names)}" if names else ""


def _hang(life: Life, end: int) -> Stuck | None:
    """The oldest inference that has not ended, if it has far outlasted the others."""
    end -= _DYING_NS if life.process_ended and _has_left(life) else 0
    hung = [each for each in life.stuck if each.frozen_after_ns and end - each.start >= each.frozen_after_ns]
    return min(hung, key=lambda each: each.start, default=None)


def _freezes(life: Life, watch: Watch) -> Iterator[Incident]:
    """One that holds up several threads, or an invoke and the inference inside it, is told once."""
    told_until = 0
    for start, duration, usual, since in sorted(life.freezes):
        if start >= told_until:
            what = f"froze for {format_span(duration)} inside an inference. Others take about {format_duration(usual)}"
            yield incident("frozen", life, what, start, duration, shown=(since, start + duration))
        told_until = max(told_until, start + duration)
    end = _watched_until(life, watch)
    if hang := _hang(life, end):
        ongoing, layer = not _has_left(life), hang.layer.raw if hang.layer else None
        what = f"hung inside an inference{_in_layers([hang])}, for {_lasting(end - hang.start, ongoing, watch)}"
        what += f". Others take about {format_duration(hang.usual_ns or 0)}"
        yield incident(
            "frozen", life, what, hang.start, end - hang.start, shown=(hang.since, end), ongoing=ongoing, layer=layer
        )


def _died(life: Life) -> bool:
    if (life.ended or 0) > life.window_end or 0 in (life.returncode, life.exit_status):
        return False
    return (life.returncode or 0) < 0 or (life.process_ended and bool(life.stuck))


def _moment_of_ending(life: Life) -> int:
    last_sign = max([*life.activity.ends[-1:].tolist(), *(each.latest for each in life.stuck)], default=0)
    if life.ended is None:
        return last_sign
    noticed = life.ended - (_NOTICED_AFTER_NS if life.process_ended and life.returncode is None else 0)
    if life.stuck and not _hang(life, life.ended):  # it cannot have lived on for long without ending that inference
        noticed = min(noticed, *(each.latest + round(each.usual_ns or noticed) for each in life.stuck))
    return max(noticed, last_sign)


def _death(life: Life) -> Iterator[Incident]:
    if not _died(life):
        return
    what = "died"
    if (status := life.returncode or life.exit_status or 0) < 0:
        what = f"was killed by {_SIGNALS.get(-status, f'signal {-status}')}"
    elif status:
        what = f"ended with status {status}"
    if life.stuck:
        inside = f"while {len(life.stuck)} inferences were under way" if life.stuck[1:] else "inside an inference"
        what += f" {inside}{_in_layers(life.stuck)}"
    layer = life.stuck[0].layer if len(life.stuck) == 1 else None  # of several, any may be to blame
    at = _moment_of_ending(life)
    first = min([at, *life.activity.ends[-1:].tolist(), *(each.since for each in life.stuck)])
    yield incident("died", life, what, at, shown=(first, life.ended or at), layer=layer.raw if layer else None)


def _is_habit(gap: int, gaps: Ints, working_ns: int) -> bool:
    """Whether the program's other gaps are a large part of its life. One far longer counts only as this one does."""
    return int(np.minimum(gaps, gap).sum()) - gap >= _HABIT_SHARE * working_ns


def _silences(life: Life, watch: Watch) -> Iterator[Incident]:
    activity = life.activity
    if life.has_holes or not len(activity.starts):
        return
    last, left = len(activity.ends) - 1, _has_left(life)
    final = _moment_of_ending(life) if left else _watched_until(life, watch)
    resumed = np.append(activity.starts[1:], min([final, *(each.start for each in life.stuck)]))
    spells = np.flatnonzero(resumed - activity.ends >= SHORTEST_GAP_NS)
    if not len(spells):
        return
    starts = activity.ends[spells]
    # The date may have been set meanwhile, so the process's own clock has the last word.
    gaps = np.minimum(resumed[spells] - starts, life.clock.from_unix(resumed[spells]) - life.clock.from_unix(starts))
    working = int(activity.ends[-1] - activity.starts[0]) - int(gaps[spells < last].sum())
    if _is_habit(int(gaps.min()), gaps, working):  # then so is every longer one
        return
    for spell, start, whole_gap in zip(spells.tolist(), starts.tolist(), gaps.tolist(), strict=True):
        gap = min([whole_gap, *(off - start for off in life.switched_off if off > start - SHORTEST_GAP_NS)])
        may_yet_end = watch.now and life.ended is None and not life.stuck
        is_ending = spell == last and (may_yet_end or (left and not _died(life)))
        if gap < (_WINDING_DOWN_NS if is_ending else SHORTEST_GAP_NS) or not (history := activity.steady_up_to(spell)):
            continue
        could_be_loss = life.lost_inferences >= gap / max(history.period_ns, 1) / 2
        if gap < _TIMES_THE_LONGEST_PAUSE * history.longest_pause_ns or could_be_loss:
            continue
        if not _is_habit(whole_gap, gaps, working):
            ongoing = spell == last and not (left or life.stuck)
            what = f"was alive, but made no inference for {_lasting(gap, ongoing, watch)}"
            yield incident("silent", life, what, start, gap, shown=(history.since, start + gap), ongoing=ongoing)


def downtime(lives: Sequence[Life], watch: Watch) -> Iterator[Incident]:
    """`lives` are those of one program that inferred. It is down only while none of them is connected."""
    lives = sorted(lives, key=lambda life: life.started or 0)
    absences: list[tuple[Life, Life | None, int, int]] = []  # who left, who came next, when, and for how long
    latest = lives[0]
    for following in (*lives[1:], None):
        if latest.ended is None:
            break
        start = _moment_of_ending(latest)
        end = (following.started or 0) if following else min(watch.served_until[latest.run], latest.window_end)
        if end - start >= SHORTEST_GAP_NS:
            absences.append((latest, following, start, end - start))
        if following and (following.ended is None or following.ended > latest.ended):
            latest = following
    gaps = np.array([gap for *_, gap in absences], np.int64)
    working = sum(int(life.activity.ends[-1] - life.activity.starts[0]) for life in lives)
    for life, following, start, gap in absences:
        if life.has_holes or life.exit_status == 0 or not _has_left(life):
            continue
        # Only the library can tell a program that is done from one that is gone, unless it comes back.
        if not (following.pid != life.pid if following else life.process_ended):
            continue
        history = life.activity.steady_up_to(len(life.activity.starts) - 1)
        if history and (_died(life) or not _is_habit(gap, gaps, working)):
            what = f"ended, and the program was gone for {_lasting(gap, following is None, watch)}"
            what += f". It came back as pid {following.pid}" if following else ""
            shown = history.since, int(following.activity.starts[0]) if following else start + gap
            yield incident("down", life, what, start, gap, shown=shown, ongoing=following is None)
