import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatord_py.analysis.report.query import Query
from gatord_py.cli import files, options, runtime
from gatord_py.cli.each_board import board_tag
from gatord_py.cli.jobs import commands_of_set, job_of
from gatord_py.cli.option_groups import host_options, model_options, table_options, target_options
from gatord_py.cli.preload import kernels_option, preload_option
from gatord_py.cli.report import show_report
from gatord_py.errors import ExitStatus, NoDataError
from gatord_py.launch.targets.target import BoardOptions, Command, LaunchOptions

if TYPE_CHECKING:
    from gatord_py.api import Capture
    from gatord_py.capture.writing.writer import CaptureWriter
    from gatord_py.launch.outcome import Outcome


@click.command(cls=model_options.ModelCommand, context_settings={"allow_interspersed_args": False})
@click.option(
    "-o", "--output", type=options.PATH, metavar="DIR", help="Where to save the capture.  [default: a fresh name]"
)
@options.force
@click.option(
    "--repeat", type=click.IntRange(1), default=1, metavar="N", help="Run the command N times, into one capture."
)
@target_options.on_boards
@options.launching
@preload_option
@kernels_option
@click.option("--timeline/--no-timeline", default=True, help="Switch the per-layer timeline on or off.")
@options.recording
@host_options.host
@host_options.cpu
@target_options.as_launch_options
@model_options.for_run
@table_options.as_query
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(
    output: Path | None,
    force: bool,
    repeat: int,
    query: Query,
    tags: Sequence[tuple[str, str]],
    command: tuple[str, ...],
    launch: LaunchOptions,
    boards: Sequence[BoardOptions],
    choices: model_options.ModelChoices,
) -> int:
    """Run a command or a .tflite model, record it, and show where the time went.

    \b
    gatord-py run -- ./my_armnn_app --its --options
    gatord-py run model.tflite --runs 20
    gatord-py run a.tflite b.tflite --on pi --on rock -o results
    gatord-py run --on root@board -- ./my_armnn_app

    The program needs no change. The exit status is the command's, unless that is 0.
    """
    runtime.prepare()
    from gatord_py.views.logs import start_logging

    start_logging("brief", logging.WARNING)
    query, commands = replace(query, counters=launch.counters is not None), commands_of_set(command)
    if len(commands) > 1 or len(boards) > 1:
        from gatord_py.cli.run_set import SetOfRuns

        return SetOfRuns(boards, commands, choices, launch, dict(tags), repeat, query).record(output, force)
    with target_options.target_of(boards) as target:
        from gatord_py.launch.experiment import Experiment, Side
        from gatord_py.launch.outcome import holds_nothing, why_elsewhere

        job = job_of(target, Command(command), choices)
        side = Side(job, output, board_tag(boards, target) | dict(tags))
        with Experiment(target, [side], launch, replace=force) as experiment:
            experiment.record(repeat)
    [recording] = experiment.recordings
    writer, outcome = recording.writer, recording.outcome
    outcome.runs_elsewhere = None if boards else why_elsewhere(command)
    capture = files.read_capture(writer.path)
    counters_suffice = not launch.timeline
    saved: Path | None = writer.path
    if not (writer.failure or (counters_suffice and writer.size)) and holds_nothing(capture.streams):
        recording.discard()
        saved = None
    status = conclude(outcome, writer, capture, saved, query, counters_suffice)
    files.warn(job.check(capture.streams))
    return status


def conclude(
    outcome: "Outcome",
    writer: "CaptureWriter",
    capture: "Capture",
    saved: Path | None,
    query: Query,
    counters_suffice: bool,
) -> int:
    """Show the report, or why there is none. `saved` is None if there was nothing to keep. Returns the exit status."""
    from gatord_py.launch.outcome import remarks, why_no_report

    status = ExitStatus.BAD_INPUT if writer.failure else ExitStatus.OK
    try:
        if saved is None:
            raise NoDataError
        show_report(capture, query, counters_suffice=counters_suffice)
    except NoDataError as error:
        status = status or error.status
        files.complain(str(error) if capture.model.inference_count else why_no_report(outcome, capture.streams))
    finally:
        for remark in remarks(outcome, capture.streams):
            files.complain(remark)
        if saved:
            files.warn([f"the capture is saved in {saved}"])
    return outcome.status or status
