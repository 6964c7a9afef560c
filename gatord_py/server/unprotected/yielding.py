"""Yielding the core to an application that does not have the preloaded library.

Such an Arm NN has buffers for well under a millisecond at full rate, and fails an inference if its
sending thread waits longer than that for a core. The kernel often wakes that thread on the core that
the server is using, and a lower priority does not prevent the wait. So while such a client is
connected, bulk work yields the core every 250 µs. Python's profiling hook, which runs at every call,
does that without the decoder having to know.
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

_BURST_SECONDS = 0.00025
# Unlike `os.sched_yield` before Python 3.13, this lets go of the interpreter, which the reading threads need.
_yield_core = ctypes.CDLL(None).sched_yield


@contextmanager
def yielding_often(*, wanted: bool) -> Iterator[None]:
    """It affects the calling thread alone, and does nothing under a profiler."""
    if not wanted or sys.getprofile():
        yield
        return
    due = 0.0

    def yield_if_due(*_: object) -> None:
        nonlocal due
        if perf_counter() > due:
            _yield_core()
            due = perf_counter() + _BURST_SECONDS

    sys.setprofile(yield_if_due)
    try:
        yield
    finally:
        sys.setprofile(None)
