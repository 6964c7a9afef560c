"""A first budget file, from a capture's own figures."""

import json
import re

from gatord_py.analysis.gate.budgets import holders_of_layers, is_split_model, names_layer
from gatord_py.analysis.report.build import Report
from gatord_py.analysis.report.network_report import FrameReport, NetworkReport
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.units import format_duration

_HEADROOM = 1.25
_LEAST_SHARE = 0.05


def starting_budgets(report: Report) -> str:
    workloads = [each for each in report.workloads if each.inferences.count]
    lines = [
        "# Budgets for `gatord-py check`: the measured medians plus 25%.",
        f"min_inferences = {max(min(each.inferences.count for each in workloads) // 2, 1)}",
        '# forbidden_backends = ["CpuRef"]',
    ]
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
    return "\n".join(lines) + "\n"


def _latency_rule(which: str, network: NetworkReport) -> list[str]:
    return ["", "[[network]]", which, f"median = {_allowed(network.inferences.median_ns)}"]


def _layer_rules(which: list[str], rows: list[Row], in_reach: list[Row], least_total_ns: float) -> list[str]:
    lines = []
    notable = [row for row in rows if row.total_ns >= least_total_ns and not row.enqueue_only]
    for name in dict.fromkeys(
        row.name if which else row.label for row in notable if row.op not in ("Input", "Output", "Constant")
    ):
        glob = re.sub(r"[*?[]", r"[\g<0>]", name)
        # One rule covers every layer that this name matches.
        slowest = max(row.median_ns or 0 for row in in_reach if names_layer(glob, row))
        quoted = json.dumps(glob, ensure_ascii=False).replace("\x7f", r"\u007f")
        lines += ["", "[[layer]]", *which, f"match = {quoted}", f"median = {_allowed(slowest)}"]
    return lines


def _allowed(ns: float | None) -> str:
    return '"' + format_duration(max(_HEADROOM * (ns or 0), 1000), gap="").replace("µ", "u") + '"'
