"""Deciding when to select a client's counters.

Arm NN has a few buffers for all that it sends, and aborts if a counter sample finds none free. Only
its timeline can use them up. So, unless the user named counters, they are selected only for a client
that has the preloaded library, has its timeline off, or is not Arm NN.

A client does not say that its timeline is off. But it obeys commands in order, and one whose timeline
is on sends a timeline directory in answer to the acknowledgement. So the server sends an empty
selection, which changes nothing: if its echo comes with no timeline directory before it, the timeline is off.
"""

import logging
from enum import Enum, auto

from gatord_py.model import Stream
from gatord_py.server.commands.counter_choice import ALL_COUNTERS, choose_counters
from gatord_py.server.policy import Policy
from gatord_py.server.unprotected.socket_holder import is_plain_armnn
from gatord_py.wire import ActivateTimeline, Command, PeriodicSelection, StreamMetadata
from gatord_py.wire.legacy import is_old

log = logging.getLogger("gatord_py")


class _Sampling(Enum):
    UNKNOWN = auto()
    ASKED = auto()  # the empty selection has been sent
    SAFE = auto()
    SAFE_WHILE_TIMELINE_IS_OFF = auto()
    UNSAFE = auto()


class CounterSelector:
    """It is told what passes between server and client, and returns the commands to send."""

    def __init__(self, stream: Stream, policy: Policy) -> None:
        self._stream, self._policy = stream, policy
        self._sampling = _Sampling.UNKNOWN
        self._due = False  # a directory has come, and has not been answered
        self._selected = False  # the selection in force is this object's
        self._was_told = False  # it has been sent a selection, by anyone
        self._from_ring = False

    def saw_metadata(self, metadata: StreamMetadata) -> None:
        policy, self._from_ring = self._policy, metadata.from_ring
        if policy.counters is not None or not is_plain_armnn(metadata):
            self._sampling = _Sampling.SAFE
        elif policy.timeline or is_old(metadata):  # some old clients cannot switch their timeline off
            self._sampling = _Sampling.UNSAFE
        elif policy.timeline is False and self._sampling is _Sampling.UNKNOWN:
            self._sampling = _Sampling.SAFE_WHILE_TIMELINE_IS_OFF

    def saw_new_directory(self) -> None:
        self._due = self._policy.steps is None and self._policy.period_us > 0

    def saw_timeline_directory(self) -> None:
        if self._sampling in (_Sampling.UNKNOWN, _Sampling.ASKED):
            self._sampling = _Sampling.UNSAFE

    def saw_selection(self) -> None:
        if self._sampling is _Sampling.ASKED:
            self._sampling = _Sampling.SAFE_WHILE_TIMELINE_IS_OFF

    def answer(self) -> list[Command]:
        """What to send, now that a batch of packets has been seen."""
        commands = self._selection()
        # A ring samples all its counters until it is told otherwise, since its program does not wait for the server.
        if self._from_ring and not self._was_told and self._stream.counters.by_uid:
            self._was_told = True
            return commands or [PeriodicSelection()]
        return commands

    def _selection(self) -> list[Command]:
        if not self._due or self._sampling is _Sampling.ASKED:
            return []
        if self._sampling is _Sampling.UNKNOWN:
            self._sampling = _Sampling.ASKED
            return [PeriodicSelection()]
        self._due = False
        if self._sampling is _Sampling.UNSAFE:
            self._explain()
            return []
        patterns = [ALL_COUNTERS] if self._policy.counters is None else self._policy.counters
        uids = choose_counters(self._stream, patterns)
        self._selected = bool(uids)
        return [PeriodicSelection(self._policy.period_us, uids)] if uids else []

    def before(self, command: Command) -> list[Command]:
        """What must be sent ahead of a command that comes from the embedding program."""
        if isinstance(command, PeriodicSelection):
            self._due = self._selected = False
            self._was_told = True
        elif isinstance(command, ActivateTimeline) and self._sampling is not _Sampling.SAFE:
            self._sampling = _Sampling.UNSAFE
            if self._selected:
                self._selected = False
                self._explain()
                return [PeriodicSelection()]
        return []

    def _explain(self) -> None:
        log.info(
            "client %d: counters are off, since a sample can abort Arm NN while its timeline is on. "
            "To get them, start it with LD_PRELOAD=$(gatord-py preload), or take the risk with --counters all",
            self._stream.id,
        )
