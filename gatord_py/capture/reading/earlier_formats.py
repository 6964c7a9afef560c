"""Giving spans to what format 2 stored without them: the built-in profiler's kernels, and a pipeline's stages."""

import numpy as np

from gatord_py.capture.format.keys import Columns, NetworkOfFormat2
from gatord_py.capture.format.stored_stream import Blocks, StoredStream
from gatord_py.capture.reading.stored_table import StoredTable
from gatord_py.errors import CaptureError
from gatord_py.model import Network, Stream
from gatord_py.model.spans import SpanName, Spans
from gatord_py.model.tables import Table
from gatord_py.sources.armnn.inferences.stages import is_pipeline, restore_outer_stages

# `execution` is a row of the network's executions, and `offset` is the time from that execution's start.
_KERNEL_COLUMNS = ("execution", "name", "offset", "duration")


def restore_kernels(network: Network, part: str, stored: StoredStream, blocks: Blocks) -> None:
    """Such segments are never read in part, so the rows of executions count from the first."""
    described = stored.latest(part, NetworkOfFormat2) if network.builtin else None
    if not (described and described.kernels and described.kernels.names):
        return
    table = Table(**dict.fromkeys(_KERNEL_COLUMNS, np.int64))
    if rows := blocks.get((part, "kernels", "table")):
        table = StoredTable(rows, table, Columns("table", {name: name for name in _KERNEL_COLUMNS})).in_memory()
    executions = table["execution"]
    if rows and (np.diff(executions, prepend=0, append=len(network.executions) - 1) < 0).any():
        raise CaptureError(f"{rows[0].file.path} holds kernels that are in no execution")
    spans = Spans([SpanName("kernel", name) for name in described.kernels.names])
    spans.add(
        name=table["name"],
        start=network.executions["start"][executions] + table["offset"],
        duration=table["duration"],
        thread=network.executions["thread"][executions],
    )
    network.replace_spans(spans, executions)


def restore_stages(stream: Stream) -> None:
    """A stream that was finished after a crash may have spans for only some of its stages."""
    if is_pipeline(stream) and not (stream.staged and all(map(_has_every_stage, stream.networks))):
        restore_outer_stages(stream)


def _has_every_stage(network: Network) -> bool:
    return np.array_equal(network.inferences["spans"], network.inferences["executions"])
