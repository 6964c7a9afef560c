"""The options that say where a command runs, and how it is recorded there."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from gatord_py.cli import options
from gatord_py.errors import UsageError
from gatord_py.launch.targets.target import BoardOptions, LaunchOptions, Target


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise UsageError(f"{text!r} is not NAME=VALUE")
    return name, value


def on(help: str) -> Callable[[options.F], options.F]:
    """Gives the parameters `on` and `board_folder`."""
    return options.together(
        click.option("--on", multiple=True, type=options.TEXT, metavar="[USER@]HOST|adb[:SERIAL]", help=help),
        click.option(
            "--board-folder",
            envvar="GATORD_PY_BOARD_FOLDER",
            metavar="DIR",
            help="Where the board keeps the agent and the library.  [default: the first place that will do]",
        ),
    )


def _as_board_options(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def with_boards(
        on: Sequence[str], board_folder: str | None, cwd: str | None, env: Any, upload: Sequence[Path], **others: Any
    ) -> Any:
        if not on and (name := "cwd" if cwd else "env" if env else "upload" if upload else None):
            raise UsageError(f"--{name} goes with --on")
        boards = [BoardOptions(address, board_folder, cwd, dict(env), upload) for address in dict.fromkeys(on)]
        return command(boards=boards, **others)

    return with_boards


# Passes these options on as one parameter, `boards`, which is empty for this machine.
on_boards = options.together(
    on("Run it on this board, through your own ssh or adb."),
    click.option("--cwd", metavar="DIR", help="With --on, the folder there to run in.  [default: the login's]"),
    click.option(
        "--env",
        multiple=True,
        type=options.Parsed("name=value", _variable),
        help="With --on, a variable to set there; repeatable.",
    ),
    click.option(
        "--upload",
        multiple=True,
        type=click.Path(exists=True, path_type=Path),
        help="With --on, a file or folder to copy first, into --cwd or else a temporary folder to run in; repeatable.",
    ),
    _as_board_options,
)


def target_of(boards: Sequence[BoardOptions] = ()) -> Target:
    """Enter it at once."""
    if len(boards) > 1:
        raise UsageError("this command takes one --on")
    if boards:
        return _board_target(boards[0])
    from gatord_py.launch.targets.local import ThisMachine

    return ThisMachine()


def _board_target(board: BoardOptions) -> Target:
    from gatord_py.launch.board.routes import route_to

    link = route_to(board.address).open_shell()  # ssh logs in while the rest is imported, which takes about as long
    try:
        from gatord_py.launch.targets.board import BoardTarget
    except BaseException:  # Ctrl-C
        link.abandon()
        raise
    return BoardTarget(board, link)


def as_launch_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes on the options that are named as `LaunchOptions`' fields as one parameter, `launch`."""

    @wraps(command)
    def with_launch(**given: Any) -> Any:
        chosen = {each.name: given.pop(each.name) for each in fields(LaunchOptions) if each.name in given}
        return command(launch=LaunchOptions(**chosen), **given)

    return with_launch
