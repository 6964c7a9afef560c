"""The machine's clock rates, temperatures, throttling and classes of core, from /sys."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from gatord_py.model import series
from gatord_py.model.series import SeriesKey
from gatord_py.sources.host.process_sampler import Reading
from gatord_py.sources.host.system import System

_CAPACITIES = "/sys/devices/system/cpu/cpu*/cpu_capacity"
_POLICIES = "/sys/devices/system/cpu/cpufreq/policy*/related_cpus"
_DEVICE_CLOCKS = "/sys/class/devfreq/*/cur_freq"
_ZONES = "/sys/class/thermal/thermal_zone*/type"
_COOLERS = "/sys/class/thermal/cooling_device*/type"
_MONITORS = "/sys/class/hwmon/hwmon*/name"
# All that is read to find a machine's sensors.
SENSOR_NAME_FILES = (_CAPACITIES, _POLICIES, _DEVICE_CLOCKS, _ZONES, _COOLERS, _MONITORS)

_GPU = re.compile(r"gpu|mali|kgsl", re.IGNORECASE)
_SLOWS_A_CLOCK = re.compile(r"cpufreq|devfreq|processor|idle|powerclamp", re.IGNORECASE)  # a fan does not
_JETSON_CONSTANT_ZONE = "PMIC-Die"  # it always reads 100 °C
# Every Raspberry Pi has this. Its firmware's `get_throttled` says more, but reading that makes the kernel warn.
_RASPBERRY_PI_VOLTAGE = "rpi_volt"


class _Sensor(NamedTuple):
    key: SeriesKey
    path: PurePosixPath
    divisor: int = 1


class Sensors:
    """Whatever of them a machine has."""

    def __init__(self, system: System) -> None:
        self.capacities = _capacities(system)
        self._system = system
        self._sensors: dict[SeriesKey, _Sensor] = {}
        for sensor in _find(system):
            repeated = sensor.key in self._sensors
            self._sensors[sensor.key.of(sensor.path.parent.name) if repeated else sensor.key] = sensor

    @property
    def files(self) -> list[str]:
        return [str(sensor.path) for sensor in self._sensors.values()]

    def read(self) -> list[Reading]:
        readings: list[Reading] = []
        for key, sensor in self._sensors.items():
            with suppress(ValueError):  # a sensor that is powered down gives an error or `<unknown>`
                readings.append((key, round(int(self._system.read(str(sensor.path))) / sensor.divisor)))
        return readings


def _texts(system: System, pattern: str) -> Iterator[tuple[PurePosixPath, str]]:
    """The folder and the text of each file that matches."""
    for path in system.glob(pattern):
        yield PurePosixPath(path).parent, system.read(path).decode(errors="replace").strip()


def _find(system: System) -> Iterator[_Sensor]:
    for policy, cores in _texts(system, _POLICIES):
        yield _Sensor(series.CPU_FREQUENCY.of(cores), policy / "scaling_cur_freq", 1000)
    for clock in map(PurePosixPath, system.glob(_DEVICE_CLOCKS)):
        if _GPU.search(clock.parent.name):
            yield _Sensor(series.GPU_FREQUENCY.of(clock.parent.name), clock, 10**6)
    for zone, kind in _texts(system, _ZONES):
        if kind != _JETSON_CONSTANT_ZONE:
            yield _Sensor(series.TEMPERATURE.of(kind or zone.name), zone / "temp", 1000)
    for cooler, kind in _texts(system, _COOLERS):
        if _SLOWS_A_CLOCK.search(kind):
            yield _Sensor(series.THROTTLING.of(kind), cooler / "cur_state")
    for monitor, name in _texts(system, _MONITORS):
        if name == _RASPBERRY_PI_VOLTAGE:
            yield _Sensor(series.THROTTLING.of("under-voltage"), monitor / "in0_lcrit_alarm")


def _capacities(system: System) -> list[int]:
    """By core, with 0 for one that is offline. Empty where all cores are alike."""
    found = {
        int(core.name.removeprefix("cpu")): int(text) for core, text in _texts(system, _CAPACITIES) if text.isdecimal()
    }
    if len(set(found.values())) < 2:
        return []
    return [found.get(core, 0) for core in range(max(found) + 1)]
