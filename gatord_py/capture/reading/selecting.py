"""Choosing the streams and times that a window asks for, and stating that in the manifest."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from gatord_py.capture.format.manifest import NO_BOUNDS, Manifest
from gatord_py.capture.reading.window import Window
from gatord_py.capture.reading.window_times import Dates, Ends, Unread, format_unix
from gatord_py.errors import UsageError
from gatord_py.model import Stream
from gatord_py.model.window.cut import Selection
from gatord_py.model.window.extent import Extent, with_common_origins
from gatord_py.model.window.ranges import OPEN, Range, spanning
from gatord_py.text import matches, printable

_KERNEL_NAME_LENGTH = 15  # Linux cuts a process's name to this
_MOST_NAMED = 8


def select(
    window: Window, streams: Iterable[Extent], manifest: Manifest, unread: Unread | None = None
) -> tuple[Selection, Manifest]:
    extents = with_common_origins(list(streams))
    chosen = _of_application(extents, window.app) if window.app else extents
    parts = [f"only {printable(window.app)}" if window.app and not window.app.isdecimal() else ""]
    parts += [f"only pid {window.app}" if window.app and window.app.isdecimal() else ""]
    if window.app and window.app.strip().isdecimal():
        manifest = replace(manifest, bounds=list(NO_BOUNDS))
    if not (window.since or window.until):
        return Selection(dict.fromkeys(each.stream for each in chosen), {}, {}), _stating(manifest, parts)

    live = manifest.recording or not all(each.stream.closed for each in extents)
    others, now = unread or ([], time.time_ns())
    dates = [*map(Dates.of, extents), *others]
    ends = Ends(window, dates, now if live else None)
    kept = {each.stream: (each, bounds) for each in chosen if (bounds := ends.bounds(each))}
    manifest = _stating(manifest, [ends.described(), *parts])
    manifest.bounds = _bounds(window, ends, manifest)
    runs = [each.unix for each in (map(Dates.of, chosen) if window.app else dates) if each.unix]
    if not kept and runs:
        manifest.window = f"{manifest.window} {_why_empty(runs, ends.since)}"
    selection = Selection(
        {stream: bounds for stream, (_, bounds) in kept.items()},
        {stream: extent.origin for stream, (extent, _) in kept.items()},
        {stream: (each.to_unix(first), each.to_unix(last)) for stream, (each, (first, last)) in kept.items()},
    )
    return selection, manifest


def _bounds(window: Window, ends: Ends, manifest: Manifest) -> list[int]:
    if (window.since and ends.since is None) or (window.until and ends.until is None):
        return list(NO_BOUNDS)  # each run has times of its own
    since, until = manifest.bounds or (0, OPEN)
    return [max(since, ends.since or 0), min(until, OPEN if ends.until is None else ends.until)]


def _why_empty(runs: Sequence[Range], since: int | None) -> str:
    before = [last for _, last in runs if since is not None and last < since]
    after = [first for first, last in runs if since is None or last >= since]
    if before and after:
        return (
            f"It falls between two runs: the one before it has nothing after {format_unix(max(before))}, "
            f"and the next begins at {format_unix(min(after))}."
        )
    first, last = spanning(runs) or runs[0]
    return f"All that was recorded lies outside it, from {format_unix(first)} to {format_unix(last)}."


def _stating(manifest: Manifest, parts: list[str]) -> Manifest:
    """An archive may be of a window already."""
    sentence = f"Window: {', '.join(filter(None, parts))}." if any(parts) else None
    return replace(manifest, window=" ".join(dict.fromkeys(filter(None, (manifest.window, sentence)))) or None)


def _of_application(extents: Sequence[Extent], app: str) -> list[Extent]:
    def names(stream: Stream) -> list[str]:
        return [name for name in (stream.process.host.name, stream.metadata and stream.metadata.process_name) if name]

    def is_wanted(stream: Stream) -> bool:
        return str(stream.pid) == wanted or any(
            matches(name, wanted) or name == wanted[:_KERNEL_NAME_LENGTH] for name in names(stream)
        )

    wanted = app.strip()
    if not any(is_wanted(each.stream) for each in extents):
        wanted = wanted.rpartition("/")[2]  # given as it was on the command line
    if chosen := [each for each in extents if is_wanted(each.stream)]:
        return chosen
    known = list(
        dict.fromkeys(f"{[*names(each.stream), 'unnamed'][0]} (pid {each.stream.pid})" for each in reversed(extents))
    )
    more = f" and {len(known) - _MOST_NAMED:,} more" if len(known) > _MOST_NAMED else ""
    raise UsageError(
        f"no application matches {app!r}; the capture has {', '.join(known[:_MOST_NAMED]) or 'none'}{more}"
    )
