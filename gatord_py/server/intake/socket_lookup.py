"""Finding which process listens on a Unix socket."""

from contextlib import suppress
from pathlib import Path

from gatord_py.address import UnixAddress
from gatord_py.text import printable

_LISTENING = "00010000"


def describe_process(pid: int) -> str:
    with suppress(OSError):
        words = Path(f"/proc/{pid}/cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace")
        return f"pid {pid} ({printable(words.strip()[:120])})"
    return f"pid {pid}"


def listener_of(address: UnixAddress) -> str | None:
    """Who listens there, in words; None if nobody does. It does not connect, which a server might mind."""
    # The kernel shows each NUL of an abstract name as @.
    shown = address.sockaddr.replace(b"\0", b"@").decode(errors="replace")
    rows = (line.split(maxsplit=7) for line in Path("/proc/net/unix").read_text(errors="replace").splitlines())
    sockets = {f"socket:[{row[6]}]" for row in rows if row[7:] == [shown] and row[3] == _LISTENING}
    if not sockets:
        return None
    for process in Path("/proc").iterdir():
        with suppress(OSError):
            if process.name.isdecimal() and any(_target(each) in sockets for each in (process / "fd").iterdir()):
                return describe_process(int(process.name))
    return "a process of another user or container"


def _target(link: Path) -> str | None:
    with suppress(OSError):
        return str(link.readlink())
    return None
