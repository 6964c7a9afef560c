"""Filling a model from segments."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gatord_py import limits
from gatord_py.capture.format import stored_tables
from gatord_py.capture.format.keys import Columns
from gatord_py.capture.format.packing import fits_64_bits
from gatord_py.capture.format.parts import machine_part
from gatord_py.capture.format.segment import TablePath
from gatord_py.capture.format.segment_file import StoredRows
from gatord_py.capture.format.stored_stream import Blocks, StoredStream
from gatord_py.capture.reading import earlier_formats
from gatord_py.capture.reading.stored_table import StoredTable
from gatord_py.errors import CaptureError
from gatord_py.model import Model, Network, Process, Stream
from gatord_py.model.spans import Spans
from gatord_py.model.tables import NONE, Table
from gatord_py.model.window.ranges import Range
from gatord_py.model.window.totals import recount_counters, recount_network

# The smallest tables are loaded, up to this many rows in all. The rest stay on disk, but for the inferences.
MOST_ROWS_IN_MEMORY = 2_000_000
_MOST_INFERENCES = 200_000_000
_TOO_MANY = f"the capture is over the limit of {_MOST_INFERENCES:,} inferences; ask for a window"
_CHECKED_ROWS = 100_000
_INFERENCES = ("inferences",)
_UIDS = range(1 << 16)


class _Wanted(NamedTuple):
    rows: int
    holder: Any
    path: TablePath  # from the holder
    blocks: list[StoredRows]


class Loader:
    """Gathers the rows to load, so that it knows how many there are before it loads any."""

    def __init__(self) -> None:
        self._wanted: list[tuple[Any, str, Blocks]] = []  # (holder, the name of its part, rows)
        self._processes: dict[Process, Blocks] = {}
        self._streams: list[Stream] = []
        self._upgrades: dict[Network, Callable[[], None]] = {}

    def add_stream(self, stream: Stream, stored: StoredStream, own: Range | None, unix: Range | None) -> None:
        segments = stored.around(own, unix)
        blocks, networks = stored.blocks(segments), stored.networks()
        stream.networks, stream.entities = list(networks.values()), stored.entities(segments)
        by_part: dict[str, Blocks] = defaultdict(dict)
        for path, rows in blocks.items():
            by_part[path[0]][path] = rows
        for name, network in networks.items():
            if inferences := blocks.get((name, "inferences")):
                network.earlier_inferences += inferences[0].entry.first
            self._wanted.append((network, name, by_part[name]))
            self._upgrades[network] = partial(earlier_formats.restore_kernels, network, name, stored, by_part[name])
        self._wanted.append((stream, "stream", by_part["stream"]))
        self._streams.append(stream)
        self._add_process(stream.process, by_part["process"])

    def add_host(self, stream: Stream, stored: StoredStream, unix: Range | None) -> None:
        """For a stream that was read from its raw bytes: what those do not hold."""
        self._add_process(stream.process, stored.blocks(stored.around(None, unix)))

    def add_machines(self, model: Model, stored: StoredStream, unix: Range | None) -> None:
        blocks = stored.blocks(stored.around(None, unix))
        self._wanted += [(machine, machine_part(machine), blocks) for machine in model.machines.values()]

    def load(self) -> None:
        wanted = self._wanted + [(process, "process", blocks) for process, blocks in self._processes.items()]
        tables = [
            _Wanted(
                sum(each.entry.rows for each in rows), holder, path[1:], sorted(rows, key=lambda each: each.entry.first)
            )
            for holder, part, blocks in wanted
            for path, rows in blocks.items()
            if path[0] == part
        ]
        if sum(each.rows for each in tables if each.path == _INFERENCES) > _MOST_INFERENCES:
            raise CaptureError(_TOO_MANY)
        room = MOST_ROWS_IN_MEMORY
        for table in sorted(tables, key=lambda each: each.rows):
            room -= table.rows if table.path != _INFERENCES else 0
            on_disk = room < 0 and table.path != _INFERENCES
            try:
                stored_tables.put_table(table.holder, table.path, partial(_table, table.blocks, on_disk))
            except (ValueError, RecursionError) as error:
                raise CaptureError(f"{table.blocks[0].file.path} holds a table that cannot be read: {error}") from error
        for stream in self._streams:
            _check_stream(stream)
            recount_counters(stream.counters)
            for network in stream.networks:
                _check_network(network, stream)
                self._upgrades[network]()
                recount_network(network)
            earlier_formats.restore_stages(stream)
            _check_spans(stream)

    def _add_process(self, process: Process, blocks: Blocks) -> None:
        """Any of a process's streams may have stored a stretch of its samples."""
        gathered = self._processes.setdefault(process, {})
        for path, rows in blocks.items():
            gathered.setdefault(path, []).extend(rows)


