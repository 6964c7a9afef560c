"""How much detail a model keeps. Totals stay exact whatever is let go."""

import sys

from gatord_py.frozen import frozen


@frozen
class Retention:
    executions: int = sys.maxsize  # shared by all networks; a span inside an inference counts as one
    samples: int = sys.maxsize  # shared by all streams; backends' events, and other spans, have as many again
    departed_streams: int = sys.maxsize
    networks: int = sys.maxsize  # in each stream; the one idle longest goes first
    layers: int = sys.maxsize  # in each stream
    entities: int = 2_000_000  # of a backend's own making, in each stream


EVERYTHING = Retention()
LIVE = Retention(
    executions=250_000, samples=250_000, departed_streams=32, networks=512, layers=100_000, entities=10_000
)
