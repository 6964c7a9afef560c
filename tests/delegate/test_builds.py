"""Other builds: a symbolic delegate that a program links, and the delegate on a GPU."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import gatord_py
from tests.delegate.support import ARMNN, ROOT, command, dense_layers, python, record, two_convolutions
from tests.execute_network.commands import ROOTS
from tests.support import cli


@pytest.mark.parametrize("maker", ["-DAS_PLUGIN", "-DAS_CLASS"])
def test_a_symbolic_delegate_that_the_program_links_is_reached(maker):
    python("tflite")
    build = ["g++", "-shared", "-fPIC", "-Wl,--allow-shlib-undefined"]
    source = Path(__file__).with_name("linking.cc")
    subprocess.run([*build, maker, source, ROOT / "symbolic.so", "-o", "linking.so"], check=True)
    # Python takes a delegate only from a plugin.
    Path("plugin.c").write_text(
        "void* make(void*, void*, long); void tflite_plugin_destroy_delegate() {}\n"
        "void* tflite_plugin_create_delegate(void* keys, void* values, long size) { return make(keys, values, size); }"
    )
    subprocess.run(["gcc", *build[1:], "plugin.c", "./linking.so", "-o", "plugin.so"], check=True)
    record(dense_layers("float32", "int8").save("m.tflite"), "--armnn", "./plugin.so")
    (frame,) = gatord_py.open("capture").report().to_dict()["frames"]
    assert not frame["estimated"] and {layer["backend"] for layer in frame["layers"]} == {"CpuRef", "TFLite"}


@pytest.mark.parametrize("asked", [0, 1])
def test_the_built_in_profiler_times_the_gpu_only_if_the_program_asked(asked):
    gpu = ROOTS / "execute-amd64"
    settings = {
        "PATH": f"{gpu}/gpu:{os.environ['PATH']}",
        "OCL_ICD_VENDORS": "libpocl.so.2",
        "POCL_CACHE_DIR": f"{gpu}/compiled-kernels",
        "POCL_CPU_MAX_CU_COUNT": "1",
        "POCL_EXTRA_BUILD_FLAGS": "-w",
        "POCL_WORK_GROUP_SPECIALIZATION": "0",
    }
    options = ["backends=GpuAcc", "enable-internal-profiling=1", f"gpu-enable-profiling={asked}"]
    graph = two_convolutions()
    interpreter, *arguments = command(graph.save("m.tflite"), *ARMNN, *(f"--option={each}" for each in options))
    Path("python").write_text(interpreter.read_text().replace('--library-path "', f'--library-path "{gpu}/gpu:'))
    out = cli("run", "--isolate", "-o", "capture", "--", "sh", "python", *arguments, env=os.environ | settings).stdout
    times = re.findall(r'"OpenClKernelTimer/.*\s+"type".*\s+"raw": \[\s+([\d.]+)', out)
    assert times and {float(each) > 0 for each in times} == {bool(asked)}
    assert gatord_py.open("capture").kernels()["duration_ns"].min() > 0
