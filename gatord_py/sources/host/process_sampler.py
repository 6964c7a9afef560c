"""One process and its threads, from /proc.

psutil does not give a thread's wait for a core, the core that it is on, or its faults, and importing it costs more
than sampling a short run does.
"""

import time
from collections.abc import Callable

from gatord_py.model import series
from gatord_py.model.process import HostFacts
from gatord_py.model.series import SeriesKey
from gatord_py.sources.host.kernel_files import allowed_cores, read, status_numbers
from gatord_py.sources.host.system import System

Reading = tuple[SeriesKey, float]

ONLINE_CORES = "/sys/devices/system/cpu/online"
# All that is read in a process's folder, so that a board's agent can be told to read the same.
FILES = ("stat", "task/*/stat", "task/*/schedstat")
THOROUGH_FILES = ("status", "cmdline")
CONTAINER_FILES = ("task/*/status",)  # only of a process in a container

# Places in a `stat` file, counted from the field after the program's name.
_MINOR, _MAJOR, _USER, _SYSTEM, _THREADS, _STARTED, _RESIDENT, _CORE = 7, 9, 11, 12, 17, 19, 21, 36
_MOST_THREADS = 256
_BUSY_NS = 2_000_000  # a thread's core and faults are read again once it has run this long


def _named_stat(system: System, folder: str) -> tuple[str, list[bytes]]:
    name, _, fields = system.read(f"{folder}/stat").partition(b"(")[2].rpartition(b")")
    return name.decode(errors="replace"), fields.split()


def _program(command_line: bytes) -> str:
    program, *arguments = (word.decode(errors="replace").rpartition("/")[2] for word in command_line.split(b"\0"))
    scripts = [each for each in arguments if each.endswith(".py") and program.startswith("python")]
    return scripts[0] if scripts else program


def own_id(folder: str, read: Callable[[str], bytes] = read) -> int | None:
    """The id by which a process or thread knows itself, which differs in a container. None if it cannot be seen."""
    status = read(f"{folder}/status")
    ids = status_numbers(status, b"NSpid") or status_numbers(status, b"Pid")
    return ids[-1] if ids else None


class _Thread:
    def __init__(self, system: System, folder: str, part: int) -> None:
        self.id, self.name = part, ""
        self._system, self._folder = system, folder
        self._cpu_time, self._waiting = series.CPU_TIME.of(part), series.WAITING.of(part)
        self._stat_keys = [kind.of(part) for kind in (series.CORE, series.PAGE_FAULTS, series.KERNEL_TIME)]
        self._from_stat: list[Reading] = []
        self._ran_at_last_stat = -_BUSY_NS

    def read(self, thorough: bool) -> list[Reading]:
        if scheduled := self._system.read(f"{self._folder}/schedstat").split():
            ran = int(scheduled[0])
            readings: list[Reading] = [(self._cpu_time, ran // 1000), (self._waiting, int(scheduled[1]) // 1000)]
            # A thread that has run at all may have named itself.
            if ran - self._ran_at_last_stat < (1 if thorough else _BUSY_NS):
                return readings + self._from_stat
            self._ran_at_last_stat = ran
        name, stat = _named_stat(self._system, self._folder)
        if len(stat) <= _CORE:
            return []
        self.name = name
        if not scheduled:  # a kernel built without CONFIG_SCHED_INFO
            readings = [(self._cpu_time, _microseconds(self._system, stat[_USER], stat[_SYSTEM]))]
        values = int(stat[_CORE]), int(stat[_MINOR]) + int(stat[_MAJOR]), _microseconds(self._system, stat[_SYSTEM])
        self._from_stat = list(zip(self._stat_keys, values, strict=True))
        return readings + self._from_stat


class ProcessSampler:
    def __init__(self, pid: int, system: System) -> None:
        self.facts = HostFacts()
        self._system, self._folder = system, f"/proc/{pid}"
        self._threads: dict[str, _Thread] = {}
        self._thread_count = 0
        self._has_every_thread = False  # it has not if one has ended, even if another has taken its place
        self._started_ticks: bytes | None = None
        self.in_container = own_id(self._folder, system.read) != pid

    def read(self, thorough: bool) -> list[Reading]:
        """Nothing once the process has ended. With `thorough`, what seldom changes is read too."""
        stat = _named_stat(self._system, self._folder)[1]
        # A process that has ended has no memory, and one that has taken over its pid started later.
        if len(stat) <= _CORE or stat[_RESIDENT] == b"0" or self._started_ticks not in (None, stat[_STARTED]):
            return []
        if self._started_ticks is None:
            self._started_ticks = stat[_STARTED]
            self.facts.name = _program(self._system.read(f"{self._folder}/cmdline"))
            since_boot, clocks = int(stat[_STARTED]) * self._system.tick_ns, self._system.clocks
            self.facts.started = since_boot - clocks.ahead(time.CLOCK_BOOTTIME) + clocks.offset()
        if int(stat[_THREADS]) != self._thread_count or (thorough and not self._has_every_thread):
            self._thread_count = int(stat[_THREADS])
            self._list_threads()
        resident = int(stat[_RESIDENT]) * self._system.page_bytes
        peaks = [resident, self.facts.peak_memory or 0]
        if thorough:
            status = self._system.read(f"{self._folder}/status")
            peaks += [kilobytes << 10 for kilobytes in status_numbers(status, b"VmHWM")]
            self.facts.cores = allowed_cores(status, self._system.read(ONLINE_CORES)) or self.facts.cores
        self.facts.peak_memory = max(peaks)
        readings: list[Reading] = [
            (series.CPU_TIME, _microseconds(self._system, stat[_USER], stat[_SYSTEM])),
            (series.PAGE_FAULTS, int(stat[_MINOR]) + int(stat[_MAJOR])),
            (series.MAJOR_FAULTS, int(stat[_MAJOR])),
            (series.RESIDENT, resident),
        ]
        of_threads = [thread.read(thorough) for thread in self._threads.values()]
        self._has_every_thread = len(of_threads) == self._thread_count and all(of_threads)
        self._note_names()
        return readings + [reading for each in of_threads for reading in each]

    def _note_names(self) -> None:
        names = {thread.id: thread.name for thread in self._threads.values() if thread.name}
        if not names.items() <= self.facts.threads.items():
            # A new dict, since the loop may be storing the old one. Threads that have ended come first, and go first.
            ended = [(thread, name) for thread, name in self.facts.threads.items() if thread not in names]
            self.facts.threads = dict(ended[-_MOST_THREADS:]) | names

    def _list_threads(self) -> None:
        folders = [path.removesuffix("/stat") for path in self._system.glob(f"{self._folder}/task/*/stat")]
        threads = {folder: self._threads.get(folder) or self._new_thread(folder) for folder in folders[:_MOST_THREADS]}
        self._threads = {folder: thread for folder, thread in threads.items() if thread}

    def _new_thread(self, folder: str) -> _Thread | None:
        """None until the id by which it knows itself has been read."""
        part = own_id(folder, self._system.read) if self.in_container else folder.rpartition("/")[2]
        return _Thread(self._system, folder, int(part)) if part else None


def _microseconds(system: System, *ticks: bytes) -> int:
    return sum(map(int, ticks)) * system.tick_ns // 1000
