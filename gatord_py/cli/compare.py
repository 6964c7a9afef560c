import logging
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gatord_py.capture.reading.window import Window
from gatord_py.cli import files, model_options, options, runtime
from gatord_py.cli.preload import preload_option
from gatord_py.cli.window import window_options
from gatord_py.errors import ExitStatus, NoDataError, UsageError
from gatord_py.units import parse_duration

if TYPE_CHECKING:
    from gatord_py.analysis.gate.compare import Criteria
    from gatord_py.analysis.gate.comparison import Comparison
    from gatord_py.api import Capture
    from gatord_py.capture.writing.writer import CaptureWriter
    from gatord_py.launch.model_job import Job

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
@options.launching
@preload_option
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
    **recording: Any,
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
    joined = [] if execute else model_options.files_of_sides(recording)
    if execute:
        captures, comparison = _record([base, new], criteria, window, force, **recording)
    elif given := [name for name, value in recording.items() if value and name != "preload"]:
        raise UsageError(f"--{given[0].replace('_', '-')} goes with --exec")
    elif not recording["preload"]:
        raise UsageError("--no-preload goes with --exec")
    else:
        captures = [
            files.read_capture(Path(name), window, **side) for name, side in zip((base, new), joined, strict=True)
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
    **choices: Any,
) -> tuple[list["Capture"], "Comparison"]:
    import uvloop

    from gatord_py.analysis.gate import compare as analysis
    from gatord_py.analysis.gate.comparison import RUNS_AT_A_TIME
    from gatord_py.capture.format.manifest import Manifest
    from gatord_py.capture.writing.writer import CaptureWriter
    from gatord_py.launch.interleave import record_by_turns
    from gatord_py.launch.launcher import Launcher, LaunchOptions
    from gatord_py.views.logs import start_logging

    start_logging("brief", logging.WARNING)
    with ExitStack() as stack:
        jobs = model_options.jobs_of(commands, choices, stack)
        launcher = stack.enter_context(Launcher(LaunchOptions(**choices)))
        folder, sides = keep or Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        for name, job in zip(("base", "new"), jobs, strict=True):
            writer = CaptureWriter(
                folder / name, Manifest.here(command=job.command), if_exists="replace" if force else "refuse"
            )
            sides.append((job, stack.enter_context(writer)))
        done, more = 0, repeat or RUNS_AT_A_TIME
        while more:
            with files.progress_bar(f"Recording runs {done + 1} to {done + more} of each", 2 * more) as advance:
                uvloop.run(record_by_turns(launcher, sides, range(done, done + more), advance))
            base, new = captures = [_recorded(job, writer, window) for job, writer in sides]
            comparison = analysis.compare(base, new, criteria)
            done += more
            more = 0 if repeat else comparison.further_runs(done)
        for job, capture in zip(jobs, captures, strict=True):
            files.warn(f"`{job.title}`: {problem}" for problem in job.check(capture.streams))
    return captures, comparison


def _recorded(job: "Job", writer: "CaptureWriter", window: Window) -> "Capture":
    from gatord_py.analysis.report.explanations import why_no_inferences

    writer.sync()
    capture = files.read_capture(writer.path, window)
    if not capture.model.inference_count:
        raise NoDataError(f"`{job.title}`: {why_no_inferences(capture.streams)}")
    return capture
