from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gatord_py.capture.reading.sets import expanded
from gatord_py.capture.reading.window import Window
from gatord_py.cli import files, options, runtime
from gatord_py.cli.option_groups import model_options
from gatord_py.cli.option_groups.window import window_options
from gatord_py.cli.several import write_trends
from gatord_py.errors import CaptureError, NoDataError, UsageError
from gatord_py.extras import require

if TYPE_CHECKING:
    from gatord_py.api import Capture

_LONG_EXPORT_ROWS = 200_000
_OF_ONE, _TABLES, _TRENDS = (
    ("archive", "perfetto", "chrome", "folded", "apc"),
    ("csv", "parquet"),
    ("github-benchmark", "bencher"),
)


@click.command()
@click.argument("captures", nargs=-1, required=True, type=options.PATH, metavar="CAPTURE...")
@click.option("--to", "form", required=True, type=click.Choice([*_OF_ONE, *_TABLES, *_TRENDS]))
@click.option("-o", "--output", required=True, type=options.PATH, metavar="FILE")
@click.option("--raw", is_flag=True, help="With --to archive, add the raw bytes, which `dump` and `replay` need.")
@click.option(
    "--name-by", multiple=True, metavar="TAG", help="Put this tag, such as board, in each trend's name; repeatable."
)
@window_options
@model_options.joining
@options.force
def export(
    captures: tuple[Path, ...],
    form: str,
    output: Path,
    raw: bool,
    name_by: tuple[str, ...],
    window: Window,
    force: bool,
    **joined: Any,
) -> None:
    """Convert a capture for another tool, or make it one small file to send.

    An archive is a zip file that every command opens. With csv and parquet, counter samples go to a second file:
    -o run.csv also writes run.counters.csv, and run.host.csv and run.kernels.csv if the capture has those.
    Folded stacks are for flame graph tools, and need a capture made with `run --cpu`.

    Several captures can go into one csv or parquet table, or one file for github-action-benchmark or Bencher.
    """
    runtime.prepare()
    captures = tuple(expanded(captures))
    if name_by and form not in _TRENDS:
        raise UsageError(f"--name-by goes with --to {' or '.join(_TRENDS)}")
    _check_options(form, len(captures), raw, window)
    if form != "apc":
        files.check_free(output, force)
    elif captures[0].resolve() == (output := apc_path(output, force)).resolve():
        raise UsageError("a capture cannot be exported onto itself")
    opened = {str(path): files.read_capture(path, window, **joined) for path in dict.fromkeys(captures)}
    _check_contents(opened, window)
    first, written = opened[str(captures[0])], [output]
    if form == "apc":
        write_apc(first, output)
    elif form == "archive":
        _write_archive(first, output, raw)
        if raw and (window.since or window.until):
            files.warn(["raw bytes cannot be cut to a window, so the archive has all those of the streams in it"])
    elif form in _TRENDS:
        with files.replacing(output) as draft:
            write_trends(opened, form, draft, [tag.strip() for each in name_by for tag in each.split(",")])
    else:
        written = _convert(opened, form, output, force)
    files.warn([f"wrote {' and '.join(map(str, written))}"])


def _check_options(form: str, captures: int, raw: bool, window: Window) -> None:
    if captures > 1 and form in _OF_ONE:
        raise UsageError(f"--to {form} takes one capture; these take several: {', '.join((*_TABLES, *_TRENDS))}")
    if raw and form != "archive":
        raise UsageError("--raw goes with --to archive")
    if form == "apc" and (window.since or window.until):
        raise UsageError("an .apc capture is made of whole streams, so it takes --app but not --since or --until")
    if form in ("perfetto", "parquet"):
        require(form)


def _check_contents(captures: dict[str, "Capture"], window: Window) -> None:
    """Print each capture's window and warnings, and refuse to write nothing."""
    from gatord_py.analysis.report.build import warnings_of
    from gatord_py.analysis.report.explanations import why_no_inferences

    for name, capture in captures.items():
        remarks = filter(None, [capture.manifest.window, *warnings_of(capture.streams, capture.manifest)])
        files.warn(f"{name}: {text}" if len(captures) > 1 else text for text in remarks)
    if not any(_rows(capture) or capture.model.inference_count for capture in captures.values()):
        streams = [stream for capture in captures.values() for stream in capture.streams]
        raise NoDataError("Nothing was recorded in that window." if window else why_no_inferences(streams))


def _rows(capture: "Capture") -> int:
    executions = sum(len(network.executions) for network in capture.networks)
    return executions + sum(len(stream.counters.samples) + len(stream.spans.table) for stream in capture.streams)


def _convert(captures: dict[str, "Capture"], form: str, output: Path, force: bool) -> list[Path]:
    from gatord_py.views.export import formats

    parts = [formats.Part(capture.streams, capture.manifest.tags, name) for name, capture in captures.items()]
    jobs, rows = formats.files(form, output, parts), sum(map(_rows, captures.values()))
    for path in jobs:
        files.check_free(path, force)
    files.warn(formats.warnings(form, parts[0].streams))
    with ExitStack() as stack:
        advance = stack.enter_context(files.progress_bar("Writing", rows, rows > _LONG_EXPORT_ROWS))
        for path, write in jobs.items():
            write(stack.enter_context(files.replacing(path)), advance)
    return list(jobs)


def _write_archive(capture: "Capture", path: Path, with_raw: bool) -> None:
    from gatord_py.capture.exchange import archive

    raw = capture.raw if with_raw else []
    files.warn(stream.missing for stream in raw if stream.missing)
    work = _rows(capture) + sum(stream.size for stream in raw)
    with files.progress_bar("Writing", work, work > 10 * _LONG_EXPORT_ROWS) as advance, files.replacing(path) as draft:
        archive.write(draft, capture.model, capture.manifest, raw, advance)


def apc_path(output: Path, force: bool) -> Path:
    """The folder to write, with `.apc` added as gatord does. Unlike gatord, it deletes nothing."""
    from gatord_py.capture.exchange.apc.layout import DATA_NAME

    folder = output if output.suffix == ".apc" else Path(f"{output}.apc")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        if not (folder / DATA_NAME).exists():
            raise UsageError(f"{folder} exists and is not an .apc capture; name another folder")
        if not force:
            raise UsageError(f"{folder} already holds a capture; name another folder, or replace it with --force")
    return folder


def write_apc(capture: "Capture", folder: Path) -> None:
    from gatord_py.capture.exchange.apc import writer as apc_writer

    raw = [each.left_out() if each.is_annotations else each for each in capture.raw]
    if raw and not any(stream.size or stream.fill for stream in raw):
        raise CaptureError("an .apc capture is made from raw bytes, and this capture has none")
    files.warn(stream.missing for stream in raw if stream.missing)
    folder.mkdir(parents=True, exist_ok=True)
    size = sum(stream.size for stream in raw)
    with ExitStack() as stack:
        advance = stack.enter_context(files.progress_bar("Writing", size, size > files.LONG_READ_BYTES))
        paths = {name: stack.enter_context(files.replacing(folder / name)) for name in apc_writer.FILE_NAMES}
        apc_writer.write(paths, capture.manifest, raw, capture.model, advance)
