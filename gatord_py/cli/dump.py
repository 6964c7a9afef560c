import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatord_py.cli import files, options, runtime
from gatord_py.errors import ExitStatus, NoDataError, ProtocolError
from gatord_py.text import printable

if TYPE_CHECKING:
    from gatord_py.analysis.protocol.conformance import Conformance
    from gatord_py.analysis.protocol.listing import Block, Item
    from gatord_py.capture.format.raw_stream import RawStream


@click.command()
@click.argument("capture", type=options.PATH)
@click.option("--format", "form", type=click.Choice(["text", "jsonl"]), default="text")
@click.option("--strict", is_flag=True, help="Check the client against the protocol; exit 1 on a violation.")
@click.option("-q", "--quiet", is_flag=True, help="With --strict, print only its findings.")
def dump(capture: Path, form: str, strict: bool, quiet: bool) -> ExitStatus:
    """Print each packet and message, with its offset."""
    runtime.prepare()
    from gatord_py.analysis.protocol.conformance import Conformance
    from gatord_py.capture.reading.opening import raw_streams
    from gatord_py.views import dump as view

    streams, remarks, status = raw_streams(capture)[1], [], ExitStatus.OK
    files.warn([stream.missing for stream in streams if stream.missing])
    if not any(stream.size for stream in streams):
        kept_as_segments = any(stream.missing for stream in streams)
        raise NoDataError(f"{capture} has no raw bytes to list" if kept_as_segments else f"{capture} is empty")
    for number, stream in enumerate(streams, 1):
        if not stream.size:
            continue
        conformance, name = Conformance(), str(stream.info.file)
        if form == "text" and len(streams) > 1 and not quiet:
            print(f"stream {number}: {printable(name)}")
        try:
            for item in _listing(stream, conformance):
                if strict:
                    conformance.see(item)
                if not quiet:
                    sys.stdout.write(f"{view.text_line(item) if form == 'text' else view.json_line(number, item)}\n")
        except ProtocolError as error:
            conformance.violation("malformed stream", error.cause, error.offset)
            if not strict:
                files.warn([f"{name}, {error}"])
                status = ExitStatus.BAD_INPUT
        remarks += [(name, remark) for remark in conformance.finish()] if strict else []
    if not strict:
        return status
    if form == "jsonl":
        sys.stdout.writelines(f"{view.remark_line(name, remark)}\n" for name, remark in remarks)
    else:
        files.write_result(None, "table", view.remarks_document(remarks), dict)
    return ExitStatus.FAILED if any(remark.violation for _, remark in remarks) else ExitStatus.OK


def _listing(stream: "RawStream", conformance: "Conformance") -> Iterator["Item | Block"]:
    from gatord_py.analysis.protocol.listing import Lister

    lister = Lister()
    if stream.gap:
        offset, size = stream.gap
        opening, stream = stream.split(offset)
        for chunk in opening.chunks():
            yield from lister.feed(chunk)
        lister.skip(size)
        conformance.skip()
    for chunk in stream.chunks():
        yield from lister.feed(chunk)
    lister.close()
