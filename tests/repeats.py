"""The preloaded library's shapes and repeats, packed with `struct` alone."""

import struct
from itertools import pairwise

from tests import synthetic

_MESSAGE_BYTES = (16, 12, 20, 40, 24)  # by id; a label has its text too
_GUID_PLACES = ((), (4,), (), (8, 16, 24), (16,))


def shape(number, messages):
    return synthetic.packet(48, 1, struct.pack("<I", number) + messages)


def repeat(number, first_guid, times):
    steps = [later - earlier for earlier, later in pairwise(times)]
    return synthetic.packet(48, 2, struct.pack(f"<IQQ{len(steps)}I", number, first_guid, times[0], *steps))


def _taken_apart(messages):
    """The messages with their own GUIDs counted from 0 and with no times; the first GUID; and the times."""
    bare, times, at = bytearray(messages), [], 0
    (first,), (last,) = struct.unpack_from("<Q", messages, 4), struct.unpack_from("<Q", messages, len(messages) - 32)
    while at < len(messages):
        (kind,) = struct.unpack_from("<I", messages, at)
        for place in _GUID_PLACES[kind]:
            if first <= (guid := struct.unpack_from("<Q", messages, at + place)[0]) <= last:
                struct.pack_into("<q", bare, at + place, first - guid - 1)
        if kind == 4:
            times += struct.unpack_from("<Q", messages, at + 4)
            struct.pack_into("<Q", bare, at + 4, 0)
        at += _MESSAGE_BYTES[kind] + (0 if kind else struct.unpack_from("<I", messages, at + 12)[0] + 3 & ~3)
    return bytes(bare), first, times


def shortened(stream, stays_whole=lambda _: False):
    """The stream, with each packet that is like an earlier one as a repeat, unless its position `stays_whole`."""
    packets, numbers, sent = [], {}, set()
    for position, packet in enumerate(synthetic.split(stream)):
        if packet[:4] == b"\0\0\1\4" and packet[8] == 1 and not stays_whole(position):
            bare, first_guid, times = _taken_apart(packet[8:])
            if bare in numbers and len(times) > 1:
                if (number := numbers[bare]) not in sent:
                    sent.add(number)
                    packets.append(shape(number, packet[8:]))
                packet = repeat(number, first_guid, times)
            numbers.setdefault(bare, len(numbers))
        packets.append(packet)
    return b"".join(packets)
