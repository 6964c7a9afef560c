"""A backend's own events, paired into stretches of time."""

from typing import NamedTuple

import numpy as np

from gatord_py.model import Stream
from gatord_py.naming.event_classes import beginnings, endings


class OwnEvent(NamedTuple):
    """A stretch or, with no duration, a moment in the life of a backend's own entity."""

    name: str
    start: int
    duration: int | None


def own_events(stream: Stream) -> list[OwnEvent]:
    """In order, and on the stream's own clock, to which those stamped in Unix time are moved if it is known."""
    events, found = stream.entity_events, []
    names = {entity.guid: entity.name or entity.type for entity in stream.entities}
    begun: dict[int, OwnEvent] = {}
    times = np.where(events.on_wall_clock(), stream.clock.from_unix(events.table["time"]), events.table["time"])
    shown = ~np.isin(events.table["entity"], [entity.guid for entity in stream.entities if entity.marks_stage])
    begins, ends = beginnings(events), endings(events)
    columns = events.table["entity"], events.table["event_class"], times
    for entity, event_class, time in zip(*(column[shown].tolist() for column in columns), strict=True):
        name = names.get(entity) or f"entity {entity}"
        if event_class in begins and entity not in begun:
            begun[entity] = OwnEvent(name, time, None)
        elif event_class in ends and entity in begun and time >= begun[entity].start:
            found.append(begun[entity]._replace(duration=time - begun.pop(entity).start))
        else:
            found.append(OwnEvent(f"{name}: {events.class_names.get(event_class, '')}", time, None))
    return sorted((event for event in (*found, *begun.values()) if event.start >= 0), key=lambda event: event.start)
