"""gatord's own command line, as a thin layer over `run`."""

import logging
import shutil
import tempfile
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from gatord_py.analysis.report.query import Query
from gatord_py.cli import files, options, runtime
from gatord_py.cli.export import apc_path, write_apc
from gatord_py.cli.preload import preload_option
from gatord_py.cli.run import conclude
from gatord_py.errors import ExitStatus, UsageError

# gatord 9.7's flags that have no bearing on Arm NN.
_IGNORED_SWITCHES = "-a/--allow-command -D/--disable-kernel-annotations -L/--capture-log -T/--trace"
_IGNORED_WITH_VALUE = (
    "-c/--config-xml -e/--events-xml -E/--append-events-xml -f/--use-efficient-ftrace -F/--spe-sample-rate "
    "-g/--gpu-timeline -i/--pid -I/--inherit -k/--exclude-kernel -l/--android-pkg -m/--android-activity "
    "-M/--metric-group -n/--activity-args -N/--num-pmu-counters -O/--disable-cpu-onlining -p/--port -P/--pmus-xml "
    "-Q/--wait-process -r/--sample-rate -S/--system-wide -u/--call-stack-unwinding -W/--workflow -X/--spe "
    "-Y/--off-cpu-time -z/--smmuv3-model -Z/--mmap-pages"
)
# With these gatord prints what the hardware has, and records nothing.
_QUERIES = ("-R", "--print", "-J", "--probe-report")
_APP, _IGNORED = "gatord_py.app", "gatord_py.ignored"


class _GatordCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for at, word in enumerate(args):
            flag, _, attached = word.partition("=") if word.startswith("--") else (word[:2], "", word[2:])
            if flag in ("-A", "--app"):
                ctx.meta[_APP] = [attached, *args[at + 1 :]] if attached else args[at + 1 :]
                return super().parse_args(ctx, args[:at])
            if flag in _QUERIES:
                raise UsageError(f"{flag} lists what gatord can record of the CPU and GPU; gatord-py records Arm NN")
        return super().parse_args(ctx, args)


def _note_ignored(ctx: click.Context, flag: click.Parameter, value: object) -> None:
    if value:
        ctx.meta.setdefault(_IGNORED, []).append(flag.opts[-1])


def _ignored(flags: str, **kind: Any) -> Callable[[options.F], options.F]:
    settings = {"hidden": True, "expose_value": False, "callback": _note_ignored, **kind}
    return options.together(*(click.option(*names.split("/"), **settings) for names in flags.split()))


def _session_duration(path: Path) -> float:
    from xml.etree import ElementTree

    try:
        session = next(ElementTree.parse(path).iter("session"), None)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UsageError(f"{path} is not XML: {error}") from error
    if session is None:
        raise UsageError(f"{path} has no <session> element")
    duration = session.get("duration", "").strip() or "0"
    if not (duration.isdecimal() and len(duration) < 10):
        raise UsageError(f"{path}: the duration {duration!r} is not a whole number of seconds")
    return float(duration)


@click.command(
    cls=_GatordCommand,
    short_help="gatord's own flags; the word `gatord` may be left out.",
    epilog="gatord's flags for the CPU, the GPU, Android and Streamline are accepted, and have no effect.",
)
@click.option(
    "-o", "--output", type=options.PATH, metavar="DIR", help="The capture; .apc is added.  [default: a fresh name]"
)
@click.option("-A", "--app", metavar="CMD...", expose_value=False, help="Launch the rest of the command line.")
@click.option(
    "-w", "--app-cwd", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Its working directory."
)
@options.counters
@click.option("-t", "--max-duration", type=options.SECONDS, help="Seconds; 0 is unlimited.")
@click.option("-s", "--session-xml", type=options.PATH, metavar="FILE", help="Take the duration from this file.")
@click.option(
    "-x", "--stop-on-exit", type=bool, default=True, metavar="yes|no", help="Stop when the application exits."
)
@preload_option
@click.option("-d", "--debug", is_flag=True, help="Log each connection.")
@options.force
@click.version_option(None, "-V", "-v", "--version", package_name="gatord-py", prog_name="gatord-py")
@_ignored(_IGNORED_SWITCHES, is_flag=True)
@_ignored(_IGNORED_WITH_VALUE, multiple=True)
@click.pass_context
def gatord(
    ctx: click.Context,
    output: Path | None,
    app_cwd: Path | None,
    counters: list[str] | None,
    max_duration: float | None,
    session_xml: Path | None,
    stop_on_exit: bool,
    preload: bool,
    debug: bool,
    force: bool,
) -> int:
    """Record to an .apc folder, with gatord's flags.

    \b
    gatord-py -o out.apc -t 10 -A ./app args
    """
    runtime.prepare()
    from gatord_py.capture.format.manifest import Manifest
    from gatord_py.capture.writing.writer import CaptureWriter
    from gatord_py.launch.child import check_runnable
    from gatord_py.launch.launcher import Launcher
    from gatord_py.launch.outcome import holds_nothing
    from gatord_py.launch.targets.target import Command, LaunchOptions
    from gatord_py.views.logs import start_logging

    start_logging("brief", logging.INFO if debug else logging.WARNING)
    command, folder = ctx.meta.get(_APP, []), apc_path(output or Path(time.strftime("capture-%Y%m%d-%H%M%S")), force)
    app = Command(command, folder=str(app_cwd) if app_cwd else None)
    if _APP in ctx.meta:
        check_runnable(app)
    if max_duration is None and session_xml:
        max_duration = _session_duration(session_xml)
    own_counters = [name for name in counters or () if name.casefold().startswith("armnn") or name in ("all", "none")]
    ignored = [*ctx.meta.get(_IGNORED, []), *(name for name in counters or () if name not in own_counters)]
    if ignored:
        files.warn([f"only Arm NN is recorded, not the CPU, the GPU or the kernel; ignoring {_listed(ignored)}"])
    if output is None:
        files.warn([f"Streamline cannot connect, so this records to {folder}; `gatord-py serve --http` is a live view"])
    choices = LaunchOptions(
        counters=own_counters or None,
        period=timedelta(milliseconds=1),
        host=False,  # an .apc folder has no place for its samples
        no_kernels=True,  # nor for these
        preload=preload,
        any_client=True,
        max_duration=max_duration,
        detached=True,
        stop_on_exit=stop_on_exit,
    )
    with Launcher(choices) as launcher:
        # If we are killed, this folder is left behind, and opens as a capture.
        folder.parent.mkdir(parents=True, exist_ok=True)
        recording = Path(tempfile.mkdtemp(prefix=f"{folder.name}.recording-", dir=folder.parent))
        with CaptureWriter(recording, Manifest.here(command=command)) as writer:
            outcome = launcher.record(app, writer, ready=lambda: click.echo("Gator ready"))
    capture = files.read_capture(recording)
    empty = holds_nothing(capture.streams)
    # With no application to launch it is a daemon. An idle spell is then no failure, and scripts expect the folder.
    if not (command and empty):
        write_apc(capture, folder)
    query = Query(counters=bool(own_counters))
    status = conclude(outcome, writer, capture, None if empty else folder, query, counters_suffice=True)
    shutil.rmtree(recording)
    return status if command or status != ExitStatus.NO_DATA else ExitStatus.OK


def _listed(names: list[str], most: int = 8) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
