"""A server's incidents as they happen, by the rules that a report uses."""

from collections import Counter, OrderedDict, deque
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from weakref import WeakSet

from gatord_py.analysis.report.incidents.activity import SECOND
from gatord_py.analysis.report.incidents.incident import Incident, Kind
from gatord_py.analysis.report.incidents.lives import Follower, Life, are_one_process
from gatord_py.analysis.report.incidents.rules import Watch, downtime, own_incidents
from gatord_py.model import Model, Stream

CONFIRMING_NS = 3 * SECOND // 2  # a server that was itself held up needs this long to hear from its clients
_MOST_TOLD, _MOST_PROGRAMS, _MOST_LIVES, _MOST_SPELLS = 200, 64, 8, 4096
_LOOKS_AHEAD = [2**power * SECOND for power in range(1, 18)]


class News(NamedTuple):
    incident: Incident
    is_new: bool  # or else it was told before, and is now over


@dataclass
class ProgramRecord:
    last_inference: int = 0  # when it ended, in Unix ns
    incidents: Counter[Kind] = field(default_factory=Counter)


class IncidentLog:
    """Its memory is bounded, and does not depend on how much of the model's detail has been let go."""

    def __init__(self, model: Model) -> None:
        self.told: list[Incident] = []  # in the order in which they were noticed
        self.programs: OrderedDict[str, ProgramRecord] = OrderedDict()
        self._model = model
        self._known: WeakSet[Stream] = WeakSet()
        self._heard: dict[Follower, int] = {}  # the time up to which all that each has sent is in the model
        self._departed: OrderedDict[object, deque[Life]] = OrderedDict()  # by program
        self._suspects: list[tuple[Incident, int]] = []  # and when each was first seen
        self._forgotten_until = 0
        model.before_trim.append(self._keep_up)

    def review(self, now: int, behind: Container[Stream] = ()) -> list[News]:
        """Streams that are `behind` have bytes still to decode."""
        self._follow_new_streams()
        found: list[Incident] = []
        for follower in list(self._heard):
            self._update(follower)
            if all(stream.closed for stream in follower.streams):
                found += self._depart(follower, now)
            elif not any(stream in behind for stream in follower.streams):
                self._heard[follower] = now
        return self._tell([*found, *self._find(now, 0)], now)

    def next_review(self, now: int, at_work_ns: int) -> int | None:
        """In how long an incident could come of nothing more arriving. While clients are at work it is `at_work_ns`."""
        if self._suspects:
            return CONFIRMING_NS
        working = [each for each in self._heard if (each.activity.ends[-1:] > now).any() and not each.is_stuck]
        if working and len(working) == len(self._heard) and not self._departed:
            return at_work_ns

        def has_news(ahead: int) -> bool:
            return any(self._place_of(each) is None for each in self._find(now, ahead, but=working))

        due = [at_work_ns] if working else []
        if has_news(_LOOKS_AHEAD[-1]):
            due.append(next(ahead for ahead in _LOOKS_AHEAD if has_news(ahead)) // 2)
        return min(due, default=None)

    def _follow_new_streams(self) -> None:
        for stream in self._model.streams:
            if stream.metadata and stream.annotations is None and stream not in self._known:
                self._known.add(stream)
                same_pid = (each for each in self._heard if each.streams[0].pid == stream.pid)
                if follower := next((each for each in same_pid if are_one_process(each.streams[-1], stream)), None):
                    follower.streams = [*(each for each in follower.streams if not each.closed), stream]
                else:
                    self._heard[Follower(stream)] = 0

    def _keep_up(self) -> None:
        self._follow_new_streams()
        for follower in self._heard:
            if follower.is_behind():
                self._update(follower)

    def _update(self, follower: Follower) -> None:
        if follower.update():
            follower.activity, follower.freezes = follower.activity.latest(_MOST_SPELLS), follower.freezes[-_MOST_TOLD:]
            metadata = follower.streams[0].metadata
            record = self._record(metadata.process_name if metadata else "")
            record.last_inference = max(record.last_inference, int(follower.activity.ends[-1]))

    def _record(self, program: str) -> ProgramRecord:
        self.programs[program] = self.programs.pop(program, ProgramRecord())
        if len(self.programs) > _MOST_PROGRAMS:
            self.programs.popitem(last=False)
        return self.programs[program]

    def _depart(self, follower: Follower, now: int) -> Iterator[Incident]:
        del self._heard[follower]
        life = _as_received(follower)
        if len(life.activity.starts):
            self._departed[life.program] = self._departed.pop(life.program, deque(maxlen=_MOST_LIVES))
            self._departed[life.program].append(life)
            if len(self._departed) > _MOST_PROGRAMS:
                self._departed.popitem(last=False)
        return own_incidents(life, Watch({}, now))

    def _find(self, now: int, ahead: int, but: Container[Follower] = ()) -> Iterator[Incident]:
        """What there would be if nothing arrived for `ahead` longer."""
        by_program = {program: list(lives) for program, lives in self._departed.items()}
        for follower, heard in self._heard.items():
            life = _as_received(follower)
            if follower not in but:
                yield from own_incidents(life, Watch({}, heard + ahead if heard == now else heard or 1))
            if life.program in by_program and len(life.activity.starts):
                by_program[life.program].append(life)
        for lives in by_program.values():
            yield from downtime(lives, Watch({lives[0].run: now + ahead}, now + ahead))

    def _place_of(self, incident: Incident) -> int | None:
        """In `told`. One that has left that list is given the place -1."""
        place = next((at for at, each in enumerate(self.told) if _is_same(each, incident)), None)
        return -1 if place is None and (incident.start_unix_ns or 0) <= self._forgotten_until else place

    def _tell(self, found: list[Incident], now: int) -> list[News]:
        news, suspects = [], []
        unmentioned = {at for at, each in enumerate(self.told) if each.ongoing}
        for incident in found:
            if (place := self._place_of(incident)) is None:
                first_seen = next((seen for each, seen in self._suspects if _is_same(each, incident)), now)
                if incident.ongoing and now - first_seen < CONFIRMING_NS:
                    suspects.append((incident, first_seen))
                    continue
                self._record(incident.program).incidents[incident.kind] += 1
                self.told.append(incident)
                news.append(News(incident, is_new=True))
            elif place in unmentioned:
                unmentioned.remove(place)
                self.told[place] = incident
                news += [] if incident.ongoing else [News(incident, is_new=False)]
        for place in unmentioned:  # what came after it has shown it to be a habit
            self.told[place] = replace(self.told[place], ongoing=False)
        for forgotten in self.told[:-_MOST_TOLD]:
            self._forgotten_until = max(self._forgotten_until, (forgotten.start_unix_ns or 0) + SECOND)
        self.told, self._suspects = self.told[-_MOST_TOLD:], suspects
        return news


def _as_received(follower: Follower) -> Life:
    """Memory lacks nothing because a recording fell short."""
    return replace(follower.life(), has_holes=any(each.error for each in follower.streams))


def _is_same(one: Incident, other: Incident) -> bool:
    """Its start can move a little, as more becomes known."""
    apart = abs((one.start_unix_ns or 0) - (other.start_unix_ns or 0))
    return (one.kind, one.pid) == (other.kind, other.pid) and apart < SECOND
