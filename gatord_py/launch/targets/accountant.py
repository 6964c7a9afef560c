"""A script that runs a command, and writes its status, peak memory, CPU time and duration to a file.

Linux starts a process's peak memory at its parent's, so the parent must be a small one.
"""

import _thread
import os
import sys
import time

_KILL = 9  # the signal module would add to the memory


def end_with_parent() -> None:
    """Its pipe closes however it dies."""
    os.read(0, 1)
    os.killpg(0, _KILL)


if __name__ == "__main__":
    account, *command = sys.argv[1:]
    _thread.start_new_thread(end_with_parent, ())
    no_input = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
    start = time.monotonic_ns()
    try:
        _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=no_input), 0)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    duration, cpu = time.monotonic_ns() - start, round((usage.ru_utime + usage.ru_stime) * 1e9)
    with open(account, "w") as file:  # noqa: PTH123 - pathlib would add to the memory
        print(os.waitstatus_to_exitcode(status), usage.ru_maxrss * 1024, cpu, duration, file=file)
