"""What a machine is, from its files."""

from gatord_py.model.machine import Machine
from gatord_py.sources.host.kernel_files import core_list
from gatord_py.sources.host.process_sampler import ONLINE_CORES
from gatord_py.sources.host.system import System

_CPU_INFO = "/proc/cpuinfo"
_GOVERNORS = "/sys/devices/system/cpu/cpufreq/policy*/scaling_governor"
DESCRIPTION_FILES = (_CPU_INFO, _GOVERNORS, ONLINE_CORES)


def describe(system: System, key: str, name: str, architecture: str) -> Machine:
    models: dict[str, None] = {}
    for line in system.read(_CPU_INFO).decode(errors="replace").splitlines():
        label, _, value = (part.strip() for part in line.partition(":"))
        # 64-bit Arm kernels give no model name, only each core's part number.
        if label in ("model name", "CPU part"):
            models[value if label == "model name" else f"Arm part {value}"] = None
    governors = sorted({system.read(path).decode(errors="replace").strip() for path in system.glob(_GOVERNORS)})
    cores = len(core_list(system.read(ONLINE_CORES)))
    return Machine(key, name, ", ".join(models) or architecture, ", ".join(governors) or None, cores or None)
