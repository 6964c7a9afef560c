"""A machine as its kernel shows it: its files and its clocks, whether we read them or a board's agent did."""

import glob
import os
from fnmatch import fnmatchcase
from typing import Protocol

from gatord_py.sources.host import kernel_files
from gatord_py.sources.host.clocks import AXIS, Clocks, ReportedClocks


class System(Protocol):
    tick_ns: int
    page_bytes: int

    @property
    def clocks(self) -> Clocks: ...

    def read(self, path: str) -> bytes:
        """Empty if the file is missing or will not be read."""

    def glob(self, pattern: str) -> list[str]:
        """The files that match, in order. A `*` stands for the rest of one name."""

    def read_at(self) -> int:
        """When the latest file was read, on the capture's axis."""


class LocalSystem:
    def __init__(self, root: str = "") -> None:
        self.tick_ns, self.page_bytes = 10**9 // os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
        self.clocks, self._root = AXIS, root

    def read(self, path: str) -> bytes:
        return kernel_files.read(self._root + path)

    def glob(self, pattern: str) -> list[str]:
        found = glob.glob(self._root + pattern)  # noqa: PTH207 - pathlib costs several times more
        return sorted(path.removeprefix(self._root) for path in found)

    def read_at(self) -> int:
        return AXIS.now()


class ReportedSystem:
    """Each file says what it said when it was last reported."""

    def __init__(self, tick_ns: int, page_bytes: int) -> None:
        self.tick_ns, self.page_bytes = tick_ns, page_bytes
        self.clocks = ReportedClocks()
        self._reports: dict[int, dict[str, bytes]] = {}  # the newest comes last
        self._monotonic_at_report = 0

    def update(self, group: int, monotonic_ns: int, files: dict[str, bytes]) -> None:
        """These take the place of the files that were last reported in the same group."""
        self._reports.pop(group, None)
        self._reports[group], self._monotonic_at_report = files, monotonic_ns

    def read(self, path: str) -> bytes:
        return next((files[path] for files in reversed(self._reports.values()) if path in files), b"")

    def glob(self, pattern: str) -> list[str]:
        return sorted({path for files in self._reports.values() for path in files if fnmatchcase(path, pattern)})

    def read_at(self) -> int:
        return self._monotonic_at_report + self.clocks.offset()
