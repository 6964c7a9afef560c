"""Arm's ExecuteNetwork as a runner. It needs no Python on the target, and its `--help` says what it takes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from gatord_py.analysis.tuning.agreement import Output
from gatord_py.analysis.tuning.timing import Timing
from gatord_py.launch.runners.bare_model import BareModel
from gatord_py.launch.runners.inputs import Array
from gatord_py.launch.runners.refusals import backends_in, no_backend
from gatord_py.launch.runners.runner import CannotRunError, Float16DroppedError, RefusedSettingError, Runner
from gatord_py.launch.runners.settings import BACKENDS, DEFAULT_BACKENDS, EXECUTE_NETWORK, SPELLINGS, Settings, as_text
from gatord_py.launch.targets.target import Finished
from gatord_py.sources.tflite.endpoints import Endpoint

# The names that its releases have had for each type.
_TYPES = {"float32": ["float"], "int32": ["int"], "uint8": ["qasymmu8", "qasymm8"], "int8": ["qasymms8", "qsymms8"]}
_INFERENCE_TIME = re.compile(r"(?<!Overall )Inference time: ([\d.]+) ms")
_NO_FLOAT16 = "The FP16 turbo mode option will be disable"
_NO_SUCH_BACKEND = "NoSuchBackend"
_ROUNDING = 1e-6  # it writes its outputs to six decimal places


class ExecuteNetwork(Runner):
    name = EXECUTE_NETWORK
    resolution_ns = 10_000

    def __init__(self, model: BareModel, program: str) -> None:
        super().__init__(model)
        self._program = program

    @cached_property
    def _help(self) -> str:
        finished = self._execute([self._program, "--help"], (), self.model.probe_timeout())
        if "--model-path" not in finished.output:
            raise self._failure(finished)
        return " ".join(finished.output.split())

    def _has(self, word: str) -> bool:
        return bool(re.search(rf"(?<![\w-]){word}(?![\w-])", self._help))

    @property
    def _is_old(self) -> bool:
        """It must be told the model's format, and its tensors' names and types. It refuses a backend that it lacks."""
        return self._has("--model-format") and "automatically set" not in self._help

    def backends(self) -> list[str]:
        with suppress(CannotRunError):  # running the model will say why
            return self._backends
        return []

    @cached_property
    def _backends(self) -> list[str]:
        """It has no option that lists the dynamic ones, but names them in its complaint about one that it lacks."""
        asked = [*BACKENDS, _NO_SUCH_BACKEND] if self._is_old else [_NO_SUCH_BACKEND]
        said = self._execute(self._model_words(asked), (), self.model.probe_timeout()).output
        if lacking := re.search(r"(?:invalid backend IDs|backend IDs are invalid): (.*)", said):
            return [name for name in BACKENDS if name not in lacking[1]]
        return backends_in(said) or []

    def check(self, settings: Settings) -> None:
        super().check(settings)
        _ = self._help  # one that does not even start is found out here, once
        for name in settings.given:
            if name in SPELLINGS and not self._has(str(SPELLINGS[name].execute_network)):
                raise RefusedSettingError(name, ", as this release is too old")
        if self.model.is_resized:
            raise RefusedSettingError("input_shape", ": Arm NN's parser keeps the sizes in the file")

    def _model_words(self, backends: Sequence[str]) -> list[str]:
        model = self.model
        words = [self._program, "--model-path", model.place]
        words += [word for backend in backends for word in ("--compute", backend)]
        if self._is_old or len(model.inputs) > 1:
            words += ["--input-name", _names(model.inputs)]
        if self._is_old:
            words += ["--model-format", "tflite-binary", "--output-name", _names(model.outputs)]
            words += ["--input-type", self._types(model.inputs), "--output-type", self._types(model.outputs)]
        return words

    def _types(self, endpoints: Sequence[Endpoint]) -> str:
        names = []
        for each in endpoints:
            if not (known := list(filter(self._has, _TYPES.get(each.dtype, ())))):
                raise CannotRunError(f"this release is too old to take or give {each.dtype}, as the model does")
            names.append(known[0])
        return ",".join(names)

    def _words(self, values: dict[str, Any], runs: int, samples: Sequence[int]) -> list[str]:
        backends = wanted = list(values.get("backends", DEFAULT_BACKENDS))
        if self._is_old and self._backends and not (backends := [each for each in wanted if each in self._backends]):
            raise CannotRunError(no_backend(wanted, self._backends))
        words = [*self._model_words(backends), "--iterations", str(runs)]
        for name, value in values.items():
            if name != "backends":
                words += [str(SPELLINGS[name].execute_network), *([] if value is True else [as_text(value)])]
        files = [
            self.model.put_made(f"input-{place}-{sample}.txt", partial(_write_numbers, array[sample]))
            for sample in samples
            for place, array in enumerate(self.model.arrays)
        ]
        return [*words, "--input-tensor-data", ",".join(files)] if files else words

    def _if_known(self, *flags: str) -> list[str]:
        return list(filter(self._has, flags))

    def _recorded_words(self, values: dict[str, Any], runs: int, samples: int, kernels: bool) -> list[str]:
        # Where it has no flags for profiling, the preloaded library switches that on.
        flags = self._if_known("--do-not-print-output", "--enable-external-profiling", "--timeline-profiling")
        words = self._words(values, runs, range(1 if self._is_old else samples))
        return [*words, *flags, *(["--event-based-profiling"] if kernels else [])]

    def _time(self, values: dict[str, Any], cores: Sequence[int], runs: int, timeout: float) -> Timing:
        words = [*self._words(values, runs, [0]), *self._if_known("--do-not-print-output")]
        return self._timing(self._execute(words, cores, timeout))

    def _answer(self, values: dict[str, Any], cores: Sequence[int], timeout: float) -> tuple[Timing, list[Output]]:
        model, every = self.model, range(self.model.samples)
        batches = [[sample] for sample in every] if self._is_old else [list(every)]  # an old one takes one sample
        stem = model.target.scratch("output")
        answers: list[list[Array]] = []
        for batch in batches:
            files = [[f"{stem}-{sample}-{place}.txt" for place in range(len(model.outputs))] for sample in batch]
            words = self._words(values, len(batch), batch)
            words += ["--write-outputs-to-file", ",".join(file for of_sample in files for file in of_sample)]
            timing = self._timing(self._execute(words, cores, timeout / len(batches)))
            answers += map(self._read_outputs, files)
        return timing, [replace(each, rounding=_ROUNDING) for each in model.answers(answers)]

    def _read_outputs(self, files: Sequence[str]) -> list[Array]:
        """Each file is `NAME: VALUES` or `NAME, TYPE : VALUES`. Newer releases fill them in the order of the names."""
        found = {}
        for file in filter(None, map(self.model.target.fetch, files)):
            head, _, numbers = file.read_text(encoding="utf-8", errors="replace").rpartition(":")
            with suppress(ValueError):
                found[re.sub(r", \w+ $", "", head)] = np.array(numbers.split(), np.float64)
        if missing := [each.name for each in self.model.outputs if each.name not in found]:
            raise CannotRunError(f"it wrote no values for the output {missing[0]!r}")
        return [found[each.name] for each in self.model.outputs]

    def _timing(self, finished: Finished) -> Timing:
        times = [round(float(text) * 1e6) for text in _INFERENCE_TIME.findall(finished.output)]
        if finished.returncode or not times:
            raise self._failure(finished)
        if _NO_FLOAT16 in finished.output:
            raise Float16DroppedError
        first_result = cores = None
        if finished.duration_ns and finished.cpu_ns:
            # It gives no such figures, so they are estimated from the whole process, whose loading takes one core.
            first_result = finished.duration_ns - sum(times[1:])
            loading = (finished.duration_ns - sum(times)) * min(finished.cpu_ns / finished.duration_ns, 1)
            cores = (finished.cpu_ns - loading) / max(sum(times), self.resolution_ns)
        return Timing(times, first_result, finished.peak_memory_bytes, cores)


def _names(endpoints: Sequence[Endpoint]) -> str:
    for each in endpoints:
        if "," in each.name:
            raise CannotRunError(f"it cannot be told of a tensor with a comma in its name, as {each.name!r} has")
    return ",".join(each.name for each in endpoints)


def _write_numbers(array: Array, path: Path) -> None:
    floats = array.dtype.kind == "f"
    np.ravel(array if floats else array.astype(np.int64)).tofile(path, " ", "%.9g" if floats else "%d")
