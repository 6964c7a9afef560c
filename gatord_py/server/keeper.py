"""Keeping a client's socket open after the server has let go of it, or has died.

Arm NN 20.08 aborts when its socket is closed, however quiet it has been, and every release dies of
SIGPIPE if it writes to a closed one. So a small process holds a copy of the socket. It sleeps until
our end of a pipe closes, then drains the client until that leaves.
"""

import os
import signal
import socket
import threading
from contextlib import suppress
from pathlib import Path

from gatord_py import limits
from gatord_py.errors import ProtocolError
from gatord_py.server.listeners import Peer
from gatord_py.wire import Decoder, StreamMetadata

# `cat` fails while the socket still has the receive time-out of a server that was killed.
_SCRIPT = "cd /; read -r _ <&3; until cat; do sleep 1 || exit; done"

_lock = threading.Lock()
_released: set[int] = set()


def is_fragile(peer: Peer, opening: bytes) -> bool:
    """Whether this is Arm NN itself. A relay, a replay and the Python device all survive a close."""
    try:
        metadata = next(Decoder().feed(opening), None)
    except ProtocolError:
        return peer.pid is not None
    if peer.pid is None or not isinstance(metadata, StreamMetadata) or not metadata.software.startswith("Armnn"):
        return False
    with suppress(OSError, IndexError):
        # The last of these is its pid inside its own container. Failing that, it may be in another.
        pids = Path(f"/proc/{peer.pid}/status").read_text(errors="replace").split("NSpid:")[1].partition("\n")[0]
        return pids.split()[-1] == str(metadata.pid)
    return True


class Keeper:
    def __init__(self, client: socket.socket) -> None:
        """Raises `OSError` if it cannot be started."""
        if still_keeping() >= limits.CONNECTIONS:
            raise OSError("too many clients are being kept")
        waiting_end, self._pipe = os.pipe()
        actions = [
            (os.POSIX_SPAWN_DUP2, client.fileno(), 0),
            (os.POSIX_SPAWN_DUP2, waiting_end, 3),
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        try:
            arguments = ["gatord-py-keeper", "-c", _SCRIPT]
            self._pid = os.posix_spawn("/bin/sh", arguments, {"PATH": os.defpath}, file_actions=actions, setsid=True)
        except OSError:
            os.close(self._pipe)
            raise
        finally:
            os.close(waiting_end)

    def take_over(self) -> None:
        os.close(self._pipe)
        with _lock:
            _released.add(self._pid)

    def dismiss(self) -> None:
        """The client has left."""
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        os.close(self._pipe)


def still_keeping() -> int:
    """How many clients that the server has let go of are still running."""
    with _lock:
        for pid in list(_released):
            with suppress(ChildProcessError):
                if not os.waitpid(pid, os.WNOHANG)[0]:
                    continue
            _released.remove(pid)
        return len(_released)
