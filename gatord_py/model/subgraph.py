"""What the library saw of one subgraph of a TFLite interpreter. Such a network's inferences are its invokes."""

from dataclasses import field
from typing import Literal

from gatord_py.frozen import frozen
from gatord_py.model.facts import Shape, SourceOperator

RefusalReason = Literal["unknown", "kind", "mixed_types", "rank", "type"]


@frozen
class Refusal(SourceOperator):
    """An operator that Arm NN's delegate did not take."""

    reason: RefusalReason = "unknown"


@frozen
class Partition:
    """A layer of the subgraph in which the delegate runs one of Arm NN's networks."""

    layer: int
    network: int  # its number in the same stream


@frozen
class Subgraph:
    checksums: list[int] = field(default_factory=list)  # one for each operator, by which its model file is known
    input_shapes: list[Shape] | None = None  # None if the application used too many to keep apart
    partitions: list[Partition] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)

    @property
    def identity(self) -> str:
        """The same for the same operators at the same size, on any backend."""
        return repr((self.checksums, self.input_shapes))
