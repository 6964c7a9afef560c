"""Sharing a number of rows among the tables of connected and departed streams."""

from collections.abc import Sequence

_DEPARTED_PART = 8  # departed streams are sure of an eighth of the rows, and also have what the others leave


def row_limits(sizes: Sequence[int], departed: Sequence[bool], rows: int) -> list[int]:
    """How many rows each table may keep. `sizes` says how many it has, and `departed` whether its client has gone."""
    if sum(sizes) <= rows:
        return [rows] * len(sizes)
    of_departed = [size for size, is_gone in zip(sizes, departed, strict=True) if is_gone]
    of_connected = [size for size, is_gone in zip(sizes, departed, strict=True) if not is_gone]
    for_connected = rows - min(sum(of_departed), rows // _DEPARTED_PART)
    for_departed = rows - min(sum(of_connected), for_connected)
    departed_limit, connected_limit = _fair_limit(of_departed, for_departed), _fair_limit(of_connected, for_connected)
    return [departed_limit if is_gone else connected_limit for is_gone in departed]


def _fair_limit(sizes: Sequence[int], rows: int) -> int:
    """The highest limit under which they all fit. What a small table leaves of its share goes to the larger ones."""
    left = rows
    for smaller, size in enumerate(sorted(sizes)):
        share = left // (len(sizes) - smaller)
        if size > share:
            return share
        left -= size
    return rows
