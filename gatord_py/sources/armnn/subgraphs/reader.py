"""Naming a subgraph's layers, and giving them, and those of its partitions, their facts."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from gatord_py import limits
from gatord_py.errors import ProtocolError
from gatord_py.model import Layer, Network
from gatord_py.model.facts import LayerFacts
from gatord_py.model.subgraph import Partition, Refusal, Subgraph
from gatord_py.naming.layer_facts import NamedLayers, layer_facts
from gatord_py.naming.layer_names import ARMNN, TFLITE, XNNPACK, operator_name, partition_name
from gatord_py.naming.operator_facts import checksum
from gatord_py.sources.armnn.subgraphs.description import Description, Node, read_description
from gatord_py.sources.armnn.subgraphs.operators import (
    RunOperator,
    input_tensors,
    operators_of,
    tensors_after,
    with_inner_shapes,
)
from gatord_py.sources.armnn.subgraphs.refusals import reason_for
from gatord_py.sources.armnn.subgraphs.xnnpack import pair_operators

# The roles of a subgraph's labels. Pieces of its description come first. Then comes which of its shapes vary from one
# invoke to the next: "none", "dynamic" or "all". That comes again if it changes.
PIECE, VARYING = "tfliteDescription", "tfliteVaryingShapes"
_BACKENDS = {"TfLiteArmNnDelegate": ARMNN, "armnn_delegate": ARMNN, "TfLiteXNNPackDelegate": XNNPACK}
_MOST_READINGS = 4


class SubgraphReader:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._pieces: list[str] = []
        self._size = self._readings = 0

    def label(self, role: str, text: str, network_of: Callable[[int], Network | None]) -> None:
        """`network_of` finds a network of the same stream by its GUID."""
        if role == PIECE:
            self._pieces.append(text)
            self._size += len(text)
            if self._size > limits.LABEL_BYTES:
                raise ProtocolError(
                    f"a TFLite subgraph's description is over the limit of {limits.LABEL_BYTES:,} bytes"
                )
        elif self._pieces and self._readings < _MOST_READINGS:
            self._readings += 1
            description = read_description("".join(self._pieces))
            if len(description.steps) == len(self._network.layers):  # or some were lost
                _describe(self._network, description, text, network_of)
            if text != "none" or not description.dynamic:
                self._pieces = []


def _describe(
    network: Network, description: Description, varying: str, network_of: Callable[[int], Network | None]
) -> None:
    inputs = input_tensors(description)
    firsts = {"all": {*inputs, *description.dynamic}, "dynamic": description.dynamic}.get(varying, set())
    input_shapes = None if varying == "all" else [description.tensors[each].shape or [] for each in inputs]
    description = with_inner_shapes(description).without_shapes(tensors_after(description, firsts))
    operators = operators_of(description)

    partitions = []
    makers: dict[int, int] = {}  # by tensor, the layer that wrote it
    for index, steps in groupby(zip(description.steps, network.layers, strict=True), lambda each: each[0].node):
        node, (own_steps, layers) = description.nodes[index], zip(*steps, strict=True)
        if node.replaced is None:
            _name_operator(layers[0], TFLITE, operators[index], description)
        elif own_steps[0].inner_name:
            names = [step.inner_name for step in own_steps]
            _name_xnnpacks(layers, names, [operators[each] for each in node.replaced], description)
        else:
            _name_partition(layers[0], node, operators)
            if (inner := network_of(own_steps[0].network)) and inner is not network and not inner.subgraph:
                partitions.append(Partition(layers[0].index, inner.number))
                for layer, facts in zip(inner.layers, layer_facts(NamedLayers(inner.layers), operators), strict=True):
                    layer.facts = facts or layer.facts
        layers[0].inputs = sorted({makers[each] for each in node.inputs if each in makers})
        for layer in layers[1:]:  # XNNPACK says only in which order they ran
            layer.inputs = [layer.index - 1]
        makers.update(dict.fromkeys(node.outputs, layers[-1].index))

    checksums = [
        checksum(each) for each, node in zip(operators, description.nodes, strict=True) if node.replaced is None
    ]
    network.subgraph = Subgraph(checksums, input_shapes, partitions, list(_refusals(description, operators)))


def _name_operator(
    layer: Layer, backend: str, operator: RunOperator, description: Description, inner_name: str = ""
) -> None:
    index = operator.facts.operator_index or 0
    layer.name = operator_name(operator.kind, index, description.nodes[index].activation, inner_name)
    layer.backend, layer.facts = backend, operator.facts


def _name_xnnpacks(
    layers: Sequence[Layer], names: list[str], replaced: list[RunOperator], description: Description
) -> None:
    paired, seen = pair_operators(names, replaced), Counter[str]()
    for position, (layer, name) in enumerate(zip(layers, names, strict=True)):
        if position in paired:
            _name_operator(layer, XNNPACK, paired[position], description, name)
        else:
            seen[name] += 1
            layer.name, layer.backend = f"{name} #{seen[name]}", XNNPACK


def _name_partition(layer: Layer, node: Node, operators: list[RunOperator]) -> None:
    inside = [operators[each].facts for each in node.replaced or ()]
    layer.name, layer.backend = partition_name(node.replaced or []), _BACKENDS.get(node.kind, node.kind)
    layer.facts = LayerFacts(
        macs=sum(facts.macs or 0 for facts in inside) or None,
        parameter_bytes=sum(facts.parameter_bytes or 0 for facts in inside),
    )


def _refusals(description: Description, operators: list[RunOperator]) -> Iterator[Refusal]:
    """Those that another delegate took first were never offered."""
    delegates = [node for node in description.nodes if node.replaced is not None]
    last = max((at for at, node in enumerate(delegates) if _BACKENDS.get(node.kind) == ARMNN), default=-1)
    if last < 0 and not description.offered_to_armnn:
        return
    taken = {index for node in delegates[: last + 1] for index in node.replaced or ()}
    for index, (node, operator) in enumerate(zip(description.nodes, operators, strict=True)):
        if node.replaced is None and index not in taken and not operator.constant:
            yield Refusal(operator.kind, operator.facts, reason_for(operator))
