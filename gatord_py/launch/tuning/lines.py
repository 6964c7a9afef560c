"""The lines that give an application the settings that won."""

import json
import shlex
from typing import Any

from gatord_py.launch.runners.python_runners import PythonRunner, backend_options, delegate_options
from gatord_py.launch.runners.settings import DEFAULT_BACKENDS, PYARMNN, SPELLINGS, TUNING_LEVELS, as_text
from gatord_py.launch.tuning.candidates import Way

_TUNING_FILE = "gpu-tuning.csv"
_ONCE = "once the file has been made, make the level 0"
_OF_THE_RUNTIME = ("gpu_tuning", "gpu_tuning_file")  # the others are options of one model


def lines_for(way: Way) -> dict[str, str]:
    """By what they are for."""
    settings, runner = way.settings, way.runner
    values = {name: value for name, value in settings.given.items() if name in SPELLINGS}
    if settings.gpu_tuning:
        values["gpu_tuning"] = TUNING_LEVELS[settings.gpu_tuning]
    if settings.gpu_tuning or settings.gpu_tuning_file:
        values["gpu_tuning_file"] = str(settings.gpu_tuning_file or _TUNING_FILE)
    if isinstance(runner, PythonRunner) and runner.name != PYARMNN:
        lines = {"the delegate" if runner.delegate else "TFLite": _interpreter(runner, values)}
    else:
        lines = {"C++": _cpp(values, way.backend)}
        if all(SPELLINGS[name].pyarmnn for name in values):
            lines["pyarmnn"] = _pyarmnn(values, way.backend)
    if settings.cores:
        lines["the cores"] = f"taskset -c {as_text(settings.cores)} ./my_app"
    return lines | {"a profile": shlex.join(["gatord-py", "run", str(runner.model.path), *settings.words])}


def _options(values: dict[str, Any], backend: str) -> list[tuple[str, str, Any]]:
    backends = values.get("backends", [backend])
    return [option for option in backend_options(values) if option[0] in backends]


def _cpp(values: dict[str, Any], backend: str) -> str:
    of_runtime = {name: value for name, value in values.items() if name in _OF_THE_RUNTIME}
    of_model = {name: value for name, value in values.items() if name not in _OF_THE_RUNTIME}
    lines = []
    if of_runtime:
        lines += ["armnn::IRuntime::CreationOptions creation;" + (f"  // {_ONCE}" if "gpu_tuning" in values else "")]
        # TuningLevel is read only as an int, and NumberOfThreads only as an unsigned one.
        lines += [
            f"creation.m_BackendOptions.push_back({_cpp_option(*each, '')});" for each in backend_options(of_runtime)
        ]
        lines += ["auto runtime = armnn::IRuntime::Create(creation);"]
    lines += ["armnn::OptimizerOptionsOpaque options;"]
    if "float16" in values:
        lines += ["options.SetReduceFp32ToFp16(true);"]
    lines += [f"options.AddModelOption({_cpp_option(*each, 'u')});" for each in _options(of_model, backend)]
    backends = ", ".join(map(json.dumps, values.get("backends", DEFAULT_BACKENDS)))
    lines += [f"std::vector<armnn::BackendId> backends{{{backends}}};"]
    return "\n".join(
        [*lines, "auto optimized = armnn::Optimize(*network, backends, runtime->GetDeviceSpec(), options);"]
    )


def _cpp_option(backend: str, name: str, value: Any, integer_suffix: str) -> str:
    literal = json.dumps(value) + (integer_suffix if type(value) is int else "")
    return f'armnn::BackendOptions("{backend}", {{{{"{name}", {literal}}}}})'


def _pyarmnn(values: dict[str, Any], backend: str) -> str:
    lines = ["options = ann.OptimizerOptions()"]
    if "float16" in values:
        lines += ["options.m_ReduceFp32ToFp16 = True"]
    options = _options(values, backend)
    groups = list(dict.fromkeys(each for each, _, _ in options))
    for group in groups:
        lines += [f"{group.lower()} = ann.BackendOptions(ann.BackendId({group!r}))"]
        lines += [
            f"{group.lower()}.AddOption(ann.BackendOption({name!r}, {value!r}))"
            for each, name, value in options
            if each == group
        ]
    if groups:
        lines += [f"options.m_ModelOptions = [{', '.join(groups).lower()}]"]
    lines += [f"backends = [ann.BackendId(name) for name in {list(values.get('backends', DEFAULT_BACKENDS))}]"]
    return "\n".join([*lines, "optimized, _ = ann.Optimize(network, backends, runtime.GetDeviceSpec(), options)"])


def _interpreter(runner: PythonRunner, values: dict[str, Any]) -> str:
    is_tensorflow = runner.module == "tensorflow"
    lite, experimental = ("tf.lite", "tf.lite.experimental") if is_tensorflow else ("tflite", "tflite")
    lines = [f"import {runner.module} as {'tf' if is_tensorflow else 'tflite'}"]
    arguments = [repr(str(runner.model.path))]
    if runner.delegate:
        lines += [f"options = {delegate_options(values)}" + (f"  # {_ONCE}" if "gpu_tuning" in values else "")]
        lines += [f"delegate = {experimental}.load_delegate({runner.delegate!r}, options)"]
        arguments += ["experimental_delegates=[delegate]"]
    if "threads" in values:
        arguments += [f"num_threads={values['threads']}"]
    if "no_xnnpack" in values:
        lines += [f"resolver = {experimental}.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES"]
        arguments += ["experimental_op_resolver_type=resolver"]
    return "\n".join([*lines, f"interpreter = {lite}.Interpreter({', '.join(arguments)})"])
