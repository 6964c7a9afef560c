"""Several captures in one table, and the JSON for trend trackers."""

import csv
import io
import json
from pathlib import Path

import pytest

from tests.support import DATA, cli, saved
from tests.synthetic import run_of


@pytest.fixture
def boards():
    """Two captures, whose layer `big` takes 2 ms and 4 ms."""
    for name, time, tags in (("a", 2e6, {"board": "pi4"}), ("b", 4e6, {"board": "=rock5", "commit": "abc"})):
        saved(name, run_of(["in", "big", "big", "tiny", "out"], [[0, time, 1e6, 1000, 0]] * 4))
        Path(name, "manifest.json").write_text(json.dumps({"format": 1, "tags": tags, "streams": [{"file": "0.bin"}]}))
    return "a", "b"


def test_the_table_has_a_row_for_each_capture_and_a_column_for_each_tag(boards):
    lines = [line.split() for line in cli("report", *boards).stdout.splitlines() if line.strip()]
    assert lines == [
        ["capture", "board", "commit", "runs", "count", "median", "mean", "p99"],
        ["a", "pi4", "1", "3", "3.00ms", "3.00ms", "3.00ms"],
        ["b", "=rock5", "abc", "1", "3", "5.00ms", "5.00ms", "5.00ms"],
    ]


def test_chosen_layers_get_rows_and_tags_stay_text(boards):
    rows = list(csv.DictReader(io.StringIO(cli("report", *boards, "--format", "csv", "--layer", "tiny").stdout)))
    assert [(row["tag_board"], row["layer"], row["median_ns"]) for row in rows] == [
        ("pi4", "", "3001000"),
        ("pi4", "tiny", "1000"),
        ("'=rock5", "", "5001000"),
        ("'=rock5", "tiny", "1000"),
    ]


def test_json_holds_each_report_and_an_error_names_its_capture(boards):
    captures = json.loads(cli("report", *boards, "--format", "json").stdout)["captures"]
    assert [(each["capture"], each["tags"]["board"]) for each in captures] == [("a", "pi4"), ("b", "=rock5")]
    assert "kws-23.08.bin: no layer" in cli("report", "a", DATA / "kws-23.08.bin", "--layer", "big", status=2).stderr


def test_an_export_has_every_capture_s_rows_and_tags(boards):
    cli("export", *boards, "--to", "csv", "-o", "all.csv")
    rows = list(csv.DictReader(io.StringIO(Path("all.csv").read_text())))
    assert len(rows) == 2 * 4 * 5
    assert {(row["capture"], row["tag_commit"], row["duration_ns"]) for row in rows if row["layer_index"] == "1"} == {
        ("a", "", "2000000"),
        ("b", "abc", "4000000"),
    }
    assert "one capture" in cli("export", *boards, "--to", "chrome", "-o", "trace.json", status=2).stderr


def trend(capture, form):
    cli("export", capture, "--to", form, "-o", "trend.json", "--force")
    return json.loads(Path("trend.json").read_text())


def test_trend_trackers_get_the_shapes_that_their_docs_give(boards):
    entries = trend("a", "github-benchmark")
    assert [(each["name"], each["unit"], each["value"]) for each in entries] == [
        ("network 1", "ms", 3.001),
        ("network 1/big", "ms", 2),
        ("network 1/big #2", "ms", 1),
    ]
    assert trend("a", "bencher")["network 1/big"] == {"latency": {"value": 2e6, "lower_value": 2e6, "upper_value": 2e6}}


def test_a_trend_is_named_by_chosen_tags_and_never_by_a_folder(boards):
    export = "export", "--to", "bencher", "-o", "trend.json", "--force"
    assert "add --name-by board" in cli(*export, *boards, status=2).stderr
    assert "a has no tag 'commit'" in cli(*export, *boards, "--name-by", "commit", status=2).stderr
    for captures in (boards, ["a"]):
        cli(*export, *captures, "--name-by", "board")
        assert json.loads(Path("trend.json").read_text())["network 1 [board=pi4]/big"]["latency"]["value"] == 2e6


def test_a_model_keeps_its_trend_when_the_delegate_splits_it():
    whole, split = (trend(DATA / f"delegate/{name}-x5", "github-benchmark")[0] for name in ("whole", "split"))
    assert whole["name"] == split["name"] and split["value"] > 10 * whole["value"]
