"""The library's own code, under the address and thread sanitisers."""

import os
import subprocess
from functools import cache
from pathlib import Path

import pytest

import gatord_py
from gatord_py import native
from gatord_py.launch.harness import Harness
from tests.delegate.support import ARMNN, OPAQUE, command
from tests.native.support import compiled, own_count
from tests.support import cli
from tests.tiny_model import Graph

SOURCES = sorted((Path(native.__file__).parent / "library").rglob("*.cpp"))
ENVIRONMENT = os.environ | {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "halt_on_error=1"}
# The thread sanitiser cannot follow a fork of a program that has threads.
HABITS = {
    "address,undefined": ["random 6", "reload 20", "runtimes_in_threads", "many_threads", "thousands_of_layers"],
    "thread": ["reload 20", "runtimes_in_threads", "many_threads", "short_lived_threads", "fork_workers"],
}


@pytest.fixture(scope="module")
def sanitised(tmp_path_factory):
    """Gives a sanitised library, and the words that run a program with it."""

    @cache
    def build(sanitisers):
        library = tmp_path_factory.mktemp("sanitised") / "sanitised.so"
        flags = ["-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-rtti", "-fno-sanitize-recover=all"]
        subprocess.run(["g++", f"-fsanitize={sanitisers}", *flags, *SOURCES, "-o", library], check=True)
        runtime = {"thread": "libtsan.so"}.get(sanitisers, "libasan.so")
        runtime = subprocess.check_output(["g++", f"-print-file-name={runtime}"], text=True).strip()
        # Only the program gets them. Its addresses are not randomised, which an older sanitiser cannot always bear.
        return library, ["setarch", "--addr-no-randomize", "env", f"LD_PRELOAD={runtime}:{library}"]

    return build


@pytest.mark.parametrize("sanitisers", HABITS)
def test_nothing_is_found(habits, sanitised, sanitisers):
    _, prefix = sanitised(sanitisers)
    harness = Harness(Path("c"), isolate=True, host=False, preload=False)
    try:
        for habit in HABITS[sanitisers]:
            before = harness.model.inference_count
            result = harness.run([*prefix, habits, *habit.split()], env=ENVIRONMENT, check=False, capture_output=True)
            assert (result.returncode, result.stderr) == (0, "")
            assert harness.model.inference_count - before == own_count()
    finally:
        harness.close()


@pytest.mark.parametrize(("on", "delegate"), [("tflite", ARMNN), ("litert", OPAQUE), ("litert", None)])
def test_nothing_is_found_around_tflite(sanitised, on, delegate):
    """Interpreters come and go, are resized, and have nodes of Arm NN's, of XNNPACK's and of TFLite's own."""
    library, prefix = sanitised("address,undefined")
    graph = Graph([2, 8])
    for kind in ("COS", "TANH", "FLOOR", "LOGISTIC"):
        graph.add(kind)
    arguments = *(delegate or ["--last", library]), "--xnnpack", "--batches", 2, 3, "--runs", 2, "--interpreters", 5
    program = *prefix, *command(graph.save("m.tflite"), *arguments, on=on)
    cli("run", "--isolate", "--no-preload", "-o", "c", "--", *program, env=ENVIRONMENT)
    assert sum(each.inference_count for each in gatord_py.open("c").networks if each.subgraph) == 20


def test_a_sanitised_program_runs_clean_with_the_shipped_library(harness):
    harness.run([compiled("accelerator.cpp", "./sanitised", "-fsanitize=address")])
    assert harness.model.inference_count == 100
