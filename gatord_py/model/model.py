"""The shared model: every stream, and the budget that they share."""

from collections.abc import Callable

from gatord_py.model.machine import HERE, Machine
from gatord_py.model.network import Network
from gatord_py.model.process import Process
from gatord_py.model.retention import EVERYTHING, Retention
from gatord_py.model.shares import row_limits
from gatord_py.model.stream import Stream, StreamInfo
from gatord_py.model.tables import Table
from gatord_py.text import plural


class Model:
    def __init__(self, retention: Retention = EVERYTHING) -> None:
        self.retention = retention
        self.streams: list[Stream] = []
        self.machines: dict[str, Machine] = {}  # by key
        self.streams_opened = 0
        self._forgotten_inferences = 0
        self.before_trim: list[Callable[[], None]] = []  # for those that must see every inference

    @property
    def networks(self) -> list[Network]:
        return [network for stream in self.streams for network in stream.networks]

    @property
    def inference_count(self) -> int:
        """Every complete inference so far, including those of streams that have been let go."""
        return self._forgotten_inferences + sum(stream.inference_count for stream in self.streams)

    @property
    def has_timings(self) -> bool:
        """Whether there is an inference, or a span, to judge."""
        return bool(self.inference_count) or any(stream.spans.has("annotation") for stream in self.streams)

    def summary(self) -> str:
        """What has arrived, in a line for each stream."""
        lines = [
            f"stream {s.id} (pid {s.pid}, {'closed' if s.closed else 'open'}): {plural(s.bytes, 'byte')}, "
            f"{plural(len(s.networks), 'network')}, {plural(s.inference_count, 'inference')}, "
            f"{plural(len(s.counters.by_uid), 'counter')}, {plural(len(s.counters.samples), 'sample')}, "
            f"{s.messages}{f', error {s.error}' if s.error else ''}"
            for s in self.streams
        ]
        return "\n".join(lines) or "no client has connected"

    def machine(self, key: str = HERE) -> Machine:
        """It is made when it is first asked for."""
        if key not in self.machines:
            self.machines[key] = Machine(key)
        return self.machines[key]

    def open_stream(self, info: StreamInfo, machine: Machine | None = None) -> Stream:
        self.streams_opened += 1
        process = Process([self.streams_opened], machine or self.machine())
        self.streams.append(Stream(self.streams_opened, info, process))
        return self.streams[-1]

    def close_stream(self, stream: Stream) -> None:
        stream.closed = True
        if len(self.streams) > self.retention.departed_streams:
            departed = [each for each in self.streams if each.closed and each is not stream]
            for old in departed[: max(len(departed) + 1 - self.retention.departed_streams, 0)]:
                self._forget(old)

    def trim(self) -> None:
        """Let old detail go, so that each network and stream keeps within its share."""
        for watcher in self.before_trim:
            watcher()
        for stream in self.streams:
            if stream.origin is None:
                held = [each.inferences for each in (*stream.retired, *stream.networks) if len(each.inferences)]
                stream.origin = min((int(inferences["start"][0]) for inferences in held), default=None)
            stream.retired.clear()
        for machine in self.machines.values():
            machine.series.keep_about(self.retention.samples // len(self.machines))
        self._trim_networks()
        self._trim_samples()

    def _trim_networks(self) -> None:
        networks = self.networks
        sizes = [network.rows for network in networks]
        departed = [stream.closed for stream in self.streams for _ in stream.networks]
        for network, limit in zip(networks, row_limits(sizes, departed, self.retention.executions), strict=True):
            network.keep_about(limit)

    def _trim_samples(self) -> None:
        """Each kind of sample has the budget to itself."""
        departed, rows = [stream.closed for stream in self.streams], self.retention.samples
        sampled = [stream.process.series for stream in self.streams]
        sizes = [sum(map(len, series.values())) for series in sampled]
        for series, limit in zip(sampled, row_limits(sizes, departed, rows), strict=True):
            series.keep_about(limit)
        for tables in zip(*map(_sample_tables, self.streams), strict=True):
            for table, limit in zip(tables, row_limits(list(map(len, tables)), departed, rows), strict=True):
                table.keep_about(limit)

    def _forget(self, stream: Stream) -> None:
        self.streams.remove(stream)
        self._forgotten_inferences += stream.inference_count


def _sample_tables(stream: Stream) -> list[Table]:
    return [stream.counters.samples, stream.counters.job_samples, stream.entity_events.table, stream.spans.table]
