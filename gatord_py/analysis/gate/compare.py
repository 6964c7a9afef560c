"""Whether a change made a program slower."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from gatord_py.analysis.gate.comparison import CANNOT_TELL, FASTER, SAME, SLOWER, Change, Comparison, NetworkChange
from gatord_py.analysis.gate.data_quality import flaws, too_lossy
from gatord_py.analysis.gate.intervals import typical
from gatord_py.analysis.gate.judging import CLEAR_FACTOR, Bar
from gatord_py.analysis.gate.network_change import network_change
from gatord_py.analysis.gate.network_matching import Pair, match_networks
from gatord_py.analysis.gate.process_changes import memory_change, start_change
from gatord_py.analysis.gate.run_figures import RunFigures
from gatord_py.analysis.gate.span_changes import span_changes, verdict_of_spans
from gatord_py.analysis.report.build import SCHEMA
from gatord_py.analysis.report.figures.groups import NetworkGroup, groups_of, is_warm_up_only
from gatord_py.analysis.report.figures.processes import machines_of
from gatord_py.analysis.report.frames.caveats import is_unseen_partition
from gatord_py.analysis.report.frames.cycles import Frame, title_of, workloads_of
from gatord_py.analysis.report.machine.summary import disturbance
from gatord_py.analysis.report.query import Query
from gatord_py.capture.format.manifest import Manifest
from gatord_py.frozen import frozen
from gatord_py.model import Process, Stream
from gatord_py.model.machine import HERE, Machine
from gatord_py.naming.gpu_layers import GPU_BACKEND, not_their_own_times
from gatord_py.naming.releases import release_name
from gatord_py.text import shortened

DEFAULT_THRESHOLD = 0.05
_RISK = 0.05
_LEAST_EFFECT_NS = 1000
_LEAST_EFFECT_SHARE = 0.002  # of the latency, so that a tiny layer never fails a build
_ENOUGH_QUIET_RUNS = 4  # on each side, to leave the disturbed ones out
_MORE_RUNS = "record each side with `run --repeat 5`, or use `compare --exec`"


class Side(Protocol):
    """What a comparison needs of a capture."""

    @property
    def streams(self) -> Sequence[Stream]: ...

    @property
    def manifest(self) -> Manifest: ...


@frozen
class Criteria:
    threshold: float | None = None  # if given, it alone decides between two lone runs
    min_effect_ns: int | None = None  # by default 1 µs, or 0.2% of the latency if that is more
    warmup: int = 1

    @property
    def least_change(self) -> float:
        return DEFAULT_THRESHOLD if self.threshold is None else self.threshold


class _Evidence:
    """One side's frames and networks, and which of its runs the machine disturbed."""

    def __init__(self, name: str, side: Side, warmup: int) -> None:
        self.name, self.streams = name, side.streams
        self._networks = groups_of(side.streams, Query(warmup=warmup))
        self.groups = _judged(self._networks)
        runs = [run for group in self.groups for run in group.runs]
        self.disturbed = {_process(run): how for run in runs if (how := disturbance(run))}
        self.run_count = len(set(map(_process, runs)))
        self._warmup = warmup

    @property
    def has_enough_quiet_runs(self) -> bool:
        return self.run_count - len(self.disturbed) >= _ENOUGH_QUIET_RUNS

    def forget_invokes(self) -> bool:
        """Keep only what a capture without TFLite's own times has. Returns whether that is less than it had."""
        holders = {group.outer for group in self.groups if isinstance(group, Frame) and group.outer and group.parts}
        if holders:
            self.groups = _judged([each for each in self._networks if each not in holders])
        return bool(holders)

    def figures(self, group: NetworkGroup, quiet_only: bool) -> RunFigures:
        runs = [run for run in group.runs if not (quiet_only and _process(run) in self.disturbed)] or group.runs
        return RunFigures(group, [run for run in runs if not is_warm_up_only(run, self._warmup)] or runs)


def _judged(networks: Sequence[NetworkGroup]) -> list[NetworkGroup]:
    workloads = filter(len, workloads_of(networks))
    return [each for each in workloads if not (isinstance(each, Frame) and each.initialises)]


def _process(run: NetworkGroup) -> Process:
    return run.loads[0].stream.process


def _title(group: NetworkGroup) -> str:
    return title_of(group.number, is_frame=isinstance(group, Frame)).capitalize()


