from pathlib import Path

import click

from gatord_py.address import ARMNN_SOCKET, TcpAddress, UnixAddress
from gatord_py.cli import files, options, runtime
from gatord_py.errors import ExitStatus, NoDataError, UsageError


def _speed(text: str) -> float | None:
    if text.strip().lower() == "max":
        return None
    number = text.strip().lower().removesuffix("x")
    if not (number.replace(".", "", 1).isdecimal() and float(number) > 0):
        raise UsageError(f"{text!r} is not a speed: give a number above 0, or max")
    return float(number)


@click.command()
@click.argument("capture", type=options.PATH)
@click.option(
    "--socket",
    is_flag=False,
    flag_value=ARMNN_SOCKET,
    type=options.SOCKET,
    help="@name or a file path.  [default: Arm NN's socket]",
)
@click.option("--tcp", type=options.TCP)
@click.option(
    "--speed",
    type=options.Parsed("x|max", _speed),
    default="1",
    help="Times the recorded pace, or as fast as possible.",
)
def replay(capture: Path, socket: UnixAddress | None, tcp: TcpAddress | None, speed: float | None) -> ExitStatus:
    """Play a capture to any server, as its clients did."""
    runtime.prepare()
    from gatord_py.capture.reading.opening import raw_streams
    from gatord_py.capture.reading.raw import overlapping
    from gatord_py.device.replay import replay_together

    if socket and tcp:
        raise UsageError("give --socket or --tcp, not both")
    everything, status = raw_streams(capture)[1], ExitStatus.OK
    files.warn(stream.missing for stream in everything if stream.missing)
    if not (streams := [stream for stream in everything if stream.size]):
        raise NoDataError(f"{capture} has no raw bytes to play")
    for group in overlapping(streams):
        faults = replay_together([stream.chunks() for stream in group], tcp or socket or UnixAddress(), speed)
        for stream, fault in zip(group, faults, strict=True):
            if fault:
                files.warn([f"{stream.info.file} was played up to a fault {fault}"])
                status = ExitStatus.BAD_INPUT
    return status
