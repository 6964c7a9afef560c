"""Executions, samples and backends' events as flat columns, a slice at a time, for exports and data frames."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gatord_py.analysis.report.figures.backends import UNKNOWN_BACKEND
from gatord_py.analysis.report.figures.core_time import working_times
from gatord_py.analysis.report.figures.groups import Load, groups_of
from gatord_py.analysis.report.figures.processes import machines_of, system_process
from gatord_py.analysis.report.machine.cpu_samples import Join
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.rows import UNATTRIBUTED
from gatord_py.model import Network, Stream
from gatord_py.model.facts import LayerFacts, shape_text
from gatord_py.model.series import SeriesSet
from gatord_py.model.tables import NONE, Ints
from gatord_py.naming.layer_names import read_layers, read_name

_SLICE_ROWS = 32_768

EXECUTION_COLUMNS: dict[str, Any] = {
    "stream": np.int32, "run": np.int32, "pid": np.int64, "network": np.int32, "inference": np.int64,
    "layer_index": np.int32, "layer": str, "op": str, "backend": str,
    "thread": np.uint64, "start_ns": np.int64, "duration_ns": np.int64, "label": str,
}  # fmt: skip
SAMPLE_COLUMNS: dict[str, Any] = {
    "stream": np.int32, "run": np.int32, "pid": np.int64, "category": str, "counter": str,
    "core": np.int32, "units": str, "time_ns": np.int64, "value": np.float64,
}  # fmt: skip
HOST_COLUMNS: dict[str, Any] = {
    "stream": np.int32, "run": np.int32, "pid": np.int64, "series": str, "part": str,
    "units": str, "unix_ns": np.int64, "value": np.float64,
}  # fmt: skip
SPAN_COLUMNS: dict[str, Any] = {
    "stream": np.int32,
    "run": np.int32,
    "pid": np.int64,
    **dict.fromkeys(("kind", "name", "track"), str),
    "thread": np.uint64,
    **dict.fromkeys(("start_ns", "duration_ns", "unix_ns"), np.int64),
}
KERNEL_COLUMNS: dict[str, Any] = {
    "stream": np.int32, "run": np.int32, "pid": np.int64, "network": np.int32, "inference": np.int64,
    "layer_index": np.int32, "layer": str, "kernel": str, "duration_ns": np.int64,
}  # fmt: skip
_FACT_COLUMNS: dict[str, Any] = {
    "operator_index": np.int32, "source_name": str, "input_shapes": str, "output_shape": str, "kernel": str,
    "stride": str, "dtype": str, "macs": np.int64, "parameter_bytes": np.int64,
}  # fmt: skip


class Coded(NamedTuple):
    """A text column as indices into its distinct values."""

    codes: NDArray[np.int32]
    texts: list[str]

    def expanded(self) -> NDArray[np.object_]:
        return np.array(self.texts, object)[self.codes]


Slice = dict[str, NDArray[Any] | Coded]


def loads_in_slices(streams: Sequence[Stream]) -> Iterator[tuple[int, Load]]:
    """Every complete inference, warm-up included, a few thousand executions at a time, with its network's number."""
    loads = {
        load.network: (group.number, load) for group in groups_of(streams, Query(warmup=0)) for load in group.loads
    }
    for number, load in (loads[network] for stream in streams for network in stream.networks):
        for piece in load.pieces(_SLICE_ROWS):
            yield number, piece


def layer_fields(network: Network) -> list[dict[str, Any]]:
    """What is known of each layer, indexed by an execution's `layer` plus one, so that unattributed is first."""
    fields = [{"layer": UNATTRIBUTED, "label": UNATTRIBUTED, "op": read_name("").op, "backend": UNKNOWN_BACKEND}]
    for layer, name in zip(network.layers, read_layers(network.layers), strict=True):
        known = {"layer": layer.name, "label": name.readable, "op": name.op}
        fields.append(known | {"backend": layer.backend or UNKNOWN_BACKEND} | _facts(layer.facts or LayerFacts()))
    return fields


