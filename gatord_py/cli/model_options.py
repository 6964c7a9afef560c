"""The options that name a model or the built-in profiler's output, and those that say how to run a bare model."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import wraps
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from gatord_py.capture.reading.sets import member_name
from gatord_py.cli import options
from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.launch.runners import settings as known
from gatord_py.launch.runners.cores import parse_cores
from gatord_py.launch.runners.request import Feed, ModelRequest
from gatord_py.launch.runners.settings import Settings, option_name
from gatord_py.launch.targets.target import Command, Target

if TYPE_CHECKING:
    from gatord_py.launch.job import Job

Options = TypeVar("Options", Settings, Feed)

_COLLECT = "<collect>"  # the value of a `--kernels` that names no file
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


def _backend_names(words: Sequence[str]) -> tuple[str, ...]:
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
        callback=lambda _, __, words: _backend_names(words),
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
    return click.option("--kernels", multiple=True, is_flag=False, flag_value=_COLLECT, metavar="[FILE]", help=help)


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
            f"--kernels={_COLLECT}" if word == "--kernels" and _model_line(after) else word
            for word, after in zip(args, following, strict=False)
        ]
        command = self.make_parser(ctx).parse_args(list(ours))[0].get("command")
        if isinstance(command, tuple) and command and is_model(command[0]):
            ctx.allow_interspersed_args = True
            ours = [word for word in ours if word != "--"]
        return super().parse_args(ctx, ours if ctx.allow_interspersed_args else args)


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
    if choices.models or set(choices.kernels) - {_COLLECT}:
        raise UsageError(f"{first} is the model, and its kernels are collected: give no --model, and --kernels alone")
    if rest and not choices.settings.backends:
        raise UsageError(f"a bare model takes no argument such as {rest[0]!r}")
    settings = replace(choices.settings, backends=(*choices.settings.backends, *_backend_names(rest)))
    return ModelRequest(Path(first), settings, choices.feed, bool(choices.kernels))


def _given(chosen: Settings | Feed) -> dict[str, Any]:
    return {name: value for name, value in vars(chosen).items() if value}


def _overridden(shared: Options, own: Options) -> Options:
    return replace(shared, **_given(own))


def _refuse_without_a_model(choices: ModelChoices) -> None:
    for name in _given(choices.feed) | _given(choices.settings):
        raise UsageError(f"{option_name(name)} goes with a bare model: a .tflite file in place of the command")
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
    commands = commands_of_set(_model_line(line) or [])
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
        if model_words := _model_line(line):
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
