"""Running until a signal or a time limit."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def on_signals(handler: Callable[[int], None], signals: tuple[int, ...] = STOP_SIGNALS) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    # Under nohup a hang-up is meant to be ignored, by us and by the command.
    taken = [each for each in signals if each != signal.SIGHUP or signal.getsignal(each) is not signal.SIG_IGN]
    for each in taken:
        loop.add_signal_handler(each, handler, each)
    try:
        yield
    finally:
        for each in taken:
            loop.remove_signal_handler(each)


async def until(event: asyncio.Event, seconds: float | None) -> None:
    # Before Python 3.12, `wait_for` loses a cancellation that comes together with the event.
    waiting = asyncio.create_task(event.wait())
    try:
        await asyncio.wait([waiting], timeout=seconds or None)
    finally:
        waiting.cancel()


async def unless_set(event: asyncio.Event, work: Coroutine[Any, Any, object]) -> bool:
    """Do the work, but cancel it if the event comes first. Returns whether it was done."""
    task, wait = asyncio.create_task(work), asyncio.create_task(event.wait())
    await asyncio.wait([task, wait], return_when=asyncio.FIRST_COMPLETED)
    for each in (task, wait):
        each.cancel()
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
    return not task.cancelled()
