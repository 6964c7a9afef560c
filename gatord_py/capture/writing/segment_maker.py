"""Taking from a model what is new since the last segment. This runs on the server's loop, so it only copies."""

import copy
import math
from collections import defaultdict
from typing import Any
from weakref import WeakKeyDictionary

from gatord_py.capture.format import plain_data
from gatord_py.capture.format.parts import (
    COUNTERS,
    INFO,
    host_parts,
    machine_part,
    network_part,
    stream_summary,
    summarise,
)
from gatord_py.capture.format.segment import Rows, Segment, Summary, TablePath
from gatord_py.capture.format.stored_tables import KeyedTable, tables_of
from gatord_py.model import Counters, Entity, Model, Network, Stream
from gatord_py.model.entities import with_ancestors
from gatord_py.model.tables import Table
from gatord_py.model.window.ranges import Range, coalesced

SEGMENT_ROWS = 60_000
_FEW_ENTITIES = 100
_STRADDLING_BYTES = 64 << 10  # Arm NN's packets are of 4 kB at most


class NewRows:
    """Hands out each row of each table once."""

    def __init__(self) -> None:
        self._taken: WeakKeyDictionary[Table, int] = WeakKeyDictionary()

    def of(self, keyed: KeyedTable) -> Rows | None:
        table = keyed.table
        first, end = max(self._taken.get(table, 0), table.dropped), table.dropped + len(table)
        if first == end:
            return None
        self._taken[table] = end
        return Rows(first, {key: table.rows_from(first - table.dropped, name) for key, name in keyed.columns.items()})

    def of_all(self, holder: Any, part: str) -> dict[TablePath, Rows]:
        return {each.path: rows for each in tables_of(holder, (part,)) if (rows := self.of(each))}

    def of_machines(self, model: Model) -> Segment | None:
        tables: dict[TablePath, Rows] = {}
        for machine in model.machines.values():
            tables |= self.of_all(machine, machine_part(machine))
        return Segment(summarise(Summary(), tables), {}, tables) if tables else None


class StreamSegments:
    """Makes one stream's segments."""

    def __init__(self, stream: Stream, new_rows: NewRows) -> None:
        self.stream = stream
        self.waiting_rows = 0
        self.process: str | None = None  # the file of its process's first stream
        self._new = new_rows
        self._stored_to = self._decoded_to = 0
        self._undecoded: list[Range] = []
        self._unknown_packets = 0
        self._rows: dict[TablePath, list[Rows]] = defaultdict(list)
        self._stored_rows: dict[TablePath, int] = {}
        self._changed: dict[Network, None] = {}
        self._sizes: WeakKeyDictionary[Network, tuple[int, int]] = WeakKeyDictionary()
        self._entities: set[int] = set()
        self._readings = 0
        self._ending: object = None  # what the last segment said of how the stream ended
        self._host: dict[str, Any] = {}
        self._counters: tuple[list[Any], Any] = [], None  # what was last described, and its description

    @property
    def waiting_bytes(self) -> int:
        return max(self._decoded_to - self._stored_to, 0)

    @property
    def changed(self) -> bool:
        """The end of one of a process's streams can change what is known of another's loss."""
        return bool(self.waiting_bytes) or (self.stream.closed and self._ending != self.stream.loss)

    def resume(self, stored_to: int, rows: dict[TablePath, int]) -> None:
        """The stream is being decoded a second time. Segments already hold these bytes, and so many rows."""
        self._stored_to, self._stored_rows = stored_to, rows

    def collect(self) -> None:
        """Take what the latest batch added, before the model lets it go."""
        stream = self.stream
        found = self._new.of_all(stream, "stream")
        for network in (*stream.retired, *stream.networks):
            if self._sizes.get(network) != (size := (network.inference_count, len(network.layers))):
                self._sizes[network], self._changed[network] = size, None
                found |= self._new.of_all(network, network_part(network))
        for path, rows in found.items():
            if unstored := rows.from_row(self._stored_rows.get(path, 0)):
                self._rows[path].append(unstored)
                self.waiting_rows += len(unstored)

        if stream.error or self._unknown_packets != stream.unknown_packets.total():
            # The packet at fault may have begun before this batch.
            skipped = max(self._decoded_to - _STRADDLING_BYTES, 0), stream.bytes
            self._undecoded = coalesced([*self._undecoded, skipped])
        self._unknown_packets, self._decoded_to = stream.unknown_packets.total(), stream.bytes

    def segment(self) -> Segment:
        """All that has been collected."""
        stream, tables = self.stream, {path: Rows.joined(rows) for path, rows in self._rows.items()}
        networks = self._changed | dict.fromkeys(stream.networks if stream.closed else ())
        parts = self._stream_parts() | {network_part(each): plain_data.dump(each) for each in networks}
        if entities := self._changed_entities(tables.get(("stream", "entity_events", "table"))):
            parts["entities"] = entities
        self._ending = stream.loss if stream.closed else None
        raw, undecoded = (self._stored_to, self._decoded_to), self._undecoded
        self._stored_to, self._undecoded, self.waiting_rows = self._decoded_to, [], 0
        self._rows.clear()
        self._changed.clear()
        segment = self._with_host(parts, tables | self._new.of_all(stream.process, "process"))
        segment.summary.raw, segment.summary.undecoded = raw, undecoded
        return segment

    def host_segment(self) -> Segment | None:
        """Only what is not in the raw bytes, if any of that is new."""
        tables = self._new.of_all(self.stream.process, "process")
        if tables or self._host != host_parts(self.stream) or self._readings != len(self.stream.clock.readings):
            return self._with_host({}, tables)
        return None

    def _stream_parts(self) -> dict[str, Any]:
        """Describing a thousand counters takes far longer than seeing that they have not changed."""
        counters = self.stream.counters
        fields = [getattr(counters, name) for name, _ in plain_data.plain_fields(Counters).values()]
        if fields != self._counters[0]:
            self._counters = list(map(copy.copy, fields)), plain_data.dump(counters)
        described = plain_data.dump_without(self.stream, COUNTERS)
        return {INFO: described.pop(INFO), "stream": described, COUNTERS: self._counters[1]}

    def _with_host(self, parts: dict[str, Any], tables: dict[TablePath, Rows]) -> Segment:
        # With the reading before its own, a segment's times can be placed when the earlier segments are gone.
        summary = stream_summary(self.stream, self.process, max(self._readings - 1, 0))
        summary.raw, summary.closed = (self._stored_to, self._stored_to), self._ending is not None
        self._host, self._readings = host_parts(self.stream), len(self.stream.clock.readings)
        return Segment(summarise(summary, tables), parts | self._host, tables)

    def _changed_entities(self, events: Rows | None) -> dict[str, Any]:
        """By GUID: those that are new or have events here, and None for those that proved to be part of a network."""
        entities = {entity.guid: entity for entity in self.stream.entities}
        # One with no name is mostly an execution that the batch ended in the middle of.
        wanted = {
            guid for guid, each in entities.items() if self.stream.closed or (each.name and guid not in self._entities)
        }
        wanted |= with_ancestors(set(events.columns["entity"].tolist() if events else ()), entities)
        # The model lets entities go only when it has very many, and then the oldest. Any other that has gone was none.
        oldest = min(entities) if len(entities) > _FEW_ENTITIES else -math.inf
        gone = {guid for guid in self._entities - entities.keys() if guid > oldest}
        self._entities = (self._entities & entities.keys()) | wanted
        changes = {str(guid): plain_data.dump(entities[guid], Entity) for guid in entities if guid in wanted}
        return changes | dict.fromkeys(map(str, gone))
