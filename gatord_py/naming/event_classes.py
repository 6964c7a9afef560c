"""Which of a stream's classes of event begin and end an entity's life."""

from gatord_py.model.entities import EntityEvents
from gatord_py.wire.well_known import END, START


def beginnings(events: EntityEvents) -> list[int]:
    return [event_class for event_class, name in events.class_names.items() if name == START]


def endings(events: EntityEvents) -> list[int]:
    return [event_class for event_class, name in events.class_names.items() if name == END]
