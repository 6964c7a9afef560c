"""Each parser as a function of bytes that may raise only the project's own errors.

The property tests feed these damaged samples. `make fuzz` gives each to atheris for ten minutes.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

DATA = Path(__file__).parent / "data"
APC = DATA / "gatord-7.8.apc"
SEGMENT = "segments/stream-0001.000005.seg"
SECONDS = 600


def framer(data):
    from gatord_py.wire import Framer, parse_command

    cutter = Framer("<>"[len(data) % 2])
    for at in range(0, len(data), 61):
        for frame in cutter.feed(data[at : at + 61]):
            parse_command(frame, cutter.order)
    cutter.close()


def schemas(data):
    from gatord_py.analysis.protocol.conformance import Conformance
    from gatord_py.analysis.protocol.listing import Lister
    from gatord_py.views.dump import json_line, text_line

    conformance = Conformance()
    for item in Lister().feed(data):
        conformance.see(item)
        text_line(item), json_line(1, item)
    conformance.finish()


def shown(capture):
    from gatord_py.analysis.report.figures.backend_events import own_events
    from gatord_py.analysis.report.query import Query
    from gatord_py.views.documents.report import report_document
    from gatord_py.views.page.html import report_page
    from gatord_py.views.terminal import as_text

    as_text(report_document(capture.report(), Query()))
    report_page("", capture, Query())
    capture.samples(), [own_events(stream) for stream in capture.streams]


def graph(data):
    from tests.support import opened

    shown(opened(data, most=1500))


def manifest(data):
    import gatord_py

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "manifest.json").write_bytes(data)
        Path(folder, "stream-0001.bin").write_bytes((DATA / "late-20.08.bin").read_bytes()[:1300])
        shown(gatord_py.open(folder))


def apc(data):
    import gatord_py

    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(APC, folder, dirs_exist_ok=True)
        name = "events.xml" if b"<events" in data else "captured.xml" if b"<captured" in data else "0000000000"
        Path(folder, name).write_bytes(data)
        if name != "0000000000":
            os.truncate(Path(folder, "0000000000"), 2500)
        shown(gatord_py.open(folder))


def builtin(data):
    import gatord_py

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "profile.json")).write_bytes(data)
        shown(gatord_py.open(path))


def model(data):
    import gatord_py

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "kws.tflite")).write_bytes(data)
        shown(gatord_py.open(DATA / "delegate" / "kws.bin").join(model=path))


def _segment_parts():
    """The summary and the contents of a stored segment, as JSON, and then its columns."""
    from gatord_py.capture.format.packing import decompress
    from gatord_py.capture.format.segment import HEADER

    data = (DATA / "format-2" / SEGMENT).read_bytes()
    _, head_size, _, body_size, _ = HEADER.unpack_from(data)
    head, body = data[HEADER.size :][:head_size], data[HEADER.size + head_size :][:body_size]
    size = json.loads(head)["contents"]
    return head, decompress(body[:size], 1 << 20), body[size:]


def forge_segment(data, folder):
    """A line each for the summary and the contents. They get the right checksums, or nothing would get past those."""
    from gatord_py.capture.format.packing import compress
    from gatord_py.capture.format.segment import HEADER, MAGIC

    head, _, contents = data.partition(b"\n")
    contents = compress(contents)
    head, body = re.sub(rb'"contents":\d+', b'"contents":%d' % len(contents), head), contents + _segment_parts()[2]
    header = HEADER.pack(MAGIC, len(head), zlib.crc32(head), len(body), zlib.crc32(body))
    shutil.copytree(DATA / "format-2", folder, dirs_exist_ok=True)
    Path(folder, SEGMENT).write_bytes(header + head + body)


def segment(data):
    import gatord_py

    with tempfile.TemporaryDirectory() as folder:
        forge_segment(data, folder)
        shown(gatord_py.open(folder))


def samples(target):
    from tests import repeats, synthetic, tiny_model

    if target == "builtin":
        return [
            (DATA / "builtin" / f"kws-cpuacc-{name}.json").read_bytes()
            for name in ("arm64-20.08", "details-arm64-23.08")
        ]
    if target == "model":
        with tempfile.TemporaryDirectory() as folder:
            return [tiny_model.kws(channels=2).save(Path(folder, "kws.tflite")).read_bytes()]
    if target == "segment":
        return [b"\n".join(_segment_parts()[:2])]
    if target == "manifest":
        return [(DATA / "format-1" / "manifest.json").read_bytes()]
    if target == "apc":
        return [(APC / name).read_bytes()[:4700] for name in ("0000000000", "events.xml", "captured.xml")]
    npu = synthetic.split((DATA / "npu-counters-20.08.bin").read_bytes())
    starts = [
        (DATA / f"{name}.bin").read_bytes()[:size]
        for name, size in (("late-20.08", 9500), ("old-20.02", 9000), ("old-20.05", 8000))
    ]
    counters = b"".join(npu[:2] + [each for each in npu[2:] if each[3] != 4][:7])
    return [
        *starts,
        counters,
        synthetic.run_of(["a", "b"], [[5, 6]] * 2, order=">", sequenced=True),
        synthetic.run_of(["a"], [[5]] * 5),
        repeats.shortened(synthetic.run_of(["a", "b"], [[5, 6]] * 30)),
    ]


TARGETS = {each.__name__: each for each in (framer, schemas, graph, manifest, apc, builtin, model, segment)}


def survive(target, data):
    from gatord_py import GatordError

    with suppress(GatordError):
        TARGETS[target](data)


def main(target=None, seconds=SECONDS):
    if target is None:
        sys.exit(max(subprocess.call([sys.executable, "-m", "tests.fuzz", each]) for each in TARGETS))
    import atheris

    with tempfile.TemporaryDirectory() as corpus:
        with atheris.instrument_imports(include=["gatord_py"]):
            for number, sample in enumerate(samples(target)):
                Path(corpus, str(number)).write_bytes(sample)
                survive(target, sample)
        longest = max(10_000, *map(len, samples(target)))
        # atheris itself grows by about 10 kB an input.
        flags = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=10000", f"-max_len={longest}"]
        atheris.Setup([sys.argv[0], corpus, *flags], lambda data: survive(target, data))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
