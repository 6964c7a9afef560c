import tempfile
from pathlib import Path

import click

from gatord_py.analysis.report.query import Query
from gatord_py.cli import files, options, runtime
from gatord_py.cli.report import show_report


@click.command()
@click.option("-o", "--output", type=options.PATH, metavar="DIR", help="Keep the capture here.")
@options.force
def demo(output: Path | None, force: bool) -> None:
    """Profile a simulated device. It needs no Arm NN."""
    runtime.prepare()
    import uvloop

    from gatord_py.capture.format.manifest import Manifest
    from gatord_py.capture.writing.writer import CaptureWriter
    from gatord_py.launch.demo import record_demo

    with tempfile.TemporaryDirectory() as scratch:
        with CaptureWriter(
            output or scratch, Manifest.here({"device": "simulated"}), if_exists="replace" if force else "refuse"
        ) as capture:
            click.echo("This device is simulated: a small vision network in NumPy, not Arm NN.\n")
            uvloop.run(record_demo(capture))
        show_report(files.read_capture(capture.path), Query())
    click.echo("\nFor a real application: gatord-py run -- ./my_armnn_app")
    if output:
        files.warn([f"the capture is saved in {output}"])
