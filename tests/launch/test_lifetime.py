import asyncio

import pytest

from gatord_py.launch.lifetime import until


async def test_a_wait_is_cancelled_even_if_its_event_comes_at_the_same_moment():
    waiting = asyncio.create_task(until(event := asyncio.Event(), 60))
    await asyncio.sleep(0.01)
    event.set()
    await asyncio.sleep(0)
    waiting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await waiting
