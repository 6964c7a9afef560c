"""A figure that rose and is still called the same says what its limit is."""

from tests.support import cli, saved, words
from tests.synthetic import Client


def run_with_tail(pid, slow_ns):
    client = Client(pid)
    loaded = client.load(["a"])
    for number in range(41):
        client.infer(loaded, [(slow_ns if number % 5 == 4 else 1_000_000) + pid])
    return bytes(client)


def test_the_tail_s_own_limit_is_given_beside_a_rise_that_is_within_it():
    saved("base", *(run_with_tail(pid, 1_100_000) for pid in range(1, 6)))
    saved("new", *(run_with_tail(pid, 1_276_000) for pid in range(1, 6)))
    shown = words(cli("compare", "base", "new").stdout)
    assert "p90 latency same 1.10ms 1.28ms +16.0%" in shown and "+25% for the p90 latency" in shown
    assert "higher limit" not in cli("compare", "base", "base").stdout
