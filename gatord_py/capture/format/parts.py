"""The names of a segment's parts, and what its summary says of them."""

from typing import Any

from gatord_py.capture.format import plain_data
from gatord_py.capture.format.segment import Rows, Summary, TablePath
from gatord_py.model import Machine, Network, Stream
from gatord_py.model.window.ranges import Range, spanning, time_column

MACHINE = "machine"
# These keys of a stream are large and seldom change, so each is a part of its own.
COUNTERS, INFO = "counters", "info"
STREAM_PARTS = ("stream", COUNTERS, INFO)


def machine_part(machine: Machine) -> str:
    """Under this its series are stored. Its description is the part MACHINE of each stream that ran on it."""
    return f"{MACHINE} {machine.key}" if machine.key else MACHINE


def network_part(network: Network) -> str:
    return f"network {network.number}"


def summarise(summary: Summary, tables: dict[TablePath, Rows]) -> Summary:
    """Fill in what a summary says of the times in its tables."""
    for path, rows in tables.items():
        if (name := time_column(rows.columns)) is None:
            summary.divisible = False
        elif path[0].partition(" ")[0] in ("process", MACHINE):
            summary.unix = spanning([summary.unix, _extremes(rows, name)])
        elif path[1:] in (("inferences",), ("counters", "samples")) or path == ("stream", "spans", "table"):
            summary.times = spanning([summary.times, _extremes(rows, name)])
    return summary


def _extremes(rows: Rows, name: str) -> Range:
    return int(rows.columns[name].min()), int(rows.columns[name].max())


def host_parts(stream: Stream) -> dict[str, Any]:
    """The descriptions that are not in a stream's raw bytes."""
    held = {"process": stream.process, MACHINE: stream.process.machine, "clock": stream.clock}
    return {name: plain_data.dump(each) for name, each in held.items()}


def stream_summary(stream: Stream, process: str | None, first_reading: int = 0) -> Summary:
    own, unix = (stream.clock.readings[name][first_reading:].tolist() for name in ("own", "unix"))
    return Summary(process=process, readings=list(zip(own, unix, strict=True)))
