"""Finding the preloaded library and the agent. `hatch_build.py` builds them from `library/` and `agent/`."""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from gatord_py.errors import UsageError
from gatord_py.text import matches

# By the machine number in an ELF header.
_MACHINES = {183: "aarch64", 40: "armv7", 62: "x86_64"}
ARCHITECTURES = tuple(_MACHINES.values())
_TIMELINE_SETTINGS = {True: "on", False: "off", None: "keep"}
_OWN_COUNTERS = ("Network loads", "Network unloads", "Backends registered", "Backends unregistered", "Inferences run")
_SEPARATORS = {" ", ":"}  # of LD_PRELOAD, which has no way to quote them


def architecture_of(program: str | os.PathLike[str]) -> str | None:
    """None for a script, or for a machine that there is no library for."""
    try:
        with Path(program).open("rb") as file:
            return architecture_in(file.read(20))
    except OSError:
        return None


def architecture_in(start: bytes) -> str | None:
    """From a program's first bytes."""
    return _MACHINES.get(int.from_bytes(start[18:20], "little")) if start.startswith(b"\x7fELF") else None


def agent_path(architecture: str | None = None) -> Path:
    return _built("the agent", "gatord-py-agent-{}", architecture)


def _built(what: str, file_name: str, architecture: str | None) -> Path:
    architecture = architecture or architecture_of(sys.executable)
    if architecture is None:
        raise UsageError(f"{what} is built only for {', '.join(ARCHITECTURES)}")
    product = Path(__file__).absolute().with_name(file_name.format(architecture))
    if not product.exists():
        raise UsageError(f"{product} is missing; install gatord-py again with pip, which builds it")
    return product


def library_path(architecture: str | None = None) -> Path:
    """By default for this Python's architecture, which on a board with a 32-bit system is not the kernel's."""
    library = _built("the preloaded library", "libgatord-py-{}.so", architecture)
    return _cached_copy(library) if _SEPARATORS & set(str(library)) else library


def _cached_copy(library: Path) -> Path:
    copy = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gatord-py", library.name)
    if _SEPARATORS & set(str(copy)):
        raise UsageError(
            f"LD_PRELOAD cannot name {library}, which has a space or a colon in it; "
            "set XDG_CACHE_HOME to a folder without one, and a copy will be kept there"
        )
    copy.parent.mkdir(parents=True, exist_ok=True)
    # A running program may have the last copy mapped, so that one is replaced and never written over.
    return Path(shutil.copy(library, copy.with_suffix(f".{os.getpid()}"))).replace(copy)


def with_library(
    environment: dict[str, str], program: str, timeline: bool | None = True, counters: Iterable[str] = ()
) -> dict[str, str]:
    """The environment in which `program` gets the library. A `timeline` of None is the application's choice."""
    library = library_path(architecture_of(shutil.which(program, path=environment.get("PATH")) or program))
    return environment | library_variables(environment, str(library), timeline, counters)


def _own_uids(pattern: str) -> set[int]:
    """Which of the five counters that the library counts itself a name, glob or uid means."""
    return {
        uid
        for uid, name in enumerate(_OWN_COUNTERS)
        for known_as in (name, f"ArmNN_Runtime/{name}", f"ArmNN_ArmNN_Runtime_{name.replace(' ', '_')}")
        if matches(known_as, pattern) or pattern.casefold() in ("all", str(uid))
    }


def _counter_variables(patterns: list[str]) -> dict[str, str]:
    """The program does not wait for the server's selection, so it is told in advance."""
    if not patterns:
        return {}
    uids = sorted({uid for pattern in patterns for uid in _own_uids(pattern)})
    variables = {"GATORD_PY_PRELOAD_COUNTERS": ",".join(map(str, uids))}
    if any(each in ("all", "*") or (each != "none" and not _own_uids(each)) for each in map(str.casefold, patterns)):
        variables["GATORD_PY_PRELOAD_SERVICE"] = "on"  # they may mean a backend's
    return variables


def library_variables(
    environment: dict[str, str], library: str, timeline: bool | None, counters: Iterable[str] = ()
) -> dict[str, str]:
    """What to add to an environment, here or on a board. `counters` are those that the user asked for."""
    return _counter_variables(list(counters)) | {
        # The user's libraries stay first, as a sanitiser's or an allocator's must.
        "LD_PRELOAD": f"{environment.get('LD_PRELOAD', '')}:{library}".lstrip(":"),
        # The library says this too, but a program can overrule that with defaults of its own.
        "ASAN_OPTIONS": f"verify_asan_link_order=0:{environment.get('ASAN_OPTIONS', '')}".rstrip(":"),
        "GATORD_PY_PRELOAD_TIMELINE": _TIMELINE_SETTINGS[timeline],
    }
