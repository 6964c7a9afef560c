"""From the protocol's bytes to spans, markers and counters."""

import random

import pytest

import gatord_py
from gatord_py.analysis.report.figures.counters import counter_reports
from gatord_py.model.spans import LONGEST_TEXT, MOST_NAMES, AnnotationCounts
from gatord_py.wire.annotations.schemas import NUMBER
from tests.annotations.support import DATA, RED, message, number, on_thread, opening, read, rows, span

EVERY_KIND = (DATA / "every-kind.annotations").read_bytes()


@pytest.mark.parametrize("chunk", [1, 7, 1000])
def test_every_kind_that_gator_s_own_library_sent(chunk):
    stream = read(EVERY_KIND, chunk)
    durations = {"zero": 130, "conv": 111, "prefill": 0, "decode": 0, "job": 1000, "job2": 5}
    assert {name: duration for name, _, duration, _ in rows(stream)} == durations
    assert {(each.kind, each.track) for each in stream.spans.names} == {
        *(("annotation", track) for track in ("", "ml: ops", "view: track")),
        ("marker", ""),
    }
    counters = {each.name: values.tolist() for each, _, values in stream.counters.series()}
    assert counters == {"LLM: tokens": [-300], "NPU: state": [1]}
    assert (stream.pid, stream.annotations) == (0x12CD, AnnotationCounts(images=1))


def test_one_thread_s_bytes_are_a_capture():
    [found] = gatord_py.open(DATA / "worker.annotations").report().spans
    assert (found.name, found.count, found.median_ns, found.threads) == ("worker", 1, 430, [f"thread {0x12D0}"])


def test_numbers_of_every_size_are_read_alike_alone_and_in_bulk():
    values = [sign * (1 << bits) + step for bits in range(63) for sign in (1, -1) for step in (-1, 0)]
    values += [-(1 << 63), (1 << 63) - 1]
    assert [NUMBER.parse(number(each)) for each in values] == values
    assert [NUMBER.build(each) for each in values] == list(map(number, values))
    stream = read(opening() + b"".join(message(9, time, 0, 5, each) for time, each in enumerate(values)))
    assert stream.counters.samples["value"].tolist() == values


def test_a_counter_is_scaled_and_may_be_defined_after_its_values():
    definition = message(8, 5, 0, 2, 4, 100, 1, 1, 0, 0, 0, 0, 0, RED, b"Air\0heat\0C\0")
    stream = read(opening() + message(9, 1, 0, 5, -250) + message(9, 2, 0, 5, -150) + definition, chunk=9)
    [counter] = counter_reports(stream)
    assert (counter.name, counter.units, counter.min, counter.max) == ("Air: heat", "C", -2.5, -1.5)


@pytest.mark.parametrize("seed", range(8))
def test_spans_of_many_threads_and_channels_however_they_are_cut(seed):
    chance, data, begun, expected = random.Random(seed), opening(), {}, []
    for time in range(1000, 1600):
        key, text = (chance.randrange(1, 4), chance.randrange(-1, 2)), chance.choice(["", "", "a", "bé"])
        data += on_thread(key[0]) + chance.choice([message(1, time, key[1], text), message(2, time, key[1], RED, text)])
        if earlier := begun.pop(key, None):
            expected.append((*earlier, time - earlier[1], key[0]))
        if text:
            begun[key] = text, time
    stream = read(data, chance.choice([40, 333, 100_000]))
    assert (rows(stream), stream.annotations.unfinished) == (sorted(expected), len(begun))


@pytest.mark.parametrize("chunk", [1, 1000])
def test_a_job_s_end_may_arrive_from_another_thread_before_its_start(chunk):
    starts = b"".join(message(14, 1, 7, 2, time, RED, "copy") for time in (100, 200))
    stops = on_thread(9) + message(16, 1, 7, 130) + message(16, 1, 7, 250) + on_thread(41)
    whole = message(12, 1, 8, 2, 300, 5, RED, -1, 3, 7, 70_000, 1, "after three")
    for data in (starts + stops + whole, stops + starts + whole):
        assert rows(read(opening() + data, chunk)) == [
            ("after three", 300, 5, 41),
            ("copy", 100, 30, 41),
            ("copy", 200, 50, 41),
        ]


def test_no_span_is_joined_across_dropped_messages():
    stream = read(
        opening() + span("a", 1, 2) + message(1, 10, 0, "b") + message(130, 4) + message(1, 99, 0) + span("c", 100, 1)
    )
    assert (rows(stream), stream.annotations.dropped) == ([("a", 1, 2, 41), ("c", 100, 1, 41)], 4)


def test_what_cannot_be_read_is_counted_and_costs_nothing_else():
    bad = [message(77, "new"), message(1, b"\x80\x80"), message(8, 1), message(1, 1, 3, "x" * 40_000), message(6, -5)]
    bad.append(message(12, 1, 8, 2, 300, 1 << 50, RED, -1, 0, "for ever"))
    stream = read(opening() + b"".join(bad) + span("good", 5, 5))
    assert (rows(stream), stream.annotations.unreadable) == ([("good", 5, 5, 41)], len(bad))


def test_damaged_bytes_never_raise():
    chance = random.Random(1)
    for _ in range(300):
        data = bytearray(EVERY_KIND)
        for _ in range(chance.randrange(1, 12)):
            data[chance.randrange(20, len(data))] = chance.choice([0, 0x7F, 0x80, 0xFF, chance.randrange(256)])
        stream = read(bytes(data), chance.choice([50, 1000]))
        assert all(duration >= 0 for _, _, duration, _ in rows(stream))


def test_a_program_cannot_make_us_keep_names_without_end():
    count = 3 * MOST_NAMES
    data = b"".join(span(f"frame {n} {'x' * 300}", 2 * n, 1) + message(9, n, 0, n, 1) for n in range(count))
    stream = read(opening() + data)
    assert len(stream.spans.table) == count and len(stream.counters.by_uid) == MOST_NAMES
    assert len(stream.spans.names) == MOST_NAMES + 1 and max(map(len, stream.spans.texts)) == LONGEST_TEXT
