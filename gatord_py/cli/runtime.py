"""Setting this process up for decoding."""

import gc
import os
from importlib import import_module

# OpenBLAS would start a spinning thread on each core, and huge pages would make a table's spare room take memory.
_NUMPY_SETTINGS = {"OPENBLAS_NUM_THREADS": "1", "NUMPY_MADVISE_HUGEPAGE": "0"}


def prepare() -> None:
    """Call it before anything imports NumPy."""
    # Columns make little garbage, and the default threshold spends a tenth of start-up looking for it.
    gc.set_threshold(50_000)
    added = {name: value for name, value in _NUMPY_SETTINGS.items() if name not in os.environ}
    os.environ.update(added)
    import_module("numpy")
    for name in added:  # the profiled command must not inherit them
        del os.environ[name]
    # Freeing one large block makes glibc keep blocks up to that size, rather than fault in each batch's afresh.
    bytes(4 << 20)
