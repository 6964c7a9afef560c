"""Running invoke.py with what build.sh makes."""

import json
import subprocess
from pathlib import Path

import pytest

from gatord_py.native import library_path
from tests.execute_network.commands import ROOTS
from tests.support import cli, need_root
from tests.tiny_model import Graph

ROOT = ROOTS / "delegate"
ARMNN, SYMBOLIC, OPAQUE = (["--armnn", ROOT / f"{name}.so"] for name in ("classic", "symbolic", "opaque"))
ONE_LINE = ["--last", library_path()]
PYTHONS = ("tflite", "litert")


def python(name):
    if not (ROOT / "built").exists():
        pytest.skip(f"needs tests/delegate/build.sh {ROOTS}")
    need_root()
    return ROOT / f"python-{name}"


def command(*arguments, on="tflite"):
    return [python(on), Path(__file__).with_name("invoke.py"), "--output", "own.json", *arguments]


def own_results():
    """For each model, the application's time for each invoke, and a checksum of its results."""
    return json.loads(Path("own.json").read_text())


def alone(*arguments, on="tflite"):
    subprocess.run(["unshare", "-n", *map(str, command(*arguments, on=on))], check=True, capture_output=True)
    return own_results()


def record(*arguments, on="tflite", capture="capture", options=(), status=0):
    return cli("run", "--isolate", "-o", capture, *options, "--", *command(*arguments, on=on), status=status)


def two_convolutions(side=16):
    graph = Graph([1, side, side, 8])
    graph.conv(16, activation="RELU", DilationHFactor=1, DilationWFactor=1)
    graph.conv(4, (1, 1), DilationHFactor=1, DilationWFactor=1)
    return graph


def dense_layers(*types):
    """One for each type of weights. Arm NN refuses int8 ones, since the inputs are floats."""
    graph = Graph([4, 64])
    for dtype in types:
        graph.dense(64, dtype=dtype)
    return graph
