"""The shared model: every stream, and the budget that they share."""

from collections.abc import Iterator
from contextlib import contextmanager

from gatord_py.errors import ProtocolError
from gatord_py.model.network import Network
from gatord_py.model.process import Process
from gatord_py.model.retention import EVERYTHING, Retention
from gatord_py.model.stream import Stream, StreamInfo
from gatord_py.text import plural
from gatord_py.wire import Decoder


class Model:
    def __init__(self, retention: Retention = EVERYTHING) -> None:
        self.retention = retention
        self.streams: list[Stream] = []
        self.streams_opened = 0
        self._forgotten_inferences = 0
        self._latest_of_process: dict[object, list[Stream]] = {}

    @property
    def networks(self) -> list[Network]:
        return [network for stream in self.streams for network in stream.networks]

    @property
    def inference_count(self) -> int:
        """Every complete inference so far, including those of streams that have been let go."""
        return self._forgotten_inferences + sum(stream.inference_count for stream in self.streams)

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

    def open_stream(self, info: StreamInfo) -> Stream:
        self.streams_opened += 1
        self.streams.append(Stream(self.streams_opened, info, self.retention, self._find_process))
        return self.streams[-1]

    def close_stream(self, stream: Stream) -> None:
        with self.faults(stream):
            stream.timeline.close()
        stream.closed = True
        if len(self.streams) > self.retention.departed_streams:
            departed = [each for each in self.streams if each.closed and each is not stream]
            for old in departed[: max(len(departed) + 1 - self.retention.departed_streams, 0)]:
                self._forget(old)

    @contextmanager
    def faults(self, stream: Stream, decoder: Decoder | None = None) -> Iterator[None]:
        """Around the decoding of some bytes: keeps a fault as the stream's one error."""
        try:
            yield
        except ProtocolError as error:
            if error.offset is None and decoder:
                error = ProtocolError(error.cause, decoder.offset)
            stream.error = stream.error or str(error)
        if decoder:
            stream.sequence_gaps = decoder.sequence_gaps

    def trim(self) -> None:
        """Let old detail go, so that each network and stream keeps within its share."""
        networks = self.networks
        for network in networks:
            network.keep_about(self.retention.executions // len(networks))
        for stream in self.streams:
            counters = stream.counters
            for table in (counters.samples, counters.job_samples, stream.timeline.structure.entities.events):
                table.keep_about(self.retention.samples // len(self.streams))

    def _forget(self, stream: Stream) -> None:
        self.streams.remove(stream)
        self._forgotten_inferences += stream.inference_count
        siblings = self._latest_of_process.get(_process_key(stream), [])
        if stream in siblings:
            siblings.remove(stream)
            stream.timeline.process.members.remove(stream.timeline.progress)
            if not siblings:
                del self._latest_of_process[_process_key(stream)]

    def _find_process(self, stream: Stream) -> Process:
        """Pids repeat across boards, containers and time, so the peer must match and the lives overlap."""
        siblings = self._latest_of_process.setdefault(_process_key(stream), [])
        if not any(other.info.ended is None or other.info.ended >= (stream.info.started or 0) for other in siblings):
            siblings.clear()
        siblings.append(stream)
        return siblings[0].timeline.process if len(siblings) > 1 else Process()


def _process_key(stream: Stream) -> object:
    # A Python device beside Arm NN has the same pid, but a GUID sequence of its own.
    return stream.info.run, stream.info.peer, stream.pid, stream.metadata and stream.metadata.software
