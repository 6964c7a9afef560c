from pathlib import Path

import pytest

from tests.incidents.support import build_night_app
from tests.support import need


@pytest.fixture(scope="session")
def night_app(tmp_path_factory):
    need("g++")
    if not Path("/usr/include/armnn/ArmNN.hpp").exists():
        pytest.skip("needs libarmnn-dev and libarmnn-cpuref-backend22")
    return build_night_app(tmp_path_factory.mktemp("night"))
