"""What a server asks of each client."""

from collections.abc import Sequence
from datetime import timedelta

from gatord_py.frozen import frozen
from gatord_py.server.commands.command_file import Step
from gatord_py.units import parse_period
from gatord_py.wire import Acknowledge, ActivateTimeline, Command, DeactivateTimeline


def period_in_microseconds(period: str | timedelta) -> int:
    """A `timedelta` is what `parse_period` has already made of a text."""
    return (parse_period(period) if isinstance(period, str) else period) // timedelta(microseconds=1)


@frozen
class Policy:
    counters: list[str] | None  # None: all of them, where that is safe
    period_us: int
    timeline: bool | None  # None: the application's choice
    steps: Sequence[Step] | None  # a command file; with one, the server sends nothing of its own accord

    @property
    def greeting(self) -> tuple[Command, ...]:
        """The answer to a client's first packet. It goes in one write, to come before the first network is loaded."""
        if self.timeline is None:
            return (Acknowledge(),)
        return Acknowledge(), ActivateTimeline() if self.timeline else DeactivateTimeline()
