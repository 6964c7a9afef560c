"""What a finding is, what it is drawn from, and wording that findings share."""

from collections.abc import Sequence
from typing import Any

from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.figures.stats import Stats
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.frozen import frozen
from gatord_py.naming.layer_names import LayerName
from gatord_py.text import shortened

_NAMED = 3


@frozen
class Finding:
    """Its evidence gives its worth, as `at_stake_ns` in one inference, `cost_ns` in all, or a `share` of the time."""

    kind: str
    text: str
    evidence: dict[str, Any]
    layers: Sequence[int] = ()  # the indices of those that it blames
    at_stake_ns: int = 0  # an estimate of the most that acting on it could save in one inference


@frozen
class Subject:
    """A network or a frame that has inferences, with the figures that its report shows."""

    group: NetworkGroup
    query: Query
    latency: Stats
    first_ns: float | None  # the first inference
    layers: list[Row]  # all of them, in execution order
    outside: Row | None  # of a frame
    with_frozen: NetworkGroup  # `group` leaves out an inference that froze, and this has it

    @property
    def loads(self) -> list[Load]:
        return [load for load in self.group.loads if len(load)]

    @property
    def names(self) -> list[LayerName]:
        return self.group.names

    @property
    def noun(self) -> str:
        """What one pass is called."""
        return "frame" if self.outside else "inference"

    def typical_share(self, median_ns: float) -> str:
        """The share to give beside a median. A row's own `share` is of the total, which a few long waits can sway."""
        return percent(min(median_ns / (self.latency.median_ns or 1), 1))


def listed(parts: Sequence[tuple[str, str]]) -> str:
    """The first few of these (name, figure), as in `a (40%), b (20%) and c (9%)`."""
    texts = [f"{shortened(name, 48)} ({figure})" for name, figure in parts]
    if len(texts) > _NAMED + 1:
        texts[_NAMED:] = [f"{len(texts) - _NAMED:,} more"]
    return with_and(texts)


def with_and(texts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def percent(share: float) -> str:
    """Never 0% for something, nor 100% for less than all."""
    if 0 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def share_of(rows: Sequence[Row]) -> str:
    return percent(sum(row.share for row in rows))


def by_share(rows: Sequence[Row]) -> str:
    """The largest few by name."""
    return listed([(row.label, percent(row.share)) for row in sorted(rows, key=lambda row: -row.share)])


def about_layers(kind: str, text: str, rows: Sequence[Row], **evidence: Any) -> Finding:
    """A finding whose evidence is these layers and their shares."""
    rows = sorted(rows, key=lambda row: -row.share)
    layers = [{"name": row.name, "share": row.share} for row in rows]
    evidence = {"share": sum(row.share for row in rows), "layers": layers, **evidence}
    return Finding(kind, text, evidence, [index for row in rows for index in row.covers])
