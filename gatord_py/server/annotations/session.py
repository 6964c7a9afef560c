"""One annotating process on the event loop: its bytes become packets, and the packets go to async handlers."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from gatord_py.model import Stream, StreamInfo
from gatord_py.server.intake.backlog import END, Backlog
from gatord_py.server.intake.listeners import Peer
from gatord_py.server.intake.recorder import Recorder, Recording
from gatord_py.server.shared import Shared
from gatord_py.server.unprotected.yielding import yielding_often
from gatord_py.sources.annotations.reader import METHODS, AnnotationReader
from gatord_py.sources.host import Watch
from gatord_py.text import plural, printable
from gatord_py.units import format_size
from gatord_py.wire.annotations.decoder import Dropped
from gatord_py.wire.annotations.splitter import Opening

log = logging.getLogger("gatord_py")

Handler = Callable[[AnnotationReader, Any], Awaitable[None]]

_BATCH_BYTES = 512 << 10  # about as much as can be decoded in one turn


async def _opening(reader: AnnotationReader, packet: Opening) -> None:
    reader.add_opening(packet)
    log.info("client %d connected: pid %d, annotations", reader.stream.id, packet.pid)


async def _dropped(reader: AnnotationReader, packet: Dropped) -> None:
    if reader.stream.annotations and not reader.stream.annotations.dropped:
        log.warning("client %d annotates faster than can be decoded, so some is dropped", reader.stream.id)
    reader.add_dropped(packet)


def _filling_the_model(method: Callable[[AnnotationReader, Any], None]) -> Handler:
    async def handler(reader: AnnotationReader, packet: Any) -> None:
        method(reader, packet)

    return handler


HANDLERS: dict[type, Handler] = {kind: _filling_the_model(method) for kind, method in METHODS.items()} | {
    Opening: _opening,
    Dropped: _dropped,
}


class AnnotationSession:
    """It is made on the reading thread, which calls `put`. All else is for the loop."""

    def __init__(self, peer: Peer, shared: Shared, backlog: Backlog, recorder: Recorder | None) -> None:
        self.backlog = backlog
        self.cut_short: str | None = None  # why the rest of some connection did not arrive
        self.info = StreamInfo(peer.name, shared.capture.run if shared.capture else 1, started=time.time())
        self._peer, self._shared = peer, shared
        self._recording = Recording(recorder, self.info, backlog) if recorder else None
        self._reader: AnnotationReader | None = None
        self._watch: Watch | None = None

    def put(self, chunk: bytes) -> None:
        if chunk == END:
            self.info.ended = time.time()
        else:
            self.backlog.count(len(chunk))
        (self._recording or self.backlog).put(chunk)

    async def run(self) -> None:
        """Returns at the end of the stream. `close` must follow, whether it returns or not."""
        far, model, machine = self._peer.far, self._shared.model, None
        watch = self._watch = far.watch.again() if far else self._shared.host.watch(self._peer.pid, local=True)
        if far:
            (machine := model.machine(far.machine.key)).learn(far.machine)
        while await self.backlog.wait():
            async with self._shared.turn:
                self._reader = self._reader or AnnotationReader(model, self.info, machine)
                with yielding_often(wanted=self._shared.should_yield()):
                    await self._take_batch(self._reader, watch)
                await asyncio.sleep(0)

    def close(self) -> Stream | None:
        """Call it once the end has been `put`."""
        self.backlog.abandon()
        if self._recording:
            self._recording.finished.wait()
        stream, is_whole = self._reader.stream if self._reader else None, not self.backlog.size
        self.backlog.clear()
        if self._watch:
            self._watch.close(stream)
        if self._reader and stream and stream.annotations:
            stream.annotations.cut_short = self.cut_short
            _name_program(stream)
            self._reader.close()
            spans = plural(len(stream.spans.table) + stream.spans.table.dropped, "annotation")
            log.info("client %d left after %s and %s", stream.id, format_size(stream.bytes), spans)
        if self._recording and self._recording.file:
            self._recording.file.close(stream if is_whole else None)
        return stream

    async def _take_batch(self, reader: AnnotationReader, watch: Watch) -> None:
        shared, stream, batch = self._shared, reader.stream, await self.backlog.take(_BATCH_BYTES)
        stream.bytes += len(batch)
        shared.bytes_taken += len(batch)
        try:
            for packet in () if stream.error else reader.decoder.feed(batch):
                await HANDLERS[type(packet)](reader, packet)
        except Exception as error:
            log.exception("client %d met a bug in gatord-py; its bytes are still recorded", stream.id)
            stream.error = printable(f"decoding failed: {error!r}")
        watch.publish(stream)
        _name_program(stream)
        if self._recording and self._recording.file:
            self._recording.file.decoded(stream)
        shared.trim_if_due()
        shared.announce_change()


def _name_program(stream: Stream) -> None:
    """The protocol does not name it."""
    if stream.metadata and stream.metadata.process_name != stream.process.host.name:
        stream.metadata = replace(stream.metadata, process_name=stream.process.host.name)
