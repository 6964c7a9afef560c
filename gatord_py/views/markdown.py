"""A document as GitHub-flavoured Markdown, in which users' text stays text."""

import re

from gatord_py.text import printable
from gatord_py.views.document import Document, Paragraph, Table

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "@": "@&#8203;"}  # the last keeps a name from paging someone
_SPECIAL = re.compile(r"[\\`*_\[\]|~#$<>&@]|:(?=//|[a-z_]+:)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?!\d)", re.IGNORECASE)
_FORMS = {"heading": "### {}", "point": "- {}", "warning": "> **Warning:** {}", "good": "**{}**", "bad": "**{}**"}


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda match: _ENTITIES.get(match[0], "\\" + match[0]), printable(text).strip())


def render(document: Document) -> str:
    return "\n\n".join(_table(block) if isinstance(block, Table) else _paragraph(block) for block in document) + "\n"


def _paragraph(paragraph: Paragraph) -> str:
    if paragraph.tone == "code":  # indented, since no text can end such a block
        return "\n".join(f"    {printable(line)}" for line in paragraph.text.split("\n"))
    return _FORMS.get(paragraph.tone, "{}").format(escape(paragraph.text))


def _table(table: Table) -> str:
    rule = [":--" if column < table.text_columns else "--:" for column in range(len(table.header))]
    rows = [list(map(escape, table.header)), rule]
    for index, row in enumerate(table.rows):
        form = "**{}**" if table.tones[index : index + 1] == ["bad"] else "{}"
        rows.append([form.format(text) if (text := escape(cell)) else "" for cell in row])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
