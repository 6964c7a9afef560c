"""What is only estimated of a TFLite model, or not known at all."""

from collections.abc import Iterator

from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.frames.cycles import Frame
from gatord_py.model.subgraph import Subgraph
from gatord_py.naming.layer_names import XNNPACK
from gatord_py.text import plural


def subgraph_around(load: Load) -> Subgraph | None:
    """That of which the network is a partition."""
    subgraphs = (network.subgraph for network in load.stream.networks if network.subgraph)
    return next((own for own in subgraphs for each in own.partitions if each.network == load.network.number), None)


def is_unseen_partition(group: NetworkGroup) -> bool:
    """Whether the delegate ran it, with TFLite's own operators not timed."""
    delegated = not group.subgraph and any(name.from_delegate for name in group.names)
    return delegated and len(group) > 0 and not subgraph_around(group.loads[0])


def caveats(group: NetworkGroup) -> Iterator[str]:
    if is_unseen_partition(group):
        yield _estimate(group)
        if isinstance(group, Frame) and not group.loads[0].network.source_model:
            yield "Its networks are taken to be one model's. If they are several models', give each with --model."
    known = [layer.facts for layer in group.layers if layer.facts]
    # An operator with no output has no type. The optimiser's moved layers and added reshapes have no parameters.
    shapeless = sum(
        bool(each.dtype) and each.output_shape is None and each.parameter_bytes is not None for each in known
    )
    if shapeless:
        if not group.subgraph:
            why = "the model file leaves them open, or its signatures differ"
        elif any(layer.backend == XNNPACK for layer in group.layers):
            why = "they differ from one invoke to the next, or XNNPACK resized them out of sight"
        else:
            why = "they differ from one invoke to the next"
        yield f"The shapes and MACs of {plural(shapeless, 'layer')} are left out: {why}."
    if any(layer.backend == XNNPACK for layer in group.layers):
        yield "XNNPACK gives its times in whole microseconds, rounded down. The rest falls between layers."
    if unpaired := sum(name.role == "inner" for name in group.names):
        yield f"{plural(unpaired, 'layer')} of XNNPACK's own cannot be paired with the model's operators."


def _estimate(group: NetworkGroup) -> str:
    load = group.loads[0]
    text = "This is an estimate: TFLite itself was not timed, so an operator that it ran first or last is missing"
    text += ", and shapes are the file's. " if load.network.source_model else ". "
    if load.stream.metadata and load.stream.metadata.preloaded:
        return text + "If a new recording says so too, add the library as the program's last delegate."
    return text + "Record with the preloaded library to measure it."
