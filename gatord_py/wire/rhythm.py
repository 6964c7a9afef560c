"""Foreseeing where packets start.

Walking from header to header costs a step of Python, and a miss in the cache, for each packet. But a client in a steady
state sends the same cycle of headers again and again. So the next ones are guessed, and all checked at once. A guess
counts only as far as each header is exactly the one that was expected, so this changes the cost and never the outcome.
"""

import numpy as np
from numpy.typing import NDArray

from gatord_py.wire.fields import Offsets, at_every_byte

Headers = NDArray[np.uint64]  # each one's eight bytes as they are, whatever the byte order

_HEADER = np.dtype(np.uint64)
_MOST_STUDIED = 8192  # packets; a cycle can be half as long
_SHORTEST_GUESS, _LONGEST_GUESS = 384, 1024
_PACKETS_A_GUESS = 32  # a walk over so many costs as much as a guess
_MOST_CREDIT = 8 * _PACKETS_A_GUESS  # so that a rhythm that has ended is soon given up


class Rhythm:
    def __init__(self, headers: Headers, sizes: Offsets) -> None:
        """The packets of one cycle, starting with the one that is due next."""
        self._period, cycles = len(headers), _LONGEST_GUESS // len(headers) + 2
        self._headers = np.tile(headers, cycles)
        self._starts = np.concatenate([[0], np.tile(sizes, cycles).cumsum()])
        self._due = 0
        self._guess = _SHORTEST_GUESS
        self._steps_saved = 2 * _PACKETS_A_GUESS

    @classmethod
    def of(cls, headers: Headers, sizes: Offsets) -> "Rhythm | None":
        """The cycle with which these packets end, if the later half of them repeats earlier ones."""
        newest_first = headers[::-1][:_MOST_STUDIED].tobytes()
        shift = newest_first.find(newest_first[: len(newest_first) // 2], _HEADER.itemsize)
        period, out_of_step = divmod(shift, _HEADER.itemsize)
        return cls(headers[-period:], sizes[-period:]) if period > 0 and not out_of_step else None

    @property
    def pays(self) -> bool:
        return self._steps_saved > 0

    def follow(self, data: bytes, start: int) -> Offsets:
        """Where each whole packet ends, from `start` until one is not as expected. It may stop sooner."""
        bounds = self._starts[self._due : self._due + self._guess + 1] + (start - self._starts[self._due])
        whole = int(bounds.searchsorted(len(data), "right")) - 1
        as_expected = at_every_byte(data, _HEADER)[bounds[:whole]] == self._headers[self._due : self._due + whole]
        count = whole if as_expected.all() else int(as_expected.argmin())
        self._due = (self._due + count) % self._period
        self._guess = min(max(2 * count, _SHORTEST_GUESS), _LONGEST_GUESS)
        self._steps_saved = min(self._steps_saved + count - _PACKETS_A_GUESS, _MOST_CREDIT)
        ends: Offsets = bounds[1 : count + 1]
        return ends
