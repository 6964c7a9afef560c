"""What a handler can ask for besides packets."""

from dataclasses import dataclass

from gatord_py.wire import Command


@dataclass(frozen=True)
class Connected:
    """A client has sent its first bytes."""


@dataclass(frozen=True)
class Disconnected:
    """A client has gone, and all that it sent is in the model."""


@dataclass(frozen=True)
class Received:
    """Raw bytes, before they are decoded."""

    offset: int
    data: bytes


@dataclass(frozen=True)
class Sent:
    command: Command
