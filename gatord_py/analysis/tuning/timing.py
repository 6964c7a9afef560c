"""What one process measured of itself, with no profiler."""

from collections.abc import Sequence
from statistics import median

from gatord_py.frozen import frozen


@frozen
class Timing:
    times_ns: Sequence[int]  # of each inference
    first_result_ns: int | None = None  # from the start of loading
    peak_memory_bytes: int | None = None
    cores: float | None = None  # busy on average, while it ran inferences

    @property
    def warm_ns(self) -> Sequence[int]:
        return self.times_ns[1:] or self.times_ns

    @property
    def median_ns(self) -> float:
        return median(self.warm_ns)
