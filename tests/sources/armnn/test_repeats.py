"""A stream of the library's repeats gives what the same stream gives whole."""

import struct
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatord_py import wire
from tests import synthetic
from tests.repeats import repeat, shape, shortened
from tests.sources.armnn.support import by_the_general_join, contents, decoded, made_whole, share_joined


def whole(rounds=60, first_guid=0):
    """Two networks by turns, one of them from two threads, with an input that has a new workload each time."""
    client = synthetic.Client()
    client.guids = count(first_guid)
    (network, workloads, layers), other = client.load(["input", *(f"a{n}" for n in range(9))]), client.load(["b"])
    for number in range(rounds):
        fresh = client.workload(layers[0])
        client.infer((network, [fresh, *workloads[1:]]), [number + n for n in range(10)], thread=1 + number // 3 % 2)
        client.packets.append(wire.PeriodicCapture(client.now, ((0, 1),)).build())
        client.infer(other, [1000 + number])
    return bytes(client)


WHOLE = whole()


@pytest.mark.parametrize("size", [500, 1 << 20])
@pytest.mark.parametrize("first_guid", [0, (1 << 32) - 20_000])
def test_repeats_skip_the_join_and_keep_their_own_times(size, first_guid):
    data = whole(600, first_guid)
    stream, joined = share_joined(short := shortened(data), size)
    first, second = stream.networks
    assert len(short) < len(data) / 10 and joined < 0.15 and not stream.loss.detected
    assert first.executions["duration"].tolist() == [number + n for number in range(600) for n in range(10)]
    assert first.inferences["thread"].tolist() == [1 + number // 3 % 2 for number in range(600)]
    assert second.inferences["duration"].tolist() == list(range(1000, 1600))


@settings(max_examples=25)
@given(kept_whole=st.sets(st.integers(0, 200), max_size=60), size=st.integers(200, 30_000))
def test_any_mix_of_repeats_and_whole_packets_is_the_same_stream(kept_whole, size):
    short = shortened(WHOLE, kept_whole.__contains__)
    assert made_whole(short) == WHOLE
    assert contents(decoded(short, size)) == contents(by_the_general_join(WHOLE, size))


@given(random=st.randoms(use_true_random=True))
def test_a_repeat_with_a_damaged_time_gets_what_its_packet_would(random):
    packets = synthetic.split(shortened(WHOLE))
    at = random.choice([at for at, each in enumerate(packets) if each[:4] == b"\0\0\2\xc0"][60:])
    word = random.randrange(20, len(packets[at]), 4)
    value = struct.unpack_from("<I", packets[at], word)[0] + random.choice([1, 5000, 1 << 30, 1 << 31])
    packets[at] = packets[at][:word] + struct.pack("<I", value % (1 << 32)) + packets[at][word + 4 :]
    damaged = b"".join(packets)
    assert contents(decoded(damaged, 5000)) == contents(decoded(made_whole(damaged), 50_000))


INFERENCE = synthetic.split(WHOLE)[-1][8:]
LONG_LABEL = struct.pack("<IQ", 0, synthetic.guid_of("x")) + synthetic.string("x" * 2000)


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        (b"", repeat(77, 10**6, [1, 2, 3, 4]), "a repeat fits no shape that was sent"),
        (shape(77, INFERENCE), repeat(77, 10**6, [1, 2, 3]), "a repeat fits no shape that was sent"),
        (b"", synthetic.packet(48, 2, b"\0"), "a repeat fits no shape that was sent"),
        (b"", shape(77, INFERENCE[:-4]), "a shape does not hold the messages of an inference"),
        (b"", shape(77, b""), "a shape does not hold the messages of an inference"),
        (b"", shape(77, INFERENCE + LONG_LABEL), "a shape is over the limit of 512 bytes for each event"),
        (b"", shape(77, INFERENCE * 700), "at most 262,144 bytes of messages"),
        (b"", synthetic.packet(1, 1, b"\x09\0\0\0"), "has the id 9, which was not declared"),
    ],
    ids=range(8),
)
def test_a_bad_packet_is_named_at_its_offset_and_all_before_it_is_kept(good, bad, cause):
    before = shortened(WHOLE) + good
    stream = decoded(before + bad + synthetic.split(before)[-1])
    in_messages = 8 if bad[3] == 4 else 0
    assert cause in stream.error and f"byte {len(before) + in_messages}" in stream.error
    assert stream.inference_count == 120


def test_a_shape_is_forgotten_when_another_takes_its_slot():
    def error(replacing):
        before = WHOLE + shape(5, INFERENCE) + shape(replacing, INFERENCE)
        return decoded(before + repeat(5, 10**6, [10**13] * 4), len(before)).error

    assert error(6) is None and "fits no shape" in error(5 + 128)


def test_where_a_shape_is_gone_its_repeats_are_left_out_of_a_listing():
    later = synthetic.packet(1, 1, INFERENCE)
    assert made_whole(WHOLE + repeat(77, 10**6, [1, 2, 3, 4]) + later) == WHOLE + later
