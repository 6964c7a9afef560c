"""What a machine's files say that it is."""

from contextlib import suppress
from pathlib import Path

from gatord_py.model import Machine
from gatord_py.sources.host.kernel_files import core_list
from gatord_py.sources.host.system import LocalSystem, System

_NAME, _CPUS, _ONLINE = "/proc/sys/kernel/hostname", "/proc/cpuinfo", "/sys/devices/system/cpu/online"
_GOVERNORS = "/sys/devices/system/cpu/cpufreq/policy*/scaling_governor"
FILES = (_NAME, _CPUS, _ONLINE, _GOVERNORS)


def described(system: System) -> Machine:
    def text(path: str) -> str:
        return system.read(path).decode(errors="replace").strip()

    models: dict[str, None] = {}
    for line in text(_CPUS).splitlines():
        key, _, value = (part.strip() for part in line.partition(":"))
        # 64-bit Arm kernels give no model name, only each core's part number.
        if key in ("model name", "CPU part"):
            models[value if key == "model name" else f"Arm part {value}"] = None
    return Machine(
        name=text(_NAME) or None,
        cpu_model=", ".join(models) or None,
        governor=", ".join(sorted(set(map(text, system.glob(_GOVERNORS))) - {""})) or None,
        cores=len(core_list(system.read(_ONLINE))) or None,
    )


class _WholeFiles(LocalSystem):
    """The list of CPUs is longer than one read."""

    def read(self, path: str) -> bytes:
        with suppress(OSError):
            return Path(path).read_bytes()
        return b""


def this_machine() -> Machine:
    return described(_WholeFiles())
