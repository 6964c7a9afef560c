"""Finding the network of a stream that a profile was taken from, and which inference is which.

The profile's workloads are the stream's executions, one for one and in order. The two have different clocks, so times
cannot pair them, but they do prove a pairing: Arm NN times a workload for the built-in profiler inside the execution
that it times for the stream. Another run of the same model has the same names and GUIDs, but fails this test.
"""

from collections.abc import Iterable

import numpy as np

from gatord_py.model import Network
from gatord_py.model.tables import Ints, Mask
from gatord_py.sources.builtin.kernels import add_kernels
from gatord_py.sources.builtin.profile import Profile

# The kernel slews a clock by at most 0.05%, and the profile's times are rounded.
_DRIFT, _ROUNDING_NS = 0.001, 1000


def join(networks: Iterable[Network], profile: Profile) -> bool:
    """Give the profile's kernels to the network that it was taken from. False if that is none of these."""
    if not (profile.workloads and profile.clocked):
        return False
    candidates = [(each, *_Pairing(each, profile).pairs()) for each in networks if _same_workloads(each, profile)]
    if not candidates:
        return False
    network, inferences, profiled = max(candidates, key=lambda candidate: len(candidate[1]))
    if 2 * len(inferences) <= min(len(network.inferences), len(profile.start)):
        return False
    add_kernels(network, profile, inferences, profiled)
    return True


def _same_workloads(network: Network, profile: Profile) -> bool:
    counts, wanted = network.inferences["executions"], len(profile.workloads)
    if not len(counts) or counts.min() < wanted or (profile.whole and counts.max() > wanted):
        return False
    for workload, layer in zip(profile.workloads, network.executions["layer"][:wanted].tolist(), strict=True):
        guids = network.layers[layer].workloads if layer >= 0 else []
        if workload.guid and guids and workload.guid not in map(str, guids):
            return False
    return True


class _Pairing:
    """Its arrays have a row for each inference and a column for each workload, and count from the inference's start."""

    def __init__(self, network: Network, profile: Profile) -> None:
        counts = network.inferences["executions"].astype(np.int64)
        rows = (np.cumsum(counts) - counts)[:, None] + np.arange(len(profile.workloads))
        self._starts, self._profiled_starts = network.inferences["start"], profile.start
        self._outer_start = network.executions["start"][rows] - self._starts[:, None]
        self._outer_end = self._outer_start + network.executions["duration"][rows]
        if any(layer.timed_by_kernels for layer in network.layers):
            # These are the GPU's times, from the preloaded library. Only the inference still bounds the thread's.
            self._outer_start = np.zeros_like(self._outer_start)
            self._outer_end = self._outer_start + network.inferences["duration"][:, None]
        self._inner_start = np.stack([workload.offset for workload in profile.workloads], axis=1)
        self._inner_end = self._inner_start + np.stack([workload.duration for workload in profile.workloads], axis=1)

    def pairs(self) -> tuple[Ints, Ints]:
        """The network's inferences that the profile has, and their places in the profile."""
        inferences, profiled = np.arange(len(self._starts)), np.arange(len(self._profiled_starts))
        if len(inferences) != len(profiled) or not self._nested(inferences, profiled).all():
            profiled = self._nearest(inferences, profiled)
        nested = self._nested(inferences, profiled)
        return inferences[nested], profiled[nested]

    def _nested(self, inferences: Ints, profiled: Ints) -> Mask:
        """Whether one shift of the clock puts every workload inside its execution."""
        least = (self._outer_start[inferences] - self._inner_start[profiled]).max(axis=1)
        most = (self._outer_end[inferences] - self._inner_end[profiled]).min(axis=1)
        nested: Mask = least <= most + _DRIFT * self._inner_end[profiled, -1] + _ROUNDING_NS
        return nested

    def _nearest(self, inferences: Ints, profiled: Ints) -> Ints:
        """Where one side lacks inferences: find the first of either in the other, and go by the time since."""
        own = np.concatenate([np.zeros_like(profiled), inferences])
        other = np.concatenate([profiled, np.zeros_like(inferences)])
        misfit = np.abs(np.diff(self._outer_start[own] - self._inner_start[other], axis=1)).sum(axis=1)
        anchor = np.argmin(np.where(self._nested(own, other), misfit, np.iinfo(np.int64).max))
        wanted = self._starts - self._starts[own[anchor]] + self._profiled_starts[other[anchor]]
        midpoints = self._profiled_starts[:-1] + np.diff(self._profiled_starts) // 2
        nearest: Ints = np.searchsorted(midpoints, wanted).astype(np.int64)
        return nearest
