"""Giving the facts of model files to a server's clients as they come."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from gatord_py.capture.exchange.model_files import misfits
from gatord_py.model import Model, Stream
from gatord_py.sources.tflite.graph import ModelGraph

log = logging.getLogger("gatord_py")

_PERIOD_SECONDS = 0.25


@asynccontextmanager
async def joining_models(model: Model, graphs: Sequence[ModelGraph]) -> AsyncIterator[None]:
    task = asyncio.create_task(_keep_joining(model, graphs))
    try:
        yield
    finally:
        task.cancel()


async def _keep_joining(model: Model, graphs: Sequence[ModelGraph]) -> None:
    tried: dict[int, int] = {}  # by stream, the number of the last network that has been dealt with
    while graphs:
        tried = {stream.id: _join_new(stream, graphs, tried.get(stream.id, 0)) for stream in model.streams}
        await asyncio.sleep(_PERIOD_SECONDS)


def _join_new(stream: Stream, graphs: Sequence[ModelGraph], tried: int) -> int:
    new = [network for network in stream.networks if network.number > tried]
    # A network is described in pieces, but by a model's first inference all of its partitions are whole.
    if not any(network.inference_count for network in new):
        return tried
    problems = misfits([replace(stream, networks=new)], graphs)
    if not tried and not any(network.source_model for network in new):
        for problem in problems:
            log.warning("stream %d: %s", stream.id, problem)
    return max(network.number for network in new if network.inference_count or network.source_model)
