"""Entities that are not part of a network: a backend's own, and those whose type has yet to arrive."""

from collections import OrderedDict

import numpy as np

from gatord_py.model.entities import Entity, EntityEvents
from gatord_py.model.tables import Ints
from gatord_py.sources.armnn.batch import Marks


class Entities:
    def __init__(self, events: EntityEvents, most: int) -> None:
        self.declared: OrderedDict[int, Entity] = OrderedDict()
        self._events = events
        self._most = most

    def own(self) -> list[Entity]:
        """The entities of a backend's own making."""
        return [entity for entity in self.declared.values() if entity.type not in ("layer", "workload")]

    def declare(self, guids: Ints) -> None:
        for guid in guids.tolist():
            self.get(guid)

    def get(self, guid: int) -> Entity:
        if guid not in self.declared:
            self.declared[guid] = Entity(guid)
        return self.declared[guid]

    def forget(self, guids: Ints) -> None:
        for guid in guids.tolist():
            self.declared.pop(guid, None)

    def add_events(self, marks: Marks) -> None:
        own = np.array([guid in self.declared for guid in marks.entity.tolist()], bool)
        self._events.table.append(**{name: values[own] for name, values in marks._asdict().items()})

    def tidy(self) -> None:
        while len(self.declared) > self._most:
            self.declared.popitem(last=False)
