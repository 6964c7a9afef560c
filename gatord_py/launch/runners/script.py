"""Runs a .tflite model with pyarmnn or a TFLite interpreter. Its one argument is a request in JSON.

This file is a script. It runs in whichever Python holds the runner, perhaps on a board, so it imports nothing of
gatord-py and keeps to Python 3.7. It replies with one line of JSON after `MARK`.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import importlib.util
import json
import os
import sys
import time
from typing import Any

MARK = "gatord-py replies: "
_UNKNOWN_OPTION = "Unknown option for the ArmNN Delegate given: "


class TooOldError(Exception):
    """For an option that this release of the runner does not have. Its argument is the option."""


def import_pyarmnn() -> Any:
    with contextlib.redirect_stdout(None), contextlib.redirect_stderr(None):  # it lists each parser that it lacks
        return importlib.import_module("pyarmnn")


def import_tflite(name: str) -> tuple[Any, Any]:
    """Where `Interpreter` is, and where `load_delegate` and `OpResolverType` are."""
    module: Any = importlib.import_module(name)
    return (module.lite, module.lite.experimental) if name == "tensorflow" else (module, module)


class Pyarmnn:
    def __init__(self, request: dict[str, Any]) -> None:
        self._ann, self._request = import_pyarmnn(), request

    def load(self, sample: list[Any]) -> None:
        ann, request = self._ann, self._request
        if not hasattr(ann, "ITfLiteParser"):
            raise RuntimeError("this pyarmnn was built without the TFLite parser")
        optimiser_options = self._optimiser_options()
        self._parser = parser = ann.ITfLiteParser()
        network = parser.CreateNetworkFromBinaryFile(request["model"])
        options = ann.CreationOptions()
        options.m_ProfilingOptions.m_EnableProfiling = request["recorded"]
        options.m_ProfilingOptions.m_TimelineEnabled = request["recorded"]
        options.m_EnableGpuProfiling = request["kernels"]
        self._runtime = runtime = ann.IRuntime(options)
        backends = [ann.BackendId(name) for name in request["backends"]]
        optimised, _ = ann.Optimize(network, backends, runtime.GetDeviceSpec(), optimiser_options)
        self._id, _ = runtime.LoadNetwork(optimised)
        runtime.GetProfiler(self._id).EnableProfiling(request["kernels"])
        self._inputs = [parser.GetNetworkInputBindingInfo(0, name) for name in parser.GetSubgraphInputTensorNames(0)]
        outputs = [parser.GetNetworkOutputBindingInfo(0, name) for name in parser.GetSubgraphOutputTensorNames(0)]
        self._output_tensors = ann.make_output_tensors(outputs)

    def _optimiser_options(self) -> Any:
        ann, options = self._ann, self._ann.OptimizerOptions()
        options.m_ReduceFp32ToFp16 = self._request["float16"]
        groups = []
        for backend, name, value in self._request["backend_options"]:
            if not hasattr(ann, "BackendOptions"):
                raise TooOldError(name)
            groups.append(ann.BackendOptions(ann.BackendId(backend)))
            groups[-1].AddOption(ann.BackendOption(name, value))
        if groups:
            options.m_ModelOptions = groups
        return options

    def feed(self, sample: list[Any]) -> None:
        self._input_tensors = self._ann.make_input_tensors(self._inputs, sample)

    def infer(self) -> None:
        self._runtime.EnqueueWorkload(self._id, self._input_tensors, self._output_tensors)

    def outputs(self) -> list[Any]:
        return [array.copy() for array in self._ann.workload_tensors_to_ndarray(self._output_tensors)]

    def close(self) -> None:
        if self._request["kernels"]:
            print(self._runtime.GetProfiler(self._id).as_json())


class Interpreter:
    """TFLite, with Arm NN's delegate or without."""

    def __init__(self, request: dict[str, Any]) -> None:
        (self._lite, self._experimental), self._request = import_tflite(request["module"]), request

    def load(self, sample: list[Any]) -> None:
        request, options = self._request, {}
        if request["threads"]:
            options["num_threads"] = request["threads"]
        if request["no_xnnpack"]:
            if not hasattr(self._experimental, "OpResolverType"):
                raise TooOldError("no_xnnpack")
            resolver = self._experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
            options["experimental_op_resolver_type"] = resolver
        delegates = [self._armnn()] if request["delegate"] else [self._recorder()] if request["recorded"] else []
        self._interpreter = self._lite.Interpreter(request["model"], experimental_delegates=delegates, **options)
        self._inputs = self._interpreter.get_input_details()
        for place, tensor in enumerate(self._inputs):
            if tuple(tensor["shape"]) != sample[place].shape:
                self._interpreter.resize_tensor_input(tensor["index"], sample[place].shape)
        self._interpreter.allocate_tensors()

    def _armnn(self) -> Any:
        # An old delegate has no options for profiling, and the preloaded library switches that on without them.
        profiling = dict(self._request["profiling_options"])
        while True:
            try:
                options = {**self._request["delegate_options"], **profiling}
                return self._experimental.load_delegate(library_path(self._request["delegate"]), options)
            except ValueError as error:
                unknown = str(error).partition(_UNKNOWN_OPTION)[2].strip()
                if not unknown:
                    raise
                if profiling.pop(unknown, None) is None:
                    raise TooOldError(unknown) from error

    def _recorder(self) -> Any:
        for library in os.environ.get("LD_PRELOAD", "").split(":"):
            if "libgatord-py" in library:
                return self._experimental.load_delegate(library)
        raise RuntimeError("only the preloaded library can record plain TFLite; leave out --no-preload")

    def feed(self, sample: list[Any]) -> None:
        for place, tensor in enumerate(self._inputs):
            self._interpreter.set_tensor(tensor["index"], sample[place])

    def infer(self) -> None:
        self._interpreter.invoke()

    def outputs(self) -> list[Any]:
        return [self._interpreter.get_tensor(tensor["index"]) for tensor in self._interpreter.get_output_details()]

    def close(self) -> None:
        del self._interpreter  # the delegate prints its profile as it unloads a network


