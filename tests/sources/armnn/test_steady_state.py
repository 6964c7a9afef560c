"""Reusing the join of a repeated inference must change nothing but the cost."""

import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatord_py import wire
from tests import synthetic
from tests.sources.armnn.support import by_the_general_join, contents, decoded, share_joined, timeline_packets
from tests.support import recorded


def steady(rounds=60, first_guid=0):
    """Two networks by turns, one of them from two threads, with an input that has a new workload each time."""
    client = synthetic.Client()
    client.guids = iter(range(first_guid, 1 << 62))
    (network, workloads, layers), other = client.load(["input", *(f"a{n}" for n in range(20))]), client.load(["b"])
    for number in range(rounds):
        fresh = client.workload(layers[0])
        client.commit()
        client.infer((network, [fresh, *workloads[1:]]), [number + n for n in range(21)], thread=1 + number // 3 % 2)
        client.packets.append(wire.PeriodicCapture(client.now, ((0, 1),)).build())
        client.infer(other, [1000 + number])
    return bytes(client)


STEADY = steady()


@pytest.mark.parametrize("size", [3000, 20_000])
@pytest.mark.parametrize("first_guid", [0, (1 << 32) - 20_000])
def test_repeats_skip_the_join_and_keep_their_own_times(size, first_guid):
    stream, joined = share_joined(steady(200, first_guid), size)
    first, second = stream.networks
    assert joined < 0.2
    assert first.executions["duration"].tolist() == [number + n for number in range(200) for n in range(21)]
    assert first.executions["layer"].tolist() == list(range(21)) * 200
    assert first.inferences["thread"].tolist() == [1 + number // 3 % 2 for number in range(200)]
    assert second.inferences["duration"].tolist() == list(range(1000, 1200))
    assert not stream.loss.detected


@pytest.mark.parametrize("name", ["kws-23.08", "dropped-20.08", "exhausted-start-20.08"])
def test_real_streams_repeat(name):
    stream, joined = share_joined(recorded(name), 5000)
    assert joined < 0.7
    assert contents(stream) == contents(by_the_general_join(recorded(name), 5000))


@settings(max_examples=40)
@given(data=st.data())
def test_a_damaged_repeat_gets_what_the_general_join_gives(data):
    packets, timeline = timeline_packets(STEADY)
    random = data.draw(st.randoms(use_true_random=True))
    at = random.choice(timeline[len(timeline) // 2 :])
    if data.draw(st.integers(0, 4)):
        word = 8 + 4 * random.randrange(len(packets[at]) // 4 - 2)
        value = struct.unpack_from("<I", packets[at], word)[0] + random.choice([1, -1, 8, 5000, 1 << 31])
        packets[at] = packets[at][:word] + struct.pack("<I", value % (1 << 32)) + packets[at][word + 4 :]
    else:
        del packets[at]
    damaged = b"".join(packets)
    assert contents(decoded(damaged, 50_000)) == contents(by_the_general_join(damaged, 50_000))


def test_a_stream_that_stops_inside_a_repeat_is_mid_inference():
    packets, timeline = timeline_packets(STEADY)
    stream = decoded(b"".join(packets[: timeline[-2]]), 5000)
    assert [network.inference_count for network in stream.networks] == [59, 59]
    assert stream.loss.kinds == ["cut_off"]
