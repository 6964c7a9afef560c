"""The GUIDs that one process hands out, counting up. Its streams share them, so gaps are judged across them all.

A hole is a range of GUIDs that no message declared. A gap is one or more holes close together.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gatord_py.model.tables import EMPTY, NONE, Ints, Table
from gatord_py.sources.armnn.guid_ranges import GuidRanges

_MOST_RANGES = 20_000
_SAMPLED = 256
# Another thread's GUIDs split a gap into holes with a few GUIDs between them.
_SAME_GAP = 24
# While other threads are running, their unsent packets look like holes.
_IN_FLIGHT = 4096


class GuidCosts(NamedTuple):
    """How many dynamic GUIDs Arm NN uses to send each thing."""

    inference: int = 7
    execution: int = 8
    workload: int = 4


class Gaps(NamedTuple):
    dropped: int = 0  # whole inferences that the wide gaps stand for
    narrow: int = 0  # gaps too narrow for that
    failed: int = 0  # the GUIDs in those: an inference that finds no free buffer uses about one


@dataclass(eq=False)
class Progress:
    """How far one stream has got in the sequence."""

    newest: int = NONE
    open: bool = True


@dataclass(eq=False)
class GuidSequence:
    guids: GuidRanges = field(default_factory=GuidRanges)
    members: list[Progress] = field(default_factory=list)
    _first: int = NONE  # the stretch of GUIDs in which inferences ran
    _last: int = NONE
    _narrowest: tuple[int, int] | None = None  # GUIDs of the smallest inference, and of its inputs and outputs
    _threads: set[int] = field(default_factory=set)
    _spans: Table = field(default_factory=lambda: Table(first=np.int64, last=np.int64))
    _undeclared: Ints = field(default_factory=lambda: EMPTY)
    _judged: Gaps = field(default_factory=Gaps)
    _inferences: int = 0

    def take_as_whole(self) -> None:
        """A ring passes an inference whole or counts it as dropped, so a hole means nothing."""
        self.guids.fill(0, 1 << 62)

    def network_built(self, guid: int, layers: Ints) -> None:
        """Building and optimising a network uses GUIDs that are never declared, before and after its own."""
        allowance = 2 * len(layers) + 8
        self.guids.fill_narrow(int(layers.min()), max(guid, int(layers.max())) + 1, allowance)
        self.guids.fill(max(guid - allowance, 0), guid)

    def network_described(self, at: int) -> None:
        self._first = at if self._first == NONE else min(self._first, at)

    def inferences_ran(self, firsts: Ints, lasts: Ints, threads: Ints, width: int, io_width: int) -> None:
        self.network_described(int(firsts[0]))
        self._last = max(self._last, int(firsts[-1]))
        self._inferences += len(firsts)
        if self._narrowest is None or width <= self._narrowest[0]:
            self._narrowest = width, io_width
        if len(self._threads) < 2:
            self._threads |= {int(threads.min()), int(threads.max())}
        self.sent_together(firsts[:_SAMPLED], lasts[:_SAMPLED])

    def sent_together(self, firsts: Ints, lasts: Ints) -> None:
        """Stretches of GUIDs that one thread took in one go, and of which none was lost."""
        if len(self._spans) < _SAMPLED:
            self._spans.append(first=firsts, last=lasts)

    def undeclared_workloads_ran(self, guids: Ints) -> None:
        guids = guids[self.guids.missing(guids, guids + 1) > 0]
        self.guids.add(guids)
        self._undeclared = self._with_lost_links(np.append(self._undeclared, guids))[:_SAMPLED]

    def lost_workloads(self) -> int:
        """At least this many workloads ran whose declarations were sent and lost."""
        return len(self._with_lost_links(self._undeclared)) if len(self._undeclared) else 0

    def _with_lost_links(self, workloads: Ints) -> Ints:
        # An imported output's workload is never declared either, but then no GUIDs went on its links.
        return workloads.compress(self.guids.missing(workloads + 1, workloads + 4) == 3)

    def gaps(self) -> Gaps:
        """What the gaps in the sequence stand for, as far as it can be judged yet."""
        gaps = self._gaps_below(self._settled())
        # One or two narrow gaps may be a network that was never loaded, and one per inference is a habit.
        return gaps if 3 <= gaps.narrow < 0.8 * self._inferences else Gaps(gaps.dropped)

    def lost_between(self, start: int, stop: int) -> int:
        """How many GUIDs were lost in the holes that begin in `[start, stop]`, as far as it can be judged yet."""
        starts, stops = self.guids.holes()
        inside = (starts >= start) & (starts <= stop) & (stops <= self._settled())
        return int((stops - starts)[inside].sum()) if inside.any() and not self._has_unseen_runtime() else 0

    def _settled(self) -> int:
        """No packet that is still on its way will fill a hole below this GUID."""
        open_members = [member.newest for member in self.members if member.open]
        in_flight = open_members and (len(self.members) > 1 or len(self._threads) > 1)
        return min(open_members) - _IN_FLIGHT if in_flight else self._last

    def tidy(self) -> None:
        """Judge and forget the oldest holes, so that endless loss costs no more memory."""
        if len(self.guids) > _MOST_RANGES:
            below = int(self.guids.holes()[1][-_MOST_RANGES // 2])
            self._judged = self._gaps_below(below)
            self.guids.fill(0, below)

    def _gaps_below(self, guid: int) -> Gaps:
        starts, stops = self.guids.holes()
        if not len(starts) or starts[-1] <= self._first:
            return self._judged
        judged = (starts > self._first) & (stops <= min(guid, self._last))
        if self._narrowest is None or not judged.any() or self._has_unseen_runtime():
            return self._judged
        starts, stops = starts[judged], stops[judged]
        gaps = np.flatnonzero(np.append(True, starts[1:] - stops[:-1] > _SAME_GAP))
        widths = np.add.reduceat(stops - starts, gaps)
        width, io_width = self._narrowest
        is_wide = widths >= (width // 2 if len(self._threads) > 1 else width)
        dropped = np.maximum((widths[is_wide] + io_width) // (width + io_width), 1).sum()
        narrow = widths[~is_wide & (widths <= _SAME_GAP)]
        found = int(dropped), len(narrow), int(narrow.sum())
        return Gaps(*(before + now for before, now in zip(self._judged, found, strict=True)))

    def _has_unseen_runtime(self) -> bool:
        """Whether something that sends us no timeline draws on the same sequence."""
        if any(member.newest == NONE for member in self.members):
            return True
        return len(self._threads) == 1 and bool(self.guids.missing(self._spans["first"], self._spans["last"]).any())
