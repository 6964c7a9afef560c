from pathlib import Path

import click

from gatord_py.address import ARMNN_SOCKET, TcpAddress
from gatord_py.cli import options, runtime
from gatord_py.errors import UsageError


@click.command()
@click.argument("server", metavar="HOST:PORT", required=False, type=options.Parsed("host:port", TcpAddress.parse))
@click.option("-n", "--namespace", default=ARMNN_SOCKET[1:], metavar="NAME", help="The abstract socket to listen on.")
@click.option(
    "--buffer", type=click.IntRange(1), metavar="MB", help="The most to hold while the network stalls.  [default: 128]"
)
@click.option("--print-script", is_flag=True, help="Print the relay as one file that needs only Python 3.7.")
def relay(server: TcpAddress | None, namespace: str, buffer: int | None, print_script: bool) -> int:
    """Accept Arm NN here, and forward it to `serve --tcp` elsewhere."""
    if print_script:
        click.echo((Path(__file__).parent.parent / "device" / "relay.py").read_text(encoding="utf-8"), nl=False)
        return 0
    if server is None:
        raise UsageError("name the server as HOST:PORT, or pass --print-script")
    runtime.prepare()
    from gatord_py.device import relay as script

    return script.run(server.host, server.port, namespace, buffer or script.DEFAULT_BUFFER_MB)
