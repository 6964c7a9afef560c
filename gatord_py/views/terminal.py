"""Laying a document out for a terminal. Text is never parsed as markup, and control characters are spelt out."""

import re
import textwrap
from collections.abc import Iterator
from typing import IO

from rich.cells import cell_len

from gatord_py.text import printable, shortened
from gatord_py.views.document import Document, Paragraph, Table, Tone

_STYLES: dict[Tone, str] = {"heading": "bold", "note": "dim", "warning": "yellow", "good": "green", "bad": "red"}
_WIDEST = 120
_NARROWEST_NAME, _WIDEST_NAME = 8, 32
_BEFORE_UNIT = re.compile(r"(?<=\d) (?=(?:[nµm]?s|[kMG]B)\b)")
_NO_BREAK = "\N{NO-BREAK SPACE}"

Line = tuple[str, Tone]


def show(document: Document, out: IO[str]) -> None:
    if not out.isatty():
        print(as_text(document), file=out, flush=True)
        return
    from rich.console import Console  # a sixth of start-up, which a pipe need not pay

    console = Console(file=out)
    # Through `out` itself: a console would write past the stand-in that keeps a live table in its place.
    with console.capture() as styled:
        for text, tone in lines(document, min(max(console.width, 80), _WIDEST)):
            console.out(text, style=_STYLES.get(tone), highlight=False)
    print(styled.get(), end="", file=out, flush=True)


def as_text(document: Document) -> str:
    return "\n".join(text for text, _ in lines(document, 80))


def lines(document: Document, width: int) -> Iterator[Line]:
    for index, block in enumerate(document):
        if index and (isinstance(block, Table) or block.tone == "heading" or isinstance(document[index - 1], Table)):
            yield "", "plain"
        yield from _table(block, width) if isinstance(block, Table) else _paragraph(block, width)


def _paragraph(paragraph: Paragraph, width: int) -> Iterator[Line]:
    if paragraph.tone == "code":
        yield from ((f"    {printable(line)}", "plain") for line in paragraph.text.split("\n"))
        return
    first, rest = ("- ", "  ") if paragraph.tone == "point" else ("", "")
    text = _BEFORE_UNIT.sub(_NO_BREAK, printable(paragraph.text))
    # Wide characters take two columns.
    room = max(width - min(cell_len(text) - len(text), width // 2), 1)
    for line in textwrap.wrap(text, room, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False):
        yield line.replace(_NO_BREAK, " "), paragraph.tone


def _fitted(text: str, width: int) -> str:
    length = width
    while cell_len(shortened(text, length)) > width:
        length -= 1
    return shortened(text, length)


def _table(table: Table, width: int) -> Iterator[Line]:
    rows = [
        [printable(row[0]), *(_fitted(printable(cell), 36) for cell in row[1:])] for row in (table.header, *table.rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    given_up: list[int] = []
    for column in table.spare_columns:
        if (
            min(widths[0], _WIDEST_NAME) + sum(room + 1 for at, room in enumerate(widths) if at and at not in given_up)
            > width
        ):
            given_up.append(column)
    widths = [room for at, room in enumerate(widths) if at not in given_up]
    rows = [[cell for at, cell in enumerate(row) if at not in given_up] for row in rows]
    gap = "  " if sum(widths) + 2 * len(widths) <= width else " "
    widths[0] = max(min(widths[0], width - sum(widths[1:]) - len(gap) * (len(widths) - 1)), _NARROWEST_NAME)
    tones: list[Tone] = ["heading", *table.tones]
    for index, row in enumerate(rows):
        tone = tones[index] if index < len(tones) else "plain"
        # A name that does not fit gets a line of its own, so that it can still be told from its neighbours.
        if cell_len(row[0]) > widths[0]:
            yield _fitted(row[0], width), tone
            row[0] = ""
        padding = [" " * (room - cell_len(cell)) for cell, room in zip(row, widths, strict=True)]
        cells = [
            cell + pad if at < table.text_columns else pad + cell
            for at, (cell, pad) in enumerate(zip(row, padding, strict=True))
        ]
        yield gap.join(cells).rstrip(), tone
