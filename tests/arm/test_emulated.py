"""Real Arm builds under qemu: Arm NN as a client, and gatord-py itself on Arm's Python. See build.sh."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import DATA, ROOT, Daemon, cli, need, report

ROOTS = Path(os.environ.get("ARM_ROOTS", "/var/cache/gatord-py-arm"))
# qemu's default CPU emulates pointer authentication, which is several times slower.
EMULATORS = {"arm64": ["qemu-aarch64", "-cpu", "cortex-a72"], "armhf": ["qemu-arm"]}
LIBRARIES = {"arm64": "aarch64", "armhf": "armv7"}


def emulated(root, *settings):
    emulator = EMULATORS[root.split("-")[0]]
    need(emulator[0])
    if not (ROOTS / root / "client").exists():
        pytest.skip(f"needs tests/arm/build.sh {ROOTS}")
    return [*emulator, "-L", ROOTS / root, *(word for setting in settings for word in ("-E", setting))]


def python_on(root):
    paths = f"PYTHONPATH={ROOT}:{ROOTS / root / 'usr/lib/python3/dist-packages'}:{ROOTS / 'site'}"
    libraries = ":".join(str(path) for name in ("blas", "lapack") for path in (ROOTS / root).glob(f"usr/lib/*/{name}"))
    settings = (paths, f"LD_LIBRARY_PATH={libraries}", f"PYTHONPYCACHEPREFIX={ROOTS / root / 'bytecode'}")
    return [*emulated(root, *settings, "PYTHONDONTWRITEBYTECODE="), ROOTS / root / "usr/bin/python3"]


@pytest.fixture
def client():
    """The command line of an unmodified Arm program, with the library for its architecture preloaded."""
    # A 32-bit Arm NN 20.08 cannot list a folder on ext4, so its backends are copied to memory.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:

        def command(root, backend, inferences, pause_ms=0):
            library = cli("preload", "--arch", LIBRARIES[root.split("-")[0]]).stdout.strip()
            prefix = emulated(root, f"LD_PRELOAD={library}")
            for backend_library in (ROOTS / root).glob("usr/lib/*/armnn[0-9]*/*.so"):
                shutil.copy(backend_library, folder)
            return [*prefix, ROOTS / root / "client", folder, backend, inferences, pause_ms]

        yield command


def whole_network(capture, inferences):
    result = report(capture)
    (network,) = result["networks"]
    assert not result["streams"][0]["loss"]["detected"] and network["inferences"]["count"] == inferences
    return network


def test_cpuacc_on_arm64_is_recorded_whole_and_its_fused_layer_is_read(client):
    out = cli("run", "--isolate", "-o", "c", "--", *client("arm64-23.08", "CpuAcc", 300)).stdout
    assert out.startswith("300 inferences") and "BatchNorm:0:0 +RELU" in out and "Arm NN 23.08" in out
    layers = {layer["name"]: (layer["op"], layer["backend"]) for layer in whole_network("c", 300)["layers"]}
    assert layers["fused-BatchNorm:0:0:RELU-into-BatchNorm:0:0"] == ("BatchNorm", "CpuAcc")


def test_asynchronous_inferences_all_arrive_with_their_true_times(client):
    need("aarch64-linux-gnu-g++")
    *prefix, _, backends, _, _, _ = client("arm64-23.08", "CpuRef", 0)
    root, source = ROOTS / "arm64-23.08", Path(__file__).with_name("asynchronous.cpp")
    library = [root / "usr/lib/aarch64-linux-gnu/libarmnn.so", "-pthread", "-Wl,--allow-shlib-undefined"]
    build = ["aarch64-linux-gnu-g++", "-std=c++17", "-w", f"-I{root}/usr/include", source, "-o", "program", *library]
    subprocess.run(build, check=True)
    stopwatch = int(cli("run", "--isolate", "-o", "c", "--", *prefix, "./program", backends).stdout.split()[0])
    assert 0.5 * stopwatch < whole_network("c", 1000)["inferences"]["median_ns"] <= stopwatch


def test_23_08_on_32_bits_is_recorded_whole(client):
    cli("run", "--isolate", "-o", "c", "--", *client("armhf-23.08", "CpuRef", 100))
    whole_network("c", 100)


def test_the_32_bit_clock_of_20_08_wraps_without_loss(client):
    # It wraps every 4.3 s.
    cli("run", "--isolate", "-o", "c", "--", *client("armhf-20.08", "CpuRef", 100, pause_ms=50))
    assert whole_network("c", 100)["throughput"] < 20  # a second, with these pauses


def test_the_server_runs_on_arm64_python(client, network):
    command = [*python_on("arm64-23.08"), "-m", "gatord_py", "serve"]
    daemon = Daemon("-o", "c", prefix=network.prefix, command=command)
    try:
        daemon.wait_for_log("listening on", seconds=180)
        network.run(*client("arm64-23.08", "CpuAcc", 50))
        daemon.wait_for_log("left after", seconds=180)
    finally:
        assert daemon.stop() == 0
    assert "BatchNorm:0:0 +RELU" in daemon.out
    whole_network("c", 50)


REPORTS = """
import json, sys, gatord_py
print(json.dumps([gatord_py.open(path).report().to_dict() for path in sys.argv[1:]]))
"""


def test_32_bit_python_gives_the_same_reports():
    streams = [*DATA.glob("*.bin"), *DATA.glob("arm/chain-*.bin"), DATA / "delegate/split.bin", DATA / "gatord-7.8.apc"]
    here, there = (
        json.loads(
            subprocess.check_output([*python, "-c", REPORTS, *streams]), parse_float=lambda text: f"{float(text):.9g}"
        )
        for python in ([sys.executable], python_on("armhf-23.08"))
    )
    assert len(there) > 20 and there == here
