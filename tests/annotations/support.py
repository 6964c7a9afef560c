"""The annotation protocol, written out here without the product's schemas."""

import struct
import subprocess
from pathlib import Path

from gatord_py.model import Model, StreamInfo
from gatord_py.sources.annotations.reader import AnnotationReader
from tests.host_support import BOOT, PID, START, THREAD, Run
from tests.support import ROOT, need

DATA = ROOT / "tests/data/annotations"
MS = 10**6
RED = b"\xff\0\0\x1b"


def number(value):
    out = bytearray()
    while not -64 <= value < 64:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value & 0x7F])


def message(kind, *fields):
    body = b"".join(number(x) if isinstance(x, int) else x.encode() if isinstance(x, str) else x for x in fields)
    return struct.pack("<BI", kind, len(body)) + body


def opening(thread=41, pid=40):
    return b"ANNOTATE 5\n" + struct.pack("<IIB", thread, pid, 0)


def span(name, start, duration, channel=0):
    return message(1, start, channel, name) + message(1, start + duration, channel)


def on_thread(thread):
    return message(128, thread)


def read(data, chunk=1 << 20, model=None, **info):
    reader = AnnotationReader(model or Model(), StreamInfo(**info))
    for at in range(0, len(data), chunk):
        reader.feed(data[at : at + chunk])
    reader.close()
    return reader.stream


def rows(stream):
    """Each span's name, start, duration and thread."""
    names, *others = (stream.spans.table[name][:].tolist() for name in ("name", "start", "duration", "thread"))
    return sorted(zip(map(stream.spans.texts.__getitem__, names), *others, strict=True))


def build_program(path):
    need("gcc")
    source = Path(__file__).with_name("marking.c")
    subprocess.run(["gcc", "-static", "-fno-omit-frame-pointer", "-pthread", source, "-o", path], check=True)
    return path


def annotated_run():
    """Six frames, each around a resize and an inference. An upload begins in each inference, and outlasts it."""
    run, data = Run(ahead=3 * MS), opening(THREAD, PID)
    for _ in range(6):
        start = run.now
        run.work(11 * MS)
        run.infer(MS, MS, MS)
        run.sleep(20 * MS)
        data += span("frame", start, 20 * MS) + span("<b>resize", start + MS, 9 * MS, channel=1)
        data += span("upload", start + 12 * MS, 5 * MS, channel=2) + message(6, start + 21 * MS, "shown")
    stream = read(data, model=run.model, peer=run.stream.info.peer)
    stream.clock.exact = True
    stream.clock.add(START, BOOT + START)
    stream.process.host.threads = run.process.host.threads = {THREAD: "detector"}
    return run
