"""A client on a board, whose bytes an agent carries here."""

from collections.abc import Callable

from gatord_py.frozen import frozen
from gatord_py.model.machine import Machine
from gatord_py.sources.host import Watch


@frozen
class FarClient:
    """What the server would find out for itself of a client on this machine."""

    machine: Machine  # its description, with no series
    watch: Watch
    why_short: Callable[[], str | None]  # once its stream has ended: why some of it did not arrive
