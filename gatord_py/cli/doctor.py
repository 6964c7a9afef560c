from pathlib import Path

import click

from gatord_py.cli import files, options, runtime
from gatord_py.errors import ExitStatus


@click.command()
@click.option("-o", "--output", type=options.PATH, default=".", metavar="DIR", help="Where captures will go.")
def doctor(output: Path) -> ExitStatus:
    """Check what could stop a first capture. Exit 1 if something would."""
    runtime.prepare()
    from gatord_py.launch.doctor import diagnose
    from gatord_py.views.document import Document, Paragraph, Tone

    found = diagnose(output)
    tones: dict[str, Tone] = {"ok": "good", "warning": "warning", "problem": "bad"}
    document: Document = []
    for each in found:
        document += [Paragraph(f"{each.subject}: {each.state}", tones[each.state]), Paragraph(each.text, "point")]
    files.write_result(None, "table", document, dict)
    return ExitStatus.FAILED if any(each.state == "problem" for each in found) else ExitStatus.OK
