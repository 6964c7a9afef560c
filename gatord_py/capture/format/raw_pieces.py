"""Reading a stream's raw bytes from the pieces that are left of them."""

import os
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from gatord_py import limits
from gatord_py.capture.format.layout import Listed
from gatord_py.capture.format.raw_stream import RawStream
from gatord_py.capture.format.segment_file import ChangedError
from gatord_py.errors import CaptureError, ProtocolError
from gatord_py.model import StreamInfo
from gatord_py.units import format_size
from gatord_py.wire import Framer, PacketType
from gatord_py.wire.fields import Order
from gatord_py.wire.framing import build_packet

_SURE_PACKETS = 8
_TRIAL_BYTES = 64 << 10
_WORD = 4


def whole_file(path: Path, info: StreamInfo) -> RawStream:
    size = path.stat().st_size
    return RawStream(info, size, partial(_read, [Listed(0, path, size, 0)]))


def is_whole(pieces: Sequence[Listed], size: int) -> bool:
    """Whether the pieces hold the stream from its beginning to at least this size."""
    return bool(pieces) and len(_runs(pieces)) == 1 and pieces[0].position == 0 and pieces[-1].end >= size


def from_pieces(pieces: Sequence[Listed], info: StreamInfo, size: int) -> RawStream:
    """`size` is how many bytes the stream's segments stand for. Of a stream with gaps, the two ends are given."""
    read = partial(_read, pieces)
    if is_whole(pieces, size):
        return RawStream(info, pieces[-1].end, read)
    runs, size = _runs(pieces), max([size, *(each.end for each in pieces[-1:])])
    opening = start = end = 0
    if runs and runs[0][0] == 0:
        framer = _framed(read, 0, runs[0][1], None)
        opening = start = end = framer.offset
        if opening and framer.order and len(runs) > 1:
            start = _first_packet(read, *runs[-1], framer.order)
            end = runs[-1][1] if runs[-1][1] == size else start + _framed(read, start, runs[-1][1], framer.order).offset

    def read_around_gap(offset: int, most: int) -> bytes:
        return read(offset, min(most, opening - offset)) if offset < opening else read(offset + start - opening, most)

    left = opening + end - start
    part = f"{format_size(size - left)} of its {format_size(size)}" if left else f"all {format_size(size)}"
    missing = f"{info.file}: {part} of raw bytes are left out, as only their segments were kept. Reports are complete."
    return RawStream(
        info, left, read_around_gap, gap=(opening, start - opening) if end > start else None, missing=missing
    )


def _read(pieces: Sequence[Listed], offset: int, most: int) -> bytes:
    """From one piece only."""
    if not (pieces and most):
        return b""
    piece = pieces[max(bisect_right(pieces, offset, key=lambda each: each.position) - 1, 0)]
    size = max(min(most, piece.end - offset), 0)
    try:
        with piece.path.open("rb", buffering=0) as file:
            data = os.pread(file.fileno(), size, offset - piece.position)
    except FileNotFoundError:
        raise ChangedError(piece.path) from None
    except OSError as error:
        raise CaptureError(f"cannot read {piece.path}: {error.strerror}") from error
    if len(data) < size:
        raise ChangedError(piece.path)
    return data


def _runs(pieces: Sequence[Listed]) -> list[tuple[int, int]]:
    """The (start, end) of each stretch without a gap."""
    runs: list[tuple[int, int]] = []
    for piece in pieces:
        # A kill just after the end of a piece was copied leaves the two overlapping.
        start = runs.pop()[0] if runs and runs[-1][1] >= piece.position else piece.position
        runs.append((start, piece.end))
    return runs


def _framed(read: Callable[[int, int], bytes], start: int, end: int, order: Order | None) -> Framer:
    """A framer that has been through these bytes, so that its `offset` is the size of their whole packets."""
    framer = Framer(order)
    with suppress(ProtocolError):
        while chunk := read(start, min(end - start, limits.PACKET_BYTES)):
            start += len(chunk)
            list(framer.split(chunk))
    return framer


def _first_packet(read: Callable[[int, int], bytes], start: int, end: int, order: Order) -> int:
    """A piece begins wherever a read did. A packet begins where a header leads on to several more, all known."""
    data = b""
    while chunk := read(start + len(data), min(end - start, limits.PACKET_BYTES) - len(data)):
        data += chunk
    found = len(data)
    for kind in (PacketType.TIMELINE_MESSAGES, PacketType.PERIODIC_CAPTURE, PacketType.MEASUREMENTS):
        word, at = build_packet(kind, b"", order)[:_WORD], -1
        while (at := data.find(word, at + 1, found)) >= 0:
            if _leads_on(data[at : at + _TRIAL_BYTES], order):
                found = at
    return start + found if found < len(data) else end


def _leads_on(data: bytes, order: Order) -> bool:
    framer, known = Framer(order), set(PacketType) - {PacketType.STREAM_METADATA}
    try:
        frames = [frame for frame, _ in zip(framer.feed(data), range(_SURE_PACKETS), strict=False)]
    except ProtocolError:
        return False
    return bool(frames) and all(frame.type in known and frame.body for frame in frames)
