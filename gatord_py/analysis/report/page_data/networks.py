"""What the page draws of a network: latencies, single inferences and distributions, thinned to a budget."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.report.figures.freezes import frozen_rows, without_freezes
from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.machine.waits import is_exact, waits
from gatord_py.analysis.report.page_data.axis import TimeAxis
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.model.network import USAGE_COLUMNS
from gatord_py.model.tables import NONE, Ints, distinct

_LAYER_BINS = 16
_LATENCY_BINS = 40
_LEAST_POINTS, _MOST_POINTS = 400, 3000
_LEAST_IN_FULL = 3
_OWN_SIZE = 10  # an inference's own figures take the room of this many executions


def extremes(values: NDArray[Any], most: int) -> Ints:
    """At most `most` positions, in order: the least and the greatest value of each stretch."""
    if len(values) <= most:
        return np.arange(len(values))
    size = -(-len(values) // max(most // 2, 1))
    stretches = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    starts = np.arange(len(stretches)) * size
    return distinct(np.append(starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)))


def _bins(values: Ints, least: Any, greatest: Any, bins: int) -> Ints:
    """Each value's bin. They are of equal ratio, since one outlier would put the rest in the first of equal width."""
    low = np.maximum(least, 1)
    found: Ints = (bins * np.log(np.maximum(values, low) / low) / np.log((greatest + 2) / low)).astype(np.int64)
    return found.clip(max=bins - 1)


def _histogram(durations: Ints) -> dict[str, list[float]]:
    least, greatest = int(durations.min()), int(durations.max())
    counts = np.bincount(_bins(durations, least, greatest, _LATENCY_BINS), minlength=_LATENCY_BINS)
    edges = np.geomspace(max(least, 1), greatest + 2, _LATENCY_BINS + 1)
    return {"edges": edges.round(1).tolist(), "counts": counts.tolist()}


def layer_histograms(group: NetworkGroup, layers: Sequence[Row]) -> list[list[int]]:
    """How each layer's times lie between its least and its greatest. Both lists are by layer index."""
    least, greatest = np.array([[row.min_ns or 0 for row in layers], [row.max_ns or 0 for row in layers]], np.int64)
    counts = np.zeros(len(layers) * _LAYER_BINS, np.int64)
    for piece in without_freezes(group).pieces():
        indices = piece.executions("layer")
        indices, durations = indices[indices >= 0], piece.executions("duration")[indices >= 0]
        bins = _bins(durations, least[indices], greatest[indices], _LAYER_BINS)
        counts += np.bincount(indices * _LAYER_BINS + bins, minlength=len(counts))
    histograms: list[list[int]] = counts.reshape(-1, _LAYER_BINS).tolist()
    return histograms


