"""A report, comparison or check as paragraphs and tables, which the terminal and Markdown both lay out."""

from dataclasses import field, replace
from typing import Literal

from gatord_py.frozen import frozen

Tone = Literal["plain", "heading", "note", "warning", "good", "bad", "point", "code"]  # code keeps its lines


@frozen
class Paragraph:
    text: str
    tone: Tone = "plain"


@frozen
class Table:
    """The first column is a name. It and the others up to `text_columns` are set left, and the rest right."""

    header: list[str]
    rows: list[list[str]]
    tones: list[Tone] = field(default_factory=list)
    text_columns: int = 1
    spare_columns: list[int] = field(default_factory=list)  # given up, in this order, to make room for the names


Document = list[Paragraph | Table]


def under_heading(heading: str, document: Document) -> Document:
    """As one section of a larger document. An empty one gets no heading."""
    blocks = [
        replace(each, tone="plain") if isinstance(each, Paragraph) and each.tone == "heading" else each
        for each in document
    ]
    return [Paragraph(heading, "heading"), *blocks] if blocks else []
