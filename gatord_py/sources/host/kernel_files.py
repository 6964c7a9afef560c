"""Reading the small files of /proc and /sys."""

import os
import re

_MOST_BYTES = 16384
_NEARLY_A_PAGE = 2048


def read(path: str) -> bytes:
    """Empty if the file is missing or will not be read. It costs a third of what `open` and its buffers do."""
    try:
        file = os.open(path, os.O_RDONLY)
        try:
            # A file of /proc comes a page at a time.
            data = piece = os.read(file, _MOST_BYTES)
            while len(piece) > _NEARLY_A_PAGE and len(data) < _MOST_BYTES:
                data += (piece := os.read(file, _MOST_BYTES - len(data)))
            return data
        finally:
            os.close(file)
    except OSError:
        return b""


def _status_line(status: bytes, name: bytes) -> bytes:
    return status.partition(b"\n" + name + b":")[2].partition(b"\n")[0]


def status_numbers(status: bytes, name: bytes) -> list[int]:
    """The numbers on one line of a `status` file."""
    return [int(word) for word in _status_line(status, name).split() if word.isdigit()]


def allowed_cores(status: bytes, online: bytes) -> list[int]:
    """A `status` file may also list cores that are offline, or that the machine could have but has not."""
    allowed = core_list(_status_line(status, b"Cpus_allowed_list"))
    return sorted(set(allowed) & set(core_list(online) or allowed))


def core_list(text: bytes) -> list[int]:
    """From the kernel's form, as `0-2,5`."""
    ranges = re.findall(rb"(\d{1,4})(?:-(\d{1,4}))?", text)
    return [core for first, last in ranges for core in range(int(first), int(last or first) + 1)]
