"""Networks, layers and workloads, built link by link. Inferences take the bulk path in `activities`."""

from dataclasses import dataclass, field

import numpy as np

from gatord_py import limits
from gatord_py.errors import ProtocolError
from gatord_py.model.network import Network
from gatord_py.model.retention import Retention
from gatord_py.model.stream import Stream
from gatord_py.model.tables import EMPTY, NONE, Ints
from gatord_py.sources.armnn.batch import Links, Marks
from gatord_py.sources.armnn.graph.entities import Entities
from gatord_py.sources.armnn.graph.labels import Labels
from gatord_py.sources.armnn.graph.resend import Resend
from gatord_py.sources.armnn.graph.workloads import DeclaredLayer, Workloads
from gatord_py.sources.armnn.guid_sequence import GuidSequence
from gatord_py.sources.armnn.subgraphs.reader import PIECE, VARYING, SubgraphReader
from gatord_py.wire import LinkKind
from gatord_py.wire.well_known import START

UNNAMED = "<Unnamed>"
# A workload is linked to its layer within a few GUIDs of being made.
_FRESH_WORKLOAD = 64
_MOST_INPUTS = 4096


@dataclass(eq=False)
class Description:
    """What has been said of one network."""

    guid: int
    network: Network
    resend: Resend
    layers: dict[int, DeclaredLayer] = field(default_factory=dict)  # by GUID
    latest_layer: int = NONE
    latest_link: int = NONE  # of the link that last added a layer
    most_executions: int = 0  # in any inference that has no half-told execution
    most_unbroken_executions: int = 0  # in any inference that is sure to have lost nothing
    io_layers: int = 0
    last_active: int = NONE
    subgraph: SubgraphReader | None = None
    _layer_guids: Ints = field(default_factory=lambda: EMPTY)

    @property
    def whole(self) -> bool:
        return bool(self.network.layers) and self.resend.whole and not self.resend.waiting

    @property
    def layer_guids(self) -> Ints:
        if len(self._layer_guids) != len(self.layers):
            self._layer_guids = np.array(list(self.layers), np.int64)
        return self._layer_guids

    def add_layer(self, guid: int, name: str) -> None:
        if guid not in self.layers:
            if len(self.layers) >= limits.LAYERS:
                raise ProtocolError(f"a network is over the limit of {limits.LAYERS:,} layers")
            self.layers[guid] = DeclaredLayer(len(self.layers), name, guid=guid)
            self.network.layers.append(self.layers[guid])


