"""Reading a capture, or a window of it, into a model.

Each stream is read from its segments if they hold all of it, as that is far quicker. Otherwise it is decoded from its
raw bytes, and if some of those are gone it is read from what segments there are.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import NamedTuple

from gatord_py.capture.exchange import file_kinds
from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.format.raw_stream import Progress, RawStream
from gatord_py.capture.format.segment_file import ChangedError
from gatord_py.capture.reading.loading import Loader, load_timing
from gatord_py.capture.reading.opening import Found, FoundStream, Location, find, reading
from gatord_py.capture.reading.raw import decode_streams, process_of
from gatord_py.capture.reading.selecting import select
from gatord_py.capture.reading.unread import outside
from gatord_py.capture.reading.window import Window
from gatord_py.capture.reading.window_times import Unread
from gatord_py.errors import CaptureError, UsageError
from gatord_py.model import Model, Process, Stream
from gatord_py.model.machine import HERE, Machine
from gatord_py.model.window.cut import Selection, cut
from gatord_py.model.window.extent import Extent, extent_of

ShowProgress = Callable[[int], AbstractContextManager[Progress | None]]  # given the bytes to decode

_ATTEMPTS = 5
# A stream that is being recorded is ahead of its segments by a few seconds. A short one is decoded, to have those too.
_QUICKLY_DECODED_BYTES, _QUICKLY_DECODED_ROWS = 64 << 20, 500_000


class Reading(NamedTuple):
    model: Model
    manifest: Manifest
    raw: Callable[[Stream], RawStream]  # what is left of a stream's bytes


def read(
    location: Location, window: Window, progress: ShowProgress | None = None, timing_only: bool = False
) -> Reading:
    """With `timing_only`, a network may have only the `start` and `duration` of its inferences. That is quicker."""

    def attempt() -> Reading:
        with reading(location):
            found = find(location)
            found.timing_only = timing_only and not window  # cutting needs every table
            return read_found(found, window, progress)

    for _ in range(_ATTEMPTS - 1):
        with suppress(ChangedError):
            return attempt()
    return attempt()


def read_found(found: Found, window: Window, progress: ShowProgress | None = None) -> Reading:
    if found.model:
        selection, manifest = select(window, map(extent_of, found.model.streams), _fresh(found.manifest))
        return Reading(cut(found.model, selection), manifest, RawStream.none)
    if not _needs_every_inference(found):
        places, unread = outside(window, found, _to_decode(found))
        # If an application is not in the window, the answer says where in the capture it is, or what else is there.
        with suppress(UsageError) if places and window.app else nullcontext():
            result = _read_streams(found, window, progress, places, unread)
            if result.model.streams or not (places and window.app):
                return result
    return _read_streams(found, window, progress, set(), None)


def _fresh(manifest: Manifest) -> Manifest:
    return replace(manifest, warnings=list(manifest.warnings), notes=[])


def _needs_every_inference(found: Found) -> bool:
    return found.folder is not None and file_kinds.need_every_inference(found.folder)


def _read_streams(
    found: Found, window: Window, progress: ShowProgress | None, left_out: set[int], unread: Unread | None
) -> Reading:
    to_decode = _to_decode(found)
    model, origins, decoded_bytes = _streams(found, to_decode, progress, left_out)
    extents = [
        extent_of(stream) if stream in decoded_bytes else Extent(stream, origin.stored.times)
        for stream, origin in origins.items()
    ]
    selection, manifest = select(window, extents, _fresh(found.manifest), unread)
    _load(found, model, origins, set(decoded_bytes), None if _needs_every_inference(found) else selection)
    if len(_to_decode(found)) > len(to_decode):  # damage came to light, in a stream that has its raw bytes
        return read_found(found, window, progress)

    for stream, origin in origins.items():
        if stream in selection.bounds:
            _explain(stream, origin, stream in decoded_bytes, manifest)
    if found.folder and not found.timing_only:
        manifest.warnings.extend(file_kinds.apply_attachments(model, found.folder))
    for name in found.machine.damaged_files if found.machine else ():
        manifest.warnings.append(f"{name} is damaged, so some samples of the machine are missing.")
    # A fault part-way is reported with what came before it. Only a capture with nothing readable is an error.
    if model.streams and all(s.error and not (s.counters.directory or s.messages.labels) for s in model.streams):
        raise CaptureError(f"{model.streams[0].info.file}, {model.streams[0].error}")
    by_id = {stream.id: stream for stream in origins}
    return Reading(
        cut(model, selection), manifest, lambda s: decoded_bytes.get(by_id[s.id]) or origins[by_id[s.id]].raw()
    )


def _to_decode(found: Found) -> list[FoundStream]:
    def needs_decoding(each: FoundStream) -> bool:
        stored = each.stored
        rows = sum(segment.summary.rows for segment in stored.segments)
        is_long = stored.stored_to > _QUICKLY_DECODED_BYTES or rows > _QUICKLY_DECODED_ROWS
        long_and_live = found.manifest.recording and is_long
        return not (stored.is_unbroken and (stored.closed or long_and_live))

    processes = {process_of(each.info) for each in found.streams if each.has_all_bytes and needs_decoding(each)}
    return [each for each in found.streams if each.has_all_bytes and process_of(each.info) in processes]


def _streams(
    found: Found, to_decode: list[FoundStream], progress: ShowProgress | None, left_out: set[int]
) -> tuple[Model, dict[Stream, FoundStream], dict[Stream, RawStream]]:
    """A model of the streams, in which those from segments have no rows yet, and where each came from."""
    chosen = set(map(id, to_decode))
    wanted = [each for place, each in enumerate(found.streams) if place not in left_out]
    described = {id(each): each.stored.stream() for each in wanted if id(each) not in chosen}
    # With no segment to describe it, whatever raw bytes there are will have to do.
    raws = [each.raw() for each in wanted if not described.get(id(each))]
    with progress(sum(raw.size for raw in raws)) if progress else nullcontext() as advance:
        model, decoded_bytes = decode_streams(raws, advance or (lambda _: None))
    waiting = list(reversed(decoded_bytes))

    numbered: list[tuple[Stream, FoundStream] | None] = []  # a stream has the same number in any window
    processes: dict[str | None, Process] = {}
    for place, each in enumerate(found.streams):
        if place in left_out:
            numbered.append(None)
        elif stream := described.get(id(each)):
            _take_info(stream, each)
            stream.process = processes.setdefault(each.stored.process_key or each.info.file, stream.process)
            numbered.append((stream, each))
        else:
            numbered.append((waiting.pop(), each))
            while waiting and decoded_bytes[waiting[-1]].follows:
                numbered.append((waiting.pop(), FoundStream(each.info)))
    origins = dict(filter(None, numbered))
    for stream, origin in origins.items():
        origin.stored.restore_host(stream)
        stream.process.streams, stream.process.machine = [], _shared(model, stream.process.machine, found.manifest)
    model.streams, model.streams_opened = list(origins), len(numbered)
    for number, pair in enumerate(numbered, 1):
        if pair:
            pair[0].id = number
            pair[0].process.streams.append(number)
    return model, origins, decoded_bytes


def _take_info(stream: Stream, found: FoundStream) -> None:
    """The manifest is newer than the segments."""
    said, says = stream.info.short, found.info.short
    evidence = [says if says and each == said else each for each in stream.loss.evidence]
    stream.loss, stream.closed = replace(stream.loss, evidence=evidence), not found.ongoing
    stream.info = replace(found.info, file=stream.info.file)  # an archive renames a stream's files


def _shared(model: Model, described: Machine, manifest: Manifest) -> Machine:
    """The model's one machine of this key. What is known of it is the latest that any stream said."""
    machine = model.machine(described.key)
    if machine.key == HERE and machine.name is None:  # a stream that was not sampled does not describe it
        machine.learn(Machine(name=manifest.host, cpu_model=manifest.cpu_model, governor=manifest.governor))
    machine.learn(described)
    return machine