def _facts(facts: LayerFacts) -> dict[str, Any]:
    known = {name: value for name in _FACT_COLUMNS if (value := getattr(facts, name)) is not None}
    for name, value in known.items():
        if isinstance(value, list):
            known[name] = ", ".join(map(shape_text, value if name == "input_shapes" else [value]))
    return known


def inference_numbers(load: Load) -> Ints:
    return np.arange(load.first, load.last) + load.earlier + 1


def _of_stream(stream: Stream | None, rows: int) -> Slice:
    values = (stream.id, stream.info.run, stream.pid or 0) if stream else (0, 0, 0)
    return {name: np.full(rows, value) for name, value in zip(("stream", "run", "pid"), values, strict=True)}


def _unix(stream: Stream, times: Ints) -> Ints:
    return stream.clock.to_unix(times) if stream.clock.known else np.zeros(len(times), np.int64)


def sample_columns(streams: Sequence[Stream]) -> dict[str, Any]:
    return SAMPLE_COLUMNS | _unix_column(streams)


def execution_columns(streams: Sequence[Stream]) -> dict[str, Any]:
    """Those that every capture has, and those that only some have."""
    columns = EXECUTION_COLUMNS | _unix_column(streams)
    if any(stream.process.cpu for stream in streams):
        columns["preempted_ns"] = np.int64
    if any((network.inferences["cpu"][-1:] != NONE).any() for stream in streams for network in stream.networks):
        columns["off_core_ns"] = np.int64
    if any(layer.facts for stream in streams for network in stream.networks for layer in network.layers):
        columns |= _FACT_COLUMNS | {"gmacs_per_second": np.float64}
    return columns


def _unix_column(streams: Sequence[Stream]) -> dict[str, Any]:
    return {"unix_ns": np.int64} if any(stream.clock.known for stream in streams) else {}


def _layer_columns(network: Network) -> dict[str, Any]:
    fields = layer_fields(network)
    columns: dict[str, Any] = {name: [each[name] for each in fields] for name in fields[0]}
    for name, dtype in _FACT_COLUMNS.items():
        values = [each.get(name, "" if dtype is str else -1 if name == "operator_index" else 0) for each in fields]
        columns[name] = values if dtype is str else np.array(values, dtype)
    return columns


def execution_slices(streams: Sequence[Stream]) -> Iterator[Slice]:
    layer_columns = lru_cache(maxsize=1)(_layer_columns)
    for number, load in loads_in_slices(streams):
        layers, starts, durations = (load.executions(name) for name in ("layer", "start", "duration"))
        by_layer, profile, codes = layer_columns(load.network), load.stream.process.cpu, layers + 1
        measured = np.repeat(load.inferences("cpu") != NONE, load.inferences("executions"))
        rows: Slice = {
            **_of_stream(load.stream, len(layers)),
            "network": np.full(len(layers), number),
            "inference": np.repeat(inference_numbers(load), load.inferences("executions")),
            "layer_index": layers,
            **{name: Coded(codes, each) if isinstance(each, list) else each[codes] for name, each in by_layer.items()},
            "thread": load.executions("thread"),
            "start_ns": starts,
            "duration_ns": durations,
            "unix_ns": _unix(load.stream, starts),
            "preempted_ns": Join(load, profile).off_core_ns(True)[0] if profile else np.full(len(layers), -1),
            "off_core_ns": np.where(measured, load.executions("off_core"), NONE),
            "gmacs_per_second": (by_layer["macs"][codes] / working_times(load).clip(1)).round(4),
        }
        # A partition's time is in the rows of its own network, and must not be summed twice.
        partitions = list(load.network.partitions)
        yield _only(rows, ~np.isin(layers, partitions)) if partitions else rows


def _only(rows: Slice, kept: NDArray[np.bool_]) -> Slice:
    return {
        name: each._replace(codes=each.codes[kept]) if isinstance(each, Coded) else each[kept]
        for name, each in rows.items()
    }


