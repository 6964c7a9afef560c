"""What a handler can ask for besides packets."""

from gatord_py.frozen import frozen
from gatord_py.wire import Command


@frozen
class Connected:
    """A client has sent its first bytes."""


@frozen
class Disconnected:
    """A client has gone, and all that it sent is in the model."""


@frozen
class Received:
    """Raw bytes, before they are decoded."""

    offset: int
    data: bytes


@frozen
class Sent:
    command: Command
