"""From a board's shell to a running agent, in one login: find the architecture and a folder, upload, and start.

The agent is written with the shell's `printf`, so the board needs no scp, sftp or base64.
"""

import hashlib
import os
import re
import shlex
from pathlib import Path

from gatord_py.frozen import frozen
from gatord_py.launch.board.link import BoardError, Link, LinkLostError
from gatord_py.launch.board.routes import Route
from gatord_py.native import agent_path
from gatord_py.text import printable
from gatord_py.wire.agent_frames import GREETING

_ARCHITECTURES = {"aarch64": r"aarch64|arm64", "armv7": r"armv[78]\w*l", "x86_64": r"x86_64"}
_SHARED_PLACES = ("/var/tmp", "/tmp", "/dev/shm")
_READY_TO_RUN = "42"  # the agent's exit status when it is given an argument
_BYTES_A_LINE = 2000
_BEGIN, _END = "gatord-py:begin", "gatord-py:end"


@frozen
class Login:
    """What was found on the way to the agent."""

    host_name: str
    architecture: str
    is_android: bool
    folder: str  # no other user can write to it
    scratch: str  # a folder in that, which may not exist yet, and which goes when the agent ends

    @property
    def is_in_shared_place(self) -> bool:
        return self.folder.rpartition("/")[0] in _SHARED_PLACES


def log_in(route: Route, link: Link, place: str | None) -> Login:
    """It blocks until the agent's greeting. `place` is the folder for ours; by default the first that will do."""
    try:
        return _start_agent(link, route.name, place)
    except LinkLostError as error:
        raise BoardError(route.explain(str(error))) from error


def _ask(link: Link, script: str) -> list[str]:
    """The lines that a script prints, errors included."""
    link.say(os.fsencode(f"echo {_BEGIN}; (\nexport LC_ALL=C\n{script}\n) </dev/null 2>&1; echo {_END}\n"))
    link.read_through(f"{_BEGIN}\n".encode())
    return os.fsdecode(link.read_through(f"{_END}\n".encode())).splitlines()


def _start_agent(link: Link, name: str, place: str | None) -> Login:
    questions = ("$(uname -s)", "$(uname -m)", "$(uname -n)", "$(id -u)", "$HOME", "$PWD", "$$")
    android = "[ -e /system/build.prop ] && echo yes || echo no"
    answers = _ask(link, "exec 2>/dev/null\n" + "".join(f'echo "{each}"\n' for each in questions) + android)
    if len(answers) != len(questions) + 1:
        raise BoardError(f"the shell of {name} gave no usable answer: {printable(' '.join(answers))}")
    kernel, machine, host_name, user, home, start, shell_pid, is_android = answers
    architecture = next((each for each, names in _ARCHITECTURES.items() if re.fullmatch(names, machine)), None)
    if kernel != "Linux" or not architecture:
        found = printable(f"{kernel} on {machine}") if machine else "a system with no uname"
        raise BoardError(f"{name} is {found}, and the agent is built only for Linux on {', '.join(_ARCHITECTURES)}")
    if place:
        places = [os.path.join(start, place).rstrip("/")]  # noqa: PTH118 - it is a path on the board
    elif is_android == "yes":
        places = ["/data/local/tmp"]
    else:
        # A service may preload the library, so best is a place that it can read, and that outlasts a reboot.
        own = ["/var/cache", f"{home}/.cache", "/run"] if user == "0" else [f"{home}/.cache"]
        places = [*own, *_SHARED_PLACES]
    folder, agent = _install(link, name, agent_path(architecture), [f"{each}/gatord-py-{user}" for each in places])
    # A power cut leaves a scratch folder behind. Boards can share a home, so each clears only its own.
    stem = f"{folder}/job-{re.sub(r'[^A-Za-z0-9.-]', '_', host_name)}_"
    clear = f'for old in {shlex.quote(stem)}[0-9]*; do [ -d "/proc/${{old##*_}}" ] || rm -rf "$old"; done'
    scratch = stem + shell_pid
    link.say(os.fsencode(f"{clear}; trap '' HUP; {shlex.quote(agent)}; rm -rf {shlex.quote(scratch)}; exit\n"))
    link.read_through(GREETING)
    return Login(host_name, architecture, is_android == "yes", folder, scratch)


def _install(link: Link, name: str, program: Path, folders: list[str]) -> tuple[str, str]:
    """The first folder that will do, and the agent in it."""
    data, problems = program.read_bytes(), dict[str, list[str]]()
    file_name = f"agent-{hashlib.sha256(data).hexdigest()[:16]}"
    for folder in folders:
        problem = _why_not_private(link, folder) or _why_not_runnable(link, folder, file_name, data)
        if not problem:
            return folder, f"{folder}/{file_name}"
        problems.setdefault(problem, []).append(folder.rpartition("/")[0])
    causes = "; ".join(f"in {', '.join(places)} {problem}" for problem, places in problems.items())
    raise BoardError(printable(f"{name} has no folder for the agent: {causes}. Name another with --board-folder"))


def _why_not_private(link: Link, folder: str) -> str | None:
    ours, place = shlex.quote(folder), shlex.quote(folder.rpartition("/")[0] + "/")
    lines = _ask(link, f"umask 022; [ -e {ours} ] || mkdir -p {ours} || exit; [ -O {ours} ] && ls -ld {place} {ours}")
    if len(lines) == 1:
        return why_not_written(lines[0])
    # Another user could put a folder of their own in its place, if they could rename ours.
    if len(lines) != 2 or not re.match(r"d.{7}(-|w[tT])", lines[0]) or not re.match(r"d.{4}-..-", lines[1]):
        return "other users could change it"
    return None


def _why_not_runnable(link: Link, folder: str, file_name: str, data: bytes) -> str | None:
    enter, try_it = f"cd {shlex.quote(folder)} || exit", f"./{file_name} ready; echo $?"
    # A folder from an earlier run may since have been mounted read-only.
    if _ask(link, f"{enter}; true >writable && {{ {try_it}; }}")[-1:] == [_READY_TO_RUN]:
        return None
    pieces = (data[at : at + _BYTES_A_LINE] for at in range(0, len(data), _BYTES_A_LINE))
    escaped = ("".join(f"\\{byte:03o}" for byte in piece) for piece in pieces)
    write = "".join(f"printf '{piece}' &&\n" for piece in escaped)
    complaints = _ask(
        link,
        f"{enter}; umask 022; draft=draft-$$\n"
        f"if {{ {write}:; }} >$draft && chmod 755 $draft && mv -f $draft {file_name}; then exit; fi\n"
        # Not every shell says why its printf failed.
        "echo no agent was written; echo | cat >>$draft; rm -f $draft",
    )
    if complaints:
        return why_not_written(" ".join(complaints))
    others = f'for old in agent-*; do [ "$old" = {file_name} ] || rm -f "$old"; done'
    *said, status = _ask(link, f"{enter}; {others}; {try_it}") or [""]
    if status == _READY_TO_RUN:
        return None
    _ask(link, f"{enter}; rm -f {file_name} writable; cd /; rmdir {shlex.quote(folder)}")
    if said and re.search("Permission denied|not permitted", said[0]):
        return "programs may not run (it is mounted noexec)"
    return f"the agent does not run ({said[0] if said else f'status {status}'})"


def why_not_written(complaint: str) -> str:
    """From what a program said."""
    if re.search("No space left|quota exceeded", complaint, re.IGNORECASE):
        return "there is no room"
    if re.search("Read-only|Permission denied", complaint):
        return "this user cannot write"
    return f"writing failed ({complaint})"
