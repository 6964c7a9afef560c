"""The streams that the manifest lists, while it is being written."""

import json
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gatord_py.capture.format.manifest import entry
from gatord_py.model import StreamInfo

_RECENT = 64


class StreamList:
    """All but the latest streams are listed in a file, so that memory is flat however many there are.

    Only `entries` touches that file, and only one thread at a time may call it. `_lock` guards the rest.
    """

    def __init__(self, folder: Path, earlier: Iterable[StreamInfo]) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._open: dict[str | None, StreamInfo] = {}
        self._recent: list[StreamInfo] = []  # closed, but a last segment may yet fail and mark one as short
        self._forgotten: set[str] = set()
        self._file = tempfile.TemporaryFile("w+", dir=folder)  # noqa: SIM115 - closed by close()
        self._file.writelines(f"{entry(info)}\n" for info in earlier)

    def opened(self, info: StreamInfo) -> None:
        with self._lock:
            self._open[info.file] = info

    def closed(self, info: StreamInfo) -> None:
        with self._lock:
            self._recent.append(self._open.pop(info.file))

    def forget(self, name: str) -> None:
        with self._lock:
            self._forgotten.add(name)

    def entries(self) -> Iterator[str]:
        """Each stream's line of the manifest."""
        with self._lock:
            forgotten, self._forgotten = self._forgotten, set()
            recent = [info for info in self._recent if info.file not in forgotten]
            settled, self._recent = recent[:-_RECENT], recent[-_RECENT:]
            latest = [*self._recent, *self._open.values()]
        if forgotten:
            self._drop(forgotten)
        # A stream that cannot be listed is still found by its files' names.
        self._file.seek(0, 2)
        self._file.writelines(f"{entry(info)}\n" for info in settled)
        yield from self._lines()
        yield from map(entry, latest)

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()

    def _lines(self) -> Iterator[str]:
        self._file.seek(0)
        return (line.rstrip() for line in self._file if line.endswith("}\n"))

    def _drop(self, names: set[str]) -> None:
        kept = tempfile.TemporaryFile("w+", dir=self._folder)  # noqa: SIM115 - closed by close()
        kept.writelines(f"{line}\n" for line in self._lines() if json.loads(line)["file"] not in names)
        self.close()
        self._file = kept