def kernel_slices(streams: Sequence[Stream]) -> Iterator[Slice]:
    for number, load in loads_in_slices(streams):
        if load.network.spans.has("kernel"):
            runs = load.spans("kernel")
            layers = load.executions("layer")[runs["execution"]]
            yield {
                **_of_stream(load.stream, len(layers)),
                "network": np.full(len(layers), number),
                "inference": inference_numbers(load)[runs["inference"]],
                "layer_index": layers,
                "layer": Coded(layers + 1, [UNATTRIBUTED, *(layer.name for layer in load.network.layers)]),
                "kernel": Coded(runs["name"].astype(np.int32), load.network.spans.texts),
                "duration_ns": runs["duration"],
            }


def span_slices(streams: Sequence[Stream]) -> Iterator[Slice]:
    """Annotations and markers."""
    for stream in streams:
        names, table = stream.spans.names, stream.spans.table
        for first in range(0, len(table), _SLICE_ROWS):
            rows = slice(first, first + _SLICE_ROWS)
            codes, starts = table["name"][rows], table["start"][rows]
            yield {
                **_of_stream(stream, len(codes)),
                "kind": Coded(codes, [name.kind for name in names]),
                "name": Coded(codes, [name.text for name in names]),
                "track": Coded(codes, [name.track for name in names]),
                "thread": table["thread"][rows],
                "start_ns": starts,
                "duration_ns": table["duration"][rows],
                "unix_ns": _unix(stream, starts),
            }


def sampled_streams(streams: Sequence[Stream]) -> list[Stream]:
    """For each process with host samples, the one of its streams that has the most of them."""
    by_size = sorted(streams, key=lambda stream: sum(map(len, stream.process.series.values())))
    chosen = set({system_process(stream): stream for stream in by_size if stream.process.series}.values())
    return [stream for stream in streams if stream in chosen]


def host_slices(streams: Sequence[Stream]) -> Iterator[Slice]:
    """The samples as they were taken. The machine's have a stream, run and pid of 0."""
    sources: list[tuple[Stream | None, SeriesSet, str]] = [
        *((stream, stream.process.series, "") for stream in sampled_streams(streams)),
        *((None, machine.series, whose) for machine, whose in machines_of(streams)),
    ]
    for stream, series, whose in sources:
        for own_key, table in series.items():
            key = own_key.of(whose + own_key.part)
            for first in range(0, len(table), _SLICE_ROWS):
                times = table["time"][first : first + _SLICE_ROWS]
                codes = np.zeros(len(times), np.int32)
                yield {
                    **_of_stream(stream, len(times)),
                    **{name: Coded(codes, [text]) for name, text in zip(("series", "units", "part"), key, strict=True)},
                    "unix_ns": times,
                    "value": table["value"][first : first + _SLICE_ROWS],
                }


def sample_slices(streams: Sequence[Stream]) -> Iterator[Slice]:
    for stream in streams:
        counters, samples = list(stream.counters), stream.counters.samples
        uids = np.array([counter.uid for counter in counters])
        cores = np.array([-1 if counter.core is None else counter.core for counter in counters])
        multipliers = np.array([counter.multiplier for counter in counters])
        for first in range(0, len(samples), _SLICE_ROWS):
            rows = slice(first, first + _SLICE_ROWS)
            codes = np.searchsorted(uids, samples["uid"][rows]).astype(np.int32)
            yield {
                **_of_stream(stream, len(codes)),
                "category": Coded(codes, [counter.category for counter in counters]),
                "counter": Coded(codes, [counter.name for counter in counters]),
                "core": cores[codes],
                "units": Coded(codes, [counter.units or "" for counter in counters]),
                "time_ns": samples["time"][rows],
                "unix_ns": _unix(stream, samples["time"][rows]),
                "value": samples["value"][rows] * multipliers[codes],
            }


def joined(slices: Iterable[Slice], dtypes: dict[str, Any]) -> dict[str, NDArray[Any]]:
    parts = {name: [np.empty(0, object if dtype is str else dtype)] for name, dtype in dtypes.items()}
    for each in slices:
        for name in dtypes:
            values = each[name]
            parts[name].append(values.expanded() if isinstance(values, Coded) else values.astype(dtypes[name]))
    return {name: np.concatenate(parts.pop(name)) for name in dtypes}