def compare(base: Side, new: Side, criteria: Criteria) -> Comparison:
    sides = before, after = _Evidence("base", base, criteria.warmup), _Evidence("new", new, criteria.warmup)
    narrowed = [
        f"The {other.name} capture lacks TFLite's own times, so only Arm NN's part of each model is judged. "
        "Record it again to have whole invokes judged."
        for side, other in (sides, sides[::-1])
        if any(map(is_unseen_partition, other.groups)) and side.forget_invokes()
    ]
    pairs = match_networks(before.groups, after.groups)
    # A program can disturb itself, in every run. So runs are left out only if both sides have enough others.
    quiet_only = all(side.has_enough_quiet_runs for side in sides)
    networks = [
        _network(before.figures(a, quiet_only), after.figures(b, quiet_only), criteria, _RISK / len(pairs))
        for a, b in pairs
    ]

    unmatched_base, unmatched_new = _unmatched(sides, pairs)
    spans = _spans(base, new, networks, criteria)
    only_spans = bool(spans) and not (before.groups or after.groups)
    unusable = [] if only_spans else _why_unusable(before, after, networks, criteria)
    doubts = [f"{_title(group)} of the base capture has no match in the new one" for group in unmatched_base]
    doubts += [_doubt(network) for network in networks if network.verdict == CANNOT_TELL]
    if only_spans and verdict_of_spans(spans) == CANNOT_TELL:
        doubts += map(_span_doubt, (span for span in spans if span.notable and span.verdict == CANNOT_TELL))
        doubts = doubts or ["The two captures have too few spans in common"]
    verdict = CANNOT_TELL if unusable else _verdict(networks, verdict_of_spans(spans), in_doubt=bool(doubts))

    notes = [flaw for side in sides for flaw in flaws(side.streams, f"The {side.name} capture")]
    notes += narrowed
    if only_spans and all(span.low is None for span in spans):
        notes.append(f"For a confidence interval, {_MORE_RUNS}.")
    notes += _disturbance_notes(sides, quiet_only)
    notes += [f"{_title(each)} is new, and is not judged." for each in unmatched_new]
    notes += _method_notes(pairs, networks, criteria)
    return Comparison(
        SCHEMA,
        verdict,
        criteria.least_change,
        list(dict.fromkeys(unusable + doubts)) if verdict == CANNOT_TELL else [],
        _differences(base, new),
        notes,
        networks,
        max(len(side.disturbed) for side in sides),
        new.manifest.window,
        spans=spans,
        peak_memory=memory_change(base.streams, new.streams),
        first_result=start_change(base.streams, new.streams),
    )


def _unmatched(sides: Sequence[_Evidence], pairs: list[Pair]) -> list[list[NetworkGroup]]:
    """What each side has that the other lacks. A frame counts as matched if all its parts are."""
    paired = {group for pair in pairs for group in pair}

    def is_matched(group: NetworkGroup) -> bool:
        return group in paired or (isinstance(group, Frame) and paired.issuperset(group.members))

    return [[group for group in side.groups if pairs and not is_matched(group)] for side in sides]


def _why_unusable(before: _Evidence, after: _Evidence, networks: list[NetworkChange], criteria: Criteria) -> list[str]:
    """The reasons for which these captures can give no verdict, whatever their figures."""
    sides = before, after
    reasons = [reason for side in sides if (reason := too_lossy(side.streams, f"The {side.name} capture"))]
    reasons += [f"The {side.name} capture has no complete inference" for side in sides if not side.groups]
    if not reasons and not networks:
        reasons.append("The two captures have no network in common")
    unfair = before.run_count == after.run_count == 1 and after.disturbed and not before.disturbed
    if unfair and criteria.threshold is None and any(network.regressed for network in networks):
        reasons.append("The only new run was slower, but it was disturbed")
    return reasons


def _verdict(networks: list[NetworkChange], of_spans: str, in_doubt: bool) -> str:
    """One network or span that is clearly slower outweighs any doubt about the others."""
    if of_spans == SLOWER or any(network.regressed for network in networks):
        return SLOWER
    if in_doubt:
        return CANNOT_TELL
    return FASTER if FASTER in (of_spans, *(network.verdict for network in networks)) else SAME


