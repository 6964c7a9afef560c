"""A script that runs a command, and writes its status, peak memory, CPU time and duration to a file.

Linux starts a process's peak memory at its parent's, so the parent must be a small one.
"""

import os
import sys
import time

if __name__ == "__main__":
    account, *command = sys.argv[1:]
    start = time.monotonic_ns()
    try:
        _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    duration, cpu = time.monotonic_ns() - start, round((usage.ru_utime + usage.ru_stime) * 1e9)
    with open(account, "w") as file:  # noqa: PTH123 - pathlib would add to the memory
        print(os.waitstatus_to_exitcode(status), usage.ru_maxrss * 1024, cpu, duration, file=file)
