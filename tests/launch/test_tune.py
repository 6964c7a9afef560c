"""`tune`, from the command line."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gatord_py.analysis.tuning.result import LeftOut
from gatord_py.launch.runners.bare_model import BareModel
from gatord_py.launch.runners.choice import find_runner
from gatord_py.launch.runners.settings import Settings
from gatord_py.launch.tuning.candidates import Way, placements
from gatord_py.launch.tuning.lines import lines_for
from tests.execute_network.commands import execute_network
from tests.launch.runner_support import program, scaling
from tests.support import GATORD, cli, words

# It multiplies by 2. Fast math makes it fastest and wrong, float16 crashes, and the GPU hangs.
STAND_IN = """
import os, signal, sys, time
given = sys.argv[1:]
after = lambda flag: given[given.index(flag) + 1]
if "--help" in given:
    print("--model-path --compute --number-of-threads --enable-fast-math --fp16-turbo-mode")
    sys.exit()
if "NoSuchBackend" in given:
    sys.exit("Fatal: None of the preferred backends [No ] are supported. Current platform provides [CpuAcc GpuAcc ]")
if "GpuAcc" in given:
    time.sleep(600)
if "--fp16-turbo-mode" in given and "IGNORES_FLOAT16" not in os.environ:
    os.kill(os.getpid(), signal.SIGSEGV)
fast = "--enable-fast-math" in given
if "--write-outputs-to-file" in given:
    for source, target in zip(after("--input-tensor-data").split(","), after("--write-outputs-to-file").split(",")):
        numbers = (str((3 if fast else 2) * float(word)) for word in open(source).read().split())
        open(target, "w").write("t0, Float32 : " + " ".join(numbers))
