"""The options that name a model or the built-in profiler's output, and those that say how to run a bare model."""

import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from gatord_py.cli import options
from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.launch.runners import settings as known
from gatord_py.launch.runners.cores import parse_cores
from gatord_py.launch.runners.request import Feed
from gatord_py.launch.runners.settings import Settings

COLLECT = "<collect>"  # the value of a `--kernels` that names no file
_SHELL_ASSIGNMENT = re.compile(r"\w+=")
_BACKENDS = {name.casefold(): name for name in known.BACKENDS}


@frozen
class ModelChoices:
    models: Sequence[Path] = ()
    kernels: Sequence[str] = ()
    settings: Settings = Settings()
    feed: Feed = Feed()


def _as_model_choices(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes these options on as one parameter, `choices`."""

    @wraps(command)
    def with_choices(model: Sequence[Path] = (), kernels: Sequence[str] = (), **others: Any) -> Any:
        settings, feed = (
            {each.name: others.pop(each.name) for each in fields(kind) if each.name in others}
            for kind in (Settings, Feed)
        )
        return command(choices=ModelChoices(model, kernels, Settings(**settings), Feed(**feed)), **others)

    return with_choices


def backend_names(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(_BACKENDS.get(name.casefold(), name) for name in " ".join(words).replace(",", " ").split())


def _runner_name(text: str) -> str:
    names = {name.casefold(): name for name in known.RUNNERS} | {"tflite": known.LITERT}
    if text.casefold() not in names:
        raise UsageError(f"{text!r} is not one of {', '.join(known.RUNNERS)}")
    return names[text.casefold()]


model = click.option(
    "--model", multiple=True, type=options.PATH, metavar="FILE", help="The .tflite file, for its facts; repeatable."
)
kernels = click.option(
    "--kernels",
    multiple=True,
    type=options.PATH,
    metavar="FILE",
    help="The built-in profiler's output from the same process; repeatable.",
)
joining = options.together(model, kernels)
_runs = click.option("--runs", type=click.IntRange(1), metavar="N", help="Inferences of a bare model.  [default: 20]")
_running = options.together(
    click.option(
        "--runner",
        type=options.Parsed("name", _runner_name),
        help="What runs a bare model: pyarmnn, ExecuteNetwork, delegate or LiteRT.  [default: the first that can]",
    ),
    click.option("--delegate", metavar="FILE", help="Run it in TFLite with this build of Arm NN's delegate."),
    click.option(
        "--backends",
        multiple=True,
        metavar="A,B",
        callback=lambda _, __, words: backend_names(words),
        help="Arm NN's backends, best first.  [default: CpuAcc,CpuRef]",
    ),
    click.option("--threads", type=click.IntRange(1, known.MOST_THREADS), metavar="N", help="For CpuAcc or TFLite."),
    click.option(
        "--cores",
        type=options.Parsed("list", parse_cores),
        callback=lambda _, __, cores: cores or (),
        help="Pin it to these cores, such as 4-7.",
    ),
    click.option("--fast-math", is_flag=True, help="Let CpuAcc and GpuAcc use faster kernels that round differently."),
    click.option("--float16", "--fp16", "float16", is_flag=True, help="Have Arm NN run float32 layers in float16."),
    click.option(
        "--gpu-tuning",
        type=click.Choice(list(known.TUNING_LEVELS), case_sensitive=False),
        help="First search for GpuAcc's best work-group sizes.",
    ),
    click.option(
        "--gpu-tuning-file", type=options.PATH, metavar="FILE", help="Keep that search's result here; or alone, use it."
    ),
    click.option("--no-xnnpack", is_flag=True, help="Have TFLite use its own kernels, not XNNPACK's."),
    click.option(
        "--input",
        multiple=True,
        metavar="[NAME=]FILE",
        help="A .npy or .npz file; repeatable.  [default: random values]",
    ),
    click.option(
        "--input-shape", multiple=True, metavar="[NAME=]SHAPE", help="Such as 1x224x224x3, where a size is open."
    ),
    _as_model_choices,
)
for_tune = _running


def _optional_kernels(help: str) -> Any:
    return click.option("--kernels", multiple=True, is_flag=False, flag_value=COLLECT, metavar="[FILE]", help=help)


for_run = options.together(
    model,
    _optional_kernels("Collect a bare model's kernels, or join the built-in profiler's FILE that the command writes."),
    _runs,
    _running,
)
for_compare = options.together(
    click.option(
        "--model", multiple=True, type=options.PATH, metavar="FILE", help="The .tflite file; twice, BASE's and NEW's."
    ),
    _optional_kernels("Collect bare models' kernels; or twice, the built-in profiler's FILE for BASE and for NEW."),
    _runs,
    _running,
)


def is_model(word: str) -> bool:
    return word.lower().endswith((".tflite", ".lite"))


class ModelCommand(click.Command):
    """What follows a program's name is that program's. What follows a model's is ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # In `--kernels model.tflite`, the model is not the option's value.
        following = [*args[1:], ""]
        ours = [
            f"--kernels={COLLECT}" if word == "--kernels" and model_line(after) else word
            for word, after in zip(args, following, strict=False)
        ]
        command = self.make_parser(ctx).parse_args(list(ours))[0].get("command")
        if isinstance(command, tuple) and command and is_model(command[0]):
            ctx.allow_interspersed_args = True
            ours = [word for word in ours if word != "--"]
        return super().parse_args(ctx, ours if ctx.allow_interspersed_args else args)


def model_line(line: str) -> list[str] | None:
    """The words of a line that is a model and its options."""
    with suppress(OSError):  # a long line is too long for a file's name
        if is_model(line) and Path(line).is_file():
            return [line]
    with suppress(ValueError):
        words = shlex.split(line)
        if words and is_model(words[0]) and not _SHELL_ASSIGNMENT.match(words[0]):
            return words
    return None
