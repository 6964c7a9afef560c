"""How streams share the memory for detail."""

import numpy as np

from gatord_py.model import Layer, Model, Network, StreamInfo
from gatord_py.model.retention import Retention

ROWS = 8000


def client(model, inferences, *, departed):
    """Each of its inferences takes two rows."""
    stream, network = model.open_stream(StreamInfo()), Network(1, [Layer(0, "only")])
    stream.networks.append(network)
    ones, starts = np.ones(inferences, np.int64), np.arange(inferences)
    network.add_inferences(
        {"start": starts, "duration": ones, "thread": ones, "executions": ones},
        {"layer": 0 * ones, "start": starts, "duration": ones, "thread": ones},
    )
    if departed:
        model.close_stream(stream)
    return network


def test_brief_clients_that_have_gone_leave_the_memory_to_the_one_that_is_there():
    model = Model(Retention(executions=ROWS))
    brief = [client(model, 2, departed=True) for _ in range(32)]
    running = client(model, 50_000, departed=False)
    model.trim()
    assert [len(each.inferences) for each in brief] == [2] * 32
    assert len(running.inferences) == ROWS // 2 - 64


def test_long_clients_that_have_gone_keep_an_eighth_between_them():
    model = Model(Retention(executions=ROWS))
    gone = [client(model, 5000, departed=True) for _ in range(10)]
    idle, busy = client(model, 100, departed=False), client(model, 50_000, departed=False)
    model.trim()
    assert [len(each.inferences) for each in (*gone, idle, busy)] == [50] * 10 + [100, 3400]


def test_a_client_that_has_gone_keeps_what_nobody_else_needs():
    model = Model(Retention(executions=ROWS))
    gone, running = client(model, 50_000, departed=True), client(model, 1000, departed=False)
    model.trim()
    assert (len(gone.inferences), len(running.inferences)) == (3000, 1000)
