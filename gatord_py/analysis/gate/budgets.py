"""Checking a capture against budgets."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from gatord_py.analysis.gate.budget_file import Budgets, Limit, Rule
from gatord_py.analysis.gate.budget_scope import Scope, is_for, scope_words, unused_rules
from gatord_py.analysis.gate.data_quality import flaws, too_lossy, unattributed
from gatord_py.analysis.report.build import SCHEMA, JsonResult, Report
from gatord_py.analysis.report.figures.groups import groups_of
from gatord_py.analysis.report.figures.misses import misses_of
from gatord_py.analysis.report.figures.stats import median
from gatord_py.analysis.report.frames.cycles import Frame, frames_of, title_of
from gatord_py.analysis.report.machine.summary import peak_memory, time_to_first_result
from gatord_py.analysis.report.network_report import FrameReport, NetworkReport
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.columns import FIGURES
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.errors import ExitStatus, UsageError
from gatord_py.frozen import frozen
from gatord_py.model import Stream
from gatord_py.naming.layer_names import TFLITE, XNNPACK, read_name
from gatord_py.text import matches, nearest, plural
from gatord_py.units import format_duration, format_number, format_size

_KNOWN_BACKENDS = ("CpuRef", "CpuAcc", "GpuAcc", "GpuFsa", "TosaRef", "EthosNAcc", "SampleDynamic", TFLITE, XNNPACK)


@frozen
class Result:
    subject: str
    statistic: str
    measured: str
    limit: str
    passed: bool


@frozen
class Check(JsonResult):
    schema: int
    results: list[Result]
    reasons: list[str]  # why it cannot tell
    notes: list[str]
    window: str | None = None

    @property
    def broken(self) -> list[Result]:
        return [result for result in self.results if not result.passed]

    @property
    def status(self) -> ExitStatus:
        return ExitStatus.NO_DATA if self.reasons else ExitStatus.FAILED if self.broken else ExitStatus.OK


def check(
    streams: Sequence[Stream], report: Report, budgets: Budgets, window: str | None = None, warmup: int = 1
) -> Check:
    notes = flaws(streams, "The capture")
    networks = holders_of_layers(report)
    of_no_network = ("counter", "span") if networks or not report.spans else ("counter", "span", "process")
    needs_no_network = all(rule.kind in of_no_network for rule in budgets.rules) and not budgets.forbidden_backends
    if not networks and (idle := list(_idle_rates(budgets, report))):
        return Check(SCHEMA, idle, [], notes, window)
    if not networks and not (needs_no_network and budgets.min_inferences is None and (report.counters or report.spans)):
        return Check(SCHEMA, [], ["The capture has no complete inference"], notes, window)
    reasons = list(filter(None, [too_lossy(streams, "The capture")]))
    results = []
    if (least := budgets.min_inferences) is not None:
        for network in networks:
            count = network.inferences.count + network.warmup
            results.append(Result(_title(network), "inferences", f"{count:,}", f">= {least:,}", count >= least))
            if count < least:
                reasons.append(
                    f"{_title(network).capitalize()} ran {plural(count, 'inference')}, and min_inferences is {least:,}"
                )
    results += _backends(networks, budgets.forbidden_backends)
    scope = Scope.of(streams, report.tags)
    reasons += _out_of_scope(budgets, scope)
    if unused := unused_rules(budgets.rules, [scope]):
        notes.append(f"The rules for {', and for '.join(unused)} are not for this capture.")
    for rule in filter(scope.is_in, budgets.rules):
        subjects = list(_SUBJECTS[rule.kind](rule, report, streams))
        if rule.deadline_ns is not None:
            misses = _misses(streams, rule.deadline_ns, warmup)
            subjects = [(title, figures | misses[title]) for title, figures in subjects]
        for limit in rule.limits:
            for subject, figures in subjects:
                if (value := figures[limit.statistic]) is None:
                    reasons.append(f"The capture has no {limit.statistic} for {subject}")
                else:
                    results.append(_result(subject, limit, value))
    # Time that is in no layer could hide a broken limit, but it cannot excuse one.
    if not needs_no_network and all(result.passed for result in results):
        reasons += unattributed(report)
    return Check(SCHEMA, results, reasons, notes, window)


def _idle_rates(budgets: Budgets, report: Report) -> Iterator[Result]:
    """A server that was recording, and got no inference, has measured a rate."""
    scope = Scope([], report.tags)
    if report.served_ns and report.window and not any(stream.loss.certain for stream in report.streams):
        for limit in (limit for rule in budgets.rules if scope.has_tags_of(rule) for limit in rule.limits):
            if limit.statistic == "throughput" and not (result := _result("any network", limit, 0)).passed:
                yield result


def _out_of_scope(budgets: Budgets, scope: Scope) -> list[str]:
    """The reasons for which a capture would pass only because no rule reached it."""
    for rule in budgets.rules:
        if rule.model and not scope.models and scope.has_tags_of(rule):
            return [f"A rule is for {scope_words(rule)}, and the capture does not know its model; give it with --model"]
    has_others = budgets.min_inferences is not None or budgets.forbidden_backends
    return (
        [] if has_others or any(map(scope.is_in, budgets.rules)) else ["No rule is for this capture's model and tags"]
    )


def holders_of_layers(report: Report) -> list[NetworkReport]:
    """Each network that ran, and then each frame that has layers of TFLite's, with only those."""
    holders = [network for network in report.networks if network.inferences.count]
    for frame in report.frames:
        if (own := set(frame.tflite_layers)) and not frame.initialises:
            holders.append(replace(frame, layers=[row for row in frame.layers if row.index in own]))
    return holders


