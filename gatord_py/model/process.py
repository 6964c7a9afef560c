"""One run of a program."""

from dataclasses import dataclass, field

from gatord_py.model.cpu_profile import CpuProfile
from gatord_py.model.machine import Machine
from gatord_py.model.series import SeriesSet


@dataclass
class HostFacts:
    """What the operating system said of a process. Each field is plain JSON."""

    name: str = ""  # of its program, or of its script if the program is Python
    started: int | None = None  # in ns on the capture's one axis
    peak_memory: int | None = None  # resident bytes, since it started
    cores: list[int] = field(default_factory=list)  # those that it may run on
    capacities: list[int] = field(default_factory=list)  # by core, where cores differ; the biggest has 1024
    threads: dict[int, str] = field(default_factory=dict)  # their names, by the ids that they know themselves by
    window: tuple[int, int] | None = None  # if it was cut to one; its series reach a little further


@dataclass(eq=False)
class Process:
    """It has a stream for each runtime that it created. To `compare`, each process is one run."""

    streams: list[int] = field(default_factory=list)  # their ids
    machine: Machine = field(default_factory=Machine)
    series: SeriesSet = field(default_factory=SeriesSet)
    host: HostFacts = field(default_factory=HostFacts)
    cpu: CpuProfile | None = None  # only with `--cpu`
