"""Setting this process up for decoding."""

import atexit
import ctypes
import gc
import os
import sys
from importlib import import_module

# OpenBLAS would start a spinning thread on each core, and huge pages would make a table's spare room take memory.
_NUMPY_SETTINGS = {"OPENBLAS_NUM_THREADS": "1", "NUMPY_MADVISE_HUGEPAGE": "0"}
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def prepare(daemon: bool = False) -> None:
    """Call it before anything imports NumPy."""
    # Columns make little garbage, and the default threshold spends a tenth of start-up looking for it.
    gc.set_threshold(10_000 if daemon else 50_000)
    atexit.register(gc.freeze)  # or the exit would search all that start-up made
    # A waiting thread's timer starts again each time that the interpreter is let go and retaken, as NumPy
    # does. Only an interval shorter than its bursts gets a reading thread its turn.
    sys.setswitchinterval(0.00001)
    added = {name: value for name, value in _NUMPY_SETTINGS.items() if name not in os.environ}
    os.environ.update(added)
    import_module("numpy")
    for name in added:  # the profiled command must not inherit them
        del os.environ[name]
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # glibc only
        # Each batch reuses the last one's memory, whichever thread read it. A daemon has several under way.
        mallopt(_TRIM_THRESHOLD, (32 if daemon else 8) << 20)
        mallopt(_MMAP_THRESHOLD, 5 << 20)
        mallopt(_ARENA_MAX, 1)
