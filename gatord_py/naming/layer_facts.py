"""Giving the facts of a model's operators to the layers that Arm NN made of them."""

from collections.abc import Sequence
from dataclasses import replace

from gatord_py.model import Layer
from gatord_py.model.facts import LayerFacts, SourceOperator
from gatord_py.naming.layer_names import ACTIVATION, OTHER, LayerName, Operator, read_layers
from gatord_py.naming.tflite_kinds import OTHER_FUNCTIONS, OTHER_OPS, spelling_aside


class NamedLayers:
    """A network's layers, with what their names say."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = layers
        self.names = read_layers(layers)
        self.pieces = [_indexed_pieces(name) for name in self.names]
        self.indices = {piece.index for pieces in self.pieces for piece in pieces}
        # A model with float16 weights begins with operators that become constants.
        self.mentioned = {piece.index for name in self.names for piece in name.operators} - {None}
        self.delegated = any(piece.subgraph is None for pieces in self.pieces for piece in pieces)
        # Such a layer may do the work of any number of operators, as one that an NPU has compiled does.
        self.has_opaque_layer = any(name.op in (OTHER, "PreCompiled") for name in self.names)


def _indexed_pieces(name: LayerName) -> list[Operator]:
    return [piece for piece in name.operators if piece.index is not None and piece.role != "constant"]


def is_activation(piece: Operator, kind: str | None) -> bool:
    """Whether a piece of a layer's work is the activation that TFLite calls `kind`."""
    if kind is None or piece.op != ACTIVATION:
        return False
    return spelling_aside(piece.function) in (spelling_aside(kind), spelling_aside(OTHER_FUNCTIONS.get(kind, kind)))


def does_the_work_of(piece: Operator, kind: str) -> bool:
    """Whether a piece of a layer's work is the operator itself, and not something that was added around it."""
    if piece.op == ACTIVATION:
        return is_activation(piece, kind)
    if piece.op == "StandIn":  # the parser's placeholder for any operator that it does not know
        return True
    return spelling_aside(kind) == spelling_aside(piece.op) or piece.op == OTHER_OPS.get(kind)


def owners_of(network: NamedLayers, operators: Sequence[SourceOperator]) -> dict[int, int]:
    """For each operator in the network, the one layer that does its own work."""
    owners: dict[int, int] = {}
    for layer, pieces in enumerate(network.pieces):
        for piece in pieces:
            index = piece.index or 0
            if index < len(operators) and does_the_work_of(piece, operators[index].kind):
                owners.setdefault(index, layer)
    return owners


def layer_facts(network: NamedLayers, operators: Sequence[SourceOperator]) -> list[LayerFacts | None]:
    """By layer index."""
    owners = owners_of(network, operators)
    return _with_half_precision(network, [_facts(network, layer, operators, owners) for layer in network.layers])


def _facts(
    network: NamedLayers, layer: Layer, operators: Sequence[SourceOperator], owners: dict[int, int]
) -> LayerFacts | None:
    pieces = network.pieces[layer.index]
    if not pieces or (main := pieces[0].index or 0) not in owners:
        return None
    facts = operators[main].facts
    partial = LayerFacts(facts.operator_index, facts.source_name, dtype=facts.dtype)
    if layer.name.startswith(("moved_up-", "as_reshape-")):  # so it works on other tensors than it does in the model
        return partial
    if owners[main] == layer.index:
        indices = {piece.index or 0 for piece in pieces}
        owned = [operators[index].facts for index in indices if owners.get(index) == layer.index]
        return replace(
            facts,
            macs=sum(each.macs or 0 for each in owned) or None,
            parameter_bytes=sum(each.parameter_bytes or 0 for each in owned),
        )
    if pieces[0].op == ACTIVATION and facts.output_shape is not None:
        return replace(partial, input_shapes=[facts.output_shape], output_shape=facts.output_shape)
    return partial


def _with_half_precision(network: NamedLayers, facts: list[LayerFacts | None]) -> list[LayerFacts | None]:
    """The optimiser can be asked to run a float32 model in float16. It then adds conversions around such layers."""
    halved: set[int] = set()
    for layer, name in zip(network.layers, network.names, strict=True):
        if name.op.endswith("ToFp16") or (name.role != "conversion" and not halved.isdisjoint(layer.inputs)):
            halved.add(layer.index)
    return [
        replace(each, dtype="float16") if each and each.dtype == "float32" and index in halved else each
        for index, each in enumerate(facts)
    ]
