"""What to report on, and how to lay it out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gatord_py.analysis.report.tables.columns import FIGURES, Column, named
from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.text import nearest
from gatord_py.units import parse_duration

if TYPE_CHECKING:
    from gatord_py.naming.layer_names import LayerName

# What a row can be, and the function `(group, query, whole_ns) -> list[Row]` that makes such rows. It is given by its
# name in this package, so that `--help` need not import NumPy.
GROUPINGS = {
    "layer": None,
    "op": "tables.groupings:by_operator",
    "backend": "tables.groupings:by_backend",
    "thread": "tables.groupings:by_thread",
    "kernel": "tables.kernel_rows:by_kernel",
    "function": "machine.cpu_layers:rows",
}
SORT_KEYS = ("order", "name", *FIGURES)
DEFAULT_TOP = 25
DEFAULT_FINDINGS = 4


@frozen
class Query:
    warmup: int = 1
    by: str = "layer"
    sort: str | None = None
    top: int | None = None  # 0 is all
    network: int | None = None
    layer: str | Sequence[str] = ()
    columns: str | Sequence[str] = ()  # of the table; by default, those that matter most
    counters: bool = False  # show every counter, even those that add nothing to the timeline
    fold_constants: bool = True  # into one row of the table, unless `layer` picks the layers
    findings: int = DEFAULT_FINDINGS  # how many people are shown; 0 is all
    deadline: str | None = None  # such as "33ms"; the inferences that took longer are counted

    def __post_init__(self) -> None:
        for name, value, choices in (("by", self.by, GROUPINGS), ("sort", self.sort or "share", SORT_KEYS)):
            if value not in choices:
                raise UsageError(f"{name} cannot be {value!r}{nearest(value, choices)}")
        self.chosen_columns  # noqa: B018  (refuses a misspelt one)
        if self.deadline_ns == 0:
            raise UsageError("the deadline must be more than 0")
        if min(self.warmup, self.top or 0, self.findings) < 0:
            raise UsageError("warmup, top and findings cannot be negative")

    @property
    def deadline_ns(self) -> int | None:
        return None if self.deadline is None else parse_duration(self.deadline)

    @property
    def patterns(self) -> Sequence[str]:
        return [self.layer] if isinstance(self.layer, str) else self.layer

    def wants(self, name: "LayerName") -> bool:
        return not self.patterns or any(map(name.matches, self.patterns))

    @property
    def chosen_columns(self) -> list[Column]:
        lists = [self.columns] if isinstance(self.columns, str) else self.columns
        return named([key for each in lists for key in each.replace(",", " ").split()])
