"""A private network namespace, where Arm NN's fixed socket name belongs to one job alone."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from gatord_py.address import RING_SOCKET, UnixAddress
from gatord_py.errors import ListenError
from gatord_py.frozen import frozen
from gatord_py.server.intake.listeners import Listener

_HOLDER = Path(__file__).with_name("namespace_holder.py")
_AS_ROOT: tuple[list[str], list[str]] = ([], [])
# A user namespace grants the right to make the other, and the command keeps its own user id.
_AS_USER = (["--user", "--map-current-user", "--keep-caps"], ["--user", "--preserve-credentials"])


@frozen
class Namespace:
    listener: Listener
    prefix: Sequence[str]  # runs a command inside


def _ask(holder: socket.socket) -> socket.socket:
    """For a socket that belongs to its namespace."""
    holder.sendall(b"?")
    [descriptor] = socket.recv_fds(holder, 1, 1)[1]
    os.set_inheritable(descriptor, False)
    return socket.socket(fileno=descriptor)


@contextmanager
def private_namespace() -> Iterator[Namespace]:
    """A helper process makes it, since a process that has threads cannot enter a user namespace."""
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        raise ListenError("cannot isolate: `unshare` and `nsenter` are not installed; they come with util-linux")
    addresses, complaint = [UnixAddress(), UnixAddress(RING_SOCKET)], ""
    names = [address.sockaddr.hex() for address in addresses]
    for make, enter in (_AS_ROOT, _AS_USER) if os.geteuid() == 0 else (_AS_USER,):
        ours, theirs = socket.socketpair()
        command = ["unshare", "--net", *make, sys.executable, "-I", "-S", str(_HOLDER), *names]
        with (
            subprocess.Popen(command, stdin=theirs.fileno(), stderr=subprocess.PIPE, start_new_session=True) as holder,
            ours,
        ):
            theirs.close()
            if descriptors := socket.recv_fds(ours, 1, len(addresses))[1]:
                for each in descriptors:
                    os.set_inheritable(each, False)
                rings = Listener(addresses[1], socket.socket(fileno=descriptors[1]))
                listener = Listener(addresses[0], socket.socket(fileno=descriptors[0]), rings, partial(_ask, ours))
                yield Namespace(listener, ["nsenter", "--target", str(holder.pid), "--net", *enter, "--"])
                return
            complaint = holder.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
    raise ListenError(
        f"cannot isolate: this system does not let this user make a network namespace ({complaint}). "
        "Allow unprivileged user namespaces (the sysctls user.max_user_namespaces, kernel.unprivileged_userns_clone "
        "and kernel.apparmor_restrict_unprivileged_userns), run as root, or give each job a container of its own."
    )
