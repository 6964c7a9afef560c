import logging
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatord_py.capture.reading.window import Window
from gatord_py.cli import files, model_options, options, runtime, target_options
from gatord_py.cli.preload import preload_option
from gatord_py.cli.window import window_options
from gatord_py.errors import ExitStatus, NoDataError, UsageError
from gatord_py.launch.targets.target import BoardOptions, LaunchOptions
from gatord_py.units import parse_duration

if TYPE_CHECKING:
    from gatord_py.analysis.gate.compare import Criteria
    from gatord_py.analysis.gate.comparison import Comparison
    from gatord_py.api import Capture
    from gatord_py.launch.experiment import Recording

_FORMS = ("json", "markdown", "html")


@click.command(cls=model_options.ModelCommand)
@click.argument("base")
@click.argument("new")
@click.option(
    "--exec", "execute", is_flag=True, help="BASE and NEW are shell commands or models: record both, by turns."
)
@click.option(
    "--repeat",
    type=click.IntRange(1),
    metavar="N",
    help="With --exec, runs of each.  [default: 5, and up to 20 if in doubt]",
)
@click.option(
    "--keep", type=options.PATH, metavar="DIR", help="With --exec, keep the captures as DIR/base and DIR/new."
)
@target_options.on_boards
@options.launching
@preload_option
@target_options.as_launch_options
@model_options.for_compare
@click.option("--threshold", type=options.PERCENT, help="The smallest relative change that matters.  [default: 5%]")
@click.option(
    "--min-effect",
    type=options.Parsed("time", parse_duration),
    help="The smallest absolute one.  [default: 1us, or 0.2% of the latency if more]",
)
@options.warmup
@window_options
@click.option(
    "--format", "form", type=click.Choice(["table", *_FORMS]), help="[default: table, or by the ending of -o]"
)
@options.output_file
@options.junit
def compare(
    base: str,
    new: str,
    execute: bool,
    threshold: float | None,
    min_effect: int | None,
    warmup: int,
    window: Window,
    form: str | None,
    output: Path | None,
    force: bool,
    junit: Path | None,
    repeat: int | None,
    keep: Path | None,
    launch: LaunchOptions,
    boards: list[BoardOptions],
    choices: model_options.ModelChoices,
) -> ExitStatus:
    """Say whether NEW is slower than BASE, and in which layers.

    \b
    gatord-py compare before/ after/
    gatord-py compare --exec "./app_old" "./app_new"
    gatord-py compare --exec old.tflite new.tflite
    gatord-py compare --exec "m.tflite --backends CpuAcc" "m.tflite --backends GpuAcc"

    Exit status: 0 no regression, 1 a regression, 3 cannot tell.
    """
    runtime.prepare()
    from gatord_py.analysis.gate import compare as analysis
    from gatord_py.views import verdicts

    form = form or files.format_of(output, _FORMS)
    files.check_free(output, force)
    files.check_free(junit, force=True)
    if form == "html":
        files.check_page_output(output)
    criteria = analysis.Criteria(threshold, min_effect, warmup)
    if execute:
        captures, comparison = _record([base, new], criteria, window, force, repeat, keep, launch, boards, choices)
    else:
        joined = model_options.files_of_sides(choices)
        recording = {"repeat": repeat, "keep": keep, "isolate": launch.isolate, "any-client": launch.any_client}
        for name, given in (recording | {"no-preload": not launch.preload, "on": boards}).items():
            if given:
                raise UsageError(f"--{name} goes with --exec")
        captures = [
            files.read_capture(Path(name), window, *side) for name, side in zip((base, new), joined, strict=True)
        ]
        comparison = analysis.compare(captures[0], captures[1], criteria)

    if junit:
        from gatord_py.views.junit import of_comparison

        files.write_text(junit, of_comparison(comparison))
    if form == "html":
        from gatord_py.views.page.html import comparison_page

        files.write_text(output, comparison_page(list(zip((base, new), captures, strict=True)), comparison, warmup))
    else:
        files.write_result(output, form, verdicts.comparison_document(comparison), comparison.to_dict)
    if output:
        files.warn([verdicts.headline(comparison)])
    return comparison.status


def _record(
    commands: list[str],
    criteria: "Criteria",
    window: Window,
    force: bool,
    repeat: int | None,
    keep: Path | None,
    launch: LaunchOptions,
    boards: list[BoardOptions],
    choices: model_options.ModelChoices,
) -> tuple[list["Capture"], "Comparison"]:
    from gatord_py.analysis.gate import compare as analysis
    from gatord_py.analysis.gate.comparison import RUNS_AT_A_TIME
    from gatord_py.launch.experiment import Experiment, Side
    from gatord_py.views.logs import start_logging

    start_logging("brief", logging.WARNING)
    with target_options.target_of(boards) as target, tempfile.TemporaryDirectory() as scratch:
        jobs = model_options.jobs_of(target, commands, choices)
        sides = [Side(job, Path(keep or scratch, name)) for job, name in zip(jobs, ("base", "new"), strict=True)]
        with Experiment(target, sides, launch, replace=force, quiet=True) as experiment:
            more = repeat or RUNS_AT_A_TIME
            while more:
                title = f"Recording runs {experiment.rounds + 1} to {experiment.rounds + more} of each"
                with files.progress_bar(title, len(sides) * more) as advance:
                    experiment.record_all(more, advance)
                base, new = captures = [_recorded(recording, window) for recording in experiment.recordings]
                comparison = analysis.compare(base, new, criteria)
                more = 0 if repeat else comparison.further_runs(experiment.rounds)
        for job, capture in zip(jobs, captures, strict=True):
            files.warn(f"`{job.title}`: {problem}" for problem in job.check(capture.streams))
    return captures, comparison


def _recorded(recording: "Recording", window: Window) -> "Capture":
    from gatord_py.analysis.report.explanations import why_no_inferences
    from gatord_py.launch.outcome import why_elsewhere

    capture = files.read_capture(recording.writer.path, window)
    if not capture.model.inference_count:
        cause = why_elsewhere(recording.job.title.split()) or why_no_inferences(capture.streams)
        raise NoDataError(f"`{recording.job.title}`: {cause}")
    return capture
