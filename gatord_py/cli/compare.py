import logging
from pathlib import Path

import click

from gatord_py.capture.reading.window import Window
from gatord_py.cli import files, options, runtime
from gatord_py.cli.option_groups import model_options, target_options
from gatord_py.cli.option_groups.window import window_options
from gatord_py.cli.preload import kernels_option, preload_option
from gatord_py.errors import ExitStatus, UsageError
from gatord_py.launch.targets.target import BoardOptions, LaunchOptions
from gatord_py.units import parse_duration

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
@kernels_option
@target_options.as_launch_options
@model_options.for_compare
@click.option("--threshold", type=options.PERCENT, help="The smallest relative change that matters.  [default: 5%]")
@click.option(
    "--min-effect",
    type=options.Parsed("time", parse_duration),
    help="The smallest absolute one.  [default: 1us, or 0.2% of the latency if more]",
)
@options.tolerance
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
    tolerance: str | None,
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

    A folder of captures, a folder of models and a list of models are sets, which are compared pair by pair.

    Exit status: 0 no regression, 1 a regression, 3 cannot tell.
    """
    runtime.prepare()
    from gatord_py.analysis.gate.compare import Criteria
    from gatord_py.analysis.tuning.agreement import Tolerance
    from gatord_py.cli.compare_sides import Compared, Recorded, Stored
    from gatord_py.cli.several import show_comparisons
    from gatord_py.views.documents import verdicts

    form = form or files.format_of(output, _FORMS)
    files.check_free(output, force)
    files.check_free(junit, force=True)
    if form == "html":
        files.check_page_output(output)
    criteria = Criteria(threshold, min_effect, warmup)
    if execute:
        from gatord_py.views.logs import start_logging

        start_logging("brief", logging.WARNING)
        limit = Tolerance.parse(tolerance) if tolerance else Tolerance()
        result = Recorded(criteria, window, choices, boards, launch, limit, repeat, keep, force).compare(base, new)
    else:
        recording = {"repeat": repeat, "keep": keep, "tolerance": tolerance, "on": boards}
        recording |= {"isolate": launch.isolate, "any-client": launch.any_client, "no-preload": not launch.preload}
        recording["no-kernels"] = launch.no_kernels
        for name in (name for name, given in recording.items() if given):
            raise UsageError(f"--{name} goes with --exec")
        result = Stored(criteria, window, choices).compare(Path(base), Path(new))
    if not isinstance(result, Compared):
        return show_comparisons(result, form, output, junit)

    comparison, captures = result.comparison, result.captures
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
