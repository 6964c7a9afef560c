"""Kernels from the library, in an unmodified ExecuteNetwork: GpuAcc on PoCL, and CpuAcc under qemu."""

import json
import re
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import gatord_py
from tests.execute_network.commands import execute_network, recorded, small_model
from tests.sources.builtin.printed import plain_reading
from tests.support import cli, report, words

BACKENDS = pytest.mark.parametrize(("architecture", "backend"), [("amd64", "GpuAcc"), ("arm64", "CpuAcc")])
INFERENCES = 6


def run(architecture, backend, *arguments, **others):
    return recorded(architecture, "-m", small_model(), "-c", backend, "-I", INFERENCES, "-N", *arguments, **others)


def kernels_of_the_last_inference():
    """Each layer's (name, ns), in order."""
    columns, found = gatord_py.open("capture").kernels(), defaultdict(list)
    for row in np.flatnonzero(columns["inference"] == INFERENCES):
        found[columns["layer"][row]].append((columns["kernel"][row], int(columns["duration_ns"][row])))
    return list(found.values())


def profile_in(output):
    return re.search(r'^\{\n\s*"ArmNN".*?^\}', output, re.DOTALL | re.MULTILINE)[0]


@BACKENDS
def test_they_agree_with_the_built_in_profiler_on_the_same_run(architecture, backend):
    profile = profile_in(run(architecture, backend, "-e"))
    theirs = [
        [(name.partition(" GWS")[0], times[-1]) for name, times in kernels if times[-1]]
        for _, _, kernels in plain_reading(profile)
        if kernels
    ]
    ours = kernels_of_the_last_inference()
    assert len(ours) == 4 and [[name for name, _ in each] for each in ours] == [
        [name for name, _ in each] for each in theirs
    ]
    ours, theirs = (np.array([ns for each in side for _, ns in each]) for side in (ours, theirs))
    if backend == "GpuAcc":  # both read the same events
        assert np.abs(ours - theirs).max() <= 1
    else:  # the built-in profiler's timer is around the library's
        assert (ours <= theirs + 1000).all() and np.median(theirs - ours) < 100_000

    before = gatord_py.open("capture").kernels()["duration_ns"]
    Path("profile.json").write_text(profile)
    assert gatord_py.open("capture").join(kernels="profile.json").kernels()["duration_ns"].tolist() == before.tolist()


def test_a_gpu_layer_s_time_is_its_kernels_in_the_report_the_trace_and_the_gate():
    out = run("amd64", "GpuAcc")
    assert "hand the work" not in words(out) and "--kernels" not in out
    (network,) = report("capture")["networks"]
    working = [layer for layer in network["layers"] if layer["kernels"]]
    assert len(working) == 4 and not any(layer["enqueue_only"] for layer in network["layers"])
    for layer in working:
        assert layer["total_ns"] == sum(kernel["total_ns"] for kernel in layer["kernels"])
    assert sum(row["total_ns"] for row in network["rows"]) == network["inferences"]["total_ns"]

    cli("export", "capture", "--to", "chrome", "-o", "trace.json")
    slices = [event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert {"inference", "layer", "kernel"} == {each["cat"] for each in slices} and len(
        {each["tid"] for each in slices}
    ) == 1

    def verdicts(*captures):
        (compared,) = json.loads(cli("compare", *captures, "--format", "json", status=None).stdout)["networks"]
        return {layer["verdict"] for layer in compared["layers"] if layer["name"] != "(constants)"}

    Path("capture").rename("timed")
    assert verdicts("timed", "timed") == {"same"}
    assert "hand the work to the GPU" in words(run("amd64", "GpuAcc", options=["--no-kernels"]))
    assert verdicts("capture", "timed") == {"cannot tell"}


def test_no_kernels_leaves_cpuacc_s_out():
    run("arm64", "CpuAcc", options=["--no-kernels"])
    (network,) = report("capture", "--by", "kernel")["networks"]
    assert network["thread"] and not any(layer["kernels"] for layer in network["layers"])
    assert "no_kernels" in [finding["kind"] for finding in network["findings"]]
    assert "could not reach" not in words(cli("report", "capture").stdout)


def test_the_default_report_says_that_cpuacc_s_kernels_are_out_of_reach(tmp_path):
    """In this copy of the Compute Library, the tables of the kernels that the library knows have other names."""
    library = next(execute_network("arm64").parent.glob("usr/lib/*/libarm_compute.so.43"))
    image = library.read_bytes()
    for kernel in (b"20NEStridedSliceKernel", b"14CPPTopKVKernel"):
        image = image.replace(b"_ZNK11arm_compute%s4nameEv" % kernel, b"_ZNK11arm_compute%s4NAMEEv" % kernel)
    (tmp_path / library.name).write_bytes(image)
    assert "could not reach CpuAcc's kernels" in words(run("arm64", "CpuAcc", FIRST_LIBRARIES=str(tmp_path)))


def bind_own_symbols_first(library, folder):
    """A copy of a 64-bit library with DT_SYMBOLIC in a spare entry of its dynamic section, as -Bsymbolic gives it."""
    section = re.search(
        rb"Dynamic section at offset (\w+) contains (\d+)", subprocess.check_output(["readelf", "-d", library])
    )
    last = int(section[1], 16) + 16 * (int(section[2]) - 1)
    image = bytearray(library.read_bytes())
    assert not any(image[last : last + 32])
    struct.pack_into("<Q", image, last, 16)
    (folder / library.name).write_bytes(image)


@BACKENDS
def test_a_symbolic_compute_library_is_reached(architecture, backend, tmp_path):
    libraries = execute_network(architecture).parent / "usr/lib"
    for name in ("libarm_compute.so.43", "libarmnn.so.33"):
        bind_own_symbols_first(next(libraries.glob(f"*/{name}")), tmp_path)
    run(architecture, backend, FIRST_LIBRARIES=str(tmp_path), LD_DEBUG="libs", LD_DEBUG_OUTPUT="loaded")
    loaded = "".join(path.read_text() for path in Path().glob("loaded.*"))
    assert f"calling init: {tmp_path}/libarm_compute.so.43" in loaded
    assert len(kernels_of_the_last_inference()) == 4


@BACKENDS
def test_the_program_s_results_do_not_change(architecture, backend):
    numbers = [place % 7 for place in range(16 * 16 * 4)]
    Path("input.txt").write_text(" ".join(map(str, numbers)))
    recorded(architecture, "-m", small_model(), "-c", backend, "-d", "input.txt", "-w", "output.txt")
    assert [float(word) for word in Path("output.txt").read_text().split()[-len(numbers) :]] == numbers
