"""The commands that build.sh makes."""

import os
from pathlib import Path

import pytest

from tests.support import cli, need
from tests.tiny_model import Graph

ROOTS = Path(os.environ.get("ARM_ROOTS", "/var/cache/gatord-py-arm"))


def execute_network(architecture):
    """The path of ExecuteNetwork for "amd64", which has GpuAcc, or "arm64", which has CpuAcc."""
    if architecture == "arm64":
        need("qemu-aarch64")
    root = ROOTS / f"execute-{architecture}"
    if not (root / "built").exists():
        pytest.skip(f"needs tests/execute_network/build.sh {ROOTS}")
    return root / "ExecuteNetwork"


def recorded(architecture, *arguments, options=(), **environment):
    """Record ExecuteNetwork into `capture`. Returns what it printed."""
    if architecture == "arm64":
        environment["ARM_PRELOAD"] = cli("preload", "--arch", "aarch64").stdout.strip()
    command = "run", "--isolate", "--force", "-o", "capture", *options, "--", execute_network(architecture), *arguments
    return cli(*command, env=os.environ | environment).stdout


def small_model(path="small.tflite"):
    """Its convolutions run as several kernels on either backend."""
    graph = Graph([1, 16, 16, 4])
    graph.conv(8, activation="RELU")
    graph.conv(None)
    graph.conv(4, (1, 1))
    graph.add("ADD", 0, name="out", options="AddOptions")  # the weights are zeros, so this is its input
    return graph.save(path)
