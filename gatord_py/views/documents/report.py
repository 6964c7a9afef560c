"""A report as a document."""

from collections.abc import Sequence

from gatord_py.analysis.report.build import Report
from gatord_py.analysis.report.figures.core_time import ThreadUsage
from gatord_py.analysis.report.figures.counters import CounterReport
from gatord_py.analysis.report.finding import listed, percent, with_and
from gatord_py.analysis.report.findings.ranking import first_findings
from gatord_py.analysis.report.network_report import FrameReport, NetworkReport
from gatord_py.analysis.report.query import Query
from gatord_py.model.facts import shape_text
from gatord_py.text import plural, shortened
from gatord_py.units import format_duration, format_number
from gatord_py.views.document import Document, Paragraph, Table
from gatord_py.views.documents import overview
from gatord_py.views.documents.application import application_tables
from gatord_py.views.documents.incidents import incident_list
from gatord_py.views.documents.machine import machine_lines
from gatord_py.views.documents.pipeline import pipeline_tables
from gatord_py.views.documents.report_table import compact, layer_table

_MOST_REMARKS = 10
_MOST_NETWORKS = 20
_MOST_SHAPES = 3
_MOST_COUNTERS = 30
_NOTABLE_PAUSES = 0.1


def report_document(report: Report, query: Query, wide: bool = False) -> Document:
    """A `wide` one has every column, and not only those that fit a terminal."""
    document: Document = [Paragraph(report.window)] if report.window else []
    document += incident_list(report.incidents)
    document += [Paragraph(text, "warning") for text in first_few(report.warnings)]
    document += [Paragraph(text, "note") for text in first_few(report.notes)]
    document += overview.view(report.overview)
    shown = report.workloads
    if len(idle := [each for each in shown if not each.inferences.count]) > 1:
        shown = [each for each in shown if each.inferences.count]
    busiest = sorted(shown, key=lambda each: -each.inferences.total_ns)[: None if query.top == 0 else _MOST_NETWORKS]
    kept, said = set(map(id, busiest)), set[str]()
    for network in shown:
        if id(network) in kept:
            document += _network(network, query, wide, said)
    if more := len(shown) - len(kept):
        text = f"Use --network N or --top 0 to see {plural(more, 'more network')}, with less time than these."
        document.append(Paragraph(text, "note"))
    if len(idle) > 1:
        document.append(Paragraph(f"{len(idle):,} networks have no complete inference to report.", "note"))
    document += pipeline_tables(report.pipelines) + application_tables(report, query) + machine_lines(report.machine)
    return document + counter_table(report.counters, query)


def first_few(texts: list[str]) -> list[str]:
    if len(texts) <= _MOST_REMARKS:
        return texts
    return [*texts[:_MOST_REMARKS], f"There are {len(texts) - _MOST_REMARKS:,} more; --format json has them all."]


def heading(network: NetworkReport) -> str:
    name = f"network {network.number}"
    if isinstance(network, FrameReport):
        name = f"frame {network.number}"
    if network.model:
        return f"{network.model['name']} ({name}): {network.process}"
    return f"{name.capitalize()}: {network.process}"


def _numbers(numbers: Sequence[int]) -> str:
    if len(numbers) > 2 and list(numbers) == list(range(numbers[0], numbers[-1] + 1)):
        return f"{numbers[0]} to {numbers[-1]}"
    return with_and(list(map(str, numbers)))


def _what_a_frame_is(frame: FrameReport) -> str:
    networks = f"network{'s' * (len(frame.networks) > 1)} {_numbers(frame.networks)}" if frame.networks else ""
    if frame.estimated:
        return f"A frame is taken to be one pass through {networks}, which a thread runs in turn."
    if frame.initialises:
        return "TFLite runs this subgraph once, within the first invoke, to set up the model's variables."
    shapes = list(map(shape_text, frame.input_shapes or ()))
    text = "A frame is one invoke in TFLite"
    if 0 < len(shapes) <= _MOST_SHAPES:
        text += f", on {with_and(shapes)}"
    return f"{text}, with Arm NN's {networks}." if networks else f"{text}."


