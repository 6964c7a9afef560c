"""The runners that live in a Python on the target: pyarmnn, and TFLite with Arm NN's delegate or without."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gatord_py.analysis.tuning.agreement import Output
from gatord_py.analysis.tuning.timing import Timing
from gatord_py.launch.runners.bare_model import BareModel
from gatord_py.launch.runners.refusals import no_backend
from gatord_py.launch.runners.runner import CannotRunError, HungError, RefusedSettingError, Runner
from gatord_py.launch.runners.script import MARK
from gatord_py.launch.runners.settings import (
    BACKENDS,
    DEFAULT_BACKENDS,
    DELEGATE,
    LITERT,
    PYARMNN,
    SPELLINGS,
    Settings,
    as_text,
)
from gatord_py.launch.targets.target import Command, Finished, Target

INTERPRETERS = ("ai_edge_litert.interpreter", "tflite_runtime.interpreter", "tensorflow")
_SCRIPT = Path(__file__).with_name("script.py")
_TIMELINE_OPTIONS = {"enable-external-profiling": "true", "timeline-profiling": "true"}
_KERNEL_OPTIONS = {"enable-internal-profiling": "1", "internal-profiling-detail": "0", "gpu-enable-profiling": "1"}


def _words(target: Target, python: str, request: dict[str, Any]) -> list[str]:
    return [python, target.put(_SCRIPT), json.dumps(request)]


def _reply(finished: Finished) -> dict[str, Any]:
    lines = [line for line in finished.output.splitlines() if line.startswith(MARK)]
    return dict(json.loads(lines[-1].removeprefix(MARK))) if lines else {"error": None}


def ask(model: BareModel, python: str, work: str, **request: Any) -> dict[str, Any]:
    """Put a quick question to the script. If it fails, the reply has the key `error`. Raises `HungError`."""
    target, timeout = model.target, model.probe_timeout()
    finished = target.execute(Command(_words(target, python, {"work": work, **request})), timeout)
    if finished.timed_out:
        raise HungError(timeout)
    return _reply(finished)


def backend_options(values: dict[str, Any]) -> list[tuple[str, str, Any]]:
    """The backend, the option's name and its value."""
    return [
        (backend, option, value)
        for name, value in values.items()
        if (option := SPELLINGS[name].backend_option)
        for backend in SPELLINGS[name].heeded_by
    ]


def delegate_options(values: dict[str, Any]) -> dict[str, str]:
    values = {"backends": DEFAULT_BACKENDS} | values
    return {key: as_text(value) for name, value in values.items() if (key := SPELLINGS[name].delegate)}


class PythonRunner(Runner):
    def __init__(self, model: BareModel, python: str, module: str, delegate: str | None = None) -> None:
        super().__init__(model)
        self.name = PYARMNN if module == "pyarmnn" else DELEGATE if delegate else LITERT
        self._python, self.module, self.delegate = python, module, delegate

    def backends(self) -> list[str]:
        if self.name == LITERT:
            return []
        request = {"module": self.module, "delegate": self.delegate, "backends": BACKENDS}
        with suppress(HungError):  # running the model will say so
            return list(ask(self.model, self._python, "backends", **request).get("backends", []))
        return []

    def check(self, settings: Settings) -> None:
        super().check(settings)
        if self.name == PYARMNN and self.model.is_resized:
            raise RefusedSettingError("input_shape", ": Arm NN's parser keeps the sizes in the file")

    def _request(self, values: dict[str, Any], runs: int, samples: int, **more: Any) -> list[str]:
        model = self.model
        request = {
            "work": "run",
            "module": self.module,
            "model": model.place,
            "inputs": [
                model.put_made(f"input-{place}-{samples}.npy", partial(np.save, arr=array[:samples]))
                for place, array in enumerate(model.arrays)
            ],
            "samples": samples,
            "runs": runs,
            "outputs": None,
            "recorded": False,
            "kernels": False,
        }
        if self.name == PYARMNN:
            request["backends"] = values.get("backends", DEFAULT_BACKENDS)
            request |= {"float16": "float16" in values, "backend_options": backend_options(values)}
        else:
            request |= {"threads": values.get("threads"), "no_xnnpack": "no_xnnpack" in values}
            request |= {"delegate": self.delegate, "delegate_options": delegate_options(values)}
            request["profiling_options"] = {}
        return _words(model.target, self._python, request | more)

    def _recorded_words(self, values: dict[str, Any], runs: int, samples: int, kernels: bool) -> list[str]:
        profiling = _TIMELINE_OPTIONS | (_KERNEL_OPTIONS if kernels else {})
        return self._request(values, runs, samples, recorded=True, kernels=kernels, profiling_options=profiling)

    def _time(self, values: dict[str, Any], cores: Sequence[int], runs: int, timeout: float) -> Timing:
        return self._timing(self._execute(self._request(values, runs, 1), cores, timeout), values)

    def _answer(self, values: dict[str, Any], cores: Sequence[int], timeout: float) -> tuple[Timing, list[Output]]:
        model, place = self.model, self.model.target.scratch("outputs.npz")
        finished = self._execute(self._request(values, model.samples, model.samples, outputs=place), cores, timeout)
        timing = self._timing(finished, values)
        if not (file := model.target.fetch(place)):
            raise CannotRunError("it wrote no outputs")
        with np.load(file) as saved:
            arrays = iter([saved[f"arr_{number}"] for number in range(len(saved.files))])
        return timing, model.answers([[next(arrays) for _ in model.outputs] for _ in range(model.samples)])

    def _timing(self, finished: Finished, values: dict[str, Any]) -> Timing:
        reply = _reply(finished)
        for name, spelling in SPELLINGS.items():
            if reply.get("option", "") in (name, spelling.delegate, spelling.backend_option):
                raise RefusedSettingError(name, ", as this release is too old")
        if "No known backend" in (reply.get("error") or ""):
            raise CannotRunError(no_backend(list(values.get("backends", DEFAULT_BACKENDS)), self.backends()))
        if "error" in reply or finished.returncode:
            raise self._failure(finished, reply.get("error"))
        return Timing(reply["times"], reply["first_result"], finished.peak_memory_bytes, reply["cores"])
