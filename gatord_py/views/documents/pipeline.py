"""The report's lines on a Python pipeline that holds Arm NN's inferences."""

from gatord_py.analysis.report.finding import percent
from gatord_py.analysis.report.frames.pipeline import Pipeline
from gatord_py.units import format_duration
from gatord_py.views.document import Document, Paragraph, Table

_MOST_STAGES = 12


def pipeline_tables(pipelines: list[Pipeline]) -> Document:
    document: Document = []
    for pipeline in pipelines:
        frame, inference = pipeline.frame_ns, pipeline.inference_ns
        holders = ", ".join(stage.name for stage in pipeline.stages if stage.inference_ns)
        times = [(f"(Arm NN, in {holders})", inference), *((each.name, each.own_ns) for each in pipeline.stages)]
        times = sorted((each for each in times if each[1]), key=lambda each: -each[1])
        if others := times[_MOST_STAGES:]:
            times[_MOST_STAGES:] = [(f"({len(others):,} more)", sum(ns for _, ns in others))]
        document += [
            Paragraph(f"The pipeline of network {pipeline.network}", "heading"),
            Paragraph(
                f"Arm NN's inference is {format_duration(inference)} of the mean frame of {format_duration(frame)} "
                f"({percent(inference / frame)}). In this table a stage's time leaves out Arm NN's."
            ),
            Table(
                ["stage", "mean", "share"], [[name, format_duration(ns, ""), f"{ns / frame:.1%}"] for name, ns in times]
            ),
        ]
    return document
