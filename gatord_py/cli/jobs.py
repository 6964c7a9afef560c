"""From the commands and models that the user typed to the jobs that record them."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from gatord_py.capture.reading.sets import member_name
from gatord_py.cli.option_groups.model_options import (
    COLLECT,
    ModelChoices,
    backend_names,
    for_run,
    is_model,
    model_line,
)
from gatord_py.errors import UsageError
from gatord_py.launch.runners.request import Feed, ModelRequest
from gatord_py.launch.runners.settings import Settings, option_name
from gatord_py.launch.targets.target import Command, Target

if TYPE_CHECKING:
    from gatord_py.launch.job import Job

Options = TypeVar("Options", Settings, Feed)


def job_of(target: Target, command: Command, choices: ModelChoices) -> "Job":
    return _jobs(target, [(command, choices)])[0]


def _jobs(target: Target, sides: Sequence[tuple[Command, ModelChoices]]) -> list["Job"]:
    requests = [_request(command.words, choices) for command, choices in sides if is_model(command.words[0])]
    bare = iter(_model_jobs(target, requests) if requests else ())
    return [
        next(bare) if is_model(command.words[0]) else _command_job(target, command, choices)
        for command, choices in sides
    ]


def _model_jobs(target: Target, requests: Sequence[ModelRequest]) -> list["Job"]:
    from gatord_py.launch.model_jobs import model_jobs

    return model_jobs(target, requests)


def _command_job(target: Target, command: Command, choices: ModelChoices) -> "Job":
    from gatord_py.launch.job import Job

    _refuse_without_a_model(choices)
    if len(choices.kernels) > 1:
        raise UsageError("a command takes one --kernels FILE")
    return Job.of_command(target, command, choices.models, *choices.kernels)


def _request(words: Sequence[str], choices: ModelChoices) -> ModelRequest:
    first, *rest = words
    if choices.models or set(choices.kernels) - {COLLECT}:
        raise UsageError(f"{first} is the model, and its kernels are collected: give no --model, and --kernels alone")
    if rest and not choices.settings.backends:
        raise UsageError(f"a bare model takes no argument such as {rest[0]!r}")
    settings = replace(choices.settings, backends=(*choices.settings.backends, *backend_names(rest)))
    return ModelRequest(Path(first), settings, choices.feed, bool(choices.kernels))


def _given(chosen: Settings | Feed) -> dict[str, Any]:
    return {name: value for name, value in vars(chosen).items() if value}


def _overridden(shared: Options, own: Options) -> Options:
    return replace(shared, **_given(own))


def _refuse_without_a_model(choices: ModelChoices) -> None:
    for name in _given(choices.feed) | _given(choices.settings):
        raise UsageError(f"{option_name(name)} goes with a bare model: a .tflite file in place of the command")
    if COLLECT in choices.kernels:
        raise UsageError("--kernels needs a file of the built-in profiler's output, unless a bare model is run")


def commands_of_set(words: Sequence[str]) -> dict[str, list[str]]:
    """`A.tflite B.tflite REST` is a command for each model, by its name. A program's has no name."""
    models = list(takewhile(is_model, words))
    commands: dict[str, list[str]] = {}
    for model in dict.fromkeys(models):
        name = member_name(Path(model).stem)
        if name in commands:
            raise UsageError(
                f"{commands[name][0]} and {model} have one name, and a set tells its models by their names"
            )
        commands[name] = [model, *words[len(models) :]]
    return commands or {"": list(words)}


def lines_of_set(line: str) -> dict[str, str]:
    """One side of `compare --exec`, which may be several models or a folder of them, as a line for each."""
    if os.path.isdir(line):  # noqa: PTH112 - a Path raises an error for a long line
        if not (models := sorted(str(each) for each in Path(line).iterdir() if is_model(each.name))):
            raise UsageError(f"the folder {line} has no .tflite file; to compare captures, leave out --exec")
        return {name: shlex.join(each) for name, each in commands_of_set(models).items()}
    commands = commands_of_set(model_line(line) or [])
    return {name: shlex.join(each) if len(commands) > 1 else line for name, each in commands.items()}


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
    sides = []
    for line, chosen in zip(lines, _of_each_side(choices), strict=True):
        words = ["sh", "-c", line]
        if model_words := model_line(line):
            words, own = _side.invoke(_side.make_context(model_words[0], model_words))
            settings, feed = _overridden(chosen.settings, own.settings), _overridden(chosen.feed, own.feed)
            chosen = ModelChoices(own.models or chosen.models, own.kernels or chosen.kernels, settings, feed)
        sides.append((Command(words), chosen))
    return [replace(job, title=line) for job, line in zip(_jobs(target, sides), lines, strict=True)]


def files_of_sides(choices: ModelChoices) -> list[tuple[Sequence[Path], Sequence[Path]]]:
    """For `compare` of captures: the models and the kernels of each."""
    _refuse_without_a_model(choices)
    if len(choices.kernels) == 1:
        raise UsageError("give --kernels twice: for BASE and then for NEW")
    return [(side.models, list(map(Path, side.kernels))) for side in _of_each_side(choices)]
