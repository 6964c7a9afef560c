"""Checking that a network was made from a model, and finding the facts of its layers.

A layer's name holds the index of its operator. That alone would fit any long enough model, so the operators' kinds,
their activations, the edges between them and the tensors' names must agree too.
"""

from dataclasses import replace

from gatord_py.model.facts import LayerFacts
from gatord_py.naming.layer_facts import NamedLayers, does_the_work_of, is_activation, layer_facts, owners_of
from gatord_py.naming.layer_names import ACTIVATION
from gatord_py.naming.layer_types import SEQUENCE_LSTM
from gatord_py.naming.tflite_kinds import LAYOUT_KINDS
from gatord_py.sources.tflite.graph import ModelGraph
from gatord_py.text import plural


class MisfitError(Exception):
    """The message says how the network differs from the model."""


def facts_of(network: NamedLayers, graph: ModelGraph) -> list[LayerFacts | None]:
    """The facts of each layer. Raises `MisfitError` unless the network was made from this model."""
    network = _with_lstms_numbered(network, graph)
    if not network.indices and not any(name.op == "PreCompiled" for name in network.names):
        raise MisfitError("no layer's name has an operator's index, as those from the TFLite parser and delegate do")
    _check_kinds(network, graph)
    _check_edges(network, graph)
    if not network.delegated:
        _check_whole_model(network, graph)
    facts = layer_facts(network, graph.operators)
    for layer, found in zip(network.layers, facts, strict=True):
        measured = layer.facts if layer.facts and layer.facts.operator_index is None else None
        if measured and found and measured.macs and measured.macs != found.macs:
            raise MisfitError(f"the built-in profiler gives {layer.name} other shapes than the model does")
    return facts


def _with_lstms_numbered(network: NamedLayers, graph: ModelGraph) -> NamedLayers:
    """The parser gives an LSTM no name, and so no index. They keep their order, though."""
    unnamed = [at for at, name in enumerate(network.names) if name.op == SEQUENCE_LSTM and name.raw == "<Unnamed>"]
    lstms = [at for at, operator in enumerate(graph.operators) if operator.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM"]
    if not unnamed:
        return network
    if len(unnamed) != len(lstms):
        raise MisfitError(f"the network has {plural(len(unnamed), 'LSTM')}, and the model has {len(lstms):,}")
    layers = list(network.layers)
    for layer, operator in zip(unnamed, lstms, strict=True):
        layers[layer] = replace(layers[layer], facts=LayerFacts(operator))
    return NamedLayers(layers)


def _check_kinds(network: NamedLayers, graph: ModelGraph) -> None:
    owners = owners_of(network, graph.operators)
    pieces = [(piece, piece.index or 0) for each in network.pieces for piece in each]
    for piece, index in pieces:
        if piece.subgraph or index >= len(graph.operators):
            raise MisfitError(f"the model has no operator for the layer {piece.name}")
    for piece, index in pieces:
        operator = graph.operators[index]
        if index not in owners:
            raise MisfitError(f"operator {index} of the model is {operator.kind}, not {piece.name}")
        if piece.op == ACTIVATION and not (
            does_the_work_of(piece, operator.kind) or is_activation(piece, operator.activation)
        ):
            raise MisfitError(f"operator {index} of the model, {operator.kind}, has no activation {piece.name}")


def _check_edges(network: NamedLayers, graph: ModelGraph) -> None:
    """Every edge of the network must be in the model. Both are followed through whatever only one of them has."""
    fixed = {index for index in network.indices if graph.operators[index or 0].kind not in LAYOUT_KINDS}
    in_model: list[set[int]] = []  # for each operator, the fixed operators that feed it
    for operator in graph.operators:
        in_model.append(set().union(*({each} if each in fixed else in_model[each] for each in operator.producers)))

    # A reshape that was added for one operator may feed others too, since the optimiser keeps one of those alike.
    own = [{piece.index or 0 for piece in pieces if piece.op != "Reshape"} & fixed for pieces in network.pieces]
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
