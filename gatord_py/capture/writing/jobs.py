"""A thread that does what it is given, in order."""

import logging
import queue
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from gatord_py.threads import SupervisedThread

log = logging.getLogger("gatord_py")

Job = Callable[[], object]


class Faults:
    """Keeps a bug in one step of storing from ending the steps that follow."""

    def __init__(self) -> None:
        self._count = 0

    @contextmanager
    def survived(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._count += 1
            if self._count.bit_count() == 1:  # the 1st time, the 2nd, the 4th, and so on
                log.exception("storing met a bug in gatord-py (failure %d), and goes on", self._count)


class Jobs:
    def __init__(self, name: str, faults: Faults) -> None:
        self._queue: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self.around_each: Callable[[], AbstractContextManager[None]] = nullcontext
        self._faults = faults
        self._thread = SupervisedThread(name, self._work)

    def put(self, job: Job) -> None:
        self._queue.put(job)

    def close(self) -> None:
        """Wait until all is done."""
        self._queue.put(None)
        self._thread.join()

    def _work(self) -> None:
        while job := self._queue.get():
            with self._faults.survived(), self.around_each():
                job()
            del job  # or its rows would stay in memory while the thread waits
