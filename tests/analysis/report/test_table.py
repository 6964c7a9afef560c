"""Columns, names and counters, as a reader sees them."""

import csv
import io
from dataclasses import replace

import pytest

import gatord_py
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.columns import COLUMNS, FIGURES
from gatord_py.errors import UsageError
from gatord_py.model.facts import LayerFacts, SourceModel
from gatord_py.views.documents.report import report_document
from gatord_py.views.documents.report_table import write_csv
from gatord_py.views.terminal import as_text
from tests.analysis.report.support import ran
from tests.support import DATA, ROOT, expected, opened, recorded, words

KWS = "arm/kws-cpuacc-arm64-23.08"


def shown(source, wide=False, **options):
    source = gatord_py.open(DATA / f"{source}.bin") if isinstance(source, str) else source
    return as_text(report_document(source.report(**options), Query(**options), wide))


def line_of(text, start):
    return next(line.split() for line in text.splitlines() if line.startswith(start))


def with_facts():
    program = ran([[2_000_000, 500_000]] * 3, ["Conv2D:0:0", "Conv2D:0:1"])
    (network,) = program.stream.networks
    facts = LayerFacts(source_name="=stem;bias", output_shape=[1, 32, 32, 16], dtype="int8", macs=3_000_000)
    network.layers[0].facts, network.layers[1].facts = facts, replace(facts, macs=6_000_000)
    network.source_model = SourceModel("tiny.tflite", "00")
    return program


def test_fused_layers_are_readable_and_constants_are_one_row():
    text = shown(KWS)
    assert "Conv2D:0:4 +RELU" in text and "(20 constants)" in text and "Arm NN 23.08" in text
    assert "fused-" not in text and "Constant:" not in text
    assert "Constant:functional_1/dense/MatMul" in shown(KWS, layer="Constant*")


def test_json_keeps_the_raw_names():
    (network,) = gatord_py.open(DATA / f"{KWS}.bin").report(warmup=0).to_dict()["networks"]
    layers = expected(KWS)["networks"][0]["layers"]
    assert [each["name"] for each in network["layers"]] == [each["name"] for each in layers]
    (constants,) = (row for row in network["rows"] if row["kind"] == "constants")
    assert constants["total_ns"] == sum(each["total_ns"] for each in layers if each["name"].startswith("Constant:"))


@pytest.mark.parametrize("name", [KWS, "arm/kws-cpuacc-arm64-20.08", "delegate/kws", "kws-23.08"])
def test_one_model_has_the_same_operators_through_every_front_end(name):
    rows = {row.name: row.layers for row in gatord_py.open(DATA / f"{name}.bin").report(by="op").networks[0].rows}
    assert [rows.get(op) for op in ("Conv2D", "DepthwiseConv2D", "FullyConnected", "other")] == [5, 4, 1, None]


def test_facts_take_the_place_of_some_percentiles():
    text = shown(with_facts())
    assert text.startswith("tiny.tflite")
    assert line_of(text, "layer") == ["layer", "output", "MACs", "GMAC/s", "median", "p99", "share"]
    assert line_of(text, "Conv2D:0:0 ") == ["Conv2D:0:0", "1x32x32x16", "3.00M", "1.50", "2.00ms", "2.00ms", "80.0%"]
    assert "The layers shown ran on CpuAcc. Each ran 2 times. In the model, their outputs are int8." in words(text)


def test_columns_can_be_chosen_and_sorted_by():
    text = shown(with_facts(), columns="GMAC/s, source,min", sort="gmacs")
    assert [line.split() for line in text.split("\n\n")[1].splitlines()[:2]] == [
        ["layer", "GMAC/s", "source", "min"],
        ["Conv2D:0:1", "12.0", "=stem", "500µs"],
    ]
    with pytest.raises(UsageError, match="did you mean 'median'"):
        Query(columns="meadian")


@pytest.mark.parametrize("key", FIGURES)
def test_the_column_that_rows_are_sorted_by_is_shown(key):
    program = with_facts()
    program.stream.networks[0].executions["layer"][-1] = 0  # a count that every row shares is a note, and no column
    assert COLUMNS[key].heading in line_of(shown(program, sort=key), "layer")


def test_csv_and_json_have_every_column():
    report = with_facts().report()
    write_csv(report, out := io.StringIO())
    row, layer = next(csv.DictReader(io.StringIO(out.getvalue()))), report.to_dict()["networks"][0]["layers"][0]
    assert (row["macs"], row["gmacs_per_second"], row["source_name"]) == ("3000000", "1.5", "'=stem;bias")
    assert {column.field for column in COLUMNS.values()} <= set(row) & {*layer, *layer["facts"]}


def test_arm_nns_own_counters_are_shown_when_asked_for_or_when_they_say_something():
    assert "Network loads" not in shown("resnet-20.08")
    assert "Backends unregistered" in shown("resnet-20.08", counters=True)
    assert "Inferences run" in shown("counters-only-20.08")
    backend = shown("npu-counters-20.08")
    assert "(core 3)" in backend and "Network loads" not in backend


def test_choosing_a_network_chooses_its_counters_and_warnings():
    capture = opened(recorded("dropped-20.08"), recorded("resnet-20.08"))
    lossy, clean = (capture.report(network=number) for number in (1, 2))
    assert lossy.warnings and not clean.warnings
    assert clean.counters and not lossy.counters


def test_a_rate_says_when_it_counts_pauses():
    assert "counting" not in shown(ran([[10**6]] * 11))
    assert "526,000 a second counting the time between them, which is 47%" in shown(ran([[1000]] * 11))


@pytest.mark.parametrize(("name", "hinted"), [("delegate/tail", True), ("delegate/split", True), ("kws-23.08", False)])
def test_a_delegates_stream_without_tflites_times_is_marked_as_an_estimate(name, hinted):
    assert ("This is an estimate" in shown(name)) == hinted


def test_the_manual_has_every_column():
    manual = (ROOT / "docs/reference/report.md").read_text()
    assert [key for key in COLUMNS if f"`{key}`" not in manual] == []
