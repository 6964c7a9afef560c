"""Checking that a network was made from a model, and finding the facts of its layers.

A layer's name holds the index of its operator. That alone would fit any long enough model, so the operators' kinds,
their activations, the edges between them and the tensors' names must agree too.
"""

from collections.abc import Sequence
from dataclasses import replace

from gatord_py.model import Layer
from gatord_py.model.facts import LayerFacts
from gatord_py.naming.layer_names import ACTIVATION, OTHER, LayerName, Operator, read_layers
from gatord_py.sources.tflite.graph import ModelGraph
from gatord_py.sources.tflite.kinds import LAYOUT_KINDS, does_the_work_of, is_activation


class MisfitError(Exception):
    """The message says how the network differs from the model."""


class NamedLayers:
    """A network's layers, with what their names say."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = layers
        self.names = read_layers(layers)
        self.pieces = [_indexed_pieces(name) for name in self.names]
        self.indices = {piece.index for pieces in self.pieces for piece in pieces}
        self.delegated = any(piece.subgraph is None for pieces in self.pieces for piece in pieces)
        # Such a layer may do the work of any number of operators, as one that an NPU has compiled does.
        self.has_opaque_layer = any(name.op in (OTHER, "PreCompiled") for name in self.names)


def _indexed_pieces(name: LayerName) -> list[Operator]:
    return [piece for piece in name.operators if piece.index is not None and piece.role != "constant"]


def facts_of(network: NamedLayers, graph: ModelGraph) -> list[LayerFacts | None]:
    """The facts of each layer. Raises `MisfitError` unless the network was made from this model."""
    if not network.indices and not any(name.op == "PreCompiled" for name in network.names):
        raise MisfitError("no layer's name has an operator's index, as those from the TFLite parser and delegate do")
    owners = _owners(network, graph)
    _check_edges(network, graph)
    if not network.delegated:
        _check_whole_model(network, graph)
    facts = [_layer_facts(network, layer, graph, owners) for layer in network.layers]
    for layer, found in zip(network.layers, facts, strict=True):
        measured = layer.facts if layer.facts and layer.facts.operator_index is None else None
        if measured and found and measured.macs and measured.macs != found.macs:
            raise MisfitError(f"the built-in profiler gives {layer.name} other shapes than the model does")
    return _with_half_precision(network, facts)


def _owners(network: NamedLayers, graph: ModelGraph) -> dict[int, int]:
    """For each operator in the network, the one layer that does its own work."""
    owners: dict[int, int] = {}
    pieces = [(layer, piece, piece.index or 0) for layer, each in enumerate(network.pieces) for piece in each]
    for layer, piece, index in pieces:
        if piece.subgraph or index >= len(graph.operators):
            raise MisfitError(f"the model has no operator for the layer {piece.name}")
        if does_the_work_of(piece, graph.operators[index]):
            owners.setdefault(index, layer)
    for _, piece, index in pieces:
        operator = graph.operators[index]
        if index not in owners:
            raise MisfitError(f"operator {index} of the model is {operator.kind}, not {piece.name}")
        if piece.op == ACTIVATION and not (
            does_the_work_of(piece, operator) or is_activation(piece, operator.activation)
        ):
            raise MisfitError(f"operator {index} of the model, {operator.kind}, has no activation {piece.name}")
    return owners


def _check_edges(network: NamedLayers, graph: ModelGraph) -> None:
    """Every edge of the network must be in the model. Both are followed through whatever only one of them has."""
    fixed = {index for index in network.indices if graph.operators[index or 0].kind not in LAYOUT_KINDS}
    in_model: list[set[int]] = []  # for each operator, the fixed operators that feed it
    for operator in graph.operators:
        in_model.append(set().union(*({each} if each in fixed else in_model[each] for each in operator.producers)))

    own = [{piece.index or 0 for piece in pieces} & fixed for pieces in network.pieces]
    in_network: dict[int, set[int]] = {}  # for each layer, the layers of fixed operators that feed it
    for layer in network.layers:
        feeders = set().union(*({each} if own[each] else in_network.get(each, set()) for each in layer.inputs))
        in_network[layer.index] = feeders
        allowed = own[layer.index].union(*(in_model[index] for index in own[layer.index]))
        for feeder in feeders if own[layer.index] else ():
            if not own[feeder] & allowed:
                raise MisfitError(f"{network.layers[feeder].name} feeds {layer.name}, but not in the model")


def _check_whole_model(network: NamedLayers, graph: ModelGraph) -> None:
    """The parser loads all of a model, and names layers after its tensors."""
    for index, operator in enumerate(graph.operators):
        if operator.facts.macs and index not in network.indices and not network.has_opaque_layer:
            raise MisfitError(f"the network has no layer for operator {index} of the model, {operator.kind}")
    tensors = {*graph.inputs, *graph.outputs}
    has_edges = any(layer.inputs for layer in network.layers)  # the built-in profiler knows no edges, nor these names
    for name in network.names if has_edges else ():
        if name.role in ("input", "output") and name.raw not in tensors and name.raw != "<Unnamed>":
            raise MisfitError(f"the model has no {name.role} named {name.raw}")
    constants = {name.raw.removeprefix("Constant:") for name in network.names if name.role == "constant"}
    if constants and constants.isdisjoint(graph.constants):
        raise MisfitError("the network's constants have other names than the model's")


def _layer_facts(network: NamedLayers, layer: Layer, graph: ModelGraph, owners: dict[int, int]) -> LayerFacts | None:
    if not (pieces := network.pieces[layer.index]):
        return None
    main = graph.operators[pieces[0].index or 0]
    facts = main.facts
    partial = LayerFacts(facts.operator_index, facts.source_name, dtype=facts.dtype)
    if layer.name.startswith(("moved_up-", "as_reshape-")):  # so it works on other tensors than it does in the model
        return partial
    if owners[pieces[0].index or 0] == layer.index:
        indices = {piece.index or 0 for piece in pieces}
        owned = [graph.operators[index].facts for index in indices if owners[index] == layer.index]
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
