"""Giving way to the profiled application in the middle of a burst of work.

Arm NN has buffers for well under a millisecond at full rate, and fails an inference if its sending
thread waits longer than that for a core. Priorities do not prevent it; yielding often does.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

_BURST_SECONDS = 0.00025
# Unlike `os.sched_yield` before Python 3.13, this lets go of the interpreter, which the reading threads need.
_yield_core = ctypes.CDLL(None).sched_yield


class _State(threading.local):
    due = float("inf")


_state = _State()


def give_way() -> None:
    """Call it between steps of bulk work. It does nothing outside `giving_way`."""
    if perf_counter() > _state.due:
        _yield_core()
        _state.due = perf_counter() + _BURST_SECONDS


@contextmanager
def giving_way(wanted: bool = True) -> Iterator[None]:
    before, _state.due = _state.due, perf_counter() + _BURST_SECONDS if wanted else float("inf")
    try:
        yield
    finally:
        _state.due = before
