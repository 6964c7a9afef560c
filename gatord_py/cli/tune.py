import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from gatord_py.cli import files, options, runtime
from gatord_py.cli.option_groups import model_options, target_options
from gatord_py.errors import ExitStatus, UsageError
from gatord_py.launch.targets.target import BoardOptions, LaunchOptions
from gatord_py.text import printable

_FORMS = ("json", "markdown", "html")


@click.command()
@click.argument("model_file", metavar="MODEL", type=options.PATH)
@click.option("-t", "--max-duration", "seconds", type=options.SECONDS, default="2min", help="The time limit.")
@options.tolerance
@click.option("--threshold", type=options.PERCENT, default="5%", help="The smallest gain that is worth a change.")
@model_options.for_tune
@target_options.on_boards
@click.option("--isolate", is_flag=True, help="Record the layers that gain in a private network namespace.")
@click.option(
    "--format", "form", type=click.Choice(["table", *_FORMS]), help="[default: table, or by the ending of -o]"
)
@options.output_file
def tune(
    model_file: Path,
    seconds: float,
    tolerance: str | None,
    threshold: float,
    choices: model_options.ModelChoices,
    boards: list[BoardOptions],
    isolate: bool,
    form: str | None,
    output: Path | None,
    force: bool,
) -> int:
    """Find the fastest way to run a .tflite model whose answers are still right.

    \b
    gatord-py tune model.tflite
    gatord-py tune model.tflite --input photos.npy --tolerance 1%

    It tries the runners, backends and settings that the machine has. A setting that you give is kept in
    every candidate. Exit status: 0 there is a recommendation, 3 there is none.
    """
    runtime.prepare()
    from gatord_py.analysis.tuning.agreement import Tolerance
    from gatord_py.launch.runners.bare_model import BareModel
    from gatord_py.launch.tuning.search import Search, TuningOptions
    from gatord_py.views.documents.tuning import headline, tuning_document
    from gatord_py.views.logs import start_logging

    start_logging("brief", logging.WARNING)
    form = form or files.format_of(output, _FORMS)
    files.check_free(output, force)
    if form == "html":
        files.check_page_output(output)
    if not seconds:
        raise UsageError("--max-duration must be more than 0")
    limit = Tolerance.parse(tolerance) if tolerance else Tolerance()
    chosen = TuningOptions(choices.settings, seconds, limit, threshold, LaunchOptions(isolate=isolate))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a CI job's time limit, too, gets what is known
    with target_options.target_of(boards) as target, _progress(seconds) as say:
        model = BareModel(target, model_file, choices.feed.input, choices.feed.input_shape)
        search = Search(model, chosen, say)
        tuning = search.run()
    files.write_result(output, form, tuning_document(tuning), tuning.to_dict, title=f"Tuning {tuning.model}")
    if output:
        files.warn([headline(tuning)])
    if search.link_lost:
        return ExitStatus.BAD_INPUT
    return 128 + signal.SIGINT if tuning.interrupted else tuning.status


@contextmanager
def _progress(seconds: float) -> Iterator[Callable[[str], None]]:
    """One line that changes on a terminal, and a line for each step in a log. It draws only between runs."""
    start, on_terminal = time.monotonic(), sys.stderr.isatty()
    erase = "\r\x1b[K" if on_terminal else ""

    def say(step: str) -> None:
        line = f"[{time.monotonic() - start:3.0f} s of {seconds:g}] {printable(step)}"
        click.echo(f"{erase}{line[:79]}" if on_terminal else line, err=True, nl=not on_terminal)

    try:
        yield say
    finally:
        click.echo(erase, err=True, nl=False)
