"""The columns of a report's table. The terminal, Markdown, CSV, JSON, the page, sorting and budgets all read this."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.text import nearest

if TYPE_CHECKING:
    from gatord_py.analysis.report.tables.rows import Row

Unit = Literal["text", "shape", "shapes", "time", "share", "count", "quantity", "bytes", "rate"]
# When an 80-column table has it. An `insight` is shown if it is known, and then each `detail` makes room for it.
Shown = Literal["always", "detail", "insight", "asked"]


@frozen
class Column:
    key: str  # in `--columns`, `--sort` and budgets
    field: str  # in CSV and JSON
    unit: Unit
    shown: Shown
    help: str
    title: str = ""  # if it is not the key
    derive: "Callable[[Row], Any] | None" = None  # if it is neither a field of `Row` nor a fact
    is_fact: bool = False  # a field of the row's `facts`
    brief: "Callable[[Row], Any] | None" = None  # what people are shown, if it is not the value

    @property
    def heading(self) -> str:
        return self.title or self.key

    @property
    def is_text(self) -> bool:
        return self.unit in ("text", "shape", "shapes")

    def value(self, row: "Row") -> Any:
        """None if it is not known."""
        return self.derive(row) if self.derive else getattr(row.facts if self.is_fact else row, self.field, None)


_fact = partial(Column, is_fact=True)


def _gmacs_per_second(row: "Row") -> float | None:
    if row.facts and row.facts.macs and row.working_ns:
        return row.facts.macs / row.working_ns
    return None


def _off_core_share(row: "Row") -> float | None:
    return None if row.off_core_ns is None or not row.count else min(row.off_core_ns / (row.total_ns or 1), 1)


def _each_time(field: str) -> "Callable[[Row], float | None]":
    """JSON and CSV have these as totals. Beside a median, people expect the figure of one inference."""

    def mean(row: "Row") -> float | None:
        total: int | None = getattr(row, field)
        return total / row.count if total is not None and row.count and row.median_ns is not None else total

    return mean


def _preempted_share(row: "Row") -> float | None:
    return None if row.preempted_ns is None or not row.total_ns else row.preempted_ns / row.total_ns


# fmt: off
COLUMNS = {column.key: column for column in (
    Column("op", "op", "text", "asked", "The operator, as the TFLite parser spells it"),
    Column("backend", "backend", "text", "always", "Where it ran"),
    _fact("source", "source_name", "text", "asked", "Its name in the model file",
          brief=lambda row: row.facts and row.facts.short_name),
    _fact("inputs", "input_shapes", "shapes", "asked", "The shapes of its inputs"),
    _fact("output", "output_shape", "shape", "insight", "The shape of its output"),
    _fact("kernel", "kernel", "shape", "asked", "The height and width of its filter or pool"),
    _fact("stride", "stride", "shape", "asked", "The step of its filter or pool"),
    _fact("dtype", "dtype", "text", "insight", "The data type of its output", "type"),
    _fact("operator", "operator_index", "count", "asked", "The index of its operator in the model file"),
    _fact("parameters", "parameter_bytes", "bytes", "asked", "The size of its weights and biases"),
    _fact("macs", "macs", "quantity", "insight", "Multiply-accumulates in one inference", "MACs"),
    Column("gmacs", "gmacs_per_second", "rate", "insight",
           "Billions of multiply-accumulates a second, at its median time on a core", "GMAC/s", _gmacs_per_second),
    Column("count", "count", "count", "always", "How many times it ran"),
    Column("total", "total_ns", "time", "asked", "Its time in all the inferences"),
    Column("min", "min_ns", "time", "detail", "Its shortest time"),
    Column("median", "median_ns", "time", "always", "Its typical time"),
    Column("p90", "p90_ns", "time", "detail", "Nine in ten of its times are no longer than this"),
    Column("p99", "p99_ns", "time", "always", "99 in 100 of its times are no longer than this"),
    Column("max", "max_ns", "time", "detail", "Its longest time"),
    Column("mean", "mean_ns", "time", "detail", "Its mean time"),
    Column("preempted", "preempted_share", "share", "insight",
           "The part of its time for which it waited for a core", derive=_preempted_share),
    Column("off_core", "off_core_share", "share", "asked",
           "The part of its time for which its thread was asleep or waited for a core", derive=_off_core_share),
    Column("on_core", "on_core_ns", "time", "asked", "Its mean time on a core, with its workers'",
           brief=_each_time("on_core_ns")),
    Column("function", "hottest_function", "text", "asked", "The function that it spent most time in",
           derive=lambda row: row.functions[0].name if row.functions else None),
    Column("cycles", "cycles", "quantity", "asked", "Its mean number of CPU cycles", brief=_each_time("cycles")),
    Column("ipc", "instructions_per_cycle", "rate", "insight", "Instructions for each CPU cycle", "IPC"),
    Column("misses", "cache_misses", "quantity", "asked", "Its mean number of cache misses",
           brief=_each_time("cache_misses")),
    Column("spread", "run_spread", "share", "asked", "The standard deviation of the runs' medians, over their mean"),
    Column("share", "share", "share", "always", "Its part of the time of all the inferences"),
    Column("cum", "cumulative_share", "share", "detail", "The shares of this row and of those above it", "cum."),
)}
# fmt: on
FIGURES = {key: column for key, column in COLUMNS.items() if not column.is_text and key != "cum"}  # sort and limit by


def named(keys: Sequence[str]) -> list[Column]:
    """By key or by heading, in any letter case."""
    known = {name.casefold(): column for column in COLUMNS.values() for name in (column.heading, column.key)}
    for key in keys:
        if key.casefold() not in known:
            raise UsageError(f"there is no column {key!r}{nearest(key, COLUMNS)}")
    return [known[key.casefold()] for key in keys]


def known_columns(rows: Sequence["Row"]) -> list[Column]:
    """Those that have a value in some row."""
    return [column for column in COLUMNS.values() if any(column.value(row) is not None for row in rows)]


def main_columns(rows: Sequence["Row"]) -> list[Column]:
    """Those that matter most for these rows, and fit in 80 columns."""
    known = known_columns([row for row in rows if row.kind in ("layer", "group")] or rows)
    extra = "insight" if any(column.shown == "insight" for column in known) else "detail"
    shown = [column for column in known if column.shown in ("always", extra)]
    if all(row.count <= 1 for row in rows):
        return [column for column in shown if column.unit != "time" or column.key == "median"]
    return shown
