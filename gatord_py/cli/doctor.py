from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatord_py.cli import files, options, runtime
from gatord_py.cli.option_groups import target_options
from gatord_py.errors import ExitStatus

if TYPE_CHECKING:
    from gatord_py.launch.doctor import Diagnosis


@click.command()
@click.option("-o", "--output", type=options.PATH, default=".", metavar="DIR", help="Where captures will go.")
@target_options.on("Check this board instead of this machine; repeatable.")
def doctor(output: Path, on: tuple[str, ...], board_folder: str | None) -> ExitStatus:
    """Check what could stop a first capture. Exit 1 if something would."""
    runtime.prepare()
    from gatord_py.launch.doctor import diagnose
    from gatord_py.views.document import Document, Paragraph, Tone

    found = _diagnose_boards(on, board_folder, output) if on else diagnose(output)
    tones: dict[str, Tone] = {"ok": "good", "warning": "warning", "problem": "bad"}
    document: Document = []
    for each in found:
        document += [Paragraph(f"{each.subject}: {each.state}", tones[each.state]), Paragraph(each.text, "point")]
    files.write_result(None, "table", document, dict)
    return ExitStatus.FAILED if any(each.state == "problem" for each in found) else ExitStatus.OK


def _diagnose_boards(addresses: tuple[str, ...], place: str | None, output: Path) -> list["Diagnosis"]:
    import asyncio

    from gatord_py.launch.board.doctor import diagnose_board
    from gatord_py.launch.board.routes import route_to
    from gatord_py.launch.doctor import diagnose_disk

    routes = list(map(route_to, addresses))
    return [*(each for route in routes for each in asyncio.run(diagnose_board(route, place))), diagnose_disk(output)]