def _network(base: RunFigures, new: RunFigures, criteria: Criteria, risk: float) -> NetworkChange:
    effect: float | None = criteria.min_effect_ns
    if effect is None:
        effect = max(_LEAST_EFFECT_NS, _LEAST_EFFECT_SHARE * typical(base.median.runs))
    bar = Bar(criteria.least_change, effect, risk, CLEAR_FACTOR if criteria.threshold is None else None)
    return network_change(base, new, bar, criteria.warmup)


def _spans(base: Side, new: Side, networks: list[NetworkChange], criteria: Criteria) -> list[Change]:
    effect = _LEAST_EFFECT_NS if criteria.min_effect_ns is None else criteria.min_effect_ns
    bar = Bar(criteria.least_change, effect, _RISK, CLEAR_FACTOR if criteria.threshold is None else None)
    gain = max((-network.inference.change_ns for network in networks if network.verdict == FASTER), default=0)
    return span_changes(base.streams, new.streams, bar, gain)


def _span_doubt(span: Change) -> str:
    looks = f"The median of the span {shortened(span.name, 48)} changed by {span.change or 0:+.1%}"
    if span.low is None:
        return f"{looks}, which two runs of one program can do"
    return f"{looks}, but it varies too much between runs to judge; record more runs"


def _doubt(network: NetworkChange) -> str:
    if network.explanation:
        return network.explanation
    looks = f"The median latency of {network.title} changed by {network.inference.change or 0:+.1%}"
    if network.base_runs == network.new_runs == 1:
        return f"{looks}, which two runs of one program can do"
    return f"{looks}, but it varies too much between runs to judge; record more runs"


def _disturbance_notes(sides: Sequence[_Evidence], left_out: bool) -> Iterator[str]:
    for side in (each for each in sides if each.disturbed):
        how = next(iter(side.disturbed.values()))
        if side.run_count == 1:
            yield f"The {side.name} run was disturbed: it {how}."
        else:
            runs = f"{len(side.disturbed):,} of the {side.run_count:,} {side.name} runs"
            yield f"The machine disturbed {runs}. One {how}."
    if any(side.disturbed and side.run_count > 1 for side in sides):
        yield "The disturbed runs are left out." if left_out else "Too few runs were undisturbed, so all of them count."


def _method_notes(pairs: list[Pair], networks: list[NetworkChange], criteria: Criteria) -> Iterator[str]:
    if any(network.base_runs == network.new_runs == 1 for network in networks):
        basis = (
            f"only a change of {CLEAR_FACTOR} times or more is certain"
            if criteria.threshold is None
            else "the verdict rests on the threshold alone, and noise can cross it"
        )
        yield f"With one run of a network on each side, {basis}. For a confidence interval, {_MORE_RUNS}."
    elif networks:
        yield "Each time is a geometric mean over the runs, so it can differ from the report's, which pools them."
    groups = [group for pair in pairs for group in pair]
    if any(not_their_own_times(group.layers, group.names) for group in groups):
        yield f"{GPU_BACKEND} layers have only enqueue times, so they and the copies get no verdict."
    if any(is_unseen_partition(base) and is_unseen_partition(new) for base, new in pairs):
        yield "TFLite itself was not timed, so what the delegate left to it is only estimated, from the pauses."
    if any(group.inferences("unattributed").any() for group in groups):
        yield "Some time is unattributed; it counts in the latency but in no layer."


def _setting(side: Side) -> dict[str, str]:
    """What a side ran on. The manifest describes the machine that made the capture, and no board."""
    made_on = Machine(name=side.manifest.host, cpu_model=side.manifest.cpu_model, governor=side.manifest.governor)
    machines = [made_on if each.key == HERE else each for each, _ in machines_of(side.streams)] or [made_on]
    facts: dict[str, list[str | None]] = {
        "machine": [each.name for each in machines],
        "CPU": [each.cpu_model for each in machines],
        "governor": [each.governor for each in machines],
        "release": [
            release_name(stream.metadata.software)
            for stream in side.streams
            if stream.metadata and not stream.annotations
        ],
    }
    return {name: ", ".join(sorted(set(filter(None, values)))) for name, values in facts.items()}


def _differences(base: Side, new: Side) -> list[str]:
    before, after = _setting(base), _setting(new)
    return [
        f"The {name} differs: {before[name]} before, {after[name]} now."
        for name in before
        if before[name] and after[name] and before[name] != after[name]
    ]
