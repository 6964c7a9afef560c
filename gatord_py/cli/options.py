"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from gatord_py.address import TcpAddress, UnixAddress
from gatord_py.errors import UsageError
from gatord_py.units import parse_duration, parse_period, parse_share, parse_size

F = TypeVar("F", bound=Callable[..., Any])


class Parsed(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A value that one of our parsers reads."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except UsageError as error:
            self.fail(str(error), param, ctx)

    def split_envvar_value(self, rv: str) -> list[str]:
        # Names and paths may hold spaces.
        return [each.strip() for each in rv.split(",")]


def _seconds(text: str) -> float:
    return parse_duration(text if text.strip()[-1:].isalpha() else f"{text}s") / 1e9


def _tag(text: str) -> tuple[str, str]:
    key, equals, value = text.encode(errors="replace").decode().partition("=")
    if not (key.strip() and equals):
        raise UsageError(f"{text!r} is not KEY=VALUE")
    return key.strip(), value


def _threshold(text: str) -> float:
    # Nobody means 500%, or 0.05%.
    if not text.strip().endswith("%") and text.strip().replace(".", "", 1).isdecimal() and float(text) >= 1:
        text += "%"
    return parse_share(text)


SECONDS = Parsed("time", _seconds)
SIZE = Parsed("size", parse_size)
PERCENT = Parsed("percent", _threshold)
SOCKET = Parsed("[address]", UnixAddress)
TCP = Parsed("[host:]port", TcpAddress.parse)
TEXT = Parsed("text", str)
PATH = click.Path(path_type=Path)


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _names(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    return [name.strip() for value in values for name in value.split(",") if name.strip()] or None


def counters(function: F) -> F:
    described = (
        "Counters to sample: names, globs, uids or gatord's names, with commas between; `all` or `none`."
        "  [default: all, where a sample cannot abort the client]"
    )
    return click.option("-C", "--counters", multiple=True, type=TEXT, metavar="LIST", callback=_names, help=described)(
        function
    )


def recording(function: F) -> F:
    return together(
        counters,
        click.option(
            "--period", type=Parsed("time", parse_period), default="10ms", help="Time between counter samples."
        ),
        click.option("-t", "--max-duration", type=SECONDS, help="Stop after this long, such as 30s."),
        click.option(
            "--tag", "tags", multiple=True, type=Parsed("key=value", _tag), help="Label the capture; repeatable."
        ),
    )(function)


def launching(function: F) -> F:
    return together(
        click.option("--isolate", is_flag=True, help="Use a private network namespace, so that jobs cannot collide."),
        click.option(
            "--any-client", is_flag=True, help="Also record clients that are not the command's own processes."
        ),
    )(function)


def warmup(function: F) -> F:
    described = "Leave each network's first N inferences out of the statistics."
    return click.option("--warmup", type=click.IntRange(0), default=1, metavar="N", help=described)(function)


def tolerance(function: F) -> F:
    described = (
        "How far a bare model's outputs may differ: a percentage of their largest value, or a number."
        "  [default: 2%, or 10% if they are quantised]"
    )
    return click.option("--tolerance", metavar="ERROR", help=described)(function)


def force(function: F) -> F:
    return click.option("--force", is_flag=True, help="Replace the output if it exists.")(function)


def output_file(function: F) -> F:
    return together(
        click.option("-o", "--output", type=PATH, metavar="FILE", help="Write here, not to standard output."), force
    )(function)


def junit(function: F) -> F:
    return click.option("--junit", type=PATH, metavar="FILE", help="Also write the verdicts as JUnit XML.")(function)
