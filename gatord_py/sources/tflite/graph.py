"""All that is kept of a model file: its operators and how they connect, and none of its weights."""

from dataclasses import field, replace

from gatord_py.frozen import frozen
from gatord_py.model.facts import SourceOperator


@frozen
class GraphOperator(SourceOperator):
    activation: str | None  # fused into it by the converter, such as RELU6
    producers: list[int]  # the operators whose outputs it reads
    constant: bool  # it reads only constants, as one that unpacks float16 weights does


@frozen
class ModelGraph:
    name: str
    sha256: str
    operators: list[GraphOperator]
    inputs: list[str]  # these three are tensors' names
    outputs: list[str]
    constants: list[str]
    # The operators above are the first subgraph's. These are other signatures, and the bodies of loops and branches.
    later_subgraphs: list[list[GraphOperator]] = field(default_factory=list)

    def subgraphs(self) -> list["ModelGraph"]:
        """Each as if it were the first."""
        return [self, *(replace(self, operators=operators) for operators in self.later_subgraphs)]


def begins_as_model(head: bytes) -> bool:
    return head[4:8] == b"TFL3"
