"""Setting this process up for decoding."""

import os
from importlib import import_module

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


def prepare() -> None:
    """Call it before anything imports NumPy."""
    # OpenBLAS would start a spinning thread on each core. The profiled command must not inherit the setting.
    inherited = _BLAS_THREADS in os.environ
    os.environ.setdefault(_BLAS_THREADS, "1")
    import_module("numpy")
    if not inherited:
        del os.environ[_BLAS_THREADS]
    # Freeing one large block makes glibc keep blocks up to that size, rather than fault in each batch's afresh.
    bytes(8 << 20)
