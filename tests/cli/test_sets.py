"""`check` and `compare` of sets, budgets by model and tag, and what `compare` says besides latency."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from gatord_py.errors import UsageError
from tests.support import cli, opened, recorded, saved, words
from tests.synthetic import run_of
from tests.tiny_model import kws, resnet


def capture(path, milliseconds, **tags):
    Path(path).parent.mkdir(exist_ok=True)
    saved(path, run_of(["in", "big", "out"], [[0, milliseconds * 1e6, 0]] * 4))
    Path(path, "manifest.json").write_text(json.dumps({"format": 1, "tags": tags, "streams": [{"file": "0.bin"}]}))


@pytest.fixture
def boards():
    capture("set/pi", 4, board="pi4", commit="a")
    capture("set/rock", 1, board="rock[5]", commit="a")
    return "set"


def budgets(*rules):
    Path("budgets.toml").write_text("".join(f"[[network]]\n{scope}\nmedian = '{limit}'\n" for scope, limit in rules))


def test_each_capture_is_held_to_the_rules_for_its_tags(boards):
    budgets(("tag = 'board = PI*'", "5ms"), ("tag = {board = 'rock[5]', commit = 'a'}", "0.5ms"))
    result = json.loads(cli("check", boards, "--format", "json", "--junit", "out.xml", status=1).stdout)
    assert [(each["capture"], each["status"], len(each["results"])) for each in result["captures"]] == [
        ("set/pi", 0, 1),
        ("set/rock", 1, 1),
    ]
    assert [case.get("classname") for case in ElementTree.parse("out.xml").iterfind(".//failure/..")] == [
        "set/rock: network 1"
    ]
    assert "are not for this capture" in words(cli("check", "set/pi").stdout)
    cli("check", "set/pi", "set/rock", "-o", "page.html", status=1)
    assert "2 captures. Within budget: 1. Broken: 1." in Path("page.html").read_text()


def test_a_rule_for_no_capture_and_a_capture_with_no_rule_do_not_pass(boards):
    budgets(("", "5ms"), ("tag = 'board=odroid'", "5ms"))
    assert "A rule is for board=odroid, and no capture is" in words(cli("check", boards, status=3).stdout)
    budgets(("tag = 'board=pi4'", "5ms"))
    assert "No rule is for this capture" in words(cli("check", boards, status=3).stdout)


def test_a_starting_file_tells_the_captures_apart(boards):
    cli("check", boards, "--init")
    cli("check", boards)
    capture("later/pi", 4, board="pi4", commit="b")
    capture("later/rock", 2, board="rock[5]", commit="b")
    assert "later/rock broken" in words(cli("check", "later", status=1).stdout)
    assert "no model or tag tells" in cli("check", "--init", "--force", "set/pi", "./later/../set/pi", status=2).stderr


def test_a_rule_for_a_model_holds_for_its_networks_alone():
    both = opened(recorded("kws-23.08"), recorded("resnet-20.08"))
    rules = {"network": [{"model": "models/KWS", "median": "1ns"}, {"model": "res*.tflite", "median": "1h"}]}
    assert "does not know its model" in both.check(rules).reasons[0]
    both.join(model=[kws().save("kws.tflite"), resnet().save("resnet.tflite")])
    results = both.check(rules).results
    assert [(each.subject, each.passed) for each in results] == [("network 1", False), ("network 2", True)]
    with pytest.raises(UsageError, match="tag must be KEY=VALUE"):
        both.check({"network": {"tag": "pi4", "median": "1s"}})


def test_two_sets_are_compared_by_name(boards):
    capture("new/pi", 4)
    capture("new/extra", 1)
    assert "rock of the base set has no match" in words(cli("compare", boards, "new", status=3).stdout)
    capture("new/rock", 3)
    printed = words(cli("compare", boards, "new", status=1).stdout)
    assert "pi same 4.00ms 4.00ms" in printed and "rock slower 1.00ms 3.00ms +200%" in printed
    assert "extra is new, and is not judged" in printed
    assert "set is a set of captures and new/pi is not" in cli("compare", boards, "new/pi", status=2).stderr


@pytest.mark.parametrize(
    ("before", "after", "change"), [([40, 42], [160, 168], 3), ([40, 42], [41, 43], None), ([40, 90], [60, 95], None)]
)
def test_peak_memory_is_given_when_it_changed(before, after, change):
    def side(megabytes):
        made = opened(*[run_of(["in", "big", "out"], [[0, 1e6, 0]] * 4)] * len(megabytes))
        for stream, size in zip(made.streams, megabytes, strict=True):
            stream.process.host.peak_memory = size * 1_000_000
        return made

    comparison = side(before).compare(side(after))
    assert (comparison.peak_memory and comparison.peak_memory.change) == change and comparison.status == 0
