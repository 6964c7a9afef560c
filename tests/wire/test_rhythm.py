"""Packets that are found by guessing must be the ones that were sent."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatord_py import wire
from gatord_py.errors import ProtocolError
from gatord_py.wire.rhythm import Rhythm
from tests import synthetic

TIMELINE, CAPTURE, UNKNOWN = (1, 1), (3, 0), (9, 9)
kinds = st.tuples(st.sampled_from([TIMELINE, TIMELINE, CAPTURE, UNKNOWN]), st.integers(0, 40))


def packets_of(kinds, order="<"):
    """Each body is full of false headers, on which a wrong guess could land."""
    false = synthetic.packet(*TIMELINE, bytes(8), order)[:8] * 5
    return [synthetic.packet(*kind, false[:size], order) for kind, size in kinds]


def framed(stream, size, order="<"):
    framer = wire.Framer(order)
    for at in range(0, len(stream), size):
        yield from (frame.raw for frame in framer.feed(stream[at : at + size]))


@settings(max_examples=60)
@given(
    cycles=st.lists(st.lists(kinds, min_size=1, max_size=7), min_size=1, max_size=2),
    changes=st.lists(st.tuples(st.integers(0, 4000), st.lists(kinds, max_size=2)), max_size=8),
    size=st.integers(6000, 30_000),
    order=st.sampled_from("<>"),
)
def test_a_cycle_is_framed_whatever_breaks_it(cycles, changes, size, order):
    sent = [kind for cycle in cycles for kind in cycle * (2000 // len(cycle))]
    for at, others in changes:
        sent[at : at + 1] = others
    packets = packets_of(sent, order)
    assert list(framed(b"".join(packets), size, order)) == packets


def test_most_of_a_steady_stream_is_guessed_although_counters_interrupt_it(monkeypatch):
    guessed, follow = [], Rhythm.follow

    def noting(*arguments):
        guessed.extend(ends := follow(*arguments))
        return ends

    monkeypatch.setattr(Rhythm, "follow", noting)
    sent = [(TIMELINE, 40), (TIMELINE, 40), (TIMELINE, 8)] * 4000
    for at in range(0, len(sent), 200):
        sent.insert(at, (CAPTURE, 14))
    packets = packets_of(sent)
    assert list(framed(b"".join(packets), 30_001)) == packets
    assert len(guessed) > 0.9 * len(packets)


def test_a_bad_header_in_a_steady_stream_is_refused_at_its_offset():
    good = b"".join(packets_of([(TIMELINE, 16)] * 3000))
    found = []
    with pytest.raises(ProtocolError, match="over the limit") as caught:
        found.extend(framed(good + good[:4] + (5 << 20).to_bytes(4, "little") + good, 20_000))
    assert (len(found), caught.value.offset) == (3000, len(good))


def test_packets_that_do_not_repeat_have_no_rhythm():
    assert Rhythm.of(np.arange(1000, dtype=np.uint64), np.full(1000, 8)) is None