def network_detail(group: NetworkGroup, axis: TimeAxis, executions: int, others: Sequence[str]) -> dict[str, Any]:
    """`executions` is how many of them the inferences that are shown with their layers may hold.

    `others` names the columns of an inference that hold its time outside the layers.
    """
    durations = group.inferences("duration")
    slowest_first = np.argsort(-durations, kind="stable")
    typical = int(slowest_first[len(durations) // 2])
    in_full = max(executions // _size_of_one(group), _LEAST_IN_FULL)
    most = min(max(in_full, _LEAST_POINTS), _MOST_POINTS)
    points = np.arange(len(durations))
    if len(points) > most:
        points = distinct(np.concatenate([extremes(durations, most * 3 // 4), slowest_first[: most // 4], [typical]]))
    full = points
    if len(points) > in_full:
        spaced = points[:: -(-2 * len(points) // in_full)]
        full = distinct(np.concatenate([slowest_first[: min(in_full // 2, most // 4)], spaced, [typical]]))

    shown, first = [], 0
    kernel_numbers: dict[str, int] = {}  # each load numbers its kernels in its own way
    for load in group.loads:
        own = points[(points >= first) & (points < first + len(load))]
        rows = own - first + load.first
        inferences = list(inference_bars(load, rows, axis))
        for at in np.flatnonzero(np.isin(own, full)).tolist():
            inferences[at] |= _inside(load, int(rows[at]), others, kernel_numbers)
        for at in np.flatnonzero(np.isin(rows, frozen_rows(load.network))).tolist():
            inferences[at]["frozen"] = True
        _add_waits(load, own - first, inferences)
        _add_usage(load, rows, inferences)
        shown += inferences
        first += len(load)
    return {
        "inferences": shown,
        "typical": int(np.searchsorted(points, typical)),
        "kernel_names": list(kernel_numbers),
        "count": len(durations),
        "in_full": len(full),
        "waits_are_exact": all(is_exact(load) for load in group.loads if len(load)),
        "histogram": _histogram(durations),
    }


def _add_waits(load: Load, places: Ints, inferences: list[dict[str, Any]]) -> None:
    """How long each waited for a core, if it did. `places` count from the load's first."""
    if inferences:
        for inference, waited in zip(inferences, waits(load)[places].round().tolist(), strict=True):
            if waited:
                inference["waited"] = int(waited)


def _add_usage(load: Load, rows: Ints, inferences: list[dict[str, Any]]) -> None:
    """What the preloaded library read of each one's thread, in the order of `USAGE_COLUMNS`."""
    figures = np.column_stack([load.network.inferences[name][rows] for name in USAGE_COLUMNS]).tolist()
    for inference, usage in zip(inferences, figures, strict=True):
        if usage[0] != NONE:
            inference["usage"] = usage


def _size_of_one(group: NetworkGroup) -> int:
    """About how much room an inference takes, counted in executions."""
    networks = [load.network for load in group.loads if len(load)]
    kernels = [len(each.spans.table) // len(each.inferences) for each in networks if each.spans.has("kernel")]
    return _OWN_SIZE + int(group.inferences("executions").max()) + max(kernels, default=0)


def inference_bars(load: Load, rows: Ints, axis: TimeAxis) -> Iterator[dict[str, Any]]:
    """When and where these rows of the network's inferences ran."""
    table = load.network.inferences
    columns = rows, axis.place(load.stream, table["start"][rows]), table["duration"][rows], table["thread"][rows]
    for row, at, duration, thread in zip(*(column.tolist() for column in columns), strict=True):
        yield {
            "stream": load.stream.id,
            "network": load.network.number,
            "number": load.earlier + row + 1,
            "thread": str(thread),  # JavaScript's numbers cannot hold every thread's id
            "at": at,
            "duration": duration,
        }


def _inside(load: Load, row: int, others: Sequence[str], kernel_numbers: dict[str, int]) -> dict[str, Any]:
    """The executions of one inference, and their kernels, timed from its start."""
    network, rows = load.network, slice(load.edges[row], load.edges[row + 1])
    start = network.inferences["start"][row]
    inside = {name: int(network.inferences[name][row]) for name in others} | {
        "layers": network.executions["layer"][rows].tolist(),
        "offsets": (network.executions["start"][rows] - start).tolist(),
        "durations": network.executions["duration"][rows].tolist(),
    }
    if kernels := _kernels(load.narrowed(row - load.first, row - load.first + 1), start, kernel_numbers):
        inside["kernels"] = kernels
    return inside


def _kernels(inference: Load, start: int, numbers: dict[str, int]) -> list[list[int]]:
    """Each is [layer, the name's number, offset, duration]. New names are added to `numbers`."""
    spans, known = inference.spans("kernel"), inference.network.spans.names
    if not len(spans["name"]):
        return []
    names = [numbers.setdefault(known[name].text, len(numbers)) for name in spans["name"].tolist()]
    layers = inference.executions("layer")[spans["execution"]]
    columns = [layers, np.array(names, np.int64), spans["start"] - start, spans["duration"]]
    kernels: list[list[int]] = np.column_stack(columns).tolist()
    return kernels
