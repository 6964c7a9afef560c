"""When a recording server has its capture store what is new. It wakes for that only if there can be something."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from gatord_py.beat import SETTLING_SECONDS, until_beat
from gatord_py.capture.writing.store import SegmentStore
from gatord_py.server.session import Session
from gatord_py.server.shared import Shared


async def keep_storing(store: SegmentStore, shared: Shared, sessions: Collection[Session]) -> None:
    """Until it is cancelled, and then once more."""
    changes_seen = 0
    try:
        while True:
            if changes_seen == shared.changes and not any(session.is_sampled for session in sessions):
                with suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(shared.changed.wait(), store.seconds_until_due())
            await asyncio.sleep(until_beat(SETTLING_SECONDS))
            sampled = [session.publish_samples() for session in sessions]
            if any(sampled) or changes_seen != shared.changes or store.seconds_until_due() == 0:
                changes_seen = shared.changes
                store.tick(shared.model)
    finally:
        store.tick(shared.model, last=True)
