"""One row of a network's table."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, field
from typing import Any, Literal

from gatord_py.analysis.report.figures.stats import Stats
from gatord_py.frozen import frozen
from gatord_py.model.facts import LayerFacts

BETWEEN, UNATTRIBUTED, OUTSIDE = "(between layers)", "(unattributed)", "(outside Arm NN)"
DELEGATE = "(the delegate)"  # in place of OUTSIDE, where TFLite's own operators were timed


@frozen
class Row(Stats):
    _: KW_ONLY
    name: str  # as Arm NN sent it
    label: str = ""  # as it is shown; by default, the name
    kind: Literal["layer", "group", "rest", "constants", "unattributed", "between", "outside"] = "layer"
    index: int | None = None  # of the layer in its network or frame
    op: str | None = None
    backend: str | None = None
    layers: int = 1  # how many layers the row covers
    covers: Sequence[int] = ()  # their indices
    enqueue_only: bool = False  # GpuAcc: the time to enqueue the kernel, not to run it
    share: float = 0.0
    cumulative_share: float = 0.0
    run_spread: float | None = None  # standard deviation of the runs' medians over their mean
    facts: LayerFacts | None = None
    kernels: list[Any] = field(default_factory=list)
    off_core_ns: int | None = None  # the total for which its thread was off its core, from the preloaded library
    on_core_median_ns: int | float | None = None  # its median without that, if it is work for the CPU
    on_core_ns: int | None = None  # this and the rest are totals, from perf
    preempted_ns: int | None = None
    cycles: int | None = None
    instructions_per_cycle: float | None = None
    cache_misses: int | None = None
    functions: list[Any] = field(default_factory=list)

    @property
    def working_ns(self) -> int | float | None:
        """Its typical time without any waiting that was measured, by which its efficiency is judged."""
        return None if self.enqueue_only else self.on_core_median_ns or self.median_ns

    def __post_init__(self) -> None:
        if not self.label:
            object.__setattr__(self, "label", self.name)
