"""When a recording server has its capture store what is new. It wakes for that only if there can be something."""

import asyncio
from collections.abc import Collection

from gatord_py.beat import SETTLING_SECONDS, until_beat
from gatord_py.capture.writing.store import SegmentStore
from gatord_py.server.session import Session
from gatord_py.server.shared import Shared


async def keep_storing(store: SegmentStore, shared: Shared, sessions: Collection[Session]) -> None:
    """Until it is cancelled, and then once more."""
    try:
        while True:
            if not any(session.is_sampled for session in sessions):
                timer = asyncio.get_running_loop().call_later(store.seconds_until_due(), shared.store_is_due.set)
                try:
                    await shared.store_is_due.wait()
                finally:
                    timer.cancel()
            await asyncio.sleep(until_beat(SETTLING_SECONDS))
            sampled = [session.publish_samples() for session in sessions]
            if any(sampled) or shared.store_is_due.is_set() or store.seconds_until_due() == 0:
                shared.store_is_due.clear()
                store.tick(shared.model)
    finally:
        store.tick(shared.model, last=True)
