"""Running until a signal or a time limit."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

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
    try:
        await asyncio.wait_for(event.wait(), seconds or None)
    except asyncio.TimeoutError:
        return
