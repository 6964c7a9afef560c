"""The `gatord` fixture. Nothing heavy is imported until a test asks for it."""

import os
import re
import shutil
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from gatord_py.errors import GatordError, ListenError

if TYPE_CHECKING:
    from gatord_py.launch.harness import Harness

_FOLDER = pytest.StashKey[Path]()
_FAILED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gatord-py")
    group.addoption(
        "--gatord-isolate", action="store_true", help="give each test's server a network namespace of its own"
    )
    group.addoption("--gatord-on", metavar="BOARD", help="run the fixture's commands on [USER@]HOST or adb[:SERIAL]")
    group.addoption("--gatord-keep", metavar="DIR", help="keep the captures of failing tests here")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "gatord(on, isolate, armnn, preload, timeline, counters, period, ...): options of the gatord fixture"
    )


# The older kind of wrapper, since this is loaded into whichever pytest the user has.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and report.when != "teardown" and _FOLDER in item.stash:
        item.stash[_FAILED] = True
        report.sections.append(("gatord-py", f"The capture is kept in {item.stash[_FOLDER]}"))


@pytest.fixture
def gatord(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator["Harness"]:
    """A running profiling server: `run` a command against it, `wait_for` a condition, assert on its `model`."""
    from gatord_py.launch.harness import Harness

    marker = request.node.get_closest_marker("gatord")
    # Workers of pytest-xdist would fight over Arm NN's one socket name.
    isolate = request.config.getoption("--gatord-isolate") or "PYTEST_XDIST_WORKER" in os.environ
    parent = Path(request.config.getoption("--gatord-keep") or tmp_path_factory.getbasetemp()).absolute()
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=re.sub(r"\W", "_", request.node.name)[:60] + "-", dir=parent))
    options = {"isolate": isolate, "on": request.config.getoption("--gatord-on"), **(marker.kwargs if marker else {})}
    board = options.pop("on")
    try:
        if board and options.get("armnn", True):
            from gatord_py.launch.board.harness import BoardHarness

            harness: Harness = BoardHarness(folder, board, **options)
        else:
            harness = Harness(folder, **options)
    except GatordError as error:
        shutil.rmtree(folder)
        can_isolate = isinstance(error, ListenError) and not (isolate or board)
        pytest.fail(f"{error}{'. Stop that, or pass --gatord-isolate' if can_isolate else ''}", pytrace=False)
    request.node.stash[_FOLDER] = folder
    yield harness
    harness.close()
    if _FAILED not in request.node.stash:
        shutil.rmtree(folder)
