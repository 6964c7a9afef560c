"""Finishing the segments of streams that a kill or a power cut left open.

Such a stream has a few seconds of raw bytes that no segment stands for, and those can be decoded only from its
beginning. Until that is done, none of its raw bytes could give way.
"""

import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gatord_py.capture.format import layout, raw_pieces
from gatord_py.capture.format.layout import StreamFiles
from gatord_py.capture.format.stored_stream import StoredStream
from gatord_py.capture.reading.raw import Reader, decode_together, process_of
from gatord_py.capture.writing.jobs import Job
from gatord_py.capture.writing.segment_maker import SEGMENT_ROWS, NewRows, StreamSegments
from gatord_py.capture.writing.segment_writer import SegmentWriter
from gatord_py.capture.writing.space import Space
from gatord_py.errors import CaptureError
from gatord_py.model import LIVE, Model, Stream, StreamInfo
from gatord_py.sources.armnn import ArmnnSource
from gatord_py.threads import SupervisedThread


class Recovery:
    """It works on a thread of its own. What it has done when it is stopped is kept."""

    def __init__(self, space: Space, streams: list[StreamInfo], wrote: Callable[[Path], None]) -> None:
        self._space, self._wrote = space, wrote
        self._files = layout.list_files(space.folder)[0] if streams else {}
        self._processes: dict[object, list[StreamInfo]] = defaultdict(list)
        for info in streams:
            if (files := self._files.get(str(info.file))) and files.pieces and files.segments:
                self._processes[process_of(info)].append(replace(info))
        self._stopping = threading.Event()
        self.thread = SupervisedThread("recovering", self._work)

    def stop(self) -> None:
        self._stopping.set()
        self.thread.join()

    def _work(self) -> None:
        while self._processes and not self._stopping.is_set():
            with suppress(OSError, CaptureError):  # it then stays as it is, and is read from its raw bytes
                self._recover(self._processes.popitem()[1])
        self._files = {}

    def _recover(self, process: list[StreamInfo]) -> None:
        raws, unfinished = [], {}
        for info in process:
            files = self._files[str(info.file)]
            stored = StoredStream(StreamFiles(segments=files.segments[-1:]))
            if raw_pieces.is_whole(files.pieces, stored.stored_to):
                raws.append(raw_pieces.from_pieces(files.pieces, info, stored.stored_to))
                if not stored.closed and (stored := StoredStream(files)).is_unbroken:
                    unfinished[info.file] = _Unfinished(self._space, str(info.file), files, stored, self._wrote)
        if not unfinished:
            return
        source = ArmnnSource(Model(LIVE))

        def after_chunk(reader: Reader, _: int) -> None:
            if self._stopping.is_set():
                raise CaptureError("the recorder is stopping")
            if each := unfinished.get(reader.stream.info.file):
                reader.publish()
                each.collect(reader.stream)
            source.model.trim()

        for reader in decode_together(source, raws, after_chunk):
            if each := unfinished.get(reader.stream.info.file):
                each.collect(reader.stream)


def _at_once(job: Job) -> None:
    job()


class _Unfinished:
    def __init__(
        self, space: Space, name: str, files: StreamFiles, stored: StoredStream, wrote: Callable[[Path], None]
    ) -> None:
        self._stored, self._wrote = stored, wrote
        self._writer = SegmentWriter(space, name, _at_once, files.segments[-1].position)
        self._maker: StreamSegments | None = None

    def collect(self, stream: Stream) -> None:
        stored = self._stored
        if self._maker is None:
            self._maker = StreamSegments(stream, NewRows())
            self._maker.process = stored.process_key
            last_rows = {path: blocks[-1].entry for path, blocks in stored.blocks(stored.segments).items()}
            self._maker.resume(stored.stored_to, {path: each.first + each.rows for path, each in last_rows.items()})
            stored.restore_host(stream)
        self._maker.collect()
        if stream.closed or (self._maker.waiting_bytes and self._maker.waiting_rows >= SEGMENT_ROWS):
            self._wrote(self._writer.add(self._maker.segment()))
        if stream.closed:
            self._writer.close()
