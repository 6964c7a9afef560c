"""Entities that are not part of a network: a backend's own, and those whose type has yet to arrive."""

from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from gatord_py.model.batch import Marks
from gatord_py.model.columns import Ints, Table


@dataclass(slots=True)
class Entity:
    guid: int
    name: str | None = None
    type: str | None = None
    parent: int | None = None
    backend: str | None = None


class Entities:
    def __init__(self, most: int) -> None:
        self.declared: OrderedDict[int, Entity] = OrderedDict()
        # `event_class` is a GUID: see `Labels.class_name`.
        self.events = Table(entity=np.int64, event_class=np.int64, time=np.int64, thread=np.uint64)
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
        self.events.append(**{name: values[own] for name, values in marks._asdict().items()})

    def tidy(self) -> None:
        while len(self.declared) > self._most:
            self.declared.popitem(last=False)
