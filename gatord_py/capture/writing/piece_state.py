"""Whether segments stand for a piece of raw bytes, so that it may give way to them."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from gatord_py.capture.format.layout import Listed
from gatord_py.capture.format.segment_file import SegmentFile
from gatord_py.errors import CaptureError
from gatord_py.model.window.ranges import Range, coalesced

OPENING_BYTES = 1 << 20  # the most that is left of a stream's first piece when it has given way


class PieceState(NamedTuple):
    stored_to: int  # undamaged segments stand for the piece up to this offset in the stream
    ahead: bool = False  # it reaches past the last segment
    files: Sequence[Listed] = ()  # among them are all that stand for it


def piece_state(piece: Listed, segment_files: list[Listed]) -> PieceState:
    is_first = piece.position == 0
    if is_first and piece.size <= OPENING_BYTES and segment_files and segment_files[0].position > 1:
        return PieceState(piece.end)  # an opening whose segments have been rotated away
    stored: list[Range] = []
    undecoded: list[Range] = []
    files = []
    # The first piece is looked up from the front. Any other is among the newest bytes.
    for file in segment_files if is_first else reversed(segment_files):
        files.append(file)
        whole, skipped = _ranges(file)
        stored, undecoded = coalesced([*stored, *whole]), [*undecoded, *skipped]
        if stored and (stored[-1][1] > piece.end if is_first else stored[0][0] < piece.position):
            break
    if not stored or stored[-1][1] < piece.end:
        return PieceState(piece.position, ahead=True)
    stops = [next((end for start, end in stored if start <= piece.position <= end), piece.position), piece.end]
    stops += [max(start, piece.position) for start, end in undecoded if end > piece.position]
    return PieceState(min(stops), files=files)


@lru_cache(maxsize=1024)
def _ranges(file: Listed) -> tuple[list[Range], list[Range]]:
    """The raw bytes that a file's undamaged segments stand for, and those of them that were not decoded."""
    summaries = []
    with suppress(OSError, CaptureError):
        summaries = [each.summary for each in SegmentFile(file.path).segments if each.is_intact()]
    return coalesced([each.raw for each in summaries]), [part for each in summaries for part in each.undecoded]
