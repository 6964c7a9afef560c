import os
from pathlib import Path

import pytest

from gatord_py.launch.targets.local import ThisMachine


@pytest.fixture
def pyarmnn():
    if not Path("/usr/lib/python3/dist-packages/pyarmnn").exists():
        pytest.skip("needs python3-pyarmnn")


@pytest.fixture
def litert():
    pytest.importorskip("ai_edge_litert")


@pytest.fixture
def machine():
    with ThisMachine() as target:
        yield target


@pytest.fixture
def on_path(monkeypatch):
    """Puts a program's folder first on the PATH."""
    return lambda program: monkeypatch.setenv("PATH", f"{Path(program).absolute().parent}:{os.environ['PATH']}")
