"""Annotations in the report, windows, tables, traces, `compare` and budgets."""

import csv
import json
from pathlib import Path

import pytest

import gatord_py
from gatord_py.analysis.gate.compare import Criteria, compare
from gatord_py.api import Capture
from gatord_py.capture.format.manifest import Manifest
from gatord_py.model import Model
from gatord_py.views.documents.verdicts import headline
from gatord_py.views.export import chrome, perfetto
from tests.annotations.support import MS, annotated_run, message, opening, read, span
from tests.host_support import THREAD, Run
from tests.support import cli, words
from tests.views.host_trace_support import perfetto_sql

SECOND = 1000 * MS


def program(**milliseconds):
    """A frame each second, for ten."""
    spans = [
        span(name, (100 + frame) * SECOND + place * 100 * MS, round(each * MS))
        for frame in range(10)
        for place, (name, each) in enumerate(milliseconds.items())
    ]
    return opening() + b"".join(spans)


def test_spans_have_the_keys_of_inferences_and_follow_a_window():
    Path("a").write_bytes(opening() + b"".join(span("=step", n * SECOND, n * MS) for n in range(1, 11)))
    [step] = json.loads(cli("report", "a", "--format", "json").stdout)["spans"]
    figures = {"count": 10, "total_ns": 55 * MS, "min_ns": MS, "median_ns": 5.5 * MS, "p90_ns": 9 * MS}
    assert (
        step.items() >= (figures | {"name": "=step", "p99_ns": 10 * MS, "max_ns": 10 * MS, "mean_ns": 5.5 * MS}).items()
    )
    assert gatord_py.open("a", since="2s", until="5s").report().spans[0].total_ns == (3 + 4 + 5) * MS
    cli("export", "a", "--to", "csv", "-o", "a.csv")
    with Path("a.spans.csv").open() as table:
        assert [(row["name"], int(row["duration_ns"])) for row in csv.DictReader(table)][2] == ("'=step", 3 * MS)


def test_a_window_s_offsets_are_the_same_for_a_process_s_inferences_and_its_annotations():
    # The first inference begins at 11 ms, so this is from 63 ms to 106 ms. Frames begin every 34 ms.
    report = Capture(annotated_run().model, Manifest()).select(since="52ms", until="95ms").report(warmup=0)
    counts = {each.name: each.count for each in report.spans}
    assert (report.networks[0].inferences.count, counts["upload"], counts["frame"]) == (1, 1, 2)


def test_budgets_hold_a_span_and_a_starting_file_passes():
    Path("a").write_bytes(program(decode=10, draw=2))
    Path("b").write_bytes(program(decode=13, draw=2))
    cli("check", "a", "--init", "-o", "b.toml")
    cli("check", "a", "--budgets", "b.toml")
    assert "span decode median broken 13.0 ms <= 12.5 ms" in words(
        cli("check", "b", "--budgets", "b.toml", status=1).stdout
    )
    Path("b.toml").write_text('[[span]]\nmatch = "decod"\np99 = "1ms"')
    assert "no span matches 'decod'" in cli("check", "a", "--budgets", "b.toml", status=2).stderr


def runs(count=5, inferring=None, **milliseconds):
    model = Model()
    for run in range(count):
        read(program(**{name: each * (1 + run / 500) for name, each in milliseconds.items()}), model=model, run=run)
        if inferring:
            made = Run(model=model)
            for _ in range(5):
                made.infer(inferring * MS, MS, MS)
    return Capture(model, Manifest())


@pytest.mark.parametrize(
    ("base", "new", "said"),
    [
        ({"a": 10, "b": 5}, {"a": 10, "b": 5}, "Same: the main spans"),
        ({"a": 10, "b": 5}, {"a": 10, "b": 6}, "Slower: the median of the span b went from 5.02 ms to 6.02 ms"),
        ({"a": 10, "b": 5}, {"a": 8, "b": 5}, "Faster: the median of the span a"),
        ({"work": 20, "wait": 13}, {"work": 15, "wait": 18}, "Faster: the median of the span work"),
        ({"a": 10, "tiny": 0.01}, {"a": 10, "tiny": 0.05}, "Same"),
        ({"a": 10}, {"b": 10}, "Cannot tell. The two captures have too few spans in common"),
        ({"count": 1, "a": 10}, {"count": 1, "a": 13}, "Cannot tell. The median of the span a changed by +30.0%"),
        ({"count": 1, "a": 10}, {"count": 1, "a": 20}, "Slower"),
        ({"inferring": 5, "a": 10}, {"inferring": 5, "a": 12}, "Slower: the median of the span a"),
        ({"inferring": 5, "a": 10}, {"inferring": 8, "a": 10}, "Slower: median latency"),
    ],
)
def test_compare_judges_spans(base, new, said):
    assert headline(compare(runs(**base), runs(**new), Criteria())).startswith(said)


@pytest.mark.parametrize("form", [chrome, perfetto])
def test_in_a_trace_spans_hold_the_inferences_of_their_thread_or_lie_beside_them(form):
    run = annotated_run()
    form.write(Path("trace"), run.model.streams, lambda _: None)
    parents, tracks, problems, uploads = perfetto_sql(
        "trace",
        "select distinct s.name own, p.name parent from slice s join slice p on s.parent_id = p.id order by 1",
        "select distinct s.name own, thread.name thread, tid from slice s join thread_track t on s.track_id = t.id"
        " join thread using (utid) where s.name in ('frame', 'shown')",
        "select name from stats where value > 0 and severity in ('error', 'data_loss')",
        "select count(*) n, min(dur) least from slice where name = 'upload'",
    )
    assert parents == [("<b>resize", "frame"), *((name, "inference") for name in "abc"), ("inference", "frame")]
    assert (sorted(tracks), problems) == ([("frame", "detector", THREAD), ("shown", "detector", THREAD)], [])
    assert uploads == [(6, 5 * MS)]


def test_loss_is_said():
    stream = read(opening() + span("a", 1, 1) + message(130, 9) + message(1, 5, 0, "open"), model=(model := Model()))
    report = Capture(model, Manifest()).report()
    assert stream.closed and "9 annotation messages came faster" in report.warnings[0]
    assert report.notes == ["Left out: 1 span that never ended."]
