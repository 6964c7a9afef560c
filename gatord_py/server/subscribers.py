"""The embedding program's handlers. Each has a queue and a task for each client, so none can hold up another."""

import asyncio
import logging
from collections import defaultdict, deque
from dataclasses import dataclass, field

from gatord_py.server.connection import Connection
from gatord_py.server.handlers import Handler

log = logging.getLogger("gatord_py")

_QUEUE_BYTES = 32 << 20
_ITEM_BYTES = 256
_CLOSING_SECONDS = 5.0


@dataclass
class _Queue:
    items: deque[tuple[object, int]] = field(default_factory=deque)
    size: int = 0


class Subscribers:
    def __init__(self) -> None:
        self._handlers: dict[type, list[Handler]] = defaultdict(list)
        self._queues: dict[tuple[Handler, Connection], _Queue] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._failed: set[Handler] = set()

    def add(self, kind: type, handler: Handler) -> None:
        self._handlers[kind].append(handler)

    def want(self, kind: type) -> bool:
        return kind in self._handlers

    def publish(self, connection: Connection, item: object, size: int = 0) -> None:
        """`size` is the memory that the item holds on to. Such items are the first to be dropped."""
        for handler in self._handlers.get(type(item), ()):
            queue = self._queues.get((handler, connection))
            if queue is None:
                queue = self._queues[handler, connection] = _Queue()
                task = asyncio.create_task(self._work(handler, connection, queue))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
            if queue.size > _QUEUE_BYTES * (1 if size else 2):
                if not connection.dropped_for_handlers:
                    log.warning(
                        "client %d: %s is too slow and is missing packets", connection.stream.id, _name(handler)
                    )
                connection.dropped_for_handlers += 1
            else:
                queue.items.append((item, size + _ITEM_BYTES))
                queue.size += size + _ITEM_BYTES

    async def close(self) -> None:
        try:
            if self._tasks and (await asyncio.wait(self._tasks, timeout=_CLOSING_SECONDS))[1]:
                log.warning("handlers still busy %g s after the last client left were cancelled", _CLOSING_SECONDS)
        finally:
            for task in self._tasks:
                task.cancel()

    async def _work(self, handler: Handler, connection: Connection, queue: _Queue) -> None:
        try:
            while queue.items:
                item, size = queue.items.popleft()
                queue.size -= size
                try:
                    await handler(connection, item)
                except Exception:
                    if handler not in self._failed:
                        log.exception("%s failed; its further failures are not logged", _name(handler))
                    self._failed.add(handler)
        finally:
            del self._queues[handler, connection]


def _name(handler: Handler) -> str:
    return f"the handler {getattr(handler, '__qualname__', handler)}"
