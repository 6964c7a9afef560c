"""Runs a .tflite model on Arm NN, with inputs of zeros.

This file is a script. It runs in whichever Python holds pyarmnn or a TFLite interpreter, so it imports nothing of
gatord-py and keeps to Python 3.7.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import os
import subprocess
import sys
import tempfile
from typing import Any

DEFAULT_BACKENDS = ["CpuAcc", "CpuRef"]
BAD_INPUT = 2


class CannotRunError(Exception):
    pass


def run_pyarmnn(arguments: argparse.Namespace) -> None:
    import numpy as np

    with contextlib.redirect_stdout(None), contextlib.redirect_stderr(None):  # it lists each parser that it lacks
        ann = importlib.import_module("pyarmnn")
    if not hasattr(ann, "ITfLiteParser"):
        raise CannotRunError("this pyarmnn was built without the TFLite parser")

    options = ann.CreationOptions()
    options.m_ProfilingOptions.m_EnableProfiling = True
    options.m_ProfilingOptions.m_TimelineEnabled = True
    options.m_EnableGpuProfiling = bool(arguments.kernels)
    runtime = ann.IRuntime(options)
    present = sorted(str(backend) for backend in runtime.GetDeviceSpec().GetSupportedBackends())
    backends = [ann.BackendId(name) for name in usable_backends(arguments.backends, present)]

    parser = ann.ITfLiteParser()
    try:
        network = parser.CreateNetworkFromBinaryFile(arguments.model)
    except RuntimeError as error:
        advice = "If Arm NN lacks one of the model's operators, use --delegate, which leaves those to TFLite."
        raise CannotRunError(f"{str(error).strip()}\n{advice}") from error
    optimised, _ = ann.Optimize(network, backends, runtime.GetDeviceSpec(), ann.OptimizerOptions())
    network_id, _ = runtime.LoadNetwork(optimised)
    profiler = runtime.GetProfiler(network_id)
    profiler.EnableProfiling(bool(arguments.kernels))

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
    for _ in range(arguments.runs):
        runtime.EnqueueWorkload(network_id, input_tensors, output_tensors)
    if arguments.kernels:
        print(profiler.as_json())


def usable_backends(asked: list[str] | None, present: list[str]) -> list[str]:
    wanted = asked or DEFAULT_BACKENDS
    usable = [name for name in wanted if name in present]
    if not usable:
        raise CannotRunError(f"this Arm NN has no backend {' or '.join(wanted)}; it has {', '.join(present) or 'none'}")
    return usable


def run_delegate(arguments: argparse.Namespace) -> None:
    import numpy as np

    module: Any = importlib.import_module(arguments.interpreter)
    if arguments.interpreter == "tensorflow":
        interpreter_class, load_delegate = module.lite.Interpreter, module.lite.experimental.load_delegate
    else:
        interpreter_class, load_delegate = module.Interpreter, module.load_delegate

    backends = ",".join(arguments.backends or DEFAULT_BACKENDS)
    options = {"backends": backends, "enable-external-profiling": "true", "timeline-profiling": "true"}
    if arguments.kernels:
        options.update(
            {"enable-internal-profiling": "1", "internal-profiling-detail": "0", "gpu-enable-profiling": "1"}
        )
    try:
        delegate = load_delegate(arguments.program, options)
    except ValueError as error:  # the library loaded, and refused its options
        raise CannotRunError(f"it did not start with the backends {backends}: {error}") from error
    interpreter = interpreter_class(arguments.model, experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    for tensor in interpreter.get_input_details():
        interpreter.set_tensor(tensor["index"], np.zeros(tensor["shape"], tensor["dtype"]))
    for _ in range(arguments.runs):
        interpreter.invoke()
    del interpreter  # the delegate prints its profile as it unloads a network


def run_execute_network(arguments: argparse.Namespace) -> None:
    backends = ",".join(arguments.backends or DEFAULT_BACKENDS)
    command = [arguments.program, "--model-path", arguments.model, "--compute", backends]
    command += ["--iterations", str(arguments.runs), "--do-not-print-output"]
    command += ["--enable-external-profiling", "--timeline-profiling"]
    if arguments.kernels:
        command.append("--event-based-profiling")
    status = subprocess.call(command)
    if status:
        ending = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
        raise CannotRunError(f"it {ending}, with the backends {backends}")


RUNNERS = {"pyarmnn": run_pyarmnn, "ExecuteNetwork": run_execute_network, "delegate": run_delegate}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runner", choices=RUNNERS)
    parser.add_argument("model")
    parser.add_argument("--runs", type=int, required=True)
    parser.add_argument("--backends", nargs="+")
    parser.add_argument("--program", help="the path of ExecuteNetwork or of the delegate")
    parser.add_argument("--interpreter", help="the module that holds TFLite's interpreter")
    parser.add_argument("--kernels", help="the file for the built-in profiler's output")
    arguments = parser.parse_args()

    # Arm NN prints its log and its profile on standard output, where they would bury the report.
    with open(arguments.kernels, "wb+") if arguments.kernels else tempfile.TemporaryFile() as log:  # noqa: PTH123
        os.dup2(log.fileno(), sys.stdout.fileno())
        try:
            RUNNERS[arguments.runner](arguments)
        except (CannotRunError, ImportError, OSError, RuntimeError, ValueError) as error:
            log.seek(0)
            sys.stderr.buffer.writelines(line for line in log if line.startswith((b"Error", b"Fatal")))
            message = f"cannot run {arguments.model} with {arguments.runner}: {str(error).strip()}"
            print(f"gatord-py: {message}", file=sys.stderr)
            return BAD_INPUT
    return 0


if __name__ == "__main__":
    sys.exit(main())
