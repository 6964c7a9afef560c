"""What all sessions of one server have in common. Only the event loop changes it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.model import Model, Stream
from gatord_py.server.client import Client
from gatord_py.server.intake.backlog import LARGEST_BATCH_BYTES, MemoryBudget
from gatord_py.server.policy import Policy
from gatord_py.server.subscribers import Subscribers
from gatord_py.sources.armnn import ArmnnSource
from gatord_py.sources.host import HostSource

_UNTRIMMED_BYTES_A_STREAM = 32 << 10
_MANY_STREAMS = 8
_CROWD_BATCH_BYTES = 1 << 20


@dataclass
class Shared:
    model: Model
    policy: Policy
    source: ArmnnSource
    host: HostSource
    unhurried: bool  # nothing looks at the model without calling `Server.catch_up`
    capture: CaptureWriter | None = None
    subscribers: Subscribers = field(default_factory=Subscribers)
    after_change: list[Callable[[Stream], None]] = field(default_factory=list)
    budget: MemoryBudget = field(default_factory=MemoryBudget)
    unprotected: set[Client] = field(default_factory=set)  # local Arm NN without the preloaded library
    bytes_taken: int = 0
    bytes_at_last_trim: int = 0
    faults: int = 0
    # Held while a client's batches are decoded, stored and trimmed, with a pass of the loop after each. So clients
    # take turns, one batch at a time is in memory, and however many clients flood, the loop runs between any two.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    store_is_due: asyncio.Event = field(default_factory=asyncio.Event)  # it stays set until the capture has looked

    def should_yield(self) -> bool:
        """From any thread. With memory filling up, the server has to hurry instead."""
        return bool(self.unprotected) and not self.budget.crowded

    @property
    def largest_batch(self) -> int:
        """The larger a batch, the less CPU it costs for each byte."""
        if len(self.model.streams) > _MANY_STREAMS:  # it takes several times its size in memory
            return _CROWD_BATCH_BYTES
        return LARGEST_BATCH_BYTES

    def trim_if_due(self) -> None:
        """Trimming visits every stream, so the more there are, the less often it is done."""
        if self.bytes_taken - self.bytes_at_last_trim >= _UNTRIMMED_BYTES_A_STREAM * (len(self.model.streams) - 1):
            self.bytes_at_last_trim = self.bytes_taken
            self.model.trim()

    def stream_changed(self, stream: Stream) -> None:
        for watcher in self.after_change:
            watcher(stream)

    def announce_change(self) -> None:
        self.store_is_due.set()
        self.changed.set()
        self.changed.clear()
