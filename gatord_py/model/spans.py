"""Named stretches of time that nest in or around layers: kernels, a pipeline's stages and a program's annotations.

A network holds the spans of its inferences, and a stream those that belong to no inference. One span is inside another
if both are on one thread and its time lies within the other's.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from gatord_py.frozen import frozen
from gatord_py.model.tables import NONE, Mask, Table

SpanKind = Literal["kernel", "stage", "annotation", "marker"]

# A program may put a frame's number in a name, so there can be no end to them.
MOST_NAMES, LONGEST_TEXT = 4096, 256
OTHER = "(other)"


@frozen
class SpanName:
    kind: SpanKind
    text: str
    track: str = ""  # what the program files it under, if anything


@dataclass
class AnnotationCounts:
    """What a program's annotations held, besides what became spans and counter samples."""

    images: int = 0
    unfinished: int = 0  # spans that never ended
    unreadable: int = 0  # messages
    dropped: int = 0  # messages that came faster than they could be decoded
    cut_short: str | None = None  # why the rest did not arrive


def _no_spans() -> Table:
    return Table(name=np.int32, start=np.int64, duration=np.int64, thread=np.uint64, execution=np.int32)


@dataclass(eq=False)
class Spans:
    """In `table`, `name` is an index into `names`, and times are on the stream's own clock.

    `execution` says which of its inference's executions a span lies in, counted from 0, or is NONE.
    """

    names: list[SpanName] = field(default_factory=list)
    table: Table = field(default_factory=_no_spans)
    _numbers: dict[SpanName, int] = field(default_factory=dict, init=False, repr=False)

    def number(self, name: SpanName) -> int:
        """Its index in `names`, to which it is added if there is room. Otherwise it counts as its kind's OTHER."""
        if len(self._numbers) != len(self.names):
            self._numbers = {each: number for number, each in enumerate(self.names)}
        if name not in self._numbers:
            name = SpanName(name.kind, name.text[:LONGEST_TEXT], name.track[:LONGEST_TEXT])
        if name not in self._numbers and len(self.names) >= MOST_NAMES:
            name = SpanName(name.kind, OTHER)
        if name not in self._numbers:
            self._numbers[name] = len(self.names)
            self.names.append(name)
        return self._numbers[name]

    def add(self, *, start: Any, name: Any, duration: Any, thread: Any, execution: Any = NONE) -> None:
        """`start` is an array. Each of the others is as long, or is one value for all."""
        self.table.append(start=start, name=name, duration=duration, thread=thread, execution=execution)

    def has(self, kind: SpanKind) -> bool:
        return any(name.kind == kind for name in self.names)

    def names_of(self, kind: SpanKind) -> Mask:
        """By a name's number, whether it is of this kind."""
        return np.array([name.kind == kind for name in self.names], bool)

    @property
    def texts(self) -> list[str]:
        return [name.text for name in self.names]
