"""What a handler is given with each packet: the client's part of the model, and a way to send it commands."""

import asyncio
from datetime import timedelta

from gatord_py.server.client import Client
from gatord_py.server.commands.counter_choice import NO_COUNTERS, Wanted, choose_counters, patterns_of
from gatord_py.server.commands.counter_selector import CounterSelector
from gatord_py.server.policy import Policy, period_in_microseconds
from gatord_py.sources.armnn import StreamReader
from gatord_py.wire import (
    ActivateTimeline,
    Command,
    DeactivateTimeline,
    PeriodicSelection,
    PerJobSelection,
    RequestDirectory,
)


class Connection:
    """A client that has sent something. docs/reference/python.md lists the members that a program may use."""

    def __init__(self, client: Client, reader: StreamReader, policy: Policy) -> None:
        self.stream, self.peer = reader.stream, client.peer
        self.dropped_for_handlers = 0  # packets that a slow handler of the embedding program missed
        self.client, self.reader, self.policy = client, reader, policy
        self.counter_selector = CounterSelector(reader.stream, policy)
        self.counters_listed = asyncio.Event()

    def __repr__(self) -> str:
        return f"<Connection {self.peer.name}>"

    async def send(self, *commands: Command) -> None:
        """Send commands in one write, and wait until they are in the socket or the client has gone."""
        self.client.post([each for command in commands for each in (*self.counter_selector.before(command), command)])
        await self.client.outbox.empty.wait()

    async def activate_timeline(self) -> None:
        await self.send(ActivateTimeline())

    async def deactivate_timeline(self) -> None:
        await self.send(DeactivateTimeline())

    async def request_directory(self) -> None:
        await self.send(RequestDirectory())

    async def select_counters(self, counters: Wanted, period: str | timedelta = "10ms") -> None:
        """Sample these counters (names, globs or uids) every period. None at all stops the sampling."""
        period_us = period_in_microseconds(period)
        if (uids := self._choose(counters)) is not None:
            await self.send(PeriodicSelection(period_us, uids))

    async def select_job_counters(self, object_id: int, counters: Wanted) -> None:
        if (uids := self._choose(counters)) is not None:
            await self.send(PerJobSelection(object_id, uids))

    def _choose(self, counters: Wanted) -> tuple[int, ...] | None:
        """None if counters were named and none was found: a misspelt name must not stop the sampling."""
        patterns = patterns_of(counters)
        uids = choose_counters(self.stream, patterns)
        wants_none = all(pattern.casefold() == NO_COUNTERS for pattern in patterns)
        return uids if uids or wants_none else None
