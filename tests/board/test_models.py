"""Bare models on a board that has ExecuteNetwork and no Python."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.board.stand_in import write
from tests.launch.runner_support import scaling
from tests.support import words


def test_two_models_on_two_boards_are_run_and_checked_as_a_set(board_with_runner):
    models = scaling("a.tflite", [2]), scaling("b.tflite", [2, 3])
    boards = "--on", "openssh", "--on", "dropbear", "--on", "refusing"
    result = board_with_runner.cli("run", *models, *boards, "--runs", "4", "--cores", "0", "-o", "set", status=2)
    assert "a@refusing failed" in result.stdout
    captures = json.loads(board_with_runner.cli("report", "set", "--format", "json").stdout)["captures"]
    assert [(each["networks"][0]["model"]["name"], each["tags"]["board"]) for each in captures] == [
        (model.name, board) for model in models for board in ("dropbear", "openssh")
    ]
    board_with_runner.cli("check", "set", "--init")
    assert 'model = "b.tflite"\ntag = ["board=dropbear"]' in Path("budgets.toml").read_text()


def test_tune_there(board_with_runner):
    tune = "tune", scaling("m.tflite", [2, 3]), "--on", "openssh", "--format", "json"
    result = json.loads(board_with_runner.cli(*tune).stdout)
    best = result["candidates"][result["best"]]
    assert (result["machine"], best["label"], best["runs"]) == ("openssh", "ExecuteNetwork CpuRef", 5)
    assert best["outputs"]["agree"] and best["peak_memory_bytes"] > 1e6 and best["first_result_ns"] > 0
    assert "LiteRT" in [each["what"] for each in result["left_out"]]


def test_tune_prints_what_is_known_when_the_link_dies(board_with_runner):
    tune = board_with_runner.daemon("tune", scaling("m.tflite", [2, 3]), "--on", "openssh")
    tune.wait_for_log("round 1")
    board_with_runner.cut_link()
    assert tune.process.wait(60) == 2
    assert "because the link to openssh was lost" in words(tune.out) and "ExecuteNetwork CpuRef" in tune.out


def test_a_python_on_the_board_runs_a_model_with_an_awkward_name(board):
    pytest.importorskip("ai_edge_litert")
    python, site = Path(sys.executable).resolve(), Path(np.__file__).parents[1]
    write(board.root / "bin/python3", f'#!/bin/sh\nPYTHONPATH={site} exec {python} "$@"', 0o755)
    model = scaling('it\'s "naïve".tflite', [2, 3])
    with board.lent(sys.base_prefix, site):
        result = board.cli("run", "--on", "dropbear", "--runner", "LiteRT", "--runs", "5", model)
    (board.root / "bin/python3").unlink()
    assert result.stdout.startswith(model.name) and "4 frames" in result.stdout
