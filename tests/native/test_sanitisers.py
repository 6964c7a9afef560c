"""The library's own code, under the address and thread sanitisers."""

import os
import subprocess
from pathlib import Path

import pytest

from gatord_py import native
from gatord_py.launch.harness import Harness
from tests.native.support import compiled, own_count

SOURCES = sorted((Path(native.__file__).parent / "library").glob("*.cpp"))
# The thread sanitiser cannot follow a fork of a program that has threads.
HABITS = {
    "address,undefined": ["random 6", "reload 20", "runtimes_in_threads", "many_threads", "thousands_of_layers"],
    "thread": ["reload 20", "runtimes_in_threads", "many_threads", "short_lived_threads", "fork_workers"],
}


@pytest.mark.parametrize("sanitisers", HABITS)
def test_nothing_is_found(habits, sanitisers):
    flags = ["-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-rtti", "-fno-sanitize-recover=all"]
    subprocess.run(["g++", f"-fsanitize={sanitisers}", *flags, *SOURCES, "-o", "sanitised.so"], check=True)
    runtime = {"thread": "libtsan.so"}.get(sanitisers, "libasan.so")
    runtime = subprocess.check_output(["g++", f"-print-file-name={runtime}"], text=True).strip()
    # Only the program itself gets them. Its addresses are not randomised, which an older sanitiser cannot always bear.
    prefix = ["setarch", "--addr-no-randomize", "env", f"LD_PRELOAD={runtime}:{Path('sanitised.so').absolute()}"]
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "halt_on_error=1"}
    harness = Harness(Path("c"), isolate=True, host=False, preload=False)
    try:
        for habit in HABITS[sanitisers]:
            before = harness.model.inference_count
            result = harness.run([*prefix, habits, *habit.split()], env=environment, check=False, capture_output=True)
            assert (result.returncode, result.stderr) == (0, "")
            assert harness.model.inference_count - before == own_count()
    finally:
        harness.close()


def test_a_sanitised_program_runs_clean_with_the_shipped_library(harness):
    harness.run([compiled("accelerator.cpp", "./sanitised", "-fsanitize=address")])
    assert harness.model.inference_count == 100
