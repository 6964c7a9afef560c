"""A schema for each timeline message, made from the stream's own directory."""

from enum import IntEnum
from typing import NamedTuple

import construct as cs
import numpy as np

from gatord_py import limits
from gatord_py.errors import ProtocolError
from gatord_py.wire.fields import LITTLE, WORD, Order, Schema, dtype_of, string, u32, unsigned
from gatord_py.wire.timeline_directory import Declaration, TimelineDirectory


class LinkKind(IntEnum):
    RETENTION = 0
    EXECUTION = 1
    DATA = 2
    LABEL = 3


# For each declaration that has a meaning: our name for it, its fields, and how many of them it must have.
KINDS = {
    "declareLabel": ("label", ("guid", "text"), 2),
    "declareEntity": ("entity", ("guid",), 1),
    "declareEventClass": ("event_class", ("guid", "name"), 1),
    "declareRelationship": ("relationship", ("kind", "guid", "head", "tail", "attribute"), 4),
    "declareEvent": ("event", ("time", "thread", "guid"), 3),
}


class MessageLayout(NamedTuple):
    id: int
    kind: str  # from KINDS, or the declared name
    schema: Schema
    dtype: np.dtype[np.void]  # the id and the fields before the first string
    runs: tuple[int, ...]  # the fixed bytes before, between and after the strings


def _layout(declaration: Declaration, directory: TimelineDirectory, order: Order) -> MessageLayout:
    sizes = {"p": directory.pointer_size, "t": directory.thread_id_size, "I": 4, "@": 8}
    kind, known, required = KINDS.get(declaration.name, (f"other:{declaration.name}", (), 0))
    fault = ProtocolError(f"the timeline directory gives {declaration.name!r} the types {declaration.types!r}")
    if not required <= len(declaration.types) <= limits.ARGUMENTS:
        raise fault
    fields, runs = ["id" / u32(order)], [WORD]
    for position, letter in enumerate(declaration.types):
        name = known[position] if position < len(known) else f"argument{position}"
        if letter not in "sptI@" or (name in known and (letter == "s") != (name == "text")):
            raise fault
        if letter == "s":
            fields.append(name / string(order))
            runs.append(0)
        else:
            fields.append(name / unsigned(order, sizes[letter]))
            runs[-1] += sizes[letter]
    schema = cs.Struct(*fields)
    return MessageLayout(declaration.id, kind, schema, dtype_of(schema), tuple(runs))


class MessageCodec:
    """The layouts of one stream. It builds messages one at a time; `message_batch` decodes them in bulk."""

    def __init__(self, directory: TimelineDirectory | None = None, order: Order = LITTLE) -> None:
        directory = directory or TimelineDirectory()
        if not {directory.pointer_size, directory.thread_id_size} <= {4, 8}:
            raise ProtocolError(
                f"the timeline directory declares pointers of {directory.pointer_size} bytes "
                f"and thread ids of {directory.thread_id_size}; each must be 4 or 8"
            )
        self.directory = directory
        self.order = order
        layouts = [_layout(declaration, directory, order) for declaration in directory.declarations]
        self.by_id = {layout.id: layout for layout in layouts}
        self.by_kind = {layout.kind: layout for layout in layouts}
        # Before 20.08 a relationship had no attribute to say what it means.
        links = self.by_kind.get("relationship")
        self.has_roles = links is None or "attribute" in (links.dtype.names or ())
        if not len(self.by_id) == len(self.by_kind) == len(layouts):
            raise ProtocolError("the timeline directory declares a message id or name twice")

    @property
    def dtypes(self) -> dict[int, tuple[str, np.dtype[np.void]]]:
        """By id, the kind of each message and its fields before any string."""
        return {each.id: (each.kind, each.dtype) for each in self.by_id.values()}

    def build(self, message_kind: str, /, **fields: int | str) -> bytes:
        layout = self.by_kind[message_kind]
        return bytes(layout.schema.build({"id": layout.id, **fields}))

    def layout(self, message_id: int) -> MessageLayout:
        if message_id not in self.by_id:
            raise ProtocolError(f"a timeline message has the id {message_id}, which was not declared")
        return self.by_id[message_id]