class Structure:
    def __init__(self, stream: Stream, labels: Labels, sequence: GuidSequence, retention: Retention) -> None:
        self.descriptions: dict[int, Description] = {}
        self.entities = Entities(stream.entity_events, retention.entities)
        self.workloads = Workloads()
        self.resent = False  # some network was described after it was loaded
        self.latest_io_workload = NONE
        self.unopened_links = 0  # parts of a description whose opening never arrived
        self._stream = stream
        self._labels = labels
        self._sequence = sequence
        self._retention = retention
        # One network optimised twice gives two with the same layer GUIDs: this holds the later.
        self._homes: dict[int, Description] = {}
        self._grown: set[int] = set()
        self._unsettled: set[int] = set()

    @property
    def staged(self) -> bool:
        return self._stream.staged

    def describe(self, guid: int) -> Description:
        if guid not in self.descriptions:
            number = len(self.descriptions) + self._stream.retired_networks + 1
            self.descriptions[guid] = Description(guid, Network(number), Resend(began=NONE), last_active=guid)
            self._stream.networks.append(self.descriptions[guid].network)
        self.entities.declared.pop(guid, None)
        return self.descriptions[guid]

    def add(self, links: Links) -> None:
        texts = self._labels.texts
        ordered = links.select(np.argsort(links.guid, kind="stable"))
        for kind, guid, head, tail, attribute in zip(*(values.tolist() for values in ordered), strict=True):
            role = texts.get(attribute)
            if kind == LinkKind.LABEL and tail in texts:
                self._label(head, role, texts[tail], guid)
                if role in ("name", PIECE):
                    self._labels.used_as_name(tail)
            elif kind == LinkKind.RETENTION and role == "child":
                self._child(head, tail, guid)
            elif kind == LinkKind.RETENTION and role == "connection":
                self._connect(head, tail)

    def add_events(self, marks: Marks) -> None:
        """Events that time neither an inference nor an execution."""
        self.entities.add_events(marks)
        starts = self._labels.match_class(marks.event_class, START) & (marks.time != NONE)
        for guid, time in zip(marks.entity[starts].tolist(), marks.time[starts].tolist(), strict=True):
            if guid in self.descriptions:
                self.descriptions[guid].network.loaded_at = time

    def _label(self, head: int, role: str | None, text: str, link: int) -> None:
        if role == "type" and text == "network":
            description = self.describe(head)
            self._settle(description)
            description.resend, description.latest_link = Resend(began=link), link
            self._sequence.network_described(link)
        elif role in (PIECE, VARYING) and head in self.descriptions:
            description = self.descriptions[head]
            description.subgraph = description.subgraph or SubgraphReader(description.network)
            description.subgraph.label(role, text, self._network_of)
        elif role == "type" and head not in self.descriptions:
            self.entities.get(head).type = text
        elif entity := self.entities.declared.get(head):
            if role == "name":
                entity.name = text
            elif role == "backendId":
                entity.backend = text
        elif role == "name" and head in self._homes:
            self._layer(head).name = text
        elif role == "backendId" and (owner := self.workloads.owners.get(head)) in self._homes:
            self._layer(owner).backend = self._layer(owner).backend or text

    def _network_of(self, guid: int) -> Network | None:
        return self.descriptions[guid].network if guid in self.descriptions else None

    def _layer(self, guid: int) -> DeclaredLayer:
        return self._homes[guid].layers[guid]

    def _child(self, head: int, tail: int, link: int) -> None:
        child = self.entities.declared.get(tail)
        if tail in self._homes and head in self.descriptions and not (child and child.name):
            child = self.entities.get(tail)
            child.name, child.type = self._layer(tail).name, "layer"
        if child is None:
            return
        if child.type == "layer":
            description = self._homes[tail] = self.describe(head)
            self.unopened_links += description.latest_link == NONE
            description.add_layer(tail, child.name or UNNAMED)
            description.latest_layer, description.latest_link = tail, link
            description.resend.saw(link)
            self._grown.add(head)
            self.entities.declared.pop(tail, None)
        elif child.type == "workload" and head in self._homes:
            self._workload(self._homes[head], self._layer(head), tail, link, child.backend)
        else:
            # An old workload is linked again only in a resend, which has named its layer by then.
            self.unopened_links += child.type == "workload" and link - tail > _FRESH_WORKLOAD and not self._homes
            child.parent = head

    def _workload(
        self, description: Description, layer: DeclaredLayer, workload: int, link: int, backend: str | None
    ) -> None:
        # A resend labels each workload with the backend of the layer at hand, so this holds there too.
        layer.backend = layer.backend or backend
        if workload < description.latest_link or self._is_stale(description, layer, workload, link):
            self.resent = True
            description.resend.add(layer, workload, link)
            self._unsettled.add(description.guid)
            return
        if layer.guid != description.latest_layer:
            self.latest_io_workload = workload
            self._sequence.sent_together(np.array([workload]), np.array([link]))
        description.io_layers += len(layer.workloads) == 1
        self.workloads.link(workload, layer)
        self.entities.declared.pop(workload, None)

    @staticmethod
    def _is_stale(description: Description, layer: DeclaredLayer, workload: int, link: int) -> bool:
        """Catches a resend whose opening was lost: an old workload for a layer that has had one since load."""
        return (
            link - workload > _FRESH_WORKLOAD and bool(layer.workloads) and layer.workloads[0] < description.latest_link
        )

    def _connect(self, producer: int, consumer: int) -> None:
        if consumer in self._homes and (source := self._homes[consumer].layers.get(producer)):
            inputs = self._layer(consumer).inputs
            if source.index not in inputs and len(inputs) < _MOST_INPUTS:
                inputs.append(source.index)

    def settle(self) -> None:
        """Draw the conclusions that wait for the end of a batch."""
        for guid in list(self._unsettled):
            self._settle(self.descriptions[guid])
        for guid in self._grown:
            self._sequence.network_built(guid, self.descriptions[guid].layer_guids)
        self._grown.clear()

    def _settle(self, description: Description) -> None:
        for workload, layer in description.resend.release(self._sequence.guids):
            self.workloads.link(workload, layer)
        if not description.resend.waiting:
            self._unsettled.discard(description.guid)

    def tidy(self) -> None:
        """Retire the networks idle longest. An unload is never announced, so age is all there is to go by."""
        self.entities.tidy()
        most = self._retention
        if len(self.descriptions) <= most.networks and len(self._homes) <= most.layers:
            return
        for description in sorted(self.descriptions.values(), key=lambda each: each.last_active)[:-1]:
            if len(self.descriptions) <= most.networks and len(self._homes) <= most.layers:
                break
            network = self.descriptions.pop(description.guid).network
            self._unsettled.discard(description.guid)
            self._stream.networks.remove(network)
            self._stream.retired.append(network)
            self._stream.retired_networks += 1
            self._stream.retired_inferences += network.own_inference_count
            for layer in description.layers.values():
                self.workloads.forget(layer)
                if self._homes.get(layer.guid) is description:
                    del self._homes[layer.guid]
