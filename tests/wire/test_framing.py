"""The packets that are found must be the ones that were sent, wherever the reads fall."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatord_py import wire
from gatord_py.errors import ProtocolError
from tests import synthetic

TIMELINE, CAPTURE, UNKNOWN = (1, 1), (3, 0), (9, 9)
kinds = st.tuples(st.sampled_from([TIMELINE, TIMELINE, CAPTURE, UNKNOWN]), st.integers(0, 40))


def packets_of(kinds, order="<"):
    """Each body is full of false headers."""
    false = synthetic.packet(*TIMELINE, bytes(8), order)[:8] * 5
    return [synthetic.packet(*kind, false[:size], order) for kind, size in kinds]


def framed(stream, size, order="<"):
    framer = wire.Framer(order)
    for at in range(0, len(stream), size):
        yield from (frame.raw for frame in framer.feed(stream[at : at + size]))


@settings(max_examples=60)
@given(sent=st.lists(kinds, max_size=50), size=st.integers(1, 600), order=st.sampled_from("<>"))
def test_packets_are_framed_whatever_the_size_of_a_read(sent, size, order):
    packets = packets_of(sent, order)
    assert list(framed(b"".join(packets), size, order)) == packets


def test_a_bad_header_in_a_steady_stream_is_refused_at_its_offset():
    good = b"".join(packets_of([(TIMELINE, 16)] * 3000))
    found = []
    with pytest.raises(ProtocolError, match="over the limit") as caught:
        found.extend(framed(good + good[:4] + (5 << 20).to_bytes(4, "little") + good, 20_000))
    assert (len(found), caught.value.offset) == (3000, len(good))
