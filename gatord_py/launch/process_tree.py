"""A command's own processes: telling them from other clients on the machine, signalling them and ending them."""

import asyncio
import logging
import os
import secrets
import signal
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from gatord_py.launch.child import Child
from gatord_py.server import Peer
from gatord_py.server.intake.socket_lookup import describe_process

log = logging.getLogger("gatord_py")

_MARK = "GATORD_PY_JOB"
GRACE_SECONDS = 5.0
POLL_SECONDS = 0.02
DAEMON_POLL_SECONDS = 0.25
FORKED_WITHOUT_EXEC = 0x40  # among the kernel's flags for a process


class ProcessTree:
    """This process's descendants, and those that detached but still carry its mark in their environment."""

    def __init__(self) -> None:
        self.environment = {_MARK: secrets.token_hex(8)}
        self.strangers: list[str] = []  # clients that were turned away

    def admit(self, peer: Peer) -> bool:
        if peer.job == self.environment[_MARK] or (peer.pid and self._is_ours(peer.pid, peer.job is None)):
            return True
        self.strangers.append(describe_process(peer.pid) if peer.pid else "a process in another container")
        log.warning("not recording %s, which the command did not start; --any-client would", self.strangers[-1])
        return False

    def forward(self, child: Child, number: int, group_has_it: bool) -> None:
        """Pass a signal on, but not to a process that has had it already: twice can mean something else."""
        for process in self._running(child):
            with suppress(psutil.Error, ProcessLookupError):
                has_it = group_has_it and os.getpgid(process.pid) == os.getpgrp()
                # A shell does not pass SIGINT on, since it expects a terminal to send that to the whole job.
                if not has_it and (process.pid == child.pid or number == signal.SIGINT):
                    process.send_signal(number)

    def still_running(self, child: Child) -> dict[int, str]:
        return {each.pid: describe_process(each.pid) for each in self._running(child) if _is_alive(each)}

    def forked_with_armnn(self) -> list[psutil.Process]:
        """Daemons and workers: copies of an application, which go on with its work and may outlive it."""
        return [each for each in psutil.process_iter() if _is_forked_with_armnn(each.pid) and self._has_mark(each)]

    async def outlast_forked(self) -> None:
        while processes := self.forked_with_armnn():
            log.info("the command left %s running; Ctrl-C stops recording", describe_process(processes[0].pid))
            while any(map(_is_alive, processes)):
                await asyncio.sleep(DAEMON_POLL_SECONDS)

    async def wait(self, child: Child) -> None:
        """Give them a few seconds to end by themselves."""
        await _survivors(self._running(child))

    async def end(self, child: Child) -> None:
        processes = self._running(child)
        _send(processes, signal.SIGTERM)
        _send([*await _survivors(processes), *self._running(child)], signal.SIGKILL)

    def _running(self, child: Child) -> list[psutil.Process]:
        """Parents come first, or a shell would go on to its next command when the last one was ended."""
        found = []
        if not child.exited.is_set():
            with suppress(psutil.Error):
                found.append(psutil.Process(child.pid))
                found += found[0].children(recursive=True)
        found += (each for each in psutil.process_iter() if _session(each) == child.session and self._has_mark(each))
        # A daemon that the command started, with a session of its own, is meant to outlive it.
        return [each for each in dict.fromkeys(found) if each.pid == child.pid or _session(each) == child.session]

    def _is_ours(self, pid: int, if_gone: bool) -> bool:
        try:
            process = psutil.Process(pid)
        except psutil.NoSuchProcess:
            # It wrote and left at once. Arm NN waits for an answer, so only one with the library can be a stranger.
            return if_gone
        return self._has_mark(process) or _descends_from_us(process, if_gone)

    def _has_mark(self, process: psutil.Process) -> bool:
        try:
            return process.environ().get(_MARK) == self.environment[_MARK]
        except psutil.Error:
            return False


def _is_forked_with_armnn(pid: int) -> bool:
    try:
        flags = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[6])
        return bool(flags & FORKED_WITHOUT_EXEC) and b"/libarmnn.so" in Path(f"/proc/{pid}/maps").read_bytes()
    except (OSError, IndexError):
        return False


def _session(process: psutil.Process) -> int | None:
    try:
        return os.getsid(process.pid)
    except OSError:
        return None


def _descends_from_us(process: psutil.Process, if_gone: bool) -> bool:
    try:
        return os.getpid() in (each.pid for each in (process, *process.parents()))
    except psutil.Error:
        return if_gone and not process.is_running()


def _send(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


async def _survivors(processes: list[psutil.Process]) -> list[psutil.Process]:
    """Those that are still running after the period of grace."""
    deadline = asyncio.get_running_loop().time() + GRACE_SECONDS
    while (processes := list(filter(_is_alive, processes))) and asyncio.get_running_loop().time() < deadline:
        await asyncio.sleep(POLL_SECONDS)
    return processes
