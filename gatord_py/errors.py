"""Every error that this package raises on purpose, and the exit statuses."""

from enum import IntEnum


class ExitStatus(IntEnum):
    OK = 0
    FAILED = 1  # a regression, a broken budget or a protocol violation
    BAD_INPUT = 2
    NO_DATA = 3


class GatordError(Exception):
    """The root of the tree. The message is meant for the user as it stands."""

    status = ExitStatus.BAD_INPUT


class UsageError(GatordError):
    """An option, argument or hand-written file cannot be used."""


class ProtocolError(GatordError):
    """A stream breaks the protocol or one of the limits."""

    def __init__(self, cause: str, offset: int | None = None) -> None:
        super().__init__(cause if offset is None else f"at byte {offset}: {cause}")
        self.cause = cause
        self.offset = offset


class UnsupportedClientError(ProtocolError):
    """A client speaks a version of the protocol that cannot be decoded."""


class CaptureError(GatordError):
    """A capture cannot be read or written."""


class ListenError(GatordError):
    """An address cannot be listened on, connected to or isolated."""


class MissingExtraError(GatordError):
    """A feature needs an optional dependency. The message names the command that installs it."""


class BackendProfilingError(GatordError):
    """A backend of the Python device refused, or failed, to switch profiling on."""


class RegistrationError(GatordError):
    """A backend registered a counter, category, device or set that cannot be accepted."""


class NoDataError(GatordError):
    """There is not enough data to answer."""

    status = ExitStatus.NO_DATA


class WaitTimeoutError(GatordError, TimeoutError):
    """A condition on the model did not come true. The message says what did arrive."""
