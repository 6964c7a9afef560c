"""A first budget file, from a capture's own figures."""

import glob
import json
from collections.abc import Mapping, Sequence

from gatord_py.analysis.gate.budgets import holders_of_layers, is_split_model, names_layer
from gatord_py.analysis.report.build import Report
from gatord_py.analysis.report.network_report import FrameReport, NetworkReport
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.errors import UsageError
from gatord_py.text import matches
from gatord_py.units import format_duration

_HEADROOM = 1.25
_LEAST_SHARE = 0.05  # of the time, for a layer or a span to get a rule


def starting_budgets(reports: Mapping[str, Report]) -> str:
    """Of several captures, each rule names its model, and the tags by which that model's captures differ."""
    counts = [each.inferences.count for report in reports.values() for each in _judged(report)]
    lines = ["# Budgets for `gatord-py check`: the measured medians plus 25%."]
    if any(counts):
        lines += [f"min_inferences = {max(min(filter(None, counts)) // 2, 1)}", '# forbidden_backends = ["CpuRef"]']
    scopes = _scopes(reports) if len(reports) > 1 else dict.fromkeys(reports, ())
    for name, report in reports.items():
        for line in (*_rules(report), *_span_rules(report)):
            lines += [line, *scopes[name]] if line.startswith("[[") else [line]
    return "\n".join(lines) + "\n"


def _span_rules(report: Report) -> list[str]:
    lines = []
    for span in report.spans:
        if span.total_ns >= _LEAST_SHARE * report.spans[0].total_ns:
            # A rule ignores case, so it must allow for every span that it names.
            slowest = max(each.median_ns or 0 for each in report.spans if matches(each.name, glob.escape(span.name)))
            lines += ["", "[[span]]", f"match = {_quoted(glob.escape(span.name))}", f"median = {_allowed(slowest)}"]
    return lines


def _scopes(reports: Mapping[str, Report]) -> Mapping[str, Sequence[str]]:
    models = {
        name: next((each.model["name"] for each in report.workloads if each.model), None)
        for name, report in reports.items()
    }
    scopes: dict[str, Sequence[str]] = {}
    for name, report in reports.items():
        model = models[name]
        rivals = {
            other: each.tags for other, each in reports.items() if other != name and model in (None, models[other])
        }
        telling = {
            key: value for key, value in report.tags.items() if any(tags.get(key) != value for tags in rivals.values())
        }
        for other, tags in rivals.items():
            if telling.items() <= tags.items():
                raise UsageError(f"no model or tag tells {name} from {other}; record them with a --tag that does")
        tag_list = ", ".join(_quoted(f"{key}={glob.escape(value)}") for key, value in telling.items())
        scopes[name] = [
            *([f"model = {_quoted(glob.escape(model))}"] if model else []),
            *([f"tag = [{tag_list}]"] if telling else []),
        ]
    return scopes


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def _rules(report: Report) -> list[str]:
    workloads, lines = _judged(report), []
    for workload in workloads:
        numbers = workload.networks if isinstance(workload, FrameReport) else [workload.number]
        networks = [report.networks[number - 1] for number in numbers]
        least_total = _LEAST_SHARE * workload.inferences.total_ns
        if isinstance(workload, FrameReport) and not workload.estimated:
            lines += _latency_rule(f"frame = {workload.number}", workload)
            own = [row for row in workload.layers if row.index in workload.tflite_layers]
            every = [row for holder in holders_of_layers(report) for row in holder.layers]
            lines += _layer_rules([], own, every, least_total)
        elif isinstance(workload, FrameReport) and not is_split_model(workload):
            lines += _latency_rule(f"frame = {workload.number}", workload)
            lines += [line for each in networks for line in _latency_rule(f"number = {each.number}", each)]
        else:
            lines += _latency_rule(f"number = {numbers[0]}", workload)
        for network in networks:
            lines += _layer_rules([f"network = {network.number}"], network.layers, network.layers, least_total)
    return lines


def _judged(report: Report) -> list[NetworkReport]:
    ran = [each for each in report.workloads if each.inferences.count]
    return [each for each in ran if not (isinstance(each, FrameReport) and each.initialises)]


def _latency_rule(which: str, network: NetworkReport) -> list[str]:
    return ["", "[[network]]", which, f"median = {_allowed(network.inferences.median_ns)}"]


def _layer_rules(which: list[str], rows: list[Row], in_reach: list[Row], least_total_ns: float) -> list[str]:
    lines = []
    notable = [row for row in rows if row.total_ns >= least_total_ns and not row.enqueue_only]
    for name in dict.fromkeys(
        row.name if which else row.label for row in notable if row.op not in ("Input", "Output", "Constant")
    ):
        pattern = glob.escape(name)
        # One rule covers every layer that this name matches.
        slowest = max(row.median_ns or 0 for row in in_reach if names_layer(pattern, row))
        lines += ["", "[[layer]]", *which, f"match = {_quoted(pattern)}", f"median = {_allowed(slowest)}"]
    return lines


def _allowed(ns: float | None) -> str:
    return '"' + format_duration(max(_HEADROOM * (ns or 0), 1000), gap="").replace("µ", "u") + '"'
