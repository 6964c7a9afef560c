"""What a process was doing when its stream ended, or is stuck in now."""

from gatord_py.frozen import frozen


@frozen
class Unfinished:
    """An inference that has begun and not ended. Times are on its stream's own clock."""

    network: int  # its number
    layer: int  # the index of the one that is running; NONE between layers
    start: int
    latest: int  # of its latest event