def load_timing(stream: Stream, stored: StoredStream) -> None:
    """Give a stream its networks, with only the start and the duration of each inference."""
    blocks, networks = stored.blocks(stored.segments), stored.networks()
    if sum(each.entry.rows for path in blocks if path[1:] == _INFERENCES for each in blocks[path]) > _MOST_INFERENCES:
        raise CaptureError(_TOO_MANY)
    for name, network in networks.items():
        if rows := sorted(blocks.get((name, *_INFERENCES), ()), key=lambda each: each.entry.first):
            stored_tables.put_table(network, _INFERENCES, partial(_table, rows, True))
            network.inferences = Table.of({column: network.inferences[column][:] for column in ("start", "duration")})
            network.earlier_inferences += rows[0].entry.first
    stream.networks = list(networks.values())
    _check_stream(stream)


def _table(rows: list[StoredRows], on_disk: bool, empty: Table, columns: Columns) -> Table:
    table = StoredTable(rows, empty, columns)
    return table if on_disk else table.in_memory()


def _check_stream(stream: Stream) -> None:
    """Checksums catch damage. These checks catch a file that some other program wrote wrongly."""
    for counter in stream.counters.by_uid.values():
        if not (counter.uid in _UIDS and (counter.core or 0) in _UIDS and abs(counter.multiplier) < limits.MULTIPLIER):
            raise CaptureError(
                f"the segments of {stream.info.file} give the counter {counter.name!r} impossible values"
            )
    times = [stream.origin or 0, *(time for each in stream.unfinished for time in (each.start, each.latest))]
    if not (all(map(fits_64_bits, times)) and fits_64_bits(stream.metadata.pid if stream.metadata else 0)):
        raise CaptureError(f"the segments of {stream.info.file} give an impossible start time or pid")


def _check_network(network: Network, stream: Stream) -> None:
    counts, layers = network.inferences["executions"], network.executions["layer"][:_CHECKED_ROWS]
    indices = [each for layer in network.layers for each in layer.inputs]
    if not (
        counts.min(initial=0) >= 0
        and counts.sum(dtype="int64") == len(network.executions)
        and [layer.index for layer in network.layers] == list(range(len(network.layers)))
        and layers.min(initial=0) >= NONE
        and layers.max(initial=NONE) < len(network.layers)
        and all(0 <= each < len(network.layers) for each in indices)
    ):
        raise CaptureError(f"the segments of {stream.info.file} contradict one another, in network {network.number}")


def _check_spans(stream: Stream) -> None:
    def has_names(spans: Spans) -> bool:
        names = spans.table["name"][:_CHECKED_ROWS]
        return bool(((names >= 0) & (names < len(spans.names))).all())

    def fit_inferences(network: Network) -> bool:
        counts, places = network.inferences["spans"], network.spans.table["execution"][:_CHECKED_ROWS]
        if counts.min(initial=0) < 0 or counts.sum(dtype="int64") != len(network.spans.table):
            return False
        owners = np.searchsorted(np.cumsum(counts, dtype=np.int64), np.arange(len(places)), "right")
        return bool(((places >= NONE) & (places < network.inferences["executions"][owners])).all())

    networks = [each for each in stream.networks if len(each.spans.table) or each.inferences["spans"].any()]
    if not (has_names(stream.spans) and all(has_names(each.spans) and fit_inferences(each) for each in networks)):
        raise CaptureError(f"the segments of {stream.info.file} contradict one another, in their spans")
