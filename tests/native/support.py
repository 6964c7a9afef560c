"""What the library's tests share."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.launch.support import preloaded
from tests.support import Network, need

HERE = Path(__file__).parent


def compiled(source, program, *flags):
    need("g++")
    if not Path("/usr/include/armnn/ArmNN.hpp").exists():
        pytest.skip("needs libarmnn-dev and libarmnn-cpuref-backend22")
    flags = ["-std=c++17", "-w", f"-I{HERE}/private_headers", *flags, "-larmnn", "-pthread"]
    subprocess.run(["g++", HERE / source, "-o", program, *flags], check=True)
    return program


def own_count():
    """The inferences that the last program finished, in all its processes."""
    return int.from_bytes(Path("count").read_bytes(), sys.byteorder)


@contextmanager
def obeying(network, habits, layers=8, **variables):
    """A running program with the library. It yields a function that has it run so many inferences."""
    with network.start(habits, "obey", layers, stdin=subprocess.PIPE, env=preloaded() | variables) as app:

        def infer(times):
            print(times, file=app.stdin, flush=True)
            assert app.stdout.readline().startswith("longest")

        infer(0)
        yield infer
        assert (app.communicate(timeout=60)[0], app.returncode) == ("ended obey\n", 0)


class Inside:
    """Starts programs in a harness's network namespace, as a `Network` does in its own."""

    def __init__(self, harness):
        self.prefix = harness._prefix

    start = Network.start
