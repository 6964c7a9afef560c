"""How large a capture may be, given its size limit and its disk."""

import os
import time
from pathlib import Path

_DISK_MARGIN_BYTES = 64 << 20
_PATIENCE_SECONDS = 30


class Allowance:
    """Another program can fill the disk for a moment. Nothing is deleted for that unless it lasts."""

    def __init__(self, folder: Path, max_bytes: int | None, at_first: float) -> None:
        """With `max_bytes` of None there is no limit; with 0 only the disk limits. `at_first` is taken to fit."""
        self._folder, self._max_bytes = folder, max_bytes
        self.lasting = float("inf") if max_bytes is None else min(at_first, max_bytes or at_first)
        self.now = self.lasting
        self._largest = 0
        self._fell_at: float | None = None

    @property
    def is_the_size_limit(self) -> bool:
        """Or else it is the disk that limits the capture."""
        return self.lasting == self._max_bytes != 0

    def measure(self, size: int) -> None:
        """`size` is what the capture takes now."""
        if self._max_bytes is None:
            return
        self._largest = max(self._largest, size)
        on_disk = self._on_disk(size)
        self.now = min(self._max_bytes or on_disk, on_disk)
        if self.now < self.lasting:
            self._fell_at = self._fell_at or time.monotonic()
            if time.monotonic() - self._fell_at < _PATIENCE_SECONDS:
                return
        self.lasting, self._fell_at = self.now, None

    def _on_disk(self, size: int) -> float:
        disk = os.statvfs(self._folder)
        if not disk.f_blocks:  # some file systems do not say how large they are
            return float("inf")
        with_all_free = size + disk.f_bavail * disk.f_frsize
        margin = min(_DISK_MARGIN_BYTES, disk.f_blocks * disk.f_frsize // 16)
        # The capture does not grow into the margin, but neither does it shrink to make one.
        return max(with_all_free - margin, min(self._largest, with_all_free))
