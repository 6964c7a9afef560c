"""What a finding is, what it is drawn from, and wording that findings share."""

from collections.abc import Sequence
from dataclasses import field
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
    kind: str
    text: str
    evidence: dict[str, Any]
    layers: Sequence[int] = ()  # the indices of those that it blames


@frozen
class Subject:
    """A network or a frame that has inferences, with the figures that its report shows."""

    group: NetworkGroup
    query: Query
    latency: Stats
    first_ns: float | None  # the first inference
    layers: list[Row]  # all of them, in execution order
    outside: Row | None  # of a frame
    earlier: list[Finding] = field(default_factory=list)  # those found so far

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