def _load(
    found: Found, model: Model, origins: dict[Stream, FoundStream], decoded: set[Stream], selection: Selection | None
) -> None:
    if found.timing_only:
        for stream in origins.keys() - decoded:
            load_timing(stream, origins[stream].stored)
        return
    loader, unix = Loader(), selection.host_bounds if selection else None
    for stream, origin in origins.items():
        if selection and stream not in selection.bounds:
            continue
        if stream in decoded:
            loader.add_host(stream, origin.stored, unix)
        else:
            loader.add_stream(stream, origin.stored, selection.bounds[stream] if selection else None, unix)
    if found.machine:
        loader.add_machines(model, found.machine, unix)
    loader.load()


def _explain(stream: Stream, origin: FoundStream, decoded: bool, manifest: Manifest) -> None:
    """Say what is missing from a stream's segments, and why."""
    stored, name = origin.stored, origin.info.file
    damaged = ", ".join(stored.damaged_files)
    if decoded and origin.has_all_bytes:
        if damaged:
            manifest.notes.append(f"{damaged} is damaged, so {name} was read from its raw bytes.")
        return
    begins_late = bool(stored.covered) and stored.covered[0][0] > 0
    rotated = begins_late and manifest.rotates and not stored.has_first_file  # a full disk can cost a beginning too
    if rotated or stream.info.rotated:
        stream.info.rotated = True  # for an archive, whose segments stand for the whole stream
        manifest.notes.append(f"The beginning of {name} has been dropped by --rotate.")
    unfinished = not stored.closed and stream.info.ended and not manifest.recording
    cause = stream.info.short
    if damaged:
        cause = f"{damaged} is damaged, and what it held is missing"
    elif len(stored.covered) > 1 or (begins_late and not rotated) or unfinished:
        cause = cause or f"some segments of {name} are missing"
    if cause and cause not in stream.loss.evidence:
        stream.loss = stream.loss.with_evidence("short_recording", cause)
