"""The result of comparing two captures."""

from dataclasses import field

from gatord_py.analysis.report.build import SCHEMA, JsonResult
from gatord_py.analysis.report.frames.cycles import title_of
from gatord_py.analysis.tuning.agreement import Agreement
from gatord_py.errors import ExitStatus
from gatord_py.frozen import frozen

SLOWER, FASTER, SAME, CANNOT_TELL = "slower", "faster", "same", "cannot tell"
NO_SLOWER = "no slower"  # it may be the same or faster
ADDED, REMOVED = "added", "removed"
_LARGE_LAYER = 0.10  # of the latency
_WORTH_MORE_RUNS = 0.25  # a change in doubt that is this large is worth recording more for
RUNS_AT_A_TIME = 5
_MOST_RUNS_FOR_QUIET = 10  # in all, when replacing disturbed ones
_MOST_RUNS = 20


@frozen
class Change:
    """One figure, of the typical run before and after. `low` and `high` bound `change`."""

    name: str
    verdict: str
    base_ns: float | None
    new_ns: float | None
    change_ns: float
    change: float | None = None
    low: float | None = None
    high: float | None = None
    limit: float | None = None  # the least `change` that counts
    fails: bool = False  # it is a reason for exit status 1
    label: str = ""  # the name as people read it
    base_name: str | None = None
    base_backend: str | None = None
    backend: str | None = None
    moved: bool = False  # to another backend
    index: int | None = None  # of the layer in the new network
    base_index: int | None = None
    base_parts: list[str] = field(default_factory=list)  # the layers whose times are added up
    parts: list[str] = field(default_factory=list)
    facts_change: str | None = None  # how its shape or type changed
    notable: bool = True  # False of a span that takes too little of the time to fail


@frozen
class NetworkChange:
    """Of one network, or of one frame."""

    number: int
    base_number: int
    networks: list[int]  # several, for a frame
    base_networks: list[int]
    base_runs: int
    new_runs: int
    min_effect_ns: float
    verdict: str
    same_model: bool
    inference: Change  # the median latency
    mean: Change | None = None
    tail: Change | None = None
    first: Change | None = None
    cycle: Change | None = None  # from one start to the next; only if work moved into or out of Arm NN
    outside: Change | None = None  # between the networks of a frame
    layers: list[Change] = field(default_factory=list)  # the biggest contribution first
    is_frame: bool = False
    explanation: str | None = None  # of a verdict that the latency alone does not explain

    @property
    def title(self) -> str:
        return title_of(self.number, is_frame=self.is_frame)

    @property
    def latencies(self) -> list[Change]:
        figures = (self.inference, self.mean, self.tail, self.first, self.cycle, self.outside)
        return [change for change in figures if change]

    @property
    def regressed(self) -> bool:
        return self.verdict == SLOWER


@frozen
class MemoryChange:
    base_bytes: int
    new_bytes: int
    change: float


@frozen
class StartChange:
    base_ns: int
    new_ns: int
    change: float


@frozen
class Comparison(JsonResult):
    schema: int = SCHEMA
    verdict: str = CANNOT_TELL
    threshold: float = 0.05
    reasons: list[str] = field(default_factory=list)  # why it cannot tell
    differences: list[str] = field(default_factory=list)  # between the machines
    notes: list[str] = field(default_factory=list)
    networks: list[NetworkChange] = field(default_factory=list)
    disturbed_runs: int = 0  # on the side that has more of them
    window: str | None = None
    # These fail nothing. The first two are None unless they changed.
    peak_memory: MemoryChange | None = None
    first_result: StartChange | None = None
    outputs: Agreement | None = None  # of two bare models
    spans: list[Change] = field(default_factory=list)  # annotations' medians, the greatest total first

    @property
    def status(self) -> ExitStatus:
        return {SLOWER: ExitStatus.FAILED, CANNOT_TELL: ExitStatus.NO_DATA}.get(self.verdict, ExitStatus.OK)

    def further_runs(self, recorded: int) -> int:
        """How many more runs of each side are worth recording: to replace disturbed ones, or to settle a doubt."""
        lacking = RUNS_AT_A_TIME - (recorded - self.disturbed_runs)
        if lacking > 0 and recorded < _MOST_RUNS_FOR_QUIET:
            return min(lacking, _MOST_RUNS_FOR_QUIET - recorded)
        return min(RUNS_AT_A_TIME, _MOST_RUNS - recorded) if self.more_runs_may_help else 0

    @property
    def more_runs_may_help(self) -> bool:
        """Whether the latency, or something large that looks slower, is still in doubt."""
        for network in self.networks:
            if CANNOT_TELL in (network.verdict, network.inference.verdict):
                return True
            large = _LARGE_LAYER * (network.inference.new_ns or 0)
            suspects = [(layer, self.threshold) for layer in network.layers if (layer.new_ns or 0) >= large]
            suspects += [(change, _WORTH_MORE_RUNS) for change in network.latencies]
            if any(change.verdict == CANNOT_TELL and (change.change or 0) >= least for change, least in suspects):
                return True
        doubtful = [span for span in self.spans if span.notable and span.verdict == CANNOT_TELL]
        return any(not self.networks or (span.change or 0) >= _WORTH_MORE_RUNS for span in doubtful)
