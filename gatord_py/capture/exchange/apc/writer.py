"""Writing a capture in gatord's .apc format."""

import mmap
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from gatord_py.capture.exchange.apc import layout as apc
from gatord_py.capture.exchange.apc.layout import FrameType, frame, pack
from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.format.raw_stream import Progress, RawStream
from gatord_py.errors import ProtocolError
from gatord_py.model import Counter, Model, Stream
from gatord_py.naming.counter_names import gatord_name, gatord_prefix
from gatord_py.text import printable
from gatord_py.wire import PacketType
from gatord_py.wire.expander import Expander

FILE_NAMES = (apc.DATA_NAME, "captured.xml", "counters.xml", "events.xml")
_FORWARDED = {PacketType.STREAM_METADATA, PacketType.TIMELINE_DIRECTORY, PacketType.TIMELINE_MESSAGES}
_SAMPLES_PER_FRAME = 4096
_FIRST_KEY = 4
_PROTOCOL = "950"  # as gatord 9.7.2 writes


def write(paths: dict[str, Path], manifest: Manifest, raw: list[RawStream], model: Model, progress: Progress) -> None:
    """`paths` says where to write each of `FILE_NAMES`."""
    counters = {gatord_name(c): replace(c, core=None) for stream in model.streams for c in _recorded(stream)}
    keys = {name: _FIRST_KEY + 2 * index for index, name in enumerate(counters)}
    start = _start(model)
    with paths[apc.DATA_NAME].open("wb") as out:
        attributes = (
            b"uname",
            f"Linux {manifest.host or 'unknown'}".encode(errors="replace"),
            b"PAGESIZE",
            b"%d" % mmap.PAGESIZE,
            b"nosync",
            b"",
            b"",
        )
        wall_clock = int((manifest.created or 0) * 1e9)
        clocks = wall_clock, start, start, start  # then uptime, CLOCK_MONOTONIC_RAW and CLOCK_MONOTONIC
        out.write(frame(pack(FrameType.SUMMARY, apc.SUMMARY_CODE, apc.CANARY, *clocks, *attributes)))
        for connection, (source, stream) in enumerate(zip(raw, model.streams, strict=True)):
            if stream.annotations:
                continue
            out.writelines(_external_frames(source, apc.channel_of(connection), progress))
            # gatord mixes all processes in one series. The thread key keeps them apart.
            out.writelines(_counter_frames(stream, keys, start, stream.pid if len(raw) > 1 else None))
    cores = max((c.core or 0 for stream in model.streams for c in _recorded(stream)), default=0) + 1
    for name, root in _documents(counters, keys, manifest, cores).items():
        indent(root)
        ElementTree(root).write(paths[name], encoding="utf-8", xml_declaration=True)


def _recorded(stream: Stream) -> list[Counter]:
    return [counter for counter in stream.counters if stream.counters.totals[counter.uid][0] and not stream.annotations]


def _start(model: Model) -> int:
    times = [stream.counters.samples["time"] for stream in model.streams]
    times += [network.inferences["start"] for network in model.networks]
    return min((int(column.min()) for column in times if len(column)), default=0)


def _external_frames(source: RawStream, channel: int, progress: Progress) -> Iterator[bytes]:
    prefix, expander = pack(FrameType.EXTERNAL, channel), Expander()
    yield frame(prefix + apc.CHANNEL_GREETING)
    with suppress(ProtocolError):  # the model has already reported it
        for chunk in source.chunks():
            for packets in expander.feed(chunk):
                yield b"".join(frame(prefix + each.raw) for each in packets if each.type in _FORWARDED)
            progress(len(chunk))


def _counter_frames(stream: Stream, keys: dict[str, int], start: int, pid: int | None) -> Iterator[bytes]:
    samples = stream.counters.samples
    places = {counter.uid: (counter.core or 0, keys[gatord_name(counter)]) for counter in _recorded(stream)}
    order = np.argsort(samples["time"], kind="stable")
    for first in range(0, len(order), _SAMPLES_PER_FRAME):
        rows = order[first : first + _SAMPLES_PER_FRAME]
        values, now, on_core = [FrameType.COUNTERS, 0], None, 0
        for time, uid, value in zip(*(samples[name][rows].tolist() for name in ("time", "uid", "value")), strict=True):
            core, key = places[uid]
            if time != now:
                values += (apc.TIME_KEY, (now := time) - start, *((apc.THREAD_KEY, pid) if pid else ()))
            if core != on_core:
                values += (apc.CORE_KEY, on_core := core)
            values += (key, value)
        yield frame(pack(*values))


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    # XML has no way to write most control characters.
    return SubElement(parent, tag, {k.rstrip("_"): printable(str(v)) for k, v in attributes.items() if v is not None})


def _documents(
    counters: dict[str, Counter], keys: dict[str, int], manifest: Manifest, cores: int
) -> dict[str, Element]:
    captured = Element(
        "captured", version="1", type="Perf", protocol=_PROTOCOL, created=str(int(manifest.created or 0))
    )
    _add(
        captured, "target", name=manifest.host or "unknown", sample_rate=0, cores=cores, local_capture="yes", os="linux"
    )
    recorded, available, events = _add(captured, "counters"), Element("counters"), Element("events")
    by_prefix: dict[str, list[Counter]] = defaultdict(list)
    for counter in counters.values():
        by_prefix[gatord_prefix(counter)].append(counter)
    for prefix, members in by_prefix.items():
        device, group = members[0].device, members[0].counter_set
        title = members[0].category + (f" ({device.name})" if device else "") + (f" [{group.name}]" if group else "")
        set_name = f"{prefix}_cnt" if group else None
        if group:
            _add(events, "counter_set", name=set_name, count=max(group.count, len(members)))
        category = _add(events, "category", name=title, counter_set=set_name)
        for slot, counter in enumerate(members):
            name, event = (f"{set_name}{slot}", hex(slot)) if group else (gatord_name(counter), None)
            _add(recorded, "counter", key=hex(keys[gatord_name(counter)]), type=name, event=event)
            _add(available, "counter", name=name)
            _add(
                category,
                "event",
                counter=None if group else name,
                event=event,
                title=counter.category,
                name=counter.name,
                description=counter.description,
                units=counter.units,
                multiplier=counter.multiplier,
                class_="absolute" if counter.absolute else "incident" if counter.step else "delta",
            )
    return dict(zip(FILE_NAMES[1:], (captured, available, events), strict=True))
