import json
from pathlib import Path

import pytest

from gatord_py.analysis.protocol.conformance import Conformance
from gatord_py.analysis.protocol.listing import Lister
from gatord_py.capture.format.raw_stream import RawStream
from gatord_py.cli.dump import _listing
from gatord_py.errors import ProtocolError
from gatord_py.model import StreamInfo
from gatord_py.views.dump import json_line, text_line
from tests import synthetic
from tests.support import cli, recorded
from tests.synthetic import START, Client, guid_of, run_of


def listed(data, size=1 << 20, line=text_line):
    lister = Lister()
    items = (item for at in range(0, len(data), size) for item in lister.feed(data[at : at + size]))
    return "\n".join(map(line, items)).splitlines()


def remarks(data, size=1 << 20):
    conformance = Conformance()
    listed(data, size, lambda item: conformance.see(item) or "")
    return conformance.finish()


def test_each_line_stands_at_its_offset_and_names_its_labels():
    client = Client(sequenced=True)
    before = len(bytes(client))
    name = '100% "odd"\n'
    client.mark(client.entity(name=name), START)
    data = bytes(client)
    assert [line.split(maxsplit=1) for line in listed(data)[-6:]] == [
        [str(before), "timeline_messages bytes=144 sequence=2"],
        [str(before + 12), "entity guid=0"],
        [str(before + 24), f"label guid={guid_of(name):#x} text='100% \"odd\"\\n'"],
        [str(before + 52), "relationship kind=label guid=1 head=0 tail='100% \"odd\"\\n' attribute='name'"],
        [str(before + 92), "event time=1000000000000 thread=1 guid=2"],
        [str(before + 116), "relationship kind=execution guid=3 head=0 tail=2 attribute='start_of_life'"],
    ]
    link = json.loads(listed(data, line=lambda item: json_line(1, item))[-3])
    assert (link["kind"], link["tail_label"], link["attribute"]) == ("label", '100% "odd"\n', guid_of("name"))


@pytest.mark.parametrize("name", ["npu-counters-20.08", "late-23.08", "old-20.05"])
def test_the_size_of_reads_changes_no_line_and_no_remark(name):
    assert listed(recorded(name), 3001) == listed(recorded(name))
    assert remarks(recorded(name), 3001) == remarks(recorded(name))


def test_all_before_a_fault_is_listed():
    good, lines, lister = run_of(["a"], [[1]]) + synthetic.packet(9, 9), [], Lister()
    with pytest.raises(ProtocolError, match="id 99"):
        for item in lister.feed(good + synthetic.packet(1, 1, b"c\0\0\0") + synthetic.split(good)[-2]):
            lines += text_line(item).splitlines()
    assert lines == listed(good)


def test_a_32_bit_clock_is_a_habit():
    found = {each.rule: each.violation for each in remarks(recorded("arm/chain-armhf-20.08"))}
    assert found == {"a 32-bit clock that wraps": False, "the same label declared again": False}


@pytest.mark.parametrize("first_guid", [0, 1 << 40])
@pytest.mark.parametrize("size", [50, 1 << 20])
def test_a_guid_used_twice_or_too_soon_is_a_violation(first_guid, size):
    client = Client()
    client.guids = iter(first_guid + each for each in [0, 1, 1, 2])
    client.relate(client.entity(), "child", first_guid + 2)
    client.relate(first_guid, "connection", first_guid)
    client.entity()
    found = [(each.rule, each.count) for each in remarks(bytes(client), size) if each.violation]
    assert found == [("undeclared GUID", 1), ("GUID used twice", 1)]


def test_the_command_lists_what_is_left_of_a_damaged_stream():
    Path("s.bin").write_bytes(run_of(["a"], [[1]])[:-1])
    result = cli("dump", "s.bin", status=2)
    assert "tail='CpuRef'" in result.stdout and "cut short" in result.stderr


def test_streams_joined_end_to_end_are_one_violation():
    first = recorded("kws-23.08")
    found = [(each.rule, each.offset) for each in remarks(first + recorded("resnet-20.08")) if each.violation]
    assert found == [("another client's stream begins inside this one", len(first))]


def test_what_is_left_after_raw_bytes_gave_way_keeps_its_offsets_and_passes():
    packets = synthetic.split(data := recorded("kws-23.08"))
    opening, last, conformance = b"".join(packets[:3]), b"".join(packets[-150:]), Conformance()
    left = opening + last
    gap = len(opening), len(data) - len(left)
    for item in _listing(
        RawStream(StreamInfo(), len(left), lambda at, size: left[at : at + size], gap=gap), conformance
    ):
        conformance.see(item)
    assert text_line(item).splitlines()[-1] == listed(data)[-1]
    assert [each for each in conformance.finish() if each.violation] == []
