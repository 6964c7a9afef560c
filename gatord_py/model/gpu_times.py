"""A GPU's real times, in place of the times that it took to hand it the work.

A GPU runs its kernels in the order in which they were enqueued, while the thread goes on until a copy has to wait for
them. So a GPU layer starts when its first kernel does, and lasts as long as its kernels. What else the thread did for
the GPU meanwhile, above all that wait, loses the time for which the GPU was working, which would be counted twice.
"""

from typing import NamedTuple

import numpy as np

from gatord_py import limits
from gatord_py.model.tables import Ints, Mask


class GpuWork(NamedTuple):
    """Each has a row for each execution."""

    start: Ints  # of its first kernel; or, if that is not known, of the execution
    busy: Ints  # the sum of its kernels' times on the GPU; 0 if it had none
    serves_gpu: Mask  # it is no work for the CPU's own sake, as a layer that fell back is


def with_gpu_times(counts: Ints, start: Ints, duration: Ints, work: GpuWork) -> tuple[Ints, Ints]:
    """New starts and durations for the executions of inferences that have `counts` of them each."""
    busy, on_gpu = np.minimum(work.busy, limits.SPAN_NS - 1), work.busy > 0
    finished = _finishing_times(counts, np.where(on_gpu, np.maximum(work.start, start), start), busy, on_gpu)
    overlap = np.where(work.serves_gpu, np.maximum(finished - start, 0), 0)
    return (
        np.where(on_gpu, finished - busy, start + overlap),
        np.where(on_gpu, busy, np.maximum(duration - overlap, 0)),
    )


def _finishing_times(counts: Ints, ready: Ints, busy: Ints, on_gpu: Mask) -> Ints:
    """When the GPU has done the work of each execution, and of those before it in its inference."""
    sizes = counts[counts > 0].astype(np.intp)
    firsts = sizes.cumsum() - sizes
    origins = np.minimum.reduceat(ready, firsts).repeat(sizes)
    delays = np.where(on_gpu, ready - origins, 0)
    # One running maximum serves all the inferences, once each is moved to after the end of the one before.
    lengths = np.maximum.reduceat(delays, firsts) + np.add.reduceat(busy, firsts)
    moved = (lengths.cumsum() - lengths).repeat(sizes)
    done = busy.cumsum()
    finished: Ints = np.maximum.accumulate(moved + delays - (done - busy)) + done - moved + origins
    return finished
