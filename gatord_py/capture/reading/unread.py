"""Finding the streams that lie outside a window from their summaries alone, so that they need not be read."""

import time
from bisect import bisect_right

from gatord_py.beat import UNSTORED_SECONDS
from gatord_py.capture.reading.opening import Found, FoundStream
from gatord_py.capture.reading.window import Window
from gatord_py.capture.reading.window_times import Dates, Ends, Unread

_MARGIN_NS = 10**8  # for the drift between two readings of a clock
_UNSTORED_NS = round(UNSTORED_SECONDS * 1e9)


def outside(window: Window, found: Found, to_decode: list[FoundStream]) -> tuple[set[int], Unread]:
    """Their places in `found.streams`, and what choosing the window needs to know of them."""
    unread = Unread([], time.time_ns())
    dates = list(map(_dates, found.streams)) if window.since or window.until else []
    dated = [(each.unix, place) for place, each in enumerate(dates) if each.unix]
    if not dated:
        return set(), unread
    ends = Ends(window, dates, unread.now if found.manifest.recording else None)
    margin, decoded = _UNSTORED_NS if to_decode else _MARGIN_NS, set(map(id, to_decode))
    # The capture's own ends are stated, and counted from, so they must be exact.
    extremes = {min(dated)[1], max(dated, key=lambda each: each[0][1])[1], dated[-1][1]}
    places = {
        place
        for place, each in enumerate(found.streams)
        if each.stored.closed and id(each) not in decoded and not ends.meets(dates[place], margin)
    } - extremes
    unread.streams.extend(dates[place] for place in places)
    return places, unread


def _dates(stream: FoundStream) -> Dates:
    info, times, readings = stream.info, stream.stored.times, stream.stored.readings

    def to_unix(own: int) -> int:
        at, unix = readings[max(bisect_right(readings, own, key=lambda reading: reading[0]) - 1, 0)]
        return own - at + unix

    if times and readings:
        return Dates(info.run, (to_unix(times[0]), to_unix(times[1])))
    if not info.started:
        return Dates(info.run, None)
    started = round(info.started * 1e9)
    return Dates(
        info.run, (started, started + times[1] - times[0] if times else round((info.ended or 0) * 1e9) or started)
    )
