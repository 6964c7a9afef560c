"""Which layer each workload belongs to."""

from dataclasses import dataclass

import numpy as np

from gatord_py.model.network import Layer
from gatord_py.model.tables import EMPTY, NONE, Index, Ints, distinct, pick

# Inputs and outputs get a new workload for every inference. Past this many, a layer's are single-use.
KEPT_PER_LAYER = 8
_MOST_SINGLE_USE = 16_384


@dataclass(eq=False)
class DeclaredLayer(Layer):
    guid: int = NONE


class Workloads:
    def __init__(self) -> None:
        self.owners: dict[int, int] = {}  # workload -> layer, both GUIDs
        self._churning: set[int] = set()
        self._churning_guids = EMPTY
        self._single_use = self._single_use_layers = EMPTY
        self._added: list[tuple[int, int]] = []

    def link(self, workload: int, layer: DeclaredLayer) -> None:
        """The first link wins: those from load time are right, and later ones may not be."""
        if workload in self.owners:
            return
        if len(layer.workloads) < KEPT_PER_LAYER:
            layer.workloads.append(workload)
            self.owners[workload] = layer.guid
        else:
            self._churning.add(layer.guid)
            self._added.append((workload, layer.guid))

    def churning(self) -> Ints:
        """The layers whose workloads are single-use, and can be linked in bulk."""
        if len(self._churning_guids) != len(self._churning):
            self._churning_guids = np.array(list(self._churning), np.int64)
        return self._churning_guids

    def link_single_use(self, workloads: Ints, layers: Ints) -> None:
        self._single_use = np.append(self._single_use, workloads)
        self._single_use_layers = np.append(self._single_use_layers, layers)

    def layers_of(self, workloads: Ints) -> Ints:
        """Each workload's layer GUID, or NONE."""
        if self._added:
            self.link_single_use(*np.array(self._added, np.int64).T)
            self._added = []
        layers = pick(self._single_use_layers, Index(self._single_use).find(workloads))
        others = np.flatnonzero(layers == NONE)
        lasting = distinct(workloads[others])
        owners = np.array([self.owners.get(workload, NONE) for workload in lasting.tolist()], np.int64)
        layers[others] = owners[Index(lasting).find(workloads[others])]
        return layers

    def used(self, workloads: Ints) -> None:
        unused = np.ones(len(self._single_use) + 1, bool)
        unused[Index(self._single_use).find(workloads)] = False
        kept = np.flatnonzero(unused[:-1])[-_MOST_SINGLE_USE:]
        self._single_use, self._single_use_layers = self._single_use[kept], self._single_use_layers[kept]

    def forget(self, layer: DeclaredLayer) -> None:
        for workload in layer.workloads:
            self.owners.pop(workload, None)
        self._churning.discard(layer.guid)
        self._churning_guids = EMPTY
