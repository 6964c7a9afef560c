"""The report's lines on the machine."""

from collections.abc import Iterator
from dataclasses import astuple

from gatord_py.analysis.report.finding import listed, percent
from gatord_py.analysis.report.machine.programs import typical_processes
from gatord_py.analysis.report.machine.summary import Machine, ProcessReport
from gatord_py.units import format_duration, format_size
from gatord_py.views.document import Document, Paragraph

_MOST_PROGRAMS = 5
_PARTS = ("to connect", "to prepare the network", "to load and begin", "for the inference")
_NOTABLE_NS = 10_000_000  # less is a handful of samples


def machine_lines(machine: Machine | None) -> Document:
    if machine is None:
        return []
    programs = list(typical_processes(machine))
    document: Document = []
    for typical, count in programs[:_MOST_PROGRAMS]:
        whose = f", for {typical.program}" if len(programs) > 1 and typical.program else ""
        medians = f" (medians of {count:,} processes)" if count > 1 else ""
        document += [Paragraph(f"The machine{whose}{medians}", "heading"), *map(Paragraph, _lines(typical))]
    if machine.between_inferences_ns and machine.between_inferences_ns >= _NOTABLE_NS:
        names = listed([(each.name, percent(each.share)) for each in machine.between_inferences[:3]])
        ran = format_duration(machine.between_inferences_ns)
        document.append(Paragraph(f"Between inferences the application ran for {ran}, most of all in {names}."))
    if machine.perf_incomplete:
        document.append(
            Paragraph("perf lost some of its records, so its figures cover only part of the run.", "warning")
        )
    return document


def _lines(process: ProcessReport) -> Iterator[str]:
    sentences = []
    if process.cores_used is not None and process.cores_available:
        sentences.append(f"Cores used during inference: {process.cores_used:.1f} of {process.cores_available}.")
    if process.peak_memory_bytes:
        # With no start to tell, these inferences are only some of the process's.
        since = "" if process.start else " since the process started"
        sentences.append(f"Peak memory{since}: {format_size(process.peak_memory_bytes)}.")
    for name, field, unit in (("CPU", "cpu_mhz", "MHz"), ("GPU", "gpu_mhz", "MHz"), ("Temperature", "degrees", "°C")):
        if ends := getattr(process, field):
            span = " to ".join(dict.fromkeys(f"{end:,.0f}" for end in ends))
            sentences.append(f"{name}: {span} {unit}.")
    if sentences:
        yield " ".join(sentences)
    if process.start:
        whole, *times = astuple(process.start)
        *earlier, last = (
            f"{format_duration(ns)} {part}" for ns, part in zip(times, _PARTS, strict=True) if ns or part == _PARTS[-1]
        )
        parts = f"{', '.join(earlier)}, and {last}" if earlier else last
        yield f"The first result came {format_duration(whole)} after the process started: {parts}."
