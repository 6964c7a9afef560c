"""Giving the facts of model files to the networks that were made from them."""

from collections.abc import Iterable, Iterator, Sequence

from gatord_py.model import Network, Stream
from gatord_py.model.facts import LayerFacts, SourceModel, SourceOperator
from gatord_py.model.subgraph import Subgraph
from gatord_py.naming.layer_facts import NamedLayers
from gatord_py.naming.operator_facts import checksum
from gatord_py.naming.tflite_kinds import LAYOUT_KINDS, REDUCING_KINDS
from gatord_py.sources.tflite.fit import MisfitError, facts_of
from gatord_py.sources.tflite.graph import ModelGraph

_Parts = list[tuple[Network, NamedLayers]]  # all the networks that were made from one model
_Facts = list[list[LayerFacts | None]]  # of each layer of each of them


def join(streams: Iterable[Stream], graphs: Sequence[ModelGraph]) -> dict[str, str]:
    """Returns why each model that was given to no network was not, by the model's hash."""
    distinct = list({graph.sha256: graph for graph in graphs}.values())
    reasons: dict[str, str] = {}
    used = set()
    guessed = (parts for stream in streams for parts in _loaded_models(stream))
    for parts in (parts for each in guessed for parts in _told_apart(each, distinct)):
        fitting: list[tuple[ModelGraph, _Facts]] = []
        measured = parts[0][0].subgraph
        known = parts[0][0].source_model
        for graph in distinct:
            try:
                if known and known.sha256 != graph.sha256:
                    raise MisfitError(f"it was recorded with {known.name}, which has other contents")
                fitting.append(_same_subgraph(measured, graph) if measured else _fitting_subgraph(parts, graph))
            except MisfitError as error:
                reasons.setdefault(graph.sha256, str(error))
        if len(fitting) == 1:
            _give(parts, *fitting[0])
            used.add(fitting[0][0].sha256)
        elif fitting:
            names = " and ".join(graph.name for graph, _ in fitting)
            reasons |= {graph.sha256: f"{names} fit the same network, so name only one" for graph, _ in fitting}
    return {
        graph.sha256: reasons.get(graph.sha256, "the capture has no network")
        for graph in distinct
        if graph.sha256 not in used
    }


def _same_subgraph(measured: Subgraph, graph: ModelGraph) -> tuple[ModelGraph, _Facts]:
    """The library has seen the facts, so the file adds only its name."""
    for subgraph in graph.subgraphs():
        checksums = list(map(checksum, subgraph.operators))
        # TFLite may add the operators inside a composite one after the file's own.
        may_grow = any(operator.kind == "STABLEHLO_COMPOSITE" for operator in subgraph.operators)
        if checksums == measured.checksums[: len(checksums) if may_grow else None]:
            return subgraph, []
    raise MisfitError("TFLite ran other operators, or ones with other names, types or sizes of weights")


def _fitting_subgraph(parts: _Parts, graph: ModelGraph) -> tuple[ModelGraph, _Facts]:
    """The delegate does not say which subgraph it was given. If several fit, only what they agree on is known."""
    fitting, misfits = [], []
    for subgraph in graph.subgraphs() if parts[0][1].delegated else [graph]:
        try:
            fitting.append((subgraph, [facts_of(layers, subgraph) for _, layers in parts]))
        except MisfitError as error:
            misfits.append(error)
    if not fitting:
        raise misfits[0]
    by_part = zip(*(facts for _, facts in fitting), strict=True)
    return fitting[0][0], [list(map(_agreed, zip(*of_part, strict=True))) for of_part in by_part]


def _agreed(candidates: Sequence[LayerFacts | None]) -> LayerFacts | None:
    first, *others = (vars(each or LayerFacts()) for each in candidates)
    agreed = {name: value for name, value in first.items() if all(other[name] == value for other in others)}
    return LayerFacts(**agreed) if all(candidates) else None


def _loaded_models(stream: Stream) -> Iterator[_Parts]:
    """A subgraph knows its partitions. Otherwise they are guessed: loaded in a row, with no operator in common."""
    by_number = {network.number: network for network in stream.networks}
    measured = set()
    for network in stream.networks:
        if network.subgraph:
            inner = (by_number[each.network] for each in network.subgraph.partitions if each.network in by_number)
            measured.update(own := [network, *inner])
            yield [(each, NamedLayers(each.layers)) for each in own]
    parts: _Parts = []
    seen: set[int | None] = set()
    for network in stream.networks:
        # Beside measured subgraphs, a network that never ran is one that was resized, or a signature that was not used.
        if network in measured or (measured and not network.inference_count):
            continue
        layers = NamedLayers(network.layers)
        if parts and not (layers.delegated and parts[-1][1].delegated and seen.isdisjoint(layers.mentioned)):
            yield parts
            parts, seen = [], set()
        parts.append((network, layers))
        seen |= layers.mentioned
    if parts:
        yield parts


def _told_apart(parts: _Parts, graphs: Sequence[ModelGraph]) -> list[_Parts]:
    """Networks that were guessed to be one model's are several, if each fits a file and no file fits them all."""
    if parts[0][0].subgraph or len(parts) < 2 or len(graphs) < 2:
        return [parts]
    models: list[_Parts] = []
    shared: set[str] = set()
    for part in parts:
        if not (fitting := {graph.sha256 for graph in graphs if _fits(part, graph)}):
            return [parts]
        if not (shared := shared & fitting):
            models.append([])
            shared = fitting
        models[-1].append(part)
    return models


def _fits(part: tuple[Network, NamedLayers], graph: ModelGraph) -> bool:
    try:
        _fitting_subgraph([part], graph)
    except MisfitError:
        return False
    return True


def _give(parts: _Parts, graph: ModelGraph, facts: _Facts) -> None:
    if parts[0][0].subgraph:
        for network, _ in parts:
            network.source_model = SourceModel(graph.name, graph.sha256, [], len(parts) - 1)
        return
    source = SourceModel(graph.name, graph.sha256, _left_to_tflite([layers for _, layers in parts], graph), len(parts))
    for (network, _), of_network in zip(parts, facts, strict=True):
        network.source_model = source
        for layer, of_layer in zip(network.layers, of_network, strict=True):
            layer.facts = of_layer or layer.facts


def _left_to_tflite(parts: list[NamedLayers], graph: ModelGraph) -> list[SourceOperator]:
    """The operators in no partition, but for those that Arm NN may have taken and then removed or renamed."""
    if not parts[0].delegated or any(part.has_opaque_layer for part in parts):
        return []
    may_vanish = set(LAYOUT_KINDS)
    if any(name.op == "Reduce" and name.main.index is None for part in parts for name in part.names):
        may_vanish.update(REDUCING_KINDS)
    taken = set().union(*(part.indices for part in parts))
    return [
        SourceOperator(operator.kind, operator.facts)
        for index, operator in enumerate(graph.operators)
        if index not in taken and operator.kind not in may_vanish and not operator.constant
    ]
