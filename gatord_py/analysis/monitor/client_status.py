"""How each connected client is doing, cheap enough to work out every second."""

from gatord_py.analysis.monitor.received import loss_in_memory
from gatord_py.analysis.report.figures.stats import Stats
from gatord_py.frozen import frozen
from gatord_py.model import Loss, Model, Network, Stream
from gatord_py.model.network import LATENCY_SLOT, LAYER_SLOT
from gatord_py.naming.gpu_layers import is_enqueue_only
from gatord_py.naming.layer_names import read_layers

WINDOW = 200  # inferences that a live percentile covers
_TOP_LAYERS = 3


@frozen
class ClientStatus:
    id: int
    name: str
    inferences: int
    rate: float  # a second, since the status before
    latency: Stats  # of the network that has taken the most time
    top_layers: list[tuple[str, float]]  # with their shares
    loss: Loss


class StatusMonitor:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._counts: dict[Stream, int] = {}

    def connected_clients(self, seconds: float) -> list[ClientStatus]:
        """`seconds` have passed since the last call."""
        before = self._counts
        self._counts = {stream: stream.inference_count for stream in self._model.streams if not stream.closed}
        return [_status(stream, (count - before.get(stream, 0)) / seconds) for stream, count in self._counts.items()]


def timeline_is_on(stream: Stream) -> bool:
    """Whether the client has begun a timeline, and has not been told to stop it since."""
    switches = [each["command"] for each in stream.info.commands or () if each["command"].endswith("_timeline")]
    has_begun = stream.messages.labels + stream.messages.entities > 0
    return has_begun and switches[-1:] != ["deactivate_timeline"]


def _status(stream: Stream, rate: float) -> ClientStatus:
    latency, top_layers = Stats(), list[tuple[str, float]]()
    if network := max(stream.networks, key=lambda each: each.exact(LATENCY_SLOT)[1], default=None):
        # As in the report, the first inference is a warm-up, and counts only while it is the only one.
        counted = min(max(network.inference_count - 1, 1), WINDOW)
        latency, top_layers = Stats.of(network.inferences["duration"][-counted:]), _top_layers(stream, network)
    name = f"{stream.metadata.process_name if stream.metadata else ''} pid {stream.pid}".strip()
    return ClientStatus(stream.id, name, stream.inference_count, rate, latency, top_layers, loss_in_memory(stream))


def _top_layers(stream: Stream, network: Network) -> list[tuple[str, float]]:
    """Those of a subgraph's partitions stand in for them."""

    def total(of: Network, slot: int) -> int:
        return (of.totals if of.inference_count > 1 else of.first)[slot][1]

    whole, partitions = total(network, LATENCY_SLOT), network.partitions
    inner = [each for each in stream.networks if each.number in partitions.values()]
    shares = [
        (name.readable, total(each, LAYER_SLOT + layer.index) / whole)
        for each in (network, *inner)
        for layer, name in zip(each.layers, read_layers(each.layers), strict=True)
        if whole and name.op != "Constant" and not is_enqueue_only(layer, name)
        if each is not network or layer.index not in partitions
    ]
    return sorted(shares, key=lambda each: -each[1])[:_TOP_LAYERS]