one_thread = "--number-of-threads" in given and after("--number-of-threads") == "1"
print(f"Info: Inference time: {10 if fast else 60 if one_thread else 100}.00 ms\\n" * int(after("--iterations")))
"""


@pytest.fixture
def stand_in(on_path):
    on_path(program("bin/ExecuteNetwork", STAND_IN))
    return "tune", scaling("<b>m&.tflite", [2]), "--runner", "ExecuteNetwork", "--isolate"


def test_a_crash_a_hang_and_wrong_answers_are_rows(stand_in):
    result = json.loads(cli(*stand_in, "-t", "24", "--format", "json").stdout)
    rows = {each["label"].removeprefix("ExecuteNetwork "): each for each in result["candidates"]}
    best, fastest = result["candidates"][result["best"]], result["candidates"][0]
    assert best["settings"] == {"runner": "ExecuteNetwork", "threads": 1}
    assert (best["median_ns"], best["verdict"], best["change"]) == (60_000_000, "faster", pytest.approx(-0.4))
    assert fastest["settings"]["fast_math"] and not fastest["outputs"]["agree"]
    assert fastest["outputs"]["largest_error"] == pytest.approx(1, abs=0.01)
    assert "crashed (Segmentation fault)" in rows["CpuAcc, float16"]["failure"]
    assert "no result in" in rows["GpuAcc"]["failure"] and rows["GpuAcc"]["median_ns"] is None
    assert '{"NumberOfThreads", 1u}' in result["lines"]["C++"]


@pytest.mark.parametrize(
    ("file", "name"), [("out.md", r"&lt;b&gt;m&amp;.tflite"), ("out.html", "&lt;b&gt;m&amp;.tflite")]
)
def test_markdown_and_the_page(stand_in, file, name):
    result = cli(*stand_in, "--backends", "CpuAcc", "--tolerance", "60%", "-o", file)
    text = Path(file).read_text()
    assert "Use ExecuteNetwork CpuAcc, 1 thread, fast math. It is 10× as fast" in result.stderr
    assert name in text and "What to do" in text and "FastMathEnabled" in text


def test_ctrl_c_prints_what_is_known(stand_in):
    process = subprocess.Popen([GATORD, *stand_in], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any("trying ExecuteNetwork GpuAcc" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    printed = words(process.communicate(timeout=20)[0])
    assert process.returncode == 130 and "stopped early" in printed and "100ms" in printed


def test_float16_that_is_dropped_without_a_word_is_left_out(stand_in, monkeypatch):
    monkeypatch.setenv("IGNORES_FLOAT16", "1")
    fixed = "--backends", "CpuAcc", "--threads", "2"
    result = json.loads(cli(*stand_in, *fixed, "--format", "json").stdout)
    assert not any("float16" in each["settings"] for each in result["candidates"])
    assert "no float16 here" in json.dumps(result["left_out"])
    assert "no float16 here" in cli(*stand_in, *fixed, "--float16", status=3).stderr


def test_runners_that_hang_when_asked_what_they_have_do_not_overrun_the_time_limit(on_path):
    for name in ("ExecuteNetwork", "python3", "python3.1", "python3.2"):
        on_path(program(f"bin/{name}", "import time; time.sleep(600)"))
    began = time.monotonic()
    result = cli("tune", scaling("m.tflite", [2]), "-t", "3", status=3)
    assert "the time ran out" in result.stderr and time.monotonic() - began < 25  # one probe alone may have 30 s


def test_plain_tflite_beats_arm_nn_s_reference_backend(pyarmnn, litert):
    quickly = "--threshold", "60%", "--cores", min(os.sched_getaffinity(0))
    printed = cli("tune", scaling("m.tflite", [2, 3], 32, 16), "--isolate", *quickly).stdout
    assert "plain TFLite beats Arm NN" in words(printed) and "ExecuteNetwork: it is not on PATH" in printed
    assert "Conv2D:0:0" in printed
    pasted = printed.partition("For TFLite:\n")[2].partition("For the cores")[0]
    subprocess.run([sys.executable, "-c", f"if True:\n{pasted}    interpreter.allocate_tensors()"], check=True)


def test_cpuacc_with_threads_fast_math_and_float16(on_path):
    on_path(execute_network("arm64"))
    tune = "tune", scaling("m.tflite", [2]), "--runner", "ExecuteNetwork", "--threads", "2", "--isolate", "-t", "12"
    result = json.loads(cli(*tune, "--format", "json").stdout)
    ran = [each for each in result["candidates"] if each["outputs"]["agree"]]
    assert all(each["settings"]["threads"] == 2 for each in ran) and any(
        "fast_math" in each["settings"] for each in ran
    )
    assert "float16" in json.dumps([result["left_out"], ran])


def test_the_big_cores_are_tried_alone():
    ways = placements(Way(None, Settings(), "CpuAcc"), {0: 400, 1: 400, 2: 400, 3: 400, 4: 1024, 5: 1024})
    assert [(way.settings.threads, way.settings.cores) for way in ways] == [
        (1, ()),
        (2, ()),
        (4, ()),
        (6, ()),
        (2, (4, 5)),
    ]
    assert LeftOut("More threads", "there is one core") in placements(Way(None, Settings(), "XNNPACK"), {0: 0})


def test_the_lines_for_cpp_compile(machine, on_path):
    program = execute_network("arm64")
    on_path(program)
    runner = find_runner("ExecuteNetwork", BareModel(machine, scaling("m.tflite", [2])), None)
    settings = Settings(backends=("GpuAcc", "CpuAcc"), threads=2, fast_math=True, float16=True, gpu_tuning="rapid")
    lines = lines_for(Way(runner, settings, "GpuAcc"))
    source = f"#include <armnn/ArmNN.hpp>\nvoid load(armnn::INetwork* network) {{\n{lines['C++']}\n}}"
    headers = program.parent.parent / "arm64-23.08/usr/include"
    compiler = ["aarch64-linux-gnu-g++", "-std=c++17", "-fsyntax-only", f"-I{headers}", "-xc++", "-"]
    subprocess.run(compiler, input=source, text=True, check=True)
    assert "pyarmnn" not in lines  # which cannot tune the GPU
