"""The `gatord-py` command, and the one place where errors become messages and exit statuses."""

import io
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from gatord_py.cli import files
from gatord_py.errors import ExitStatus, GatordError
from gatord_py.text import nearest

# Only the one that is run is imported.
_COMMANDS = (
    "run", "tune", "demo", "serve", "report", "compare", "check", "export",
    "dump", "replay", "relay", "preload", "doctor", "health", "gatord",
)  # fmt: skip
_OWN_FLAGS = ("-h", "--help", "--version")


class _Group(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # gatord has no subcommands, so a leading flag is one of its.
        if args and args[0].startswith("-") and args[0] not in _OWN_FLAGS:
            args = ["gatord", *args]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            ctx.fail(f"there is no command {cmd_name!r}{nearest(cmd_name, _COMMANDS, likeness=0.6)}")
        module = "serve" if cmd_name == "health" else cmd_name
        command: click.Command = getattr(import_module(f"gatord_py.cli.{module}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            status = super().invoke(ctx)
            sys.stdout.flush()
        except GatordError as error:
            status = _fail(str(error), error.status)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = 128 + signal.SIGPIPE
        except OSError as error:
            status = _fail(
                f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}", ExitStatus.BAD_INPUT
            )
        except KeyboardInterrupt:
            status = 128 + signal.SIGINT
        ctx.exit(int(status or 0))


def _fail(message: str, status: ExitStatus) -> ExitStatus:
    files.complain(message)
    return status


def _replace_closed_streams() -> None:
    """After `>&-` Python has no standard output, and the next file that is opened would take its descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115 - it stays open until the exit


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="gatord-py", prog_name="gatord-py")
def main() -> None:
    """Profile Arm NN: which layer is slow, and did a change make it slower?

    \b
    gatord-py demo                     try it, with no Arm NN
    gatord-py run -- ./my_armnn_app    where the time went
    gatord-py tune model.tflite        the fastest way to run a model

    Exit status: 0 fine; 1 a regression, a broken budget or a protocol violation; 2 bad usage or
    unreadable input; 3 not enough data to tell.
    """
    _replace_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
