"""The ways to a shell on a board. Each is the user's own program, with its configuration, keys and host checks."""

import re
import shutil
from abc import ABC, abstractmethod

from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.launch.board.link import BoardError, Link

_RECONNECTING_SECONDS = 10


@frozen
class Route(ABC):
    name: str  # as the user gave it

    @abstractmethod
    def open_shell(self, again: bool = False) -> Link:
        """`again` is for a board that has gone, when nobody may be there to type a password."""

    @abstractmethod
    def explain(self, last_words: str) -> str:
        """Why no shell answered."""


class Ssh(Route):
    def open_shell(self, again: bool = False) -> Link:
        _need("ssh", "openssh-client")
        # A configuration's forwardings would open ports, and its own command or terminal would be in the way.
        options = ["-T", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none"]
        if again:
            options += ["-o", "BatchMode=yes", "-o", f"ConnectTimeout={_RECONNECTING_SECONDS}"]
        return Link(["ssh", *options, "--", self.name, "sh"], may_prompt=not again)

    def explain(self, last_words: str) -> str:
        if re.search("Permission denied|authentication failures", last_words):
            return (
                f"{self.name} refused the login ({last_words}). "
                f"Check the user's name, or give the board your key: ssh-copy-id {self.name}"
            )
        if "Host key verification failed" in last_words:
            return f"ssh does not trust the host key of {self.name}. Run `ssh {self.name}` to see why"
        hint = ". For another port, write ssh://HOST:PORT" if re.fullmatch(r"[^:/]+:\d+", self.name) else ""
        return f"cannot reach {self.name}: {last_words.removeprefix('ssh: ') or 'ssh ended without a word'}{hint}"


class Adb(Route):
    def open_shell(self, again: bool = False) -> Link:
        _need("adb", "adb")
        serial = self.name.partition(":")[2]
        return Link(["adb", *(["-s", serial] if serial else []), "shell", "-T", "sh"])

    def explain(self, last_words: str) -> str:
        if "more than one" in last_words:
            return "adb has more than one device. Name one of those that `adb devices` lists: --on adb:SERIAL"
        if "confirmation dialog" in last_words or "unauthorized" in last_words:
            return "the device has not accepted adb's key. Allow USB debugging on its screen"
        return f"cannot reach {self.name}: {last_words.removeprefix('adb: ') or 'adb ended without a word'}"


def route_to(address: str) -> Route:
    """`[USER@]HOST`, `adb` or `adb:SERIAL`."""
    if not address or address.startswith("-") or not address.isprintable() or " " in address:
        raise UsageError(f"{address!r} is not a board's address: write [USER@]HOST, adb or adb:SERIAL")
    return Adb(address) if address.partition(":")[0] == "adb" else Ssh(address)


def _need(program: str, package: str) -> None:
    if not shutil.which(program):
        raise BoardError(f"{program} is not installed here. On Debian or Ubuntu: sudo apt install {package}")
