"""What a process was doing when its stream ended, or is stuck in now."""

from gatord_py.frozen import frozen


@frozen
class Unfinished:
    """An inference that has begun and not ended. Times are on its stream's own clock."""

    network: int  # its number; NONE for a TFLite subgraph that has ended no such invoke
    layer: int  # the index of the one that is running; NONE between layers, and in an invoke
    start: int
    latest: int  # of its latest event
    node: str = ""  # in an invoke, the name of the one that is running
