"""A command to record, with the model files that it runs and the built-in profiler's output that it writes."""

import logging
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from gatord_py.capture.exchange.model_files import keep_models, misfits, read_models
from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.errors import UsageError
from gatord_py.launch.runners.settings import SPELLINGS, option_name
from gatord_py.launch.targets.target import Command, Target
from gatord_py.model import Layer, Stream
from gatord_py.sources.tflite.graph import ModelGraph

if TYPE_CHECKING:
    from gatord_py.launch.runners.choice import Ready

log = logging.getLogger("gatord_py")

_MOST_GUESSES = 16


@dataclass
class Job:
    command: Command
    typed: Sequence[str]  # the command as the capture remembers it
    graphs: list[ModelGraph]
    named: bool = False  # the user chose the models, so one that does not fit is an error
    bare: "Ready | None" = None  # if the command is ours, and runs the one model
    kernels: str | None = None  # a path on the target
    title: str = ""  # as the user wrote it, where there are several to tell apart
    wrote_kernels: bool = False

    @classmethod
    def of_command(
        cls, target: Target, command: Command, models: Sequence[Path] = (), kernels: str | None = None
    ) -> "Job":
        graphs = read_models(models) or _models_among(target, command)
        return cls(command, command.words, graphs, bool(models), kernels=kernels and _path_from(command, kernels))

    @contextmanager
    def recording(self, target: Target, writer: CaptureWriter) -> Iterator[None]:
        """Around one run of the command."""
        run, earlier = writer.run, _written_at(self._kernels_file(target))
        keep_models(writer, run, self.graphs)
        yield
        if file := self._kernels_file(target):
            self.wrote_kernels = True
            if _written_at(file) != earlier:
                from gatord_py.capture.exchange.builtin_files import keep_kernels

                keep_kernels(writer, run, file)

    def _kernels_file(self, target: Target) -> Path | None:
        return target.fetch(self.kernels) if self.kernels else None

    def check(self, streams: Sequence[Stream]) -> list[str]:
        """Returns warnings about what the capture lacks. Raises `UsageError` if a model that was named does not fit."""
        networks = [network for stream in streams for network in stream.networks]
        if not any(network.inference_count for network in networks):
            return []
        problems = misfits(streams, self.graphs)
        if problems and self.named:
            raise UsageError(problems[0])
        if self.bare:
            problems += _unheeded(self.bare, [layer for network in networks for layer in network.layers])
        if self.kernels and not self.wrote_kernels:
            problems.append(f"there are no kernels, since the command did not write {self.kernels}")
        elif self.kernels and not any(network.builtin for network in networks):
            problems.append(f"there are no kernels, since {self.kernels} holds no profile of this run")
        return problems


def _unheeded(ready: "Ready", layers: Sequence[Layer]) -> Iterator[str]:
    """Arm NN takes a setting for a backend that it does not use, and says nothing."""
    used = {layer.backend for layer in layers}
    for backend in takewhile(lambda backend: backend not in used, ready.settings.backends):
        yield f"no layer ran on {backend}: this Arm NN lacks that backend, or it can run none of them"
    for name in ready.settings.given:
        spelling = SPELLINGS.get(name)
        by_tflite = spelling and spelling.interpreter and used & {"TFLite", "XNNPACK"}
        if spelling and spelling.heeded_by and used.isdisjoint(spelling.heeded_by) and not by_tflite:
            yield f"{option_name(name)} had no effect: no layer ran on {' or '.join(spelling.heeded_by)}"
    if ready.settings.float16 and not any("fp16" in (layer.name or "").lower() for layer in layers):
        yield "--float16 had no effect: the model has no float32 layer, or the first backend has no float16 here"


def _written_at(file: Path | None) -> int | None:
    return file.stat().st_mtime_ns if file else None


def _path_from(command: Command, path: str) -> str:
    return os.path.join(command.folder or "", path)  # noqa: PTH118 - it is a path on the target


def _models_among(target: Target, command: Command) -> list[ModelGraph]:
    """A model can be a whole argument, the value of one such as `--model=FILE`, or a word of a shell's line."""
    words = list(command.words)
    for argument in command.words:
        with suppress(ValueError):
            lexer = shlex.shlex(argument, posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            words += lexer
    guesses = [guess for word in words for guess in (word, word.partition("=")[2]) if guess.lower().endswith(".tflite")]
    graphs = []
    for guess in list(dict.fromkeys(guesses))[:_MOST_GUESSES]:
        try:
            if file := target.fetch(_path_from(command, guess)):
                graphs += read_models([file])
        except (UsageError, OSError) as error:
            log.warning("%s; the report goes without it", error)
    return graphs
