"""Feeding streams to the reader, and taking them apart."""

from dataclasses import asdict
from unittest import mock

from gatord_py.model import Model, StreamInfo
from gatord_py.sources.armnn import ArmnnSource
from gatord_py.sources.armnn.inferences import steady_state
from gatord_py.sources.armnn.timeline import Timeline
from gatord_py.wire.expander import Expander
from tests import synthetic


def fed(source, data, size=1 << 20, **info):
    reader = source.open(StreamInfo(**info))
    for at in range(0, len(data), size):
        reader.feed(data[at : at + size])
        source.model.trim()
    return reader


def decoded(data, size=1 << 20, **info):
    reader = fed(ArmnnSource(Model()), data, size, **info)
    reader.close()
    return reader.stream


def contents(stream):
    tables = [table for network in stream.networks for table in (network.inferences, network.executions)]
    columns = [{name: table[name].tolist() for name in table.names} for table in tables]
    return columns, asdict(stream.loss), stream.messages, stream.error, stream.stray_executions


def by_the_general_join(data, size):
    with mock.patch.object(steady_state, "pattern_of", return_value=None):
        return decoded(data, size)


def made_whole(data):
    return b"".join(frames.packets for frames in Expander().feed(data))


def share_joined(data, size):
    """The stream, and how much of it the general join was given."""
    sizes, join = [], Timeline.join

    def counted(timeline, messages):
        sizes.append(int((messages.stops - messages.heads).sum()))
        return join(timeline, messages)

    with mock.patch.object(Timeline, "join", counted):
        return decoded(data, size), sum(sizes) / len(made_whole(data))


def timeline_packets(data):
    """The stream's packets, and the positions of those that hold timeline messages."""
    packets = synthetic.split(data)
    return packets, [at for at, each in enumerate(packets) if each[:4] == b"\0\0\1\4"]


def without(packets, *positions):
    return b"".join(each for at, each in enumerate(packets) if at not in positions)
