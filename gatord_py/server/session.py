"""One client's life on the event loop: its bytes become packets, and the packets go to handlers."""

import asyncio
import logging
import time
from contextlib import suppress

from gatord_py import wire
from gatord_py.beat import BEAT_SECONDS, GATHERING_SECONDS
from gatord_py.capture.writing.stream_file import StreamFile
from gatord_py.errors import ProtocolError, UnsupportedClientError
from gatord_py.server.client import Client
from gatord_py.server.commands.command_sender import send_steps
from gatord_py.server.connection import Connection
from gatord_py.server.events import Connected, Disconnected, Received, Sent
from gatord_py.server.handlers import HANDLERS
from gatord_py.server.intake.backlog import LARGEST_BATCH_BYTES
from gatord_py.server.shared import Shared
from gatord_py.server.states import Event, State
from gatord_py.server.unprotected.yielding import yielding_often
from gatord_py.sources.host import Watch
from gatord_py.text import plural, printable
from gatord_py.units import format_size

log = logging.getLogger("gatord_py")

_TURN_SECONDS = 0.05
_SMALLEST_BATCH_BYTES = 4096
_DENSITY_OF_REPEATS = 3  # decoding them takes about so many times the memory, for each byte


class Session:
    def __init__(self, client: Client, shared: Shared, *, admitted: bool) -> None:
        self.client = client
        self.connection: Connection | None = None  # from its first bytes, if it was admitted
        self._shared, self._admitted = shared, admitted
        self._batch_limit = LARGEST_BATCH_BYTES
        self._watch: Watch | None = None
        self._received_at_last_beat = 0
        self._command_file: asyncio.Task[None] | None = None

    async def run(self) -> None:
        """Returns at the end of the stream. `close` must follow, whether it returns or not."""
        await self.client.begin()
        while await self.client.backlog.wait():
            async with self._shared.turn:
                await self._take_turn()
            if not self.client.backlog.is_ready and (seconds := self._seconds_to_gather()):
                self.client.backlog.gather(self._largest_batch * 3 // 4, seconds)
        self.client.handle(Event.STREAM_ENDED)

    @property
    def is_sampled(self) -> bool:
        return bool(self._watch and self._watch.is_sampled)

    def publish_samples(self) -> bool:
        """Whether there were any. Raw bytes lack them, so they wait for the decoder only if the client is idle."""
        received, self._received_at_last_beat = self._received_at_last_beat, self.client.backlog.received
        is_quiet = received == self._received_at_last_beat
        if not (self._watch and self._watch.has_samples and self.connection) or is_quiet:
            return False
        self._watch.publish_samples(self.connection.stream)
        return True

    def close(self, *, decoded_all: bool) -> None:
        if self._command_file:
            self._command_file.cancel()
        is_running = not self.client.reader.hung_up
        self._shared.unprotected.discard(self.client)
        self.client.close()
        connection, self.connection = self.connection, None
        try:
            if connection:
                self._end_stream(connection, decoded_all=decoded_all, is_running=is_running)
        finally:
            if self._file:
                self._file.close(connection.stream if connection and decoded_all else None)

    @property
    def _file(self) -> StreamFile | None:
        return self.client.recording.file if self.client.recording else None

    @property
    def _largest_batch(self) -> int:
        is_dense = self.connection and self.connection.reader.decoder.expects_repeats
        return self._shared.largest_batch // (_DENSITY_OF_REPEATS if is_dense else 1)

    def _seconds_to_gather(self) -> float:
        """A batch has a fixed cost, so bytes wait to be decoded for as long as no one is the worse for it."""
        if not (self._shared.unhurried and self.connection and self.client.state is State.STREAMING):
            return 0.0
        stream = self.connection.stream
        # Until its clock has been placed, it is still opening. And a kill must find on disk all that was read.
        if not (stream.metadata and stream.clock.known) or (self._file and not self._file.keeps_all_bytes):
            return 0.0
        if len(stream.process.streams) > 1:  # they share one sequence of GUIDs, and must be decoded in step
            return 0.0
        # Any other client may declare more counters, which are not sampled until they have been selected.
        return GATHERING_SECONDS if stream.metadata.from_ring else BEAT_SECONDS

    def _note_acknowledgement(self) -> None:
        if self.client.reader.order:
            self.client.handle(Event.ACKNOWLEDGED)

    async def _discard(self) -> None:
        is_first = self.client.backlog.size == self.client.backlog.received
        chunk = await self.client.backlog.take()
        self._note_acknowledgement()
        with suppress(ProtocolError):
            if is_first and isinstance(metadata := next(wire.Decoder().feed(chunk), None), wire.StreamMetadata):
                self.client.identify(metadata)
        self.client.caught_up(0.0)

    def _open(self) -> Connection:
        shared = self._shared
        peer, machine = self.client.peer, None
        if peer.far:
            machine = shared.model.machine(peer.far.machine.key)
            machine.learn(peer.far.machine)
        reader = shared.source.open(self.client.info, machine=machine)
        connection = self.connection = Connection(self.client, reader, shared.policy)
        self._watch = peer.far.watch if peer.far else shared.host.watch(peer.pid, local=peer.pid is not None)

        def sent(command: wire.Command) -> None:
            if shared.capture:
                shared.capture.touch()  # its manifest lists the commands
            shared.subscribers.publish(connection, Sent(command))

        self.client.on_sent = sent
        shared.subscribers.publish(connection, Connected())
        if shared.policy.steps:
            self._command_file = asyncio.create_task(send_steps(connection, shared.policy.steps))
        return connection

    async def _take_turn(self) -> None:
        """A client that is far behind gets several batches in a row, which make one segment and not many."""
        backlog, is_opening, ends = self.client.backlog, self.connection is None, time.thread_time() + _TURN_SECONDS
        while True:
            if self._admitted:
                with yielding_often(wanted=self._shared.should_yield()):
                    await self._take_batch()
            else:
                await self._discard()
            await asyncio.sleep(0)
            is_far_behind = backlog.is_ready and backlog.size >= self._largest_batch
            if is_opening or not is_far_behind or time.thread_time() > ends:
                return

    async def _take_batch(self) -> None:
        connection, shared = self.connection or self._open(), self._shared
        stream, reader = connection.stream, connection.reader
        self._note_acknowledgement()
        # A small first batch lets a crowd that connects at once all be known, and answered, before any is decoded.
        most = min(self._batch_limit, self._largest_batch) if stream.bytes else _SMALLEST_BATCH_BYTES
        batch, began = await self.client.backlog.take(most), time.thread_time()
        shared.subscribers.publish(connection, Received(stream.bytes, batch), len(batch))
        stream.bytes += len(batch)
        shared.bytes_taken += len(batch)
        if not stream.error:  # after a fault, bytes are only counted
            await self._decode(connection, batch)
        # A client whose packets are slow to decode gets smaller batches, so that it cannot hold up the others.
        if time.thread_time() - began > _TURN_SECONDS:
            self._batch_limit = max(len(batch) // 4, _SMALLEST_BATCH_BYTES)
        else:
            self._batch_limit = min(2 * self._batch_limit, LARGEST_BATCH_BYTES)
        if self._watch:
            self._watch.publish(stream)
        if self._file:
            self._file.decoded(stream)
        shared.trim_if_due()
        if stream.error:
            self.client.caught_up(0.0)
        elif reader.mid_inference:  # an inference that has begun sends all its messages
            self.client.caught_up(None)
        else:
            self.client.caught_up(reader.longest_inference_ns / 1e9)
        shared.stream_changed(stream)
        shared.announce_change()

    async def _decode(self, connection: Connection, batch: bytes) -> None:
        stream, worth_recording = connection.stream, False
        with connection.reader.faults():
            try:
                await self._dispatch(connection, batch)
                if (full_reads := self.client.reader.full_reads) and stream.metadata:
                    stream.info.full_reads = full_reads.count()
                    self._shared.unprotected.add(self.client)
                connection.reader.publish()
            except UnsupportedClientError:
                worth_recording = True
                raise
            except ProtocolError:
                raise
            except Exception as error:
                log.exception("client %d met a bug in gatord-py; its bytes are still recorded", stream.id)
                stream.error, worth_recording = f"decoding failed: {error!r}", True
        if not stream.error:
            self.client.post(connection.counter_selector.answer())
            return
        self._report_fault(connection)
        if not worth_recording:
            self.client.handle(Event.BROKE_PROTOCOL)

    async def _dispatch(self, connection: Connection, batch: bytes) -> None:
        subscribers, pause_at = self._shared.subscribers, time.monotonic() + _TURN_SECONDS
        for packet in connection.reader.decoder.feed(batch):
            await HANDLERS[type(packet)](connection, packet)
            if not isinstance(packet, wire.RepeatedMessages):
                is_bulk = isinstance(packet, wire.TimelineMessages | wire.PeriodicCaptures | wire.Measurements)
                subscribers.publish(connection, packet, 2 * len(batch) if is_bulk else 0)
            elif subscribers.want(wire.TimelineMessages):
                for messages in packet.pieces():
                    subscribers.publish(connection, messages, 2 * len(messages.data))
                    await asyncio.sleep(0)  # a handler that keeps up is not to miss any
            if time.monotonic() > pause_at:
                await asyncio.sleep(0)  # for signals, health checks and HTTP
                pause_at = time.monotonic() + _TURN_SECONDS

    def _end_stream(self, connection: Connection, *, decoded_all: bool, is_running: bool) -> None:
        stream = connection.stream
        earlier_error = stream.error
        if not decoded_all:
            stream.error = stream.error or "decoding was cut short before the end of the stream"
        if self._watch:
            self._watch.close(stream)
        if connection.peer.far:
            stream.info.short = stream.info.short or connection.peer.far.why_short()
        connection.reader.close()
        if stream.error != earlier_error:
            self._report_fault(connection)
        sent = f"{format_size(stream.bytes)} and {plural(stream.inference_count, 'inference')}"
        if is_running and not stream.error:
            log.info("client %d is still running, but is no longer profiled after %s", stream.id, sent)
        else:
            log.info("client %d left after %s", stream.id, sent)
        self._shared.stream_changed(stream)
        self._shared.subscribers.publish(connection, Disconnected())

    def _report_fault(self, connection: Connection) -> None:
        self._shared.faults += 1
        stream = connection.stream
        log.error("client %d (%s): %s", stream.id, connection.peer.name, printable(str(stream.error)))
