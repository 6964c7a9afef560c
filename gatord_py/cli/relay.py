import click

from gatord_py.address import ARMNN_SOCKET, TcpAddress, UnixAddress
from gatord_py.cli import options, runtime
from gatord_py.errors import ExitStatus


@click.command()
@click.argument("server", metavar="HOST:PORT", type=options.Parsed("host:port", TcpAddress.parse))
@click.option("-n", "--namespace", default=ARMNN_SOCKET[1:], metavar="NAME", help="The abstract socket to listen on.")
@click.option(
    "--buffer",
    type=click.IntRange(1, 2000),
    default=128,
    metavar="MB",
    help="The most to hold for a client while the network stalls.",
)
def relay(server: TcpAddress, namespace: str, buffer: int) -> ExitStatus:
    """Accept Arm NN here, and forward it to `serve --tcp`, or another server, elsewhere."""
    runtime.prepare()
    import asyncio

    from gatord_py.launch.board.relay import relay as forward
    from gatord_py.views.logs import start_logging

    start_logging("brief")
    return asyncio.run(forward(server, UnixAddress(f"@{namespace}"), buffer * 1_000_000))
