"""gatord's folder, as 9.7.2 lays it out."""

import struct
from pathlib import Path
from xml.etree import ElementTree

import gatord_py
from gatord_py import wire
from gatord_py.capture.exchange.apc import layout as apc
from tests.support import DATA, cli
from tests.synthetic import run_of


def test_the_writer_follows_9_7_2_and_lists_only_what_was_recorded():
    records = wire.CounterRecord(0, 0, "Sampled"), wire.CounterRecord(1, 1, "Never sampled")
    counters = wire.CounterDirectory(categories=(wire.Category("c", records),)), wire.PeriodicCapture(10**12, ((0, 7),))
    Path("s.bin").write_bytes(run_of(["a"], [[5]]) + b"".join(each.build() for each in counters))
    cli("export", "s.bin", "--to", "apc", "-o", "s.apc")

    captured = ElementTree.parse("s.apc/captured.xml").getroot()
    assert captured.get("protocol") == "950"
    assert [each.get("type") for each in captured.iter("counter")] == ["ArmNN_c_Sampled"]
    data = Path("s.apc/0000000000").read_bytes()
    summary = apc.Cursor(data[4 : 4 + struct.unpack_from("<I", data)[0]])
    assert (summary.integer(), summary.integer(), summary.string()) == (1, 1, b"1\n2\r\n3\r4\n\r5")
    clocks = [summary.integer() for _ in range(4)]
    assert (clocks[2:], summary.string()) == ([10**12] * 2, b"uname")
    assert gatord_py.open("s.apc").streams[0].counters.total("Sampled") == 7


def test_counters_that_no_client_owns_get_a_stream_of_their_own():
    Path("c.apc").mkdir()
    for name in ("captured.xml", "events.xml"):
        Path("c.apc", name).write_bytes((DATA / "gatord-7.8.apc" / name).read_bytes())
    # A counters frame: core 0, the time 5, and the value 3 for the key of "Inferences run".
    Path("c.apc/0000000000").write_bytes(struct.pack("<I", 7) + bytes([5, 0, 0, 5, 0xC4, 0, 3]))
    (stream,) = gatord_py.open("c.apc").streams
    assert (stream.counters.total("Inferences run"), stream.counters.samples["time"].tolist()) == (3, [5])
