"""Which streams came from one process, and which machines they ran on."""

from collections.abc import Iterable

from gatord_py.model import Machine, Stream


def system_process(stream: Stream) -> object:
    """Equal for the Python device and Arm NN in one process, provided that their clocks can be aligned."""
    if stream.clock.exact:
        return stream.process.machine, stream.info.run, stream.info.peer, stream.pid
    return stream.process


def by_process(streams: Iterable[Stream]) -> list[list[Stream]]:
    found: dict[object, list[Stream]] = {}
    for stream in streams:
        found.setdefault(system_process(stream), []).append(stream)
    return list(found.values())


def machines_of(streams: Iterable[Stream]) -> list[tuple[Machine, str]]:
    """Each machine once, and what to put before the names of its sensors. That is nothing if it is the only one."""
    machines = list(dict.fromkeys(stream.process.machine for stream in streams))
    return [(each, f"{each.key or each.name or 'this machine'}: " if len(machines) > 1 else "") for each in machines]
