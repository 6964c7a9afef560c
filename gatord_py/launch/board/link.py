"""The program at whose far end an agent runs: ssh, adb, or the agent itself."""

import socket
import subprocess
import tempfile
import termios
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gatord_py.errors import GatordError
from gatord_py.text import printable

_MOST_CHATTER_BYTES = 1 << 20
_BUFFER_BYTES = 1 << 20
_TERMINAL = Path("/dev/tty")
# A key that the user presses is for us to pass on. ssh stays in our group even so, to ask for a password.
_DEAF_TO_THE_TERMINAL = ["/bin/sh", "-c", 'trap "" HUP INT QUIT TERM TSTP USR1 USR2; exec "$@"', "sh"]


class BoardError(GatordError):
    """A board cannot be reached or used."""


class LinkLostError(BoardError):
    """The link has ended."""


class Link:
    """Its standard input and output are one socket."""

    def __init__(self, command: Sequence[str], may_prompt: bool = False) -> None:
        self._terminal_modes: Any = None
        if may_prompt:
            with suppress(OSError, termios.error), _TERMINAL.open("rb") as terminal:
                self._terminal_modes = termios.tcgetattr(terminal)
        self.socket, theirs = socket.socketpair()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - `close` closes it
        with theirs:
            theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
            self._process = subprocess.Popen(
                [*_DEAF_TO_THE_TERMINAL, *command],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._errors,
                start_new_session=not may_prompt,
            )

    def say(self, text: bytes) -> None:
        with suppress(ConnectionError):  # the next read finds that it has ended
            self.socket.sendall(text)

    def read_through(self, marker: bytes) -> bytes:
        """Waits for the marker, and returns what came before it. What follows it stays unread."""
        heard = b""
        while not heard.endswith(marker):
            try:
                ahead = self.socket.recv(65536, socket.MSG_PEEK)
            except ConnectionError:
                ahead = b""
            if not ahead or len(heard) > _MOST_CHATTER_BYTES:
                raise LinkLostError(self.last_words() or printable(heard.decode(errors="replace").strip()[-200:]))
            before, found, _ = (heard + ahead).partition(marker)
            heard += self.socket.recv(len(before) + len(found) - len(heard))
        return heard.removesuffix(marker)

    def last_words(self) -> str:
        """The last line that the program wrote to its standard error."""
        self._wait(0.5)
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return printable(lines[-1].strip()) if lines else ""

    def close(self, patience: float = 0) -> None:
        """The agent ends when its input does. It is given so many seconds, and then the program is killed."""
        self.socket.close()
        self._wait(patience)
        self._process.kill()
        self._process.wait()
        self._errors.close()

    def abandon(self) -> None:
        """Before the agent runs. If ssh was asking for a password, it has left the terminal with no echo."""
        self.close()
        with suppress(OSError, termios.error), _TERMINAL.open("rb") as terminal:
            if self._terminal_modes not in (None, termios.tcgetattr(terminal)):
                termios.tcsetattr(terminal, termios.TCSAFLUSH, self._terminal_modes)

    def _wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
