"""The options that choose a part of a capture, for every command that takes them."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from gatord_py.capture.reading.window import Window, parse_moment
from gatord_py.cli import options


def _checked(text: str) -> str:
    parse_moment(text)
    return text


_MOMENT = options.Parsed("time", _checked)


def window_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `--since`, `--until` and `--app`, and passes them on as one parameter, `window`."""

    @click.option(
        "--since",
        type=_MOMENT,
        help="Only from this time: 14:02, a date, -10min (before the end) or 90s (after each run's first inference).",
    )
    @click.option("--until", type=_MOMENT, help="Only up to this time, given in the same way.")
    @click.option("--app", metavar="NAME|PID", help="Only this application.")
    @wraps(command)
    def with_window(*arguments: Any, since: str | None, until: str | None, app: str | None, **others: Any) -> Any:
        return command(*arguments, window=Window.of(since, until, app), **others)

    return with_window