def _backends(networks: list[NetworkReport], forbidden: list[str]) -> Iterator[Result]:
    used = {row.backend for network in networks for row in network.layers if row.backend}
    for backend in forbidden:
        # Any name may be a backend's, but one a letter or two from a real one would never fail.
        known = {*used, *_KNOWN_BACKENDS}
        if not any(matches(each, backend) for each in known) and (hint := nearest(backend, known, likeness=0.8)):
            raise UsageError(f"forbidden_backends names {backend!r}{hint}")
        for network in networks:
            names = [row.label for row in network.layers if matches(row.backend or "", backend)]
            found = f"{len(names):,} ({', '.join(names[:3])}{', …' if names[3:] else ''})" if names else "0"
            yield Result(_title(network), f"layers on {backend}", found, "<= 0", not names)


Subjects = Iterator[tuple[str, dict[str, float | None]]]  # everything that a rule names, with its figures


def _figures(stats: object) -> dict[str, float | None]:
    return {key.removesuffix("_ns"): value for key, value in vars(stats).items()}


def _title(network: NetworkReport) -> str:
    return title_of(network.number, is_frame=isinstance(network, FrameReport))


def _counters(rule: Rule, report: Report, _: Sequence[Stream]) -> Subjects:
    declared = [(stream, counter) for stream in report.streams for counter in stream.counters]
    found = [(s, c) for s, c in declared if matches(c.name, rule.match) and rule.core in (None, c.core)]
    if not found:
        core = "" if rule.core is None else f" on core {rule.core}"
        raise UsageError(f"no counter matches {rule.match!r}{core}{nearest(rule.match, [c.name for _, c in declared])}")
    for stream, counter in found:
        subject = f"counter {counter.name}"
        if counter.core is not None:
            subject += f", core {counter.core}"
        if report.streams[1:]:
            subject += f", stream {stream.id}"
        yield subject, _figures(counter) | ({} if counter.samples else {"total": None})


def _spans(rule: Rule, report: Report, _: Sequence[Stream]) -> Subjects:
    if not (found := [span for span in report.spans if matches(span.name, rule.match)]):
        raise UsageError(f"no span matches {rule.match!r}{nearest(rule.match, [span.name for span in report.spans])}")
    return ((f"span {span.name}", _figures(span)) for span in found)