def library_path(name: str) -> str:
    return os.path.abspath(name) if os.path.exists(name) else name  # noqa: PTH100, PTH110 - pathlib is slow to import


def run(request: dict[str, Any]) -> dict[str, Any]:
    import numpy as np

    arrays = [np.load(path) for path in request["inputs"]]
    samples = [[array[number, ...] for array in arrays] for number in range(request["samples"])]
    runner = Pyarmnn(request) if request["module"] == "pyarmnn" else Interpreter(request)
    times, outputs, began = [], [], time.perf_counter_ns()
    runner.load(samples[0])
    for number in range(request["runs"]):
        runner.feed(samples[number % len(samples)])
        start = time.perf_counter_ns()
        runner.infer()
        times.append(time.perf_counter_ns() - start)
        if number == 0:
            first_result, first_cpu = start + times[0], time.process_time_ns()
        if request["outputs"]:
            outputs += runner.outputs()
    cores = (time.process_time_ns() - first_cpu) / (time.perf_counter_ns() - first_result)
    runner.close()
    if request["outputs"]:
        np.savez(request["outputs"], *outputs)
    return {"times": times, "first_result": first_result - began, "cores": cores}


def probe(request: dict[str, Any]) -> dict[str, Any]:
    """Which of these modules this Python has."""
    return {"modules": [name for name in request["modules"] if importlib.util.find_spec(name.partition(".")[0])]}


def load_library(request: dict[str, Any]) -> dict[str, Any]:
    ctypes.CDLL(library_path(request["delegate"]))
    return {}


def backends(request: dict[str, Any]) -> dict[str, Any]:
    if request["module"] == "pyarmnn":
        ann = import_pyarmnn()
        runtime = ann.IRuntime(ann.CreationOptions())
        return {"backends": sorted(map(str, runtime.GetDeviceSpec().GetSupportedBackends()))}
    found = []
    for name in request["backends"]:  # the delegate does not start without one that it has
        with contextlib.suppress(ValueError):
            import_tflite(request["module"])[1].load_delegate(library_path(request["delegate"]), {"backends": name})
            found.append(name)
    return {"backends": found}


def main() -> int:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or NumPy would leave threads spinning beside the model
    request = json.loads(sys.argv[1])
    work = {each.__name__: each for each in (run, probe, load_library, backends)}[request["work"]]
    try:
        reply = work(request)
    except TooOldError as error:
        reply = {"error": f"it has no option {error}", "option": str(error)}
    except Exception as error:
        reply = {"error": str(error).strip() or type(error).__name__}
    if not request.get("recorded"):
        print(f"\n{MARK}{json.dumps(reply)}", flush=True)
    elif "error" in reply:
        print(f"gatord-py: {reply['error']}", file=sys.stderr)
    return 2 if "error" in reply else 0


if __name__ == "__main__":
    sys.exit(main())
