#!/usr/bin/env python3
"""Run a .tflite model on Arm NN with profiling on, and show where the time went.

Needs Debian's packages: apt-get install python3-pyarmnn libarmnn-cpuref-backend22
"""

import argparse
import contextlib
import os
import shutil
import sys
import time
from importlib.util import find_spec
from pathlib import Path

DEBIAN_PYTHON = "/usr/bin/python3"


def infer(model: Path, runs: int, backends: list[str]) -> None:
    import numpy as np

    with contextlib.redirect_stdout(None), contextlib.redirect_stderr(None):  # it lists each parser that it lacks
        import pyarmnn as ann

    options = ann.CreationOptions()
    options.m_ProfilingOptions.m_EnableProfiling = True
    options.m_ProfilingOptions.m_TimelineEnabled = True
    runtime = ann.IRuntime(options)

    parser = ann.ITfLiteParser()
    network = parser.CreateNetworkFromBinaryFile(str(model))
    preferred = [ann.BackendId(name) for name in backends]
    optimised, _ = ann.Optimize(network, preferred, runtime.GetDeviceSpec(), ann.OptimizerOptions())
    network_id, _ = runtime.LoadNetwork(optimised)

    inputs = [parser.GetNetworkInputBindingInfo(0, name) for name in parser.GetSubgraphInputTensorNames(0)]
    outputs = [parser.GetNetworkOutputBindingInfo(0, name) for name in parser.GetSubgraphOutputTensorNames(0)]
    dtypes = {
        ann.DataType_Float16: np.float16,
        ann.DataType_QAsymmU8: np.uint8,
        ann.DataType_QAsymmS8: np.int8,
        ann.DataType_QSymmS8: np.int8,
        ann.DataType_QSymmS16: np.int16,
        ann.DataType_Signed32: np.int32,
    }
    zeros = [np.zeros(info.GetNumElements(), dtypes.get(info.GetDataType(), np.float32)) for _, info in inputs]
    input_tensors, output_tensors = ann.make_input_tensors(inputs, zeros), ann.make_output_tensors(outputs)
    for _ in range(runs):
        runtime.EnqueueWorkload(network_id, input_tensors, output_tensors)
        time.sleep(0.001)  # or a tiny model outruns Arm NN's sending thread
    time.sleep(0.03)  # for one more counter sample
    print(f"{runs} inferences of {model.name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--backends", nargs="+", default=["CpuAcc", "CpuRef"], help="in order of preference")
    arguments = parser.parse_args()
    if not arguments.model.is_file():
        parser.error(f"there is no file {arguments.model}")

    if not find_spec("pyarmnn") and sys.executable == DEBIAN_PYTHON:
        sys.exit("pyarmnn is missing: apt-get install python3-pyarmnn libarmnn-cpuref-backend22")
    # pyarmnn belongs to Debian's own Python, and gatord-py has to be listening before it starts.
    again = [sys.executable if find_spec("pyarmnn") else DEBIAN_PYTHON, *sys.argv]
    if "@gatord_namespace" not in Path("/proc/net/unix").read_text(errors="replace"):
        beside = [str(Path(sys.executable).parent), str(Path(__file__).parent.parent / ".venv" / "bin")]
        profiler = shutil.which("gatord-py", path=os.pathsep.join([*os.get_exec_path(), *beside]))
        os.execv(profiler or sys.exit("gatord-py is not installed"), ["gatord-py", "run", "--", *again])
    if not find_spec("pyarmnn"):
        os.execv(DEBIAN_PYTHON, again)
    try:
        infer(arguments.model, arguments.runs, [name for each in arguments.backends for name in each.split(",")])
    except (RuntimeError, ValueError) as error:
        sys.exit(f"Arm NN cannot run {arguments.model}: {error}")


if __name__ == "__main__":
    main()
