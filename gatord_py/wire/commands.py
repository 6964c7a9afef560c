"""What a server sends. A client echoes the two selections."""

from functools import cache
from typing import ClassVar

import construct as cs

from gatord_py.declared import JobSelection, Selection
from gatord_py.errors import ProtocolError
from gatord_py.frozen import frozen
from gatord_py.wire.fields import LITTLE, Order, Schema, parsing, unsigned
from gatord_py.wire.framing import Frame, PacketType, build_packet


@frozen
class _Empty:
    type: ClassVar[PacketType]

    def build(self, order: Order = LITTLE) -> bytes:
        return build_packet(self.type, b"", order)


class Acknowledge(_Empty):
    type = PacketType.ACKNOWLEDGE


class RequestDirectory(_Empty):
    type = PacketType.REQUEST_DIRECTORY


class ActivateTimeline(_Empty):
    type = PacketType.ACTIVATE_TIMELINE


class DeactivateTimeline(_Empty):
    type = PacketType.DEACTIVATE_TIMELINE


@cache
def _selection(order: Order, head_bytes: int) -> Schema:
    return cs.Sequence(unsigned(order, head_bytes), cs.GreedyRange(unsigned(order, 2)), cs.Terminated)


def _parse_selection(body: bytes, order: Order, head_bytes: int) -> tuple[int, tuple[int, ...]]:
    if not body:
        return 0, ()
    if len(body) > head_bytes + 2 * 0x10000:
        raise ProtocolError("a counter selection lists more uids than there are")
    with parsing("a counter selection"):
        head, uids, _ = _selection(order, head_bytes).parse(body)
    return head, tuple(uids)


class PeriodicSelection(Selection):
    type: ClassVar = PacketType.PERIODIC_SELECTION

    @classmethod
    def parse(cls, body: bytes, order: Order) -> "PeriodicSelection":
        return cls(*_parse_selection(body, order, 4))

    def build(self, order: Order = LITTLE) -> bytes:
        return build_packet(self.type, _selection(order, 4).build([self.period_us, self.uids, None]), order)


class PerJobSelection(JobSelection):
    type: ClassVar = PacketType.PER_JOB_SELECTION

    @classmethod
    def parse(cls, body: bytes, order: Order) -> "PerJobSelection":
        return cls(*_parse_selection(body, order, 8))

    def build(self, order: Order = LITTLE) -> bytes:
        return build_packet(self.type, _selection(order, 8).build([self.object_id, self.uids, None]), order)


Command = Acknowledge | RequestDirectory | ActivateTimeline | DeactivateTimeline | PeriodicSelection | PerJobSelection

_EMPTY_COMMANDS: tuple[Command, ...] = (Acknowledge(), RequestDirectory(), ActivateTimeline(), DeactivateTimeline())
_EMPTY: dict[int, Command] = {command.type: command for command in _EMPTY_COMMANDS}


def parse_command(frame: Frame, order: Order) -> Command | None:
    """The command in a server's packet, or None for an unknown one."""
    if frame.type == PeriodicSelection.type:
        return PeriodicSelection.parse(frame.body, order)
    if frame.type == PerJobSelection.type:
        return PerJobSelection.parse(frame.body, order)
    return _EMPTY.get(frame.type)
