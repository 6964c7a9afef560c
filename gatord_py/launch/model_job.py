"""A command to record, with the model files that it runs and the built-in profiler's output that it writes."""

import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from gatord_py.capture.exchange.model_files import keep_models, misfits, read_models
from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.launch.model_command import RunnerOptions, model_command
from gatord_py.launch.model_runner import BAD_INPUT
from gatord_py.model import Stream
from gatord_py.sources.tflite.graph import ModelGraph

_MOST_GUESSES = 16


@frozen
class Job:
    command: list[str]
    graphs: list[ModelGraph]
    named: bool = False  # the user chose the models, so one that does not fit is an error
    bare: bool = False  # the command is ours, and runs the one model
    kernels: Path | None = None
    backends: Sequence[str] = ()  # those that were asked for, best first
    title: str = ""  # as the user wrote it, where there are several to tell apart

    @classmethod
    def of_command(cls, command: Sequence[str], models: Sequence[Path] = (), kernels: Path | None = None) -> "Job":
        return cls(list(command), read_models(models) or _models_among(command), bool(models), kernels=kernels)

    @classmethod
    def of_model(cls, model: Path, options: RunnerOptions, with_kernels: bool, stack: ExitStack) -> "Job":
        graphs = read_models([model])
        kernels = Path(stack.enter_context(tempfile.TemporaryDirectory()), "kernels.txt") if with_kernels else None
        return cls(
            model_command(model, options, kernels), graphs, bare=True, kernels=kernels, backends=options.backends
        )

    @contextmanager
    def recording(self, writer: CaptureWriter) -> Iterator[None]:
        """Around one run of the command."""
        run, earlier = writer.run, self._kernels_written_at()
        keep_models(writer, run, self.graphs)
        yield
        if self.kernels and self._kernels_written_at() not in (None, earlier):
            from gatord_py.capture.exchange.builtin_files import keep_kernels

            keep_kernels(writer, run, self.kernels)

    def has_said_why(self, status: int) -> bool:
        """Whether a command that ended so is our own runner, which has explained its failure."""
        return self.bare and status == BAD_INPUT

    def _kernels_written_at(self) -> int | None:
        return self.kernels.stat().st_mtime_ns if self.kernels and self.kernels.is_file() else None

    def check(self, streams: Sequence[Stream]) -> list[str]:
        """Returns warnings about what the capture lacks. Raises `UsageError` if a model that was named does not fit."""
        networks = [network for stream in streams for network in stream.networks]
        if not any(network.inference_count for network in networks):
            return []
        problems = misfits(streams, self.graphs) if self.named or self.bare else []
        if problems and self.named:
            raise UsageError(problems[0])
        used = {layer.backend for network in networks for layer in network.layers}
        for backend in takewhile(lambda backend: backend not in used, self.backends):
            problems.append(f"no layer ran on {backend}: this Arm NN lacks that backend, or it can run none of them")
        if self.kernels and self._kernels_written_at() is None:
            problems.append(f"there are no kernels, since the command did not write {self.kernels}")
        elif self.kernels and not any(network.kernels for network in networks):
            problems.append(f"there are no kernels, since {self.kernels} holds no profile of this run")
        return problems


def _models_among(command: Sequence[str]) -> list[ModelGraph]:
    """A model can be a whole argument, the value of one such as `--model=FILE`, or a word of a shell's line."""
    words = list(command)
    for argument in command:
        with suppress(ValueError):
            lexer = shlex.shlex(argument, posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            words += lexer
    guesses = [guess for word in words for guess in (word, word.partition("=")[2]) if guess.lower().endswith(".tflite")]
    graphs = []
    for guess in list(dict.fromkeys(guesses))[:_MOST_GUESSES]:
        with suppress(UsageError, OSError):
            graphs += read_models([Path(guess)])
    return graphs
