"""Reading captures and writing results, the same way in every command."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from gatord_py.capture.reading.window import Window
from gatord_py.errors import UsageError
from gatord_py.text import printable

if TYPE_CHECKING:
    from gatord_py.api import Capture
    from gatord_py.views.document import Document

LONG_READ_BYTES = 100 << 20


@contextmanager
def progress_bar(title: str, total: int, worthwhile: bool = True) -> Iterator[Callable[[int], None]]:
    """Shown on a terminal only."""
    if not (worthwhile and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task(title, total=total)
        yield lambda amount: bar.advance(task, amount)


def read_capture(
    path: Path, window: Window | None = None, model: Sequence[Path] = (), kernels: Sequence[Path] = ()
) -> "Capture":
    from gatord_py.api import Capture
    from gatord_py.capture.reading.reader import read

    window = window or Window()
    # Kernels are matched against every inference, so with them the window is cut afterwards.
    now, later = (Window(), window) if kernels else (window, Window())
    found = read(path, now, lambda size: progress_bar("Reading", size, size > LONG_READ_BYTES))
    return Capture(*found).join(model=model, kernels=kernels).select(later.since, later.until, later.app)


def check_free(path: Path | None, force: bool) -> None:
    if path and path.is_dir():
        raise UsageError(f"{path} is a folder; name a file")
    if path and path.is_file() and not force:
        raise UsageError(f"{path} exists; name another file, or replace it with --force")
    if path and not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write that takes the place of `path` only once it is whole."""
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.part")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def text_output(path: Path | None) -> Iterator[IO[str]]:
    if path is None:
        yield sys.stdout
    else:
        with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace") as out:
            yield out


def write_text(path: Path | None, text: str) -> None:
    with text_output(path) as out:
        out.write(text)


def write_result(
    path: Path | None, form: str, document: "Document", data: Callable[[], dict[str, Any]], title: str = ""
) -> None:
    """`form` is table, markdown, json or html. Only a page has the title."""
    if form == "json":
        write_text(path, json.dumps(data(), indent=1) + "\n")
    elif form == "html":
        from gatord_py.views.page.document_page import document_page

        write_text(path, document_page(title, document))
    elif form == "markdown":
        from gatord_py.views import markdown

        write_text(path, markdown.render(document))
    elif document:
        from gatord_py.views import terminal

        with text_output(path) as out:
            terminal.show(document, out)


def check_page_output(path: Path | None) -> None:
    if path is None and sys.stdout.isatty():
        raise UsageError("--format html needs a file: add -o report.html")


def format_of(path: Path | None, forms: tuple[str, ...] = ("json", "csv", "markdown", "html")) -> str:
    ending = path.suffix.lower().removeprefix(".").replace("md", "markdown") if path else ""
    return ending if ending in forms else "table"


def complain(message: str) -> None:
    click.echo("gatord-py: " + "\n".join(map(printable, message.split("\n"))), err=True)


def warn(warnings: Iterable[str]) -> None:
    """For formats that have no place for them."""
    for warning in warnings:
        complain(printable(warning))
