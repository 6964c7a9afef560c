import os
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import EXAMPLES, Daemon, Network, need

pytest_plugins = ["pytester"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that lacks a program, instead of skipping it")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips") and not item.get_closest_marker("optional"):
        report.outcome, report.longrepr = "failed", f"skipped, with --no-skips: {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("GATORD_PY_") or name == "FORCE_COLOR"]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def chain_app(tmp_path_factory):
    """The example application, built against Debian's real Arm NN."""
    need("g++")
    if not Path("/usr/include/armnn/ArmNN.hpp").exists():
        pytest.skip("needs libarmnn-dev and libarmnn-cpuref-backend22")
    program = tmp_path_factory.mktemp("armnn") / "chain_app"
    subprocess.run(
        ["g++", "-O1", "-std=c++17", EXAMPLES / "chain_app.cpp", "-o", program, "-larmnn", "-pthread"], check=True
    )
    return program


@pytest.fixture
def network():
    """A network namespace, in which Arm NN's socket name is this test's alone."""
    made = Network()
    yield made
    made.close()


@pytest.fixture
def serve():
    """Starts `gatord-py serve`, and waits until it listens."""
    daemons = []

    def start(*arguments, **options):
        daemons.append(Daemon(*arguments, **options))
        daemons[-1].wait_for_log("listening on")
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.stop(signal.SIGKILL)
