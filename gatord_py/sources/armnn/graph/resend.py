"""Working out whose workload is whose when a network is described after it was loaded.

Arm NN then links every workload to every inner layer, and the k-th workload belongs to the k-th
layer. Counting is only sound while nothing before it was lost, so the pairs are released only as
far as the description is unbroken.
"""

from collections.abc import Iterator

import numpy as np

from gatord_py.model.tables import NONE
from gatord_py.sources.armnn.graph.workloads import DeclaredLayer
from gatord_py.sources.armnn.guid_ranges import GuidRanges

# Fewer GUIDs than a lost packet of a resend carries, and more than idle inferences skip.
_LOST_PACKET = 32


class Resend:
    """Follows one description of a network. It stays empty for the one sent at load time."""

    def __init__(self, began: int) -> None:
        self._began = self._latest = began
        self._jumps: list[tuple[int, int]] = []  # between consecutive links, where a packet could fit
        self._first_list: list[tuple[int, int]] = []  # (workload, link) of the first inner layer
        self._link_counts: dict[DeclaredLayer, int] = {}
        self._all_to_all: bool | None = None
        self._pairs: list[tuple[int, int, DeclaredLayer]] = []  # (the link that shows it, workload, layer)

    @property
    def whole(self) -> bool:
        """Whether every workload that was listed has its layer."""
        if self._all_to_all:
            size = len(self._first_list)
            return len(self._link_counts) == size and all(n == size for n in self._link_counts.values())
        return self._all_to_all is False or len(self._first_list) <= 1

    @property
    def waiting(self) -> bool:
        return bool(self._pairs)

    @property
    def span(self) -> tuple[int, int] | None:
        """The GUIDs of the first and last links, if this is a description sent after the load."""
        return (self._began, self._latest) if self._link_counts and self._began != NONE else None

    def saw(self, link: int) -> None:
        if link - self._latest > _LOST_PACKET:
            self._jumps.append((self._latest + 1, link))
        self._latest = max(self._latest, link)

    def add(self, layer: DeclaredLayer, workload: int, link: int) -> None:
        self.saw(link)
        position = self._link_counts.get(layer, 0)
        self._link_counts[layer] = position + 1
        rank = len(self._link_counts) - 1
        if rank == 0:
            self._first_list.append((workload, link))
            if position == 0:
                self._pairs.append((link, workload, layer))
            return
        if self._all_to_all is None:
            self._all_to_all = any(workload == listed for listed, _ in self._first_list)
            if not self._all_to_all:
                first_layer = next(iter(self._link_counts))
                self._pairs += [(link, listed, first_layer) for listed, _ in self._first_list[1:]]
        if not self._all_to_all:
            self._pairs.append((link, workload, layer))
        elif position == 0 and rank < len(self._first_list):
            self._pairs.append((link, self._first_list[rank][0], layer))

    def release(self, guids: GuidRanges) -> Iterator[tuple[int, DeclaredLayer]]:
        """The (workload, layer) pairs that have become certain."""
        broken_at = self._broken_at(guids)
        certain = [pair for pair in self._pairs if pair[0] < broken_at]
        self._pairs = self._pairs[len(certain) :]
        return ((workload, layer) for _, workload, layer in certain)

    def _broken_at(self, guids: GuidRanges) -> int:
        """The first link that may come after a lost packet."""
        if self._all_to_all and self.whole:
            return self._latest + 1
        # A resend opens after its workloads were made. If this one seems not to, its opening was lost.
        if self._first_list and self._first_list[0][0] > self._began:
            return 0
        if self._jumps:
            # A jump is harmless once the packets of other threads have filled it.
            missing = guids.missing(*np.array(self._jumps, np.int64).T).tolist()
            self._jumps = [jump for jump, count in zip(self._jumps, missing, strict=True) if count >= _LOST_PACKET]
        return self._jumps[0][1] if self._jumps else self._latest + 1
