"""What the readers of a socket and of a ring have in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable

from gatord_py.threads import SupervisedThread


class ReadingThread(ABC):
    def __init__(self) -> None:
        self.on_quiet: Callable[[], None] = lambda: None  # the thread calls it when a beat has brought nothing new
        self._stopping = False
        self._thread: SupervisedThread | None = None
        self._wake = os.eventfd(0)

    @abstractmethod
    def run(self, deliver: Callable[[bytes], None], wait_for_room: Callable[[], None]) -> None:
        """Passes each chunk to `deliver`, and then `END`."""

    @property
    def started(self) -> bool:
        return self._thread is not None

    def start(self, deliver: Callable[[bytes], None], wait_for_room: Callable[[], None]) -> None:
        """Raises `RuntimeError` if there is no thread to be had, and can then be tried again."""
        self._thread = SupervisedThread("reading", lambda: self.run(deliver, wait_for_room))

    def stop(self) -> None:
        """Ask the thread to read what is waiting now, and to end."""
        self._stopping = True
        os.eventfd_write(self._wake, 1)

    def close(self) -> None:
        """Stop, and wait for the thread."""
        self.stop()
        if self._thread:
            self._thread.join()
        os.close(self._wake)
