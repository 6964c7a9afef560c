"""A live stream as the server received it, whatever became of its recording."""

from dataclasses import replace

from gatord_py.model import Loss, Stream


def loss_in_memory(stream: Stream) -> Loss:
    """A stream's loss is stored with it, so it counts a recording that fell short. Memory lacks nothing for that."""
    loss = stream.loss
    rest = replace(loss, detected=False, certain=False, evidence=[], kinds=[])
    for kind, evidence in zip(loss.kinds, loss.evidence, strict=True):
        if kind != "short_recording":
            rest = rest.with_evidence(kind, evidence)
    return rest


def as_received(stream: Stream) -> Stream:
    """For a report of what is in memory. It shares its tables with `stream`."""
    return replace(stream, loss=loss_in_memory(stream))
