"""A pipeline's stages are spans at their full length, and layers with their own time, however they were stored."""

import shutil
from pathlib import Path

import pytest

import gatord_py
from gatord_py.analysis.report.figures.groups import Load
from gatord_py.device import ProfilingService, spans
from gatord_py.model import Retention
from tests.capture.recording import command, delete_raw, recording
from tests.support import DATA

STORED, FRAMES = DATA / "stages-format-2", 12
# In each frame `outer` spends 20 ns, and twice enters `middle`, which spends 100 and enters `inner`, which spends 1000.
FRAME = [("outer", 20, 2220), *[("middle", 100, 1100), ("inner", 1000, 1000)] * 2]


def stages(stream):
    """Each run's name, own time and full length."""
    (network,) = stream.networks
    load = Load(stream, network, 0, len(network.inferences))
    names = [network.layers[index].name for index in load.executions("layer")]
    return list(zip(names, load.executions("duration"), load.full_durations(), strict=True))


def test_format_2s_stages_are_read_at_their_full_length():
    shutil.copytree(STORED, "c")
    delete_raw("c")
    command("export", "c", "--to", "archive", "-o", "a.zip")
    for path in ("c", "a.zip", STORED / "stream-0001.bin"):
        (stream,) = gatord_py.open(path).streams
        assert stream.staged and stages(stream) == FRAME * FRAMES


@pytest.mark.parametrize("chunk", [97, 1000, 4104])
def test_ends_that_come_after_their_inferences_are_found_wherever_a_read_falls(chunk):
    with recording("c") as made:
        made.play((STORED / "stream-0001.bin").read_bytes(), chunk)
    assert stages(made.model.streams[0]) == FRAME * FRAMES


@pytest.mark.gatord(counters=["none"], armnn=False)
def test_every_stage_is_stored_as_a_span_although_the_model_keeps_little(gatord, monkeypatch):
    now = [spans.monotonic_ns()]
    monkeypatch.setattr(spans, "monotonic_ns", lambda: now[0])
    with ProfilingService(gatord.address) as service:
        network = service.network()
        outer, middle, inner = map(network.layer, ("outer", "middle", "inner"))
        for _ in range(200):
            with network.inference(), outer:
                now[0] += 20
                for _ in range(2):
                    with middle:
                        now[0] += 100
                        with inner:
                            now[0] += 1000
    gatord.capture()
    with recording("again", Retention(executions=20)) as made:
        made.play(Path(gatord.path, "stream-0001.bin").read_bytes(), 3000)
    delete_raw("again")
    (stream,) = gatord_py.open("again").streams
    assert stages(stream) == FRAME * 200
    held = stream.networks[0].spans
    found = [
        (held.names[name].kind, held.texts[name], ns)
        for name, ns in zip(held.table["name"], held.table["duration"], strict=True)
    ]
    assert found == [("stage", name, full) for name, _, full in FRAME] * 200