def summary_lines(network: NetworkReport) -> list[str]:
    stats, lines, noun = network.inferences, [], "inference"
    if not stats.count:
        return ["No complete inference to report."]
    if isinstance(network, FrameReport):
        noun = "frame"
        lines.append(_what_a_frame_is(network))
    keys = ("median", "mean", "p90", "p99", "max")
    figures = ", ".join(f"{key} {compact(getattr(stats, f'{key}_ns'))}" for key in keys)
    lines.append(f"Latency: {figures if stats.count > 1 else compact(stats.median_ns)}")
    lines.append(_count(network, noun) + _left_out(network, noun))
    if network.deadline and not network.deadline.missed:
        lines.append(f"No {noun} missed the deadline of {format_duration(network.deadline.deadline_ns)}.")
    if network.run_spread is not None:
        least, greatest = (format_duration(pick(network.run_medians_ns)) for pick in (min, max))
        lines.append(f"Run to run, the median goes from {least} to {greatest}: a spread of {network.run_spread:.1%}.")
    if network.thread:
        lines.append(_thread(network.thread))
    if network.setup_ns:
        steps = with_and([f"{format_duration(ns)} to {step}" for step, ns in network.setup_ns.items()])
        lines.append(f"Setting it up took {steps}.")
    if network.window is not None:
        lines.append(
            f"Counts, totals, shares, means, minima and maxima cover every {noun}. "
            f"All else, findings included, covers only the latest {network.window:,}."
        )
    return lines


def _count(network: NetworkReport, noun: str) -> str:
    text = plural(network.inferences.count, noun)
    if network.runs > 1:
        text += f" in {network.runs:,} runs"
    if network.loads > network.runs:
        text += f" of {network.loads:,} loads"
    if network.throughput and network.inferences.count > network.loads:
        text += f", {_rate(network.throughput)} a second"
        if network.paused_share >= _NOTABLE_PAUSES:
            text += f" counting the time between them, which is {percent(network.paused_share)} of the run"
        if (served := network.served_throughput) and served < (1 - _NOTABLE_PAUSES) * network.throughput:
            text += f"; {_rate(served)} a second over the whole window"
    return text + "."


def _rate(a_second: float) -> str:
    return format_number(float(f"{a_second:.3g}"))


def _thread(usage: ThreadUsage) -> str:
    text = f"Its thread was on a core for {percent(usage.on_core_share)} of the latency"
    if len(usage.cores) > 1:
        return f"{text}: {listed([(f'core {each.core}', percent(each.share)) for each in usage.cores])}."
    return f"{text}, always core {usage.cores[0].core}." if usage.cores else f"{text}."


def _left_out(network: NetworkReport, noun: str) -> str:
    if not network.warmup or network.first_inference_ns is None:
        return ""
    first = format_duration(network.first_inference_ns)
    if network.warmup > network.loads:
        return f" {plural(network.warmup, noun)} are left out as warm-up; the first took {first}."
    if network.loads > 1:
        return f" The first of each (median {first}) is left out as warm-up."
    return f" The first ({first}) is left out as warm-up."


def _network(network: NetworkReport, query: Query, wide: bool, said: set[str]) -> Document:
    """`said` holds the advice that has been given of other networks, and need not be given again."""
    document: Document = [Paragraph(heading(network), "heading")]
    document += map(Paragraph, summary_lines(network))
    findings = first_findings(network.findings, query.findings)
    for finding in findings:
        first_sentence = finding.text.partition(". ")[0].removesuffix(".") + "."
        document.append(Paragraph(first_sentence if finding.text in said else finding.text, "point"))
        said.add(finding.text)
    if more := len(network.findings) - len(findings):
        document.append(Paragraph(f"Add --findings 0 to see {more} more, with less time at stake.", "note"))
    if network.rows:
        document += layer_table(network.rows, query, wide)
        document += [Paragraph(note, "note") for note in network.notes]
    return document


def counter_table(counters: Sequence[CounterReport], query: Query) -> Document:
    everything = query.counters or query.top == 0
    wanted = [counter for counter in counters if everything or counter.notable]
    shown = wanted if everything else wanted[:_MOST_COUNTERS]
    rows = [
        [
            counter.name + ("" if counter.core is None else f" (core {counter.core})"),
            shortened(counter.units or "", 12),
            f"{counter.samples:,}",
            # Adding up a level means nothing.
            "" if counter.kind == "absolute" else format_number(counter.total),
            format_number(counter.mean or 0),
            format_number(counter.max or 0),
        ]
        for counter in shown
    ]
    document: Document = []
    if rows:
        document.append(Table(["counter", "units", "samples", "total", "mean", "max"], rows, text_columns=2))
    if more := len(wanted) - len(shown):
        document.append(Paragraph(f"Add --counters to see {plural(more, 'more counter')}.", "note"))
    return document
