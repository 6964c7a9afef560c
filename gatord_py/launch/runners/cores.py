"""The cores of a target, as a command that runs there finds them."""

import re
from collections.abc import Sequence

from gatord_py.errors import UsageError
from gatord_py.launch.targets.target import Command, Target

_MOST_CORES = 4096
_LOOK = (
    "grep Cpus_allowed_list /proc/self/status; cd /sys/devices/system/cpu && "
    "grep . /dev/null cpu[0-9]*/cpu_capacity cpu[0-9]*/cpufreq/cpuinfo_max_freq"
)


def parse_cores(text: str) -> tuple[int, ...]:
    """A list such as `0,2-3`, as taskset and the kernel write it."""
    cores: set[int] = set()
    for part in text.replace(",", " ").split() or [""]:
        match = re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) < _MOST_CORES:
            raise UsageError(f"{text!r} is not a list of cores, such as 4-7 or 0,2")
        cores.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return tuple(sorted(cores))


def core_speeds(target: Target) -> dict[int, int]:
    """The cores that a command may use, each with a number that is larger for a faster one."""
    said = target.execute(Command(["sh", "-c", _LOOK]), 60).output
    allowed = re.search(r"Cpus_allowed_list:\s*(\S+)", said)
    speeds = dict(re.findall(r"cpu(\d+)/cpu_capacity:(\d+)", said) or re.findall(r"cpu(\d+)/cpufreq/\w+:(\d+)", said))
    return {core: int(speeds.get(str(core), 0)) for core in parse_cores(allowed[1] if allowed else "0")}


def check_cores(target: Target, cores: Sequence[int]) -> None:
    """The kernel would pass over a core that is not there."""
    present = list(core_speeds(target)) if cores else []
    for core in cores:
        if core not in present:
            raise UsageError(f"{target.name} has no core {core} for us; it has {', '.join(map(str, present))}")
