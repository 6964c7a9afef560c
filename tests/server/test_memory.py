"""A departed stream's tables are freed as the model lets go of it, with no help from the garbage collector."""

import gc
import weakref
from dataclasses import replace

import pytest

from gatord_py.analysis.report.query import Query
from gatord_py.capture.format.manifest import Manifest
from gatord_py.model import LIVE
from gatord_py.server import Server
from gatord_py.views.page.live import LivePage
from gatord_py.views.serving.departures import report_departures
from tests import synthetic
from tests.support import connect, recorded, socket_name


@pytest.fixture
def no_collector():
    """A full collection comes once in a million allocations, and a table of any size is only a few."""
    gc.disable()
    yield
    gc.enable()


async def visit(server, name, *streams):
    for data in streams:
        with connect(name) as client:
            client.sendall(data)
    await server.settle()


@pytest.mark.parametrize(
    "names",
    [
        ["resnet-20.08"],
        ["old-20.02"],
        ["dropped-20.08"],
        ["reloads-23.08"],
        ["threads-23.08"],
        ["npu-counters-20.08"],
        ["delegate/split"],
        ["arm/mixed-fallback-arm64-23.08"],
        ["two-runtimes-a-23.08", "two-runtimes-b-23.08"],
    ],
    ids=lambda names: names[0],
)
async def test_a_stream_that_was_let_go_is_freed(names, no_collector):
    retention = replace(LIVE, departed_streams=len(names))
    async with Server(socket=(name := socket_name()), output="capture", retention=retention) as server:
        report_departures(server, Query(), as_json=False)
        await visit(server, name, *map(recorded, names))
        LivePage(server.model, Query()).answer(None, None, Manifest(), is_recording=True)
        held = [weakref.ref(each) for each in (*server.model.streams, *server.model.networks)]
        await visit(server, name, *(synthetic.metadata(pid) for pid in (1, 2, 3)))
    assert held and [type(each()).__name__ for each in held if each()] == []
