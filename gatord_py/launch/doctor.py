"""Checks for what stops a first capture."""

import os
import shutil
import socket
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from gatord_py.address import UnixAddress
from gatord_py.errors import ListenError, UsageError
from gatord_py.launch.isolate import private_namespace
from gatord_py.native import library_path
from gatord_py.server.intake.socket_lookup import listener_of
from gatord_py.sources.host.perf import perf_problem
from gatord_py.units import format_size

_USUAL_BUFFER_BYTES = 200_000
_LEAST_DISK_BYTES, _ROOMY_DISK_BYTES = 50_000_000, 1_000_000_000
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv", "/run/secrets/kubernetes.io")


class Diagnosis(NamedTuple):
    subject: str
    state: Literal["ok", "warning", "problem"]
    text: str


def diagnose(folder: Path) -> list[Diagnosis]:
    return [_socket(), _library(), _buffer(), _user_namespaces(), _perf(), _container(), diagnose_disk(folder)]


def _socket() -> Diagnosis:
    address = UnixAddress()
    if owner := listener_of(address):
        return Diagnosis("socket", "problem", f"{address} is taken by {owner}. Stop that, or use `run --isolate`.")
    return Diagnosis("socket", "ok", f"{address} is free.")


def _library() -> Diagnosis:
    try:
        return Diagnosis("preloaded library", "ok", f"It is at {library_path()}.")
    except (UsageError, OSError) as error:
        return Diagnosis("preloaded library", "warning", f"Programs must switch profiling on themselves: {error}.")


def _perf() -> Diagnosis:
    if problem := perf_problem():
        return Diagnosis("perf", "warning", f"Only `run --cpu` needs perf, and {problem}")
    return Diagnosis("perf", "ok", "`run --cpu` works for this user.")


def _buffer() -> Diagnosis:
    # A new socket shows the size that Arm NN's will have, even in a namespace that hides the sysctl.
    with socket.socket(socket.AF_UNIX) as probe:
        size = probe.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
    cure = "If its reports show loss: sudo sysctl net.core.wmem_default=8388608"
    text = f"Without the preloaded library, Arm NN drops packets once {format_size(size)} are unread. {cure}"
    return Diagnosis("socket buffer", "ok" if size >= _USUAL_BUFFER_BYTES else "warning", text)


def _user_namespaces() -> Diagnosis:
    try:
        with private_namespace() as namespace:
            namespace.listener.close()
    except ListenError as error:
        return Diagnosis("user namespaces", "warning", f"Only `run --isolate` needs them, and it {error}")
    return Diagnosis("user namespaces", "ok", "`run --isolate` works for this user.")


def _container() -> Diagnosis:
    if not _has_own_network():
        return Diagnosis("network namespace", "ok", "No sign of a namespace apart from the host's.")
    return Diagnosis(
        "network namespace",
        "warning",
        "This looks like a container with a network namespace of its own, and only an application in the same one "
        "can reach the socket. Start this container with `--network host`, or the application's with "
        "`--network container:NAME`, or put both in one pod.",
    )


def _has_own_network() -> bool:
    with suppress(OSError):
        if Path("/proc/self/ns/net").readlink() != Path("/proc/1/ns/net").readlink():
            return True
    in_container = "container" in os.environ or any(Path(mark).exists() for mark in _CONTAINER_MARKS)
    # The host's namespace is the one that has real devices.
    return in_container and not any(Path("/sys/class/net").glob("*/device"))


def diagnose_disk(folder: Path) -> Diagnosis:
    existing = next(each for each in (folder.absolute(), *folder.absolute().parents) if each.exists())
    if not os.access(existing, os.W_OK):
        return Diagnosis("disk", "problem", f"{existing} is not writable. Record elsewhere, with -o.")
    free = shutil.disk_usage(existing).free
    text = f"{format_size(free)} free in {existing}. A capture takes about 270 bytes for each layer of each inference."
    if free >= _ROOMY_DISK_BYTES:
        return Diagnosis("disk", "ok", text)
    return Diagnosis(
        "disk", "problem" if free < _LEAST_DISK_BYTES else "warning", f"{text} Make room, or record elsewhere with -o."
    )
