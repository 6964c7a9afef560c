"""The commands that build.sh makes."""

import os
from pathlib import Path

import pytest

from tests.support import need

ROOTS = Path(os.environ.get("ARM_ROOTS", "/var/cache/gatord-py-arm"))


def execute_network(architecture):
    """The path of ExecuteNetwork for "amd64", which has GpuAcc, or "arm64", which has CpuAcc."""
    if architecture == "arm64":
        need("qemu-aarch64")
    root = ROOTS / f"execute-{architecture}"
    if not (root / "built").exists():
        pytest.skip(f"needs tests/execute_network/build.sh {ROOTS}")
    return root / "ExecuteNetwork"
