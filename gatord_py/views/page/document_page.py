"""A document as a page with no script, in the report's style."""

from html import escape
from importlib.resources import files

from gatord_py.text import printable
from gatord_py.views.document import Document, Paragraph, Table

_HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">"""
# With no script to choose the theme, the report's dark colours follow the system's choice.
_DARK = ':root[data-theme="dark"]'
_STYLE = (
    "pre { padding: 8px; border-radius: 6px; background: var(--page); user-select: all; } .scroll { max-height: none; }"
)


def document_page(title: str, document: Document) -> str:
    style = (files(__package__) / "assets" / "page.css").read_text(encoding="utf-8")
    dark = style.partition(_DARK)[2].partition("}")[0]
    style += f"@media (prefers-color-scheme: dark) {{ :root{dark}}} }}\n{_STYLE}"
    sections: list[list[str]] = []
    for block in document:
        if not sections or (isinstance(block, Paragraph) and block.tone == "heading"):
            sections.append([])
        sections[-1].append(_table(block) if isinstance(block, Table) else _paragraph(block))
    body = "\n".join("\n".join(["<section>", *blocks, "</section>"]) for blocks in sections)
    return (
        f"{_HEAD}\n<title>{_text(title)}</title>\n<style>{style}</style>\n</head>\n<body>\n"
        f'<main id="page">\n<header><h1>{_text(title)}</h1></header>\n{body}\n</main>\n</body>\n</html>\n'
    )


def _text(text: str) -> str:
    return escape(printable(text))


def _paragraph(paragraph: Paragraph) -> str:
    if paragraph.tone == "code":
        return "<pre>{}</pre>".format("\n".join(map(_text, paragraph.text.split("\n"))))
    text = _text(paragraph.text)
    return f"<h2>{text}</h2>" if paragraph.tone == "heading" else f'<p class="{paragraph.tone}">{text}</p>'


def _table(table: Table) -> str:
    def row(cells: list[str], tag: str, tone: str) -> str:
        kinds = ["text" if at < table.text_columns else "figure" for at in range(len(cells))]
        inner = "".join(f'<{tag} class="{kind}">{_text(cell)}</{tag}>' for kind, cell in zip(kinds, cells, strict=True))
        return f'<tr class="{tone}">{inner}</tr>'

    tones = table.tones or ["plain"] * len(table.rows)
    rows = "\n".join(row(cells, "td", tone) for cells, tone in zip(table.rows, tones, strict=True))
    return (
        f'<div class="scroll" tabindex="0"><table>\n<thead>{row(table.header, "th", "plain")}</thead>\n'
        f"<tbody>\n{rows}\n</tbody></table></div>"
    )
