"""Finding the runners that a target has, and the first that can run a model."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.launch.runners.bare_model import BareModel
from gatord_py.launch.runners.cores import check_cores
from gatord_py.launch.runners.execute_network import ExecuteNetwork
from gatord_py.launch.runners.python_runners import INTERPRETERS, PythonRunner, ask
from gatord_py.launch.runners.runner import CannotRunError, HungError, RefusedSettingError, Runner
from gatord_py.launch.runners.settings import DELEGATE, EXECUTE_NETWORK, LITERT, PYARMNN, RUNNERS, Settings
from gatord_py.launch.targets.target import Target

log = logging.getLogger("gatord_py")

LOAD_SECONDS = 3600  # a GPU's exhaustive tuning can take most of that
_INSTALLED_DELEGATE = "libarmnnDelegate.so"
_NO_INTERPRETER = (
    "no Python has a TFLite interpreter. Install one with: pip install 'gatord-py[litert]'. "
    "On a board the package is ai-edge-litert, or for 32-bit Arm tflite-runtime"
)
_NOT_FOUND = {
    PYARMNN: "no Python has it. On Debian: apt-get install python3-pyarmnn 'libarmnn-cpu*-backend*'",
    EXECUTE_NETWORK: "it is not on PATH. It comes with Arm NN's prebuilt binaries",
    DELEGATE: f"{_INSTALLED_DELEGATE} is not among the system's libraries. Name it with --delegate FILE",
    LITERT: _NO_INTERPRETER,
}


@frozen
class Ready:
    """A runner that has run the model with these settings."""

    runner: Runner
    settings: Settings
    passed_over: Sequence[str] = ()  # why each installed runner before it was not used


class NotInstalledError(CannotRunError):
    pass


def runner_names(settings: Settings) -> Sequence[str]:
    """Those that the settings allow, in the order in which they are tried."""
    if settings.delegate and settings.runner not in (None, DELEGATE):
        raise UsageError("--delegate and --runner each choose what runs the model; give only one")
    return [DELEGATE] if settings.delegate else [settings.runner] if settings.runner else RUNNERS


def find_runner(name: str, model: BareModel, delegate: str | None) -> Runner:
    """Raises `NotInstalledError`, which says how to get it."""
    target = model.target
    if name == EXECUTE_NETWORK:
        for program in target.programs(EXECUTE_NETWORK):
            return ExecuteNetwork(model, program)
        raise NotInstalledError(_NOT_FOUND[name])
    why = _NOT_FOUND[name] if name == PYARMNN or not delegate else _NO_INTERPRETER
    for python, module in _pythons_with(model, ["pyarmnn"] if name == PYARMNN else INTERPRETERS):
        if name != DELEGATE:
            return PythonRunner(model, python, module)
        reply = ask(model, python, "load_library", delegate=delegate or _INSTALLED_DELEGATE)
        if "error" not in reply:
            return PythonRunner(model, python, module, delegate or _INSTALLED_DELEGATE)
        if delegate:
            why = f"it does not load: {reply['error'] or 'Python crashed'}"
    raise NotInstalledError(why)


def _pythons_with(model: BareModel, wanted: Sequence[str]) -> Iterator[tuple[str, str]]:
    known = _modules_by_python(model.target)
    for python, modules in known.items():
        if modules is None:
            modules = known[python] = _modules(model, python)
        yield from ((python, module) for module in modules if module in wanted)


@cache
def _modules_by_python(target: Target) -> dict[str, list[str] | None]:
    """None for a Python that has not been asked yet."""
    return dict.fromkeys(target.pythons())


def _modules(model: BareModel, python: str) -> list[str]:
    try:
        return list(ask(model, python, "probe", modules=["pyarmnn", *INTERPRETERS]).get("modules", []))
    except HungError as error:
        log.warning("%s is passed over: %s", python, error)
        return []


def check_settings(target: Target, settings: Settings) -> None:
    """What is wrong with them whichever runner is used."""
    check_cores(target, settings.cores)
    if file := settings.gpu_tuning_file:
        if not settings.gpu_tuning and not file.is_file():
            raise UsageError(f"there is no tuning file {file}; make it with --gpu-tuning rapid")
        if not file.parent.is_dir() or file.is_dir():
            raise UsageError(f"cannot write the tuning file {file}: name a file in a folder that exists")


def first_that_runs(model: BareModel, settings: Settings, kernels: bool = False) -> Ready:
    """Each is tried with one inference."""
    check_settings(model.target, settings)
    failures: dict[str, CannotRunError] = {}
    for name in runner_names(settings):
        try:
            runner = find_runner(name, model, settings.delegate)
            chosen = replace(settings, runner=name)
            runner.check(chosen)
            if kernels and name == LITERT:
                raise RefusedSettingError("kernels", ", which are Arm NN's")
            runner.tune_gpu(chosen, LOAD_SECONDS)
            runner.time(chosen, 1, LOAD_SECONDS)
            return Ready(runner, chosen, _reasons(failures, installed=True))
        except CannotRunError as error:
            failures[name] = error
    raise nothing_runs(model, failures)


def _reasons(failures: Mapping[str, CannotRunError], installed: bool) -> list[str]:
    return [f"{name}: {error}" for name, error in failures.items() if isinstance(error, NotInstalledError) != installed]


def nothing_runs(model: BareModel, failures: Mapping[str, CannotRunError]) -> UsageError:
    """Those that were tried come first, since they say what the model needs."""
    tried, missing = _reasons(failures, installed=True), _reasons(failures, installed=False)
    if len(failures) == 1:
        lines = [f"cannot run {model.path} with {(tried + missing)[0]}"]
    else:
        lines = [f"nothing on {model.target.name} can run {model.path}:", *(f"  {each}" for each in tried)]
        lines += ["These are not installed:"] if tried and missing else []
        lines += [f"  {each}" for each in missing]
    return UsageError("\n".join([*lines, f"{model.guessed_size}."] if tried and model.guessed_size else lines))
