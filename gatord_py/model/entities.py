"""Things of a backend's own making, which are not part of a network, and the events in their lives."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gatord_py.model.tables import Mask, Table

# A time since boot would need 30 years of uptime to reach this, and Unix time passed it in 2001.
WALL_CLOCK_NS = 10**18


@dataclass(slots=True)
class Entity:
    guid: int
    name: str | None = None
    type: str | None = None
    parent: int | None = None
    backend: str | None = None
    marks_stage: bool = False  # its events only say where a stage lay, which the stage's spans show


def _no_events() -> Table:
    return Table(entity=np.int64, event_class=np.int64, time=np.int64, thread=np.uint64)


@dataclass
class EntityEvents:
    table: Table = field(default_factory=_no_events)  # `entity` is an `Entity.guid`
    class_names: dict[int, str] = field(default_factory=dict)  # by `event_class`

    def on_wall_clock(self) -> Mask:
        """Which rows are stamped in Unix time, as Ethos-N's are, and not on the client's own clock."""
        return np.asarray(self.table["time"] >= WALL_CLOCK_NS)


def with_ancestors(guids: set[Any], entities: dict[int, Entity]) -> set[int]:
    found: set[int] = set()
    while guids := (guids & entities.keys()) - found:
        found |= guids
        guids = {entities[guid].parent for guid in guids}
    return found
