"""What a client declares of itself and of its counters, as plain values.

The model keeps these. The packets that carry them are subclasses in `wire/`, which add the layout.
"""

from dataclasses import fields
from typing import Any, TypeVar

from gatord_py.frozen import frozen

T = TypeVar("T")

PRELOAD_MARK = " (gatord-py preload)"  # the preloaded library ends the metadata's `info` with it


@frozen
class Metadata:
    pid: int
    info: str = ""
    hardware: str = ""
    software: str = ""
    process_name: str = ""
    version: int = 0
    max_body: int = 0
    packet_versions: tuple[tuple[int, int], ...] = ()  # (header word, version) for each type that the client knows

    @property
    def from_ring(self) -> bool:
        """Whether it came through the library's ring, which passes inferences whole, and counts those that it drops."""
        return self.info == f"ring{PRELOAD_MARK}"

    @property
    def preloaded(self) -> bool:
        """Whether the client has gatord-py's preloaded library."""
        return self.info.endswith(PRELOAD_MARK)


@frozen
class Device:
    uid: int
    name: str
    cores: int = 0


@frozen
class CounterSet:
    uid: int
    name: str
    count: int = 0  # how many of its counters can be active at once


@frozen
class CounterRecord:
    uid: int
    max_uid: int  # above `uid` for a counter with one uid per core
    name: str
    description: str = ""
    units: str | None = None
    absolute: bool = False
    step: bool = False
    multiplier: float = 1.0
    device: int = 0
    counter_set: int = 0

    @property
    def uids(self) -> range:
        return range(self.uid, max(self.uid, self.max_uid) + 1)


@frozen
class Category:
    name: str
    counters: tuple[CounterRecord, ...] = ()


@frozen
class Directory:
    devices: tuple[Device, ...] = ()
    counter_sets: tuple[CounterSet, ...] = ()
    categories: tuple[Category, ...] = ()
    running_totals: bool = False  # Arm NN's own counters are totals, not deltas, as before 20.05


@frozen
class Selection:
    """Sample these counters every period. No period, or no counters, stops the sampling."""

    period_us: int = 0
    uids: tuple[int, ...] = ()

    @property
    def active(self) -> bool:
        return bool(self.period_us and self.uids)


@frozen
class JobSelection:
    object_id: int = 0
    uids: tuple[int, ...] = ()


def plain(kind: type[T], packet: Any) -> T:
    """The value that a packet carries."""
    return kind(*(getattr(packet, each.name) for each in fields(packet)))
