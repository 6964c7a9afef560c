from pathlib import Path

import click

from gatord_py.capture.reading.window import Window
from gatord_py.cli import files, model_options, options, runtime
from gatord_py.cli.window import window_options
from gatord_py.errors import ExitStatus, NoDataError, UsageError

_FORMS = ("json", "markdown")
_DEFAULT_BUDGETS = Path("budgets.toml")


@click.command()
@click.argument("capture", type=options.PATH)
@click.option("--budgets", type=options.PATH, default=_DEFAULT_BUDGETS, metavar="FILE", help="The limits, in TOML.")
@click.option("--init", is_flag=True, help="Write a starting budget file from this capture.")
@options.warmup
@window_options
@model_options.joining
@click.option(
    "--format", "form", type=click.Choice(["table", *_FORMS]), help="[default: table, or by the ending of -o]"
)
@options.output_file
@options.junit
def check(
    capture: Path,
    budgets: Path,
    init: bool,
    warmup: int,
    window: Window,
    form: str | None,
    output: Path | None,
    force: bool,
    junit: Path | None,
    **joined: tuple[Path, ...],
) -> ExitStatus:
    """Check a capture against time budgets.

    Exit status: 0 within budget, 1 a budget is broken, 3 cannot tell.
    """
    runtime.prepare()
    if init:
        return _write_starting_file(capture, window, output or budgets, force, warmup, joined)
    if budgets == _DEFAULT_BUDGETS and not budgets.exists():
        raise UsageError(f"there is no {budgets} here; name a budget file with --budgets, or write one with --init")
    from gatord_py.analysis.gate.budget_file import read_budgets
    from gatord_py.views.junit import of_check
    from gatord_py.views.verdicts import check_document, check_headline

    limits = read_budgets(budgets)
    files.check_free(output, force)
    files.check_free(junit, force=True)
    result = files.read_capture(capture, window, **joined).check(limits, warmup=warmup)
    if junit:
        files.write_text(junit, of_check(result))
    files.write_result(output, form or files.format_of(output, _FORMS), check_document(result), result.to_dict)
    if output:
        files.warn([check_headline(result).text])
    return result.status


def _write_starting_file(
    source: Path, window: Window, path: Path, force: bool, warmup: int, joined: dict[str, tuple[Path, ...]]
) -> ExitStatus:
    from gatord_py.analysis.gate.data_quality import too_lossy, unattributed
    from gatord_py.analysis.gate.starting_budgets import starting_budgets

    files.check_free(path, force)
    capture = files.read_capture(source, window, **joined)
    if not capture.model.inference_count:
        raise NoDataError("The capture has no complete inference to take budgets from.")
    report = capture.report(warmup=warmup)
    for reason in (too_lossy(capture.streams, "The capture"), *unattributed(report)):
        if reason:
            raise NoDataError(f"{reason}.")
    files.write_text(path, starting_budgets(report))
    files.warn([f"wrote {path}"])
    return ExitStatus.OK
