"""The command that runs a bare .tflite model, with whatever this machine has for it."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from gatord_py.errors import UsageError
from gatord_py.frozen import frozen

DEFAULT_RUNS = 20
_SCRIPT = str(Path(__file__).with_name("script.py"))
_INTERPRETERS = ("ai_edge_litert.interpreter", "tflite_runtime.interpreter", "tensorflow")
_SYSTEM_PYTHONS = "/usr/bin"  # Debian's pyarmnn belongs to these, whatever PATH says
_PROBE = "import sys, importlib.util as u; print(next((m for m in sys.argv[1:] if u.find_spec(m.split('.')[0])), ''))"
_PROBE_SECONDS = 60
_NO_RUNNER = """this machine has nothing to run {model} with. Any one of these will do:
  pyarmnn, up to Arm NN 24.11. On Debian: apt-get install python3-pyarmnn 'libarmnn-cpu*-backend*'
  ExecuteNetwork, from Arm NN's prebuilt binaries, in a folder on PATH
  Arm NN's TFLite delegate: pip install ai-edge-litert, and pass --delegate /path/to/libarmnnDelegate.so"""


@frozen
class RunnerOptions:
    runs: int | None = None
    backends: Sequence[str] = ()  # in order of preference
    delegate: Path | None = None
    runner: str | None = None


def model_command(model: Path, options: RunnerOptions, kernels: Path | None = None) -> list[str]:
    """With `kernels`, the command writes the built-in profiler's output to that file."""
    python, runner, *extra = _runner(model, options)
    command = [python, _SCRIPT, runner, str(model.absolute()), "--runs", str(options.runs or DEFAULT_RUNS), *extra]
    if kernels:
        command += ["--kernels", str(kernels)]
    if options.backends:
        command += ["--backends", *options.backends]
    return command


def _runner(model: Path, options: RunnerOptions) -> list[str]:
    if options.delegate:
        if options.runner:
            raise UsageError("--delegate and --runner each choose what runs the model; give only one")
        if not options.delegate.is_file():
            raise UsageError(f"there is no delegate {options.delegate}")
        if not (found := _python_with(*_INTERPRETERS)):
            raise UsageError("no Python on PATH has a TFLite interpreter. Install one with: pip install ai-edge-litert")
        return [found[0], "delegate", "--interpreter", found[1], "--program", str(options.delegate.absolute())]
    if options.runner != "ExecuteNetwork" and (found := _python_with("pyarmnn")):
        return [found[0], "pyarmnn"]
    if options.runner != "pyarmnn" and (program := shutil.which("ExecuteNetwork")):
        return [sys.executable, "ExecuteNetwork", "--program", program]
    if options.runner:
        raise UsageError(
            f"{options.runner} was not found{' in any Python' if options.runner == 'pyarmnn' else ''} on PATH"
        )
    raise UsageError(_NO_RUNNER.format(model=model))


@cache
def _python_with(*modules: str) -> tuple[str, str] | None:
    """The first Python that has one of these modules, and which one."""
    for python in dict.fromkeys(_pythons()):
        try:
            probe = subprocess.run(
                [python, "-c", _PROBE, *modules], stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROBE_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired):
            continue
        if (module := probe.stdout.decode(errors="replace").strip()) in modules:
            return python, module
    return None


def _pythons() -> Iterator[str]:
    yield sys.executable
    folders = [Path(folder) for folder in (*os.get_exec_path(), _SYSTEM_PYTHONS)]
    yield from (str(folder / "python3") for folder in folders)
    for folder in folders:
        yield from sorted(str(path) for path in folder.glob("python3.*") if re.fullmatch(r"python3\.\d+", path.name))
