"""Whatever is done to an input, only the project's own error comes out."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gatord_py
from gatord_py.capture.exchange.apc import layout as apc
from gatord_py.capture.format.manifest import Manifest, entry
from gatord_py.model import StreamInfo
from tests import fuzz
from tests.support import DATA, report

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EXTREMES = [b"\xff" * 8, bytes(8), b"\xff" * 7 + b"\x7f", bytes(7) + b"\x80", b"\1\0\0\0", b"\3", b"9e999"]


@pytest.mark.parametrize("target", fuzz.TARGETS)
@settings(max_examples=200)
@given(data=st.data())
def test_damaged_input(target, data):
    damaged = bytearray(data.draw(st.sampled_from(fuzz.samples(target))))
    random = data.draw(st.randoms(use_true_random=True))
    for patch in data.draw(
        st.lists(st.sampled_from(EXTREMES) | st.binary(min_size=1, max_size=4), min_size=1, max_size=4)
    ):
        at = random.randrange(len(damaged))
        damaged[at : at + len(patch)] = patch
    fuzz.survive(target, bytes(damaged))


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=4,
)


@given(st.data(), json_values)
def test_any_value_anywhere_in_a_manifest(data, value):
    document = json.loads(fuzz.samples("manifest")[0])
    holder = data.draw(st.sampled_from([document, document["streams"][0], document["streams"][0]["commands"][0]]))
    holder[data.draw(st.sampled_from(sorted(holder)))] = value
    fuzz.survive("manifest", json.dumps(document).encode())


A_COUNTER = (1, "parts", "stream", "counters", "by_uid", 0, 1)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ((0, "readings", 0, 1), 1 << 64),
        ((1, "tables", 0, "packed", "uid", "period"), True),
        ((1, "tables", 0, "packed", "time", "first"), 1 << 63),
        ((1, "tables", 23, "listed", "value", 1, 2), None),
        ((1, "tables", 23, "listed", "value", 1, 2), 1e308),
        ((1, "parts", "stream", "origin"), 1 << 64),
        ((1, "parts", "stream", "metadata", "pid"), -(1 << 64)),
        ((*A_COUNTER, "uid"), -1),
        ((*A_COUNTER, "core"), 1 << 64),
        ((*A_COUNTER, "multiplier"), float("nan")),
        ((*A_COUNTER, "multiplier"), 10**400),
    ],
    ids=lambda each: str(each)[-24:],
)
def test_an_impossible_value_in_a_segment_is_named_as_damage(place, value, tmp_path):
    holder = documents = [json.loads(line) for line in fuzz.samples("segment")[0].splitlines()]
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    fuzz.forge_segment("\n".join(json.dumps(each, separators=(",", ":")) for each in documents).encode(), tmp_path)
    try:
        fuzz.shown(gatord_py.open(tmp_path))
        said = " ".join(report(tmp_path)["warnings"])
    except gatord_py.GatordError as error:
        said = str(error)
    assert "stream-0001" in said


@given(
    st.dictionaries(st.text(), st.text()),
    st.lists(st.builds(StreamInfo, st.text(), st.integers(1, 9), file=st.just("a.bin"))),
)
def test_a_manifest_survives_writing_and_reading(tags, streams):
    manifest = Manifest(tags, ["app"], streams=streams)
    with Path("m").open("w") as out:
        manifest.write(out, map(entry, streams))
    assert Manifest.parse(Path("m").read_bytes(), Path("m")) == manifest


@given(st.lists(st.integers(-(1 << 63), (1 << 63) - 1)))
def test_apc_integers(numbers):
    cursor = apc.Cursor(apc.pack(*numbers))
    assert [cursor.integer() for _ in numbers] == numbers
    assert apc.pack(-2, 68, -123456) == bytes.fromhex("7e c400 c0bb78")


def test_a_capture_of_format_2_opens_whole():
    """Real Arm NN ran 200 inferences of three layers, an input and an output. Most raw bytes gave way."""
    result = report(DATA / "format-2", "--app", "chain")
    (network,) = result["networks"]
    assert (network["inferences"]["count"], len(network["layers"]), result["warnings"]) == (200, 5, [])
    assert {layer["count"] for layer in network["layers"]} == {200} and result["tags"] == {"board": "test"}
    # These were read when the capture was made, and must never change.
    assert (network["inferences"]["total_ns"], network["rows"][0]["total_ns"]) == (4_989_009, 1_017_620)
    (stream,) = gatord_py.open(DATA / "format-2").streams
    assert stream.clock.exact and stream.process.series and stream.counters.total("Inferences run") > 190


def test_a_capture_of_format_1_opens_whole():
    (stream,) = report(DATA / "format-1")["streams"]
    assert (stream["networks"][0]["inferences"]["count"], stream["loss"]["detected"]) == (5, False)


@pytest.mark.parametrize("path", sorted((DATA / "findings").iterdir()), ids=lambda path: path.name)
def test_what_the_fuzzer_found(path):
    """Each of these once let another exception out."""
    fuzz.survive(path.name.partition("-")[0], path.read_bytes())
