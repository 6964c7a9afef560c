"""The report's tables of the application's threads and annotations."""

from collections import Counter, defaultdict

from gatord_py.analysis.report.application.threads import ThreadReport
from gatord_py.analysis.report.build import Report
from gatord_py.analysis.report.finding import listed, percent
from gatord_py.analysis.report.query import DEFAULT_TOP, Query
from gatord_py.text import plural, shortened
from gatord_py.units import format_duration
from gatord_py.views.document import Document, Paragraph, Table

_MOST_THREADS = 10
_NOTABLE_CPU_NS, _NOTABLE_SHARE = 10_000_000, 0.005
_SPAN_FIGURES = ("median", "p90", "max", "total")


def application_tables(report: Report, query: Query) -> Document:
    return span_table(report, query) + thread_table(report, query)


def span_table(report: Report, query: Query) -> Document:
    if not (report.spans or report.markers):
        return []
    document: Document = [Paragraph("Annotations", "heading")]
    shown = report.spans[: (DEFAULT_TOP if query.top is None else query.top) or None]
    rows = [
        [
            span.name,
            shortened(span.threads[0], 16) + (" …" if span.threads[1:] else ""),
            f"{span.count:,}",
            *(format_duration(getattr(span, f"{key}_ns"), gap="") for key in _SPAN_FIGURES),
        ]
        for span in shown
    ]
    if rows:
        document.append(Table(["span", "thread", "count", *_SPAN_FIGURES], rows, text_columns=2, spare_columns=[4, 5]))
    if more := len(report.spans) - len(shown):
        document.append(Paragraph(f"Use --top 0 to see {plural(more, 'more span')}, with less time.", "note"))
    if report.markers:
        document.append(Paragraph(f"Markers: {listed([(each.name, f'{each.count:,}') for each in report.markers])}."))
    return document


def thread_table(report: Report, query: Query) -> Document:
    """A program that does all its work on the thread that infers has nothing more to show here."""
    everything = query.top == 0
    rows = _over_runs(report.threads)
    notable = [own for own in rows if _cpu(own) >= _NOTABLE_CPU_NS and _share(own) >= _NOTABLE_SHARE]
    has_work = report.spans or any(each.inferences.count for each in report.workloads)
    if not has_work or all(own[0].runs_inferences for own in notable):
        return []
    shown = rows if everything else notable[:_MOST_THREADS]
    several = len({own[0].program for own in shown}) > 1
    has_functions = any(each.functions for own in shown for each in own)
    cells = [
        [
            _label(own, several),
            *([_hottest(own)] if has_functions else []),
            format_duration(_cpu(own), gap=""),
            f"{_share(own):.1%}",
        ]
        for own in shown
    ]
    header = ["thread", *(["most of all in"] if has_functions else []), "CPU", "of a core"]
    document: Document = [Paragraph("Threads", "heading"), Table(header, cells, text_columns=1 + has_functions)]
    if not everything and (more := len(notable) - len(shown)):
        document.append(Paragraph(f"Use --top 0 to see {plural(more, 'more busy thread')}.", "note"))
    return document


def _over_runs(threads: list[ThreadReport]) -> list[list[ThreadReport]]:
    """The same thread in each process of a program: it has the same name, and the same rank among its namesakes."""
    seen, rows = Counter[object](), defaultdict(list)
    for each in threads:
        seen[namesakes := (each.run, each.pid, each.name)] += 1
        rows[each.program, each.name, seen[namesakes]].append(each)
    return sorted(rows.values(), key=lambda own: -_cpu(own))


def _cpu(own: list[ThreadReport]) -> int:
    return sum(each.cpu_ns for each in own)


def _share(own: list[ThreadReport]) -> float:
    return sum(each.share for each in own) / len(own)


def _label(own: list[ThreadReport], with_program: bool) -> str:
    first = own[0]
    remarks = [
        first.program if with_program and first.program != first.name else "",
        "main" if first.thread == first.pid else "",
        "runs inferences" if first.runs_inferences else "",
        f"in {len(own):,} processes" if own[1:] else "",
    ]
    return first.name + (f" ({', '.join(filter(None, remarks))})" if any(remarks) else "")


def _hottest(own: list[ThreadReport]) -> str:
    times: dict[str, float] = defaultdict(float)
    for each in own:
        for function in each.functions:
            times[function.name] += function.share * each.cpu_ns
    if not times:
        return ""
    name = max(times, key=times.__getitem__)
    return f"{shortened(name, 28)} ({percent(times[name] / max(_cpu(own), 1))})"
