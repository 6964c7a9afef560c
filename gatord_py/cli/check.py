from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatord_py.capture.reading.sets import expanded
from gatord_py.capture.reading.window import Window
from gatord_py.cli import files, options, runtime
from gatord_py.cli.option_groups import model_options
from gatord_py.cli.option_groups.window import window_options
from gatord_py.cli.several import show_checks
from gatord_py.errors import ExitStatus, GatordError, NoDataError, UsageError

if TYPE_CHECKING:
    from gatord_py.analysis.gate.budget_file import Budgets
    from gatord_py.analysis.gate.budgets import Check
    from gatord_py.analysis.gate.sets import VerdictSet

_FORMS = ("json", "markdown", "html")
_DEFAULT_BUDGETS = Path("budgets.toml")


@click.command()
@click.argument("captures", metavar="CAPTURE...", type=options.PATH, nargs=-1, required=True)
@click.option("--budgets", type=options.PATH, default=_DEFAULT_BUDGETS, metavar="FILE", help="The limits, in TOML.")
@click.option("--init", is_flag=True, help="Write a starting budget file from the captures.")
@options.warmup
@window_options
@model_options.joining
@click.option(
    "--format", "form", type=click.Choice(["table", *_FORMS]), help="[default: table, or by the ending of -o]"
)
@options.output_file
@options.junit
def check(
    captures: tuple[Path, ...],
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
    """Check a capture, several, or a folder of them against time budgets.

    Exit status: 0 within budget, 1 a budget is broken, 3 cannot tell.
    """
    runtime.prepare()
    paths = expanded(captures)
    if paths[1:] and any(joined.values()):
        raise UsageError("--model and --kernels go with one capture")
    if init:
        return _write_starting_file(paths, window, output or budgets, force, warmup, joined)
    if budgets == _DEFAULT_BUDGETS and not budgets.exists():
        raise UsageError(f"there is no {budgets} here; name a budget file with --budgets, or write one with --init")
    from gatord_py.analysis.gate.budget_file import read_budgets
    from gatord_py.views.documents.verdicts import check_document, check_headline
    from gatord_py.views.junit import of_check

    limits = read_budgets(budgets)
    files.check_free(output, force)
    files.check_free(junit, force=True)
    form = form or files.format_of(output, _FORMS)
    if form == "html":
        files.check_page_output(output)
    if paths[1:]:
        return show_checks(_check_each(paths, limits, warmup, window), form, output, junit)
    result = files.read_capture(paths[0], window, **joined).check(limits, warmup=warmup)
    if junit:
        files.write_text(junit, of_check(result))
    files.write_result(output, form, check_document(result), result.to_dict, "Budgets")
    if output:
        files.warn([check_headline(result).text])
    return result.status


def _check_each(paths: Sequence[Path], limits: "Budgets", warmup: int, window: Window) -> "VerdictSet[Check]":
    from gatord_py.analysis.gate.budget_scope import Scope, unused_rules
    from gatord_py.analysis.gate.sets import VerdictSet

    checks: VerdictSet[Check] = VerdictSet()
    scopes = []
    for path in paths:
        try:
            capture = files.read_capture(path, window)
            scopes.append(scope := Scope.of(capture.streams, capture.manifest.tags))
            # That other rules are for other captures goes without saying here.
            own = replace(limits, rules=[rule for rule in limits.rules if scope.is_in(rule) or not scope.models])
            checks.members[str(path)] = capture.check(own, warmup=warmup)
        except GatordError as error:
            checks.errors[str(path)] = str(error)
    checks.reasons += [f"A rule is for {each}, and no capture is" for each in unused_rules(limits.rules, scopes)]
    return checks


def _write_starting_file(
    sources: Sequence[Path], window: Window, path: Path, force: bool, warmup: int, joined: dict[str, tuple[Path, ...]]
) -> ExitStatus:
    from gatord_py.analysis.gate.data_quality import too_lossy, unattributed
    from gatord_py.analysis.gate.starting_budgets import starting_budgets

    files.check_free(path, force)
    reports = {}
    for source in sources:
        capture, which = files.read_capture(source, window, **joined), f"{source}: " if sources[1:] else ""
        if not capture.model.has_timings:
            raise NoDataError(f"{which}The capture has no complete inference to take budgets from.")
        reports[str(source)] = report = capture.report(warmup=warmup)
        for reason in filter(None, (too_lossy(capture.streams, "The capture"), *unattributed(report))):
            raise NoDataError(f"{which}{reason}.")
    files.write_text(path, starting_budgets(reports))
    files.warn([f"wrote {path}"])
    return ExitStatus.OK