def _named_networks(rule: Rule, report: Report) -> list[NetworkReport]:
    if rule.network is None:
        return [each for each in holders_of_layers(report) if is_for(rule, (each.model or {}).get("name"))]
    if not 1 <= rule.network <= len(report.networks):
        has = plural(len(report.networks), "network")
        raise UsageError(f"there is no network {rule.network}: the capture has {has}")
    return [report.networks[rule.network - 1]]


def is_split_model(frame: FrameReport) -> bool:
    return not frame.estimated or any(read_name(row.name).main.index is not None for row in frame.layers)


def _networks(rule: Rule, report: Report, _: Sequence[Stream]) -> Subjects:
    """A frame answers for its networks, or splitting a model would hide time."""
    if rule.frame is not None:
        if not 1 <= rule.frame <= len(report.frames):
            raise UsageError(f"there is no frame {rule.frame}: the capture has {plural(len(report.frames), 'frame')}")
        judged: list[NetworkReport] = [report.frames[rule.frame - 1]]
    else:
        # The networks of other frames may be separate models, so a rule may single one out.
        frames = [frame for frame in report.frames if rule.network is None or is_split_model(frame)]
        frame_of = {number: frame for frame in frames for number in frame.networks}
        named = _named_networks(rule, report)
        judged = [each if isinstance(each, FrameReport) else frame_of.get(each.number, each) for each in named]
    for title, network in {_title(each): each for each in judged}.items():
        rate = network.served_throughput or network.throughput
        yield (title, _figures(network.inferences) | {"first": network.first_inference_ns, "throughput": rate})


def _misses(streams: Sequence[Stream], deadline_ns: int, warmup: int) -> dict[str, dict[str, float | None]]:
    """By the title of each network and frame."""
    groups = groups_of(streams, Query(warmup=warmup))
    figures: dict[str, dict[str, float | None]] = {}
    for group in (*groups, *frames_of(groups)):
        misses = misses_of(group, deadline_ns)
        title = title_of(group.number, is_frame=isinstance(group, Frame))
        figures[title] = {"missed": misses.share, "missed_streak": misses.longest_streak}
    return figures


def names_layer(pattern: str, row: Row) -> bool:
    return read_name(row.name, row.backend).matches(pattern) or matches(row.label, pattern)


def _layers(rule: Rule, report: Report, _: Sequence[Stream]) -> Subjects:
    rows = [(network, row) for network in _named_networks(rule, report) for row in network.layers]
    found = [(network, row) for network, row in rows if names_layer(rule.match, row)]
    if not found:
        raise UsageError(f"no layer matches {rule.match!r}{nearest(rule.match, [row.label for _, row in rows])}")
    for network, row in found:
        place = f", {_title(network)}" if report.networks[1:] or report.frames[1:] else ""
        yield f"layer {row.label}{place}", {key: column.value(row) for key, column in FIGURES.items()}


def _processes(rule: Rule, __: Report, streams: Sequence[Stream]) -> Subjects:
    """The median over each program's runs."""
    runs, infers = defaultdict(list), any(stream.inference_count for stream in streams)
    for stream in streams:
        has_run = stream.inference_count or (stream.annotations and not infers)
        if has_run and Scope.of([stream], dict(rule.tags)).is_in(rule):
            runs[stream.metadata.process_name if stream.metadata else ""].append(stream)
    for program, own in runs.items():
        figures: dict[str, float | None] = {}
        for statistic, measure in (("peak_memory", peak_memory), ("first_result", time_to_first_result)):
            known = [value for value in map(measure, own) if value is not None]
            figures[statistic] = median(np.array(known)) if known else None
        yield f"process {program}".strip(), figures


_SUBJECTS = {"network": _networks, "layer": _layers, "span": _spans, "counter": _counters, "process": _processes}
_FORMATS: dict[str, Callable[[float], str]] = {"time": format_duration, "share": "{:.1%}".format, "bytes": format_size}


def _result(subject: str, limit: Limit, value: float) -> Result:
    shown = _FORMATS.get(limit.unit, format_number)
    passed = value >= limit.value if limit.at_least else value <= limit.value
    bound = f"{'>=' if limit.at_least else '<='} {shown(limit.value)}"
    return Result(subject, limit.statistic, shown(value), bound, passed)
