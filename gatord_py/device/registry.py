"""The counter directory, as backends register it under ids of their own."""

from collections.abc import Iterable
from typing import TypeVar

from gatord_py import limits
from gatord_py.device.timeline import Timeline
from gatord_py.errors import RegistrationError
from gatord_py.text import nearest
from gatord_py.wire import Category, CounterDirectory, CounterRecord, CounterSet, Device

T = TypeVar("T")


class Directory:
    """What all backends have registered."""

    def __init__(self) -> None:
        self.categories: dict[str, dict[str, CounterRecord]] = {}
        self.devices: dict[str, Device] = {}
        self.counter_sets: dict[str, CounterSet] = {}
        self.owners: list[tuple[str, int]] = []  # by uid: the backend, and its own id for the counter
        self.uids: dict[tuple[str, int], int] = {}

    def packet(self) -> CounterDirectory:
        categories = (Category(name, tuple(counters.values())) for name, counters in self.categories.items())
        return CounterDirectory(tuple(self.devices.values()), tuple(self.counter_sets.values()), tuple(categories))


class BackendRegistry:
    """One backend's way into the directory."""

    def __init__(self, backend: str, directory: Directory, timeline: Timeline) -> None:
        self.backend = backend
        self.timeline = timeline
        self._directory = directory

    def register_category(self, name: str) -> None:
        self._new("category", name, self._directory.categories)
        self._directory.categories[name] = {}

    def register_device(self, name: str, cores: int = 0) -> None:
        devices = self._directory.devices
        self._new("device", name, devices, size=cores)
        devices[name] = Device(len(devices) + 1, name, cores)

    def register_counter_set(self, name: str, count: int = 0) -> None:
        """`count` is how many of the set's counters can be active at once."""
        counter_sets = self._directory.counter_sets
        self._new("counter set", name, counter_sets, size=count)
        counter_sets[name] = CounterSet(len(counter_sets) + 1, name, count)

    def register_counter(
        self,
        local_id: int,
        category: str,
        name: str,
        description: str = "",
        *,
        units: str | None = None,
        absolute: bool = False,
        step: bool = False,
        multiplier: float = 1.0,
        cores: int | None = None,
        device: str | None = None,
        counter_set: str | None = None,
    ) -> range:
        """Returns its global uids. With `cores`, or a device that has them, it takes an id for each core."""
        directory = self._directory
        counters = self._parent("category", category, directory.categories)
        on = self._parent("device", device, directory.devices) if device else Device(0, "")
        group = self._parent("counter set", counter_set, directory.counter_sets).uid if counter_set else 0
        self._new("counter", name, counters, size=cores or 0)
        first = len(directory.owners)
        owners = [(self.backend, local_id + core) for core in range(cores or on.cores or 1)]
        if taken := [owner[1] for owner in owners if owner in directory.uids]:
            raise RegistrationError(f"{self.backend}: counter {name!r} takes the id {taken[0]}, which is in use")
        if first + len(owners) > limits.COUNTERS:
            raise RegistrationError(f"{self.backend}: {name!r} is over the limit of {limits.COUNTERS:,} counters")
        counters[name] = CounterRecord(
            first, first + len(owners) - 1, name, description, units, absolute, step, multiplier, on.uid, group
        )
        directory.owners += owners
        directory.uids.update((owner, first + core) for core, owner in enumerate(owners))
        return counters[name].uids

    def _new(self, what: str, name: str, existing: Iterable[str], size: int = 0) -> None:
        if not name or name in existing:
            raise RegistrationError(f"{self.backend}: a {what} needs a name of its own, and {name!r} is not one")
        if not 0 <= size <= 0xFFFF:
            raise RegistrationError(f"{self.backend}: the {what} {name!r} cannot have a size of {size}")

    def _parent(self, what: str, name: str, existing: dict[str, T]) -> T:
        if name not in existing:
            raise RegistrationError(f"{self.backend}: no {what} {name!r} is registered{nearest(name, existing)}")
        return existing[name]
