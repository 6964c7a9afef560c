from pathlib import Path

import pytest

from gatord_py.launch.harness import Harness
from tests.native.support import compiled


@pytest.fixture(scope="session")
def habits(tmp_path_factory):
    return compiled("habits.cpp", tmp_path_factory.mktemp("native") / "habits")


@pytest.fixture
def harness():
    """A server in a network namespace of its own, which records to `c`."""
    made = Harness(Path("c"), isolate=True, host=False)
    yield made
    made.close()
