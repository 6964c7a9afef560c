"""Inferences and workload executions, pieced together in bulk from their links and events."""

from typing import NamedTuple

import numpy as np

from gatord_py import limits
from gatord_py.model.tables import NONE, Index, Ints, Mask
from gatord_py.sources.armnn.batch import Links, Marks
from gatord_py.sources.armnn.graph.labels import Labels
from gatord_py.wire import LinkKind
from gatord_py.wire.well_known import END, START


class Activities(NamedTuple):
    """A row for each inference or execution. What has not arrived is NONE."""

    guid: Ints
    is_inference: Ints
    source: Ints  # the network or workload that ran
    parent: Ints  # an execution's inference
    start: Ints
    end: Ints
    thread: Ints
    last: Ints  # the GUID of the link that ended it

    @classmethod
    def blank(cls, rows: int) -> "Activities":
        return cls(*np.full((len(cls._fields), rows), NONE, np.int64))

    def select(self, rows: Ints | slice) -> "Activities":
        return Activities(*(values[rows] for values in self))

    def whole(self) -> Mask:
        """Which have a source, and a start and an end that make sense."""
        duration = self.end - self.start
        timed: Mask = (self.start >= 0) & (self.end >= self.start) & (duration < limits.SPAN_NS)
        return timed & np.not_equal(self.source, NONE)


class Assembly(NamedTuple):
    activities: Activities
    new: Ints  # GUIDs of the activities that this batch began
    claimed_links: Mask
    claimed_marks: Mask


def assemble(unfinished: Activities, links: Links, marks: Marks, labels: Labels) -> Assembly:
    """Add a batch's facts to the unfinished activities and to the new ones that it declares."""
    typed = np.flatnonzero((links.kind == LinkKind.LABEL) & labels.match(links.attribute, "type"))
    types = links.tail[typed]
    is_inference = labels.match(types, "inference")
    is_activity = is_inference | labels.match(types, "workload_execution")
    typed = typed[is_activity]
    claimed = np.zeros(len(links.guid), bool)
    claimed[typed] = True

    # A spare last row takes the facts about entities that are not activities, whose position is NONE.
    held = len(unfinished.guid)
    activities = Activities.blank(held + len(typed) + 1)
    for values, earlier in zip(activities, unfinished, strict=True):
        values[:held] = earlier
    activities.guid[held:-1], activities.is_inference[held:-1] = links.head[typed], is_inference[is_activity]
    index = Index(activities.guid[:-1])

    retention = links.kind == LinkKind.RETENTION
    for role, values in (("execution_of", activities.source), ("child", activities.parent)):
        rows = np.flatnonzero(retention & labels.match(links.attribute, role))
        found = index.find(links.tail[rows])
        values[found] = links.head[rows]
        claimed[rows] = found != NONE

    found = index.find(marks.entity)
    starts, ends = (np.flatnonzero(labels.match_class(marks.event_class, name)) for name in (START, END))
    started, ended = found[starts], found[ends]
    activities.start[started], activities.thread[started] = marks.time[starts], marks.thread[starts]
    activities.end[ended], activities.last[ended] = marks.time[ends], marks.guid[ends]
    return Assembly(activities.select(slice(-1)), activities.guid[held:-1], claimed, found != NONE)
