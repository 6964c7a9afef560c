"""The options that name a model or the built-in profiler's output, and those that say how to run a bare model."""

import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gatord_py.cli import options
from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.launch.runners.choice import RunnerOptions
from gatord_py.launch.targets.target import Command, Target

if TYPE_CHECKING:
    from gatord_py.launch.job import Job

_COLLECT = "<collect>"  # the value of a `--kernels` that names no file
_SHELL_ASSIGNMENT = re.compile(r"\w+=")
_BACKENDS = {name.casefold(): name for name in ("CpuAcc", "CpuRef", "GpuAcc", "GpuFsa", "EthosNAcc", "TosaRef")}


@frozen
class ModelChoices:
    models: Sequence[Path] = ()
    kernels: Sequence[str] = ()
    running: RunnerOptions = RunnerOptions()


def _as_model_choices(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes these options on as one parameter, `choices`."""

    @wraps(command)
    def with_choices(model: Sequence[Path], kernels: Sequence[str], **others: Any) -> Any:
        running = RunnerOptions(**{each.name: others.pop(each.name) for each in fields(RunnerOptions)})
        return command(choices=ModelChoices(model, kernels, running), **others)

    return with_choices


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
_running = options.together(
    click.option("--runs", type=click.IntRange(1), metavar="N", help="Inferences of a bare model.  [default: 20]"),
    click.option(
        "--backends", multiple=True, metavar="A,B", help="For a bare model, best first.  [default: CpuAcc,CpuRef]"
    ),
    click.option(
        "--delegate", type=options.PATH, metavar="FILE", help="Run a bare model in TFLite with this delegate."
    ),
    click.option(
        "--runner",
        type=click.Choice(["pyarmnn", "ExecuteNetwork"], case_sensitive=False),
        metavar="pyarmnn|ExecuteNetwork",
        help="What runs a bare model.  [default: the first that is installed]",
    ),
)


def _optional_kernels(help: str) -> Any:
    return click.option("--kernels", multiple=True, is_flag=False, flag_value=_COLLECT, metavar="[FILE]", help=help)


for_run = options.together(
    model,
    _optional_kernels("Collect a bare model's kernels, or join the built-in profiler's FILE that the command writes."),
    _running,
    _as_model_choices,
)
for_compare = options.together(
    click.option(
        "--model", multiple=True, type=options.PATH, metavar="FILE", help="The .tflite file; twice, BASE's and NEW's."
    ),
    _optional_kernels("Collect bare models' kernels; or twice, the built-in profiler's FILE for BASE and for NEW."),
    _running,
    _as_model_choices,
)


def is_model(word: str) -> bool:
    return word.lower().endswith((".tflite", ".lite"))


class ModelCommand(click.Command):
    """What follows a program's name is that program's. What follows a model's is ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # In `--kernels model.tflite`, the model is not the option's value.
        following = [*args[1:], ""]
        ours = [
            f"--kernels={_COLLECT}" if word == "--kernels" and _model_line(after) else word
            for word, after in zip(args, following, strict=False)
        ]
        command = self.make_parser(ctx).parse_args(list(ours))[0].get("command")
        if isinstance(command, tuple) and command and is_model(command[0]):
            ctx.allow_interspersed_args = True
            ours = [word for word in ours if word != "--"]
        return super().parse_args(ctx, ours if ctx.allow_interspersed_args else args)


def job_of(target: Target, command: Command, choices: ModelChoices) -> "Job":
    from gatord_py.launch.job import Job

    first, *rest = command.words
    if not is_model(first):
        _refuse_without_a_model(choices)
        if len(choices.kernels) > 1:
            raise UsageError("a command takes one --kernels FILE")
        return Job.of_command(target, command, choices.models, *choices.kernels)
    if choices.models or set(choices.kernels) - {_COLLECT}:
        raise UsageError(f"{first} is the model, and its kernels are collected: give no --model, and --kernels alone")
    if rest and not choices.running.backends:
        raise UsageError(f"a bare model takes no argument such as {rest[0]!r}")
    backends = " ".join([*choices.running.backends, *rest]).replace(",", " ").split()
    running = replace(choices.running, backends=[_BACKENDS.get(name.casefold(), name) for name in backends])
    return Job.of_model(target, Path(first), running, bool(choices.kernels))


def _given(running: RunnerOptions) -> dict[str, Any]:
    return {name: value for name, value in vars(running).items() if value}


def _refuse_without_a_model(choices: ModelChoices) -> None:
    for name in _given(choices.running):
        raise UsageError(f"--{name} goes with a bare model: a .tflite file in place of the command")
    if _COLLECT in choices.kernels:
        raise UsageError("--kernels needs a file of the built-in profiler's output, unless a bare model is run")


def _model_line(line: str) -> list[str] | None:
    """The words of a line that is a model and its options."""
    with suppress(OSError):  # a long line is too long for a file's name
        if is_model(line) and Path(line).is_file():
            return [line]
    with suppress(ValueError):
        words = shlex.split(line)
        if words and is_model(words[0]) and not _SHELL_ASSIGNMENT.match(words[0]):
            return words
    return None


@click.command(add_help_option=False)
@for_run
@click.argument("command", nargs=-1)
def _side(command: Sequence[str], choices: ModelChoices) -> tuple[Sequence[str], ModelChoices]:
    """One side of `compare --exec`, when it is a model."""
    return command, choices


def _of_each_side(choices: ModelChoices) -> list[ModelChoices]:
    for name, values in (("model", choices.models), ("kernels", choices.kernels)):
        if len(values) > 2:
            raise UsageError(f"give --{name} once, or twice: for BASE and then for NEW")
    return [
        replace(choices, models=choices.models[part], kernels=choices.kernels[part])
        for part in (slice(1), slice(-1, None))
    ]


def jobs_of(target: Target, lines: Sequence[str], choices: ModelChoices) -> list["Job"]:
    """For `compare --exec`. A side's own options win."""
    jobs = []
    for line, chosen in zip(lines, _of_each_side(choices), strict=True):
        words = ["sh", "-c", line]
        if model_words := _model_line(line):
            words, own = _side.invoke(_side.make_context(model_words[0], model_words))
            running = replace(chosen.running, **_given(own.running))
            chosen = ModelChoices(own.models or chosen.models, own.kernels or chosen.kernels, running)
        jobs.append(replace(job_of(target, Command(words), chosen), title=line))
    return jobs


def files_of_sides(choices: ModelChoices) -> list[tuple[Sequence[Path], Sequence[Path]]]:
    """For `compare` of captures: the models and the kernels of each."""
    _refuse_without_a_model(choices)
    if len(choices.kernels) == 1:
        raise UsageError("give --kernels twice: for BASE and then for NEW")
    return [(side.models, list(map(Path, side.kernels))) for side in _of_each_side(choices)]
