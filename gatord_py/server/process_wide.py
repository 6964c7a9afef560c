"""The one thing that a server changes for the whole process: what a forked child inherits."""

import os
import socket
import threading
from weakref import WeakSet

# Guards the set below. It is also held across a fork, so that the child finds it whole.
_lock = threading.Lock()
_parent_only: WeakSet[socket.socket] = WeakSet()


def close_in_forked_children(own: socket.socket) -> None:
    """A child's copy would keep an address bound, or a connection open, after the server had closed it."""
    with _lock:
        _parent_only.add(own)


def _after_fork_in_child() -> None:
    for each in _parent_only:
        each.close()
    _lock.release()


os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_after_fork_in_child)
