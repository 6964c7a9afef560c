"""Telling which streams come from one process. Pids repeat across boards, containers and time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from gatord_py import wire
from gatord_py.errors import ProtocolError
from gatord_py.model import Stream
from gatord_py.model.tables import EMPTY, Ints
from gatord_py.sources.armnn.batch import column

Read = Callable[[int, int], bytes]  # (offset, most bytes)
Reader = TypeVar("Reader")

_LOOK_AHEAD_BYTES = 1 << 20


class _Member:
    def __init__(self, stream: Stream, read: Read | None) -> None:
        self.stream = stream
        self._read = read

    @cached_property
    def early_links(self) -> Ints:
        """The GUIDs of the stream's first links. One process never uses such a GUID twice."""
        found, decoder, offset = [EMPTY], wire.Decoder(), 0
        with suppress(ProtocolError):  # the stream's reader reports it
            while self._read and (chunk := self._read(offset, _LOOK_AHEAD_BYTES - offset)):
                offset += len(chunk)
                for packet in decoder.feed(chunk):
                    if isinstance(packet, wire.TimelineMessages):
                        found.append(column(packet.relationships, "guid"))
                    elif isinstance(packet, wire.RepeatedMessages):
                        found.append(column(next(packet.pieces()).relationships, "guid"))
                        return np.concatenate(found)
        return np.concatenate(found)


class Processes(Generic[Reader]):
    def __init__(self) -> None:
        self._by_pid: dict[object, list[list[Reader]]] = defaultdict(list)
        self._members: dict[Reader, _Member] = {}

    def join(self, reader: Reader, stream: Stream, read: Read | None) -> list[Reader]:
        """The readers of this stream's process, its own last. The list grows as others join."""
        new = self._members[reader] = _Member(stream, read)
        # A Python device beside Arm NN has the same pid, but a GUID sequence of its own.
        key = stream.info.run, stream.info.peer, stream.pid, stream.metadata and stream.metadata.software
        processes = self._by_pid[key]
        if not processes or not _could_be_one_process(new, [self._members[each] for each in processes[-1]]):
            processes.append([])
        processes[-1].append(reader)
        return processes[-1]

    def keep_only(self, streams: set[Stream]) -> Iterator[Reader]:
        """Forget the readers of all other streams, and yield them."""
        for key, processes in list(self._by_pid.items()):
            for readers in processes:
                for reader in [each for each in readers if self._members[each].stream not in streams]:
                    readers.remove(reader)
                    del self._members[reader]
                    yield reader
            processes[:] = filter(None, processes)
            if not processes:
                del self._by_pid[key]


def _has_ring(member: _Member) -> bool:
    return bool(member.stream.metadata and member.stream.metadata.from_ring)


def _could_be_one_process(new: _Member, others: list[_Member]) -> bool:
    # A process has one ring at a time. After `exec` the same pid has another, and its GUIDs start again.
    if _has_ring(new) and any(map(_has_ring, others)):
        return False
    started = new.stream.info.started or 0
    lives_overlap = any(each.stream.info.ended is None or each.stream.info.ended >= started for each in others)
    return lives_overlap and not any(np.isin(new.early_links, each.early_links).any() for each in others)
