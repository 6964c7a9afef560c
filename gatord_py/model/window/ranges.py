"""Stretches of time, of bytes or of rows."""

from collections.abc import Container, Iterator, Sequence

from gatord_py.model.tables import Table

Range = tuple[int, int]

OPEN = 1 << 62  # stands for an end that was not given
PIECE_ROWS = 250_000
# A window finds its way in a table by one of these columns.
_TIME_COLUMNS = ("start", "time")


def spanning(ranges: Sequence[Range | None]) -> Range | None:
    known = [each for each in ranges if each]
    return (min(first for first, _ in known), max(last for _, last in known)) if known else None


def coalesced(ranges: Sequence[Range]) -> list[Range]:
    """The same ranges in order, with those that touch made one."""
    result: list[Range] = []
    for start, end in sorted(ranges):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def time_column(names: Container[str]) -> str | None:
    return next((name for name in _TIME_COLUMNS if name in names), None)


def pieces(table: Table) -> Iterator[slice]:
    """The rows in turn, since a table may be on disk and too large to load."""
    return (slice(first, first + PIECE_ROWS) for first in range(0, len(table), PIECE_ROWS))
